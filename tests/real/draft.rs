//! `fleet draft` through each real CLI.

use std::fs;
use std::process::Command;

use fleet::workflow::Cli;
use tempfile::TempDir;

use crate::model::{Model, model_of, say, write};

const OVERLAPPING: &str = "tasks:
  models: { goal: Type the models, owns: src/ }
  api: { goal: Type the API, owns: src/api.js }
";

fn mends_an_overlap(cli: Cli) {
    let folder = TempDir::new().unwrap();
    let (home, root) = (folder.path().join("home"), folder.path().join("repo"));
    write(&root.join("src/api.js"), "");
    let ordered = OVERLAPPING.replace("api.js }", "api.js, needs: models }");
    let answers = [OVERLAPPING, &ordered].map(|text| say(&format!("Here:\n\n```yaml\n{text}```")));
    let model = Model::start(folder.path(), &answers);
    let variables = model.connect(&home);
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).envs(variables.clone());
        let output = command.current_dir(&root).output().unwrap();
        let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        assert!(output.status.success(), "{said}");
        said
    };
    let start = "git init -q; git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm Start";
    run("sh", &["-ec", start]);

    let arguments = [
        "draft",
        "Add types",
        "--cli",
        cli.as_str(),
        "--model",
        model_of(cli),
    ];
    let said = run(env!("CARGO_BIN_EXE_fleet"), &arguments);
    for text in [
        "Its draft has 1 error",
        "Drafting took 2.1k tokens",
        "wave 2",
    ] {
        assert!(said.contains(text), "no `{text}` in: {said}");
    }
    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert!(requests[0].contains("Add types") && requests[1].contains("(overlap)"));
    let written = fs::read_to_string(root.join("fleet.yaml")).unwrap();
    assert!(written.ends_with(&ordered), "{written}");
    assert_eq!(run("git", &["status", "--porcelain"]), "?? fleet.yaml\n");
}

#[test]
fn every_cli_mends_a_first_answer_that_has_an_overlap() {
    Cli::ALL.into_iter().for_each(mends_an_overlap);
}
