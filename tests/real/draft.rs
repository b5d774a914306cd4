//! `fleet draft` through each real CLI.

use crate::model::{model_of, say};
use crate::rig::{cast, project};
use crate::subject::Subject;

suite! {
    mends_a_first_answer_that_has_an_overlap: claude copilot codex gemini opencode;
}

const OVERLAPPING: &str = "tasks:
  models: { goal: Type the models, owns: src/ }
  api: { goal: Type the API, owns: src/api.js }
";

fn mends_a_first_answer_that_has_an_overlap(subject: Subject) {
    let mut project = project();
    project.git("rm -q fleet.yaml");
    project.write("src/api.js", "").commit("Add an API");
    let ordered = OVERLAPPING.replace("api.js }", "api.js, needs: models }");
    let answers = [OVERLAPPING, &ordered].map(|text| say(&format!("Here:\n\n```yaml\n{text}```")));
    let (_, model) = cast(&project, "draft", subject, &answers);
    for (name, value) in model.connect() {
        project = project.with_env(name, &value);
    }

    let (cli, name) = (subject.cli(), model_of(subject.cli()));
    (project
        .fleet(&format!("draft 'Add types' --cli {cli} --model {name}"))
        .exits(0))
    .says("Its draft has 1 error")
    .says("Drafting took 2.1k tokens")
    .says("wave 2");
    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert!(requests[0].contains("Add types") && requests[1].contains("(overlap)"));
    assert!(project.read("fleet.yaml").ends_with(&ordered));
    assert_eq!(project.git("status --porcelain"), "?? fleet.yaml");
}
