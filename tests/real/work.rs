//! Doing a task: editing, mending, landing, and being traced.

use std::fs;

use fleet::workflow::Cli;
use serde_json::{Value, json};

use crate::model::{create, say, shell, write};
use crate::rig::{BRIEF, Rig, SETUP, assert_usage, cast, project};
use crate::subject::Subject;

suite! {
    fails_verify_mends_it_in_the_same_conversation_and_lands:
        claude copilot codex codex_exec gemini opencode copilot_acp gemini_acp;
    a_lost_conversation_starts_over_with_the_whole_brief:
        claude copilot codex codex_exec gemini opencode copilot_acp;
    works_in_a_subfolder_and_edits_above_it: claude copilot codex gemini opencode;
    takes_a_profile_and_refuses_an_unknown_one: claude copilot codex opencode;
    its_spans_are_inside_its_tasks: claude codex codex_exec;
}

fn fails_verify_mends_it_in_the_same_conversation_and_lands(subject: Subject) {
    let cli = subject.cli();
    let mut edit = create(cli, "a.txt");
    edit["say"] = "I will edit.".into();
    let first_answer = "Added a rate limit: 429.";
    let steps = [
        edit,
        shell(cli, "sh test.sh"),
        say(first_answer),
        create(cli, "b.txt"),
        say("Mended."),
    ];
    let mut rig = Rig::new(subject, &steps);
    rig.agent["role"] = "You are a zookeeper.".into();
    rig.task = json!({ "brief": BRIEF, "owns": "*.txt", "verify": ["sh test.sh", "cat b.txt"] });
    rig.project = rig
        .project
        .at(&rig.project.root)
        .with_env("CLAUDECODE", "1");
    let _recording = rig.record("edit");
    rig.apply().exits(0).never_says("denied");

    let task = rig.status();
    assert_eq!(
        [&task["summary"], &task["attempts"]],
        [&json!("Mended."), &json!(2)]
    );
    assert_eq!(task["files"], json!(["a.txt", "b.txt"]));
    assert_eq!(rig.project.landed("a.txt"), "hello");
    rig.assert_last_request_has(&["a zookeeper", "passed 42", first_answer, "No such file"]);
    assert_eq!(
        rig.model.requests()[4].matches(BRIEF).count(),
        rig.model.requests()[0].matches(BRIEF).count()
    );
    rig.assert_paid_for(5);
    let codex_settings = fs::read_to_string(rig.model.home.join(".codex/config.toml")).unwrap();
    assert!(!codex_settings.contains("trust"), "{codex_settings}");
}

fn a_lost_conversation_starts_over_with_the_whole_brief(subject: Subject) {
    let mut rig = Rig::new(subject, &[say("Done.")]);
    rig.task["brief"] = format!("{} The end.", "A long brief. ".repeat(15_000)).into();
    rig.apply().exits(0);
    fs::remove_dir_all(&rig.model.home).unwrap();
    rig.model.connect();
    rig.project.fleet("steer t 'Once more.'").exits(0);
    rig.apply().exits(0);
    rig.assert_last_request_has(&["The end.", "Once more."]);
    rig.assert_paid_for(2);
}

fn works_in_a_subfolder_and_edits_above_it(subject: Subject) {
    let cli = subject.cli();
    let mut rig = Rig::new(
        subject,
        &[
            create(cli, "above.txt"),
            shell(cli, "sh test.sh"),
            say("Done."),
        ],
    );
    rig.project
        .write("a folder/test.sh", "touch here.txt")
        .commit("Add a folder");
    rig.task["dir"] = "a folder".into();
    rig.task["owns"] = "**/*.txt".into();
    rig.apply().exits(0);
    assert_eq!(
        rig.status()["files"],
        json!(["a folder/here.txt", "above.txt"])
    );
}

fn takes_a_profile_and_refuses_an_unknown_one(subject: Subject) {
    let mut rig = Rig::new(subject, &[say("Done.")]);
    let markdown = "---\nname: pirate\ndescription: A pirate\n---\nSpeak of doubloons.\n";
    (rig.project.write(".claude/agents/pirate.md", markdown))
        .write(".github/agents/pirate.agent.md", markdown)
        .write(".opencode/agents/pirate.md", markdown)
        .commit("Add a pirate");
    write(
        &rig.model.home.join(".codex/pirate.config.toml"),
        "developer_instructions = 'Speak of doubloons.'",
    );
    rig.agent["profile"] = "pirate".into();
    rig.apply().exits(0);
    rig.assert_last_request_has(&["doubloons"]);
    // Codex takes a missing profile as an empty one.
    if subject.cli() != Cli::Codex {
        rig.agent["profile"] = "parrot".into();
        rig.task["brief"] = "Again.".into();
        rig.apply().exits(1).says("parrot");
    }
}

fn its_spans_are_inside_its_tasks(subject: Subject) {
    // fleet alone sends JSON, which tells its spans from the CLI's.
    const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL";
    let mut rig = Rig::new(subject, &[say("Done.")]);
    rig.project = (rig.project.at(&rig.project.root))
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &rig.model.url)
        .with_env(PROTOCOL, "http/json");
    rig.agent["env"][PROTOCOL] = Value::Null;
    rig.apply().exits(0);

    let (own, others): (Vec<_>, Vec<_>) = rig
        .model
        .exports()
        .into_iter()
        .partition(|body| body.starts_with(b"{"));
    let spans = own.iter().flat_map(|body| {
        let export: Value = serde_json::from_slice(body).unwrap();
        export["resourceSpans"][0]["scopeSpans"][0]["spans"]
            .as_array()
            .unwrap()
            .clone()
    });
    let task = spans
        .into_iter()
        .find(|span| span["name"] == "task t")
        .unwrap();
    // In protobuf, fields 1 and 4 of a span are its trace and its parent.
    let (trace, parent) = (
        task["traceId"].as_str().unwrap(),
        task["spanId"].as_str().unwrap(),
    );
    let fields = [format!("0a10{trace}"), format!("2208{parent}")];
    assert!(
        others
            .iter()
            .map(hex::encode)
            .any(|body| fields.iter().all(|field| body.contains(field)))
    );
}

#[test]
fn one_run_mixes_three_clis() {
    let project = project();
    let verdict = r#"{"spec": true, "quality": true, "findings": []}"#;
    let member = |task, cli, steps: &[Value]| cast(&project, task, Subject::Native(cli), steps);
    let (claude, _model) = member(
        "a",
        Cli::Claude,
        &[create(Cli::Claude, "a.txt"), say("I wrote of okapis.")],
    );
    let (codex, builder) = member(
        "b",
        Cli::Codex,
        &[shell(Cli::Codex, "cp a.txt b.txt"), say("Copied.")],
    );
    let (mut copilot, reviewer) = member("review", Cli::Copilot, &[say(verdict)]);
    copilot["readonly"] = true.into();
    let workflow = json!({
        "agents": { "claude": claude, "codex": codex, "copilot": copilot },
        "workspace": { "setup": SETUP },
        "review": { "agent": "copilot" },
        "tasks": {
            "a": { "agent": "claude", "goal": "Write", "owns": "a.txt" },
            "b": { "agent": "codex", "goal": "Copy", "owns": "b.txt", "needs": "a" },
        },
    });
    project
        .write("fleet.yaml", workflow.to_string())
        .commit("Plan");
    project.start("apply --yes --merge").wait().exits(0);

    assert_eq!(project.read("b.txt"), "hello\n");
    assert!(builder.requests()[0].contains("I wrote of okapis."));
    assert!(reviewer.requests()[0].contains("+hello"));
    for (task, cli, answers) in [
        ("a", Cli::Claude, 2),
        ("b", Cli::Codex, 2),
        ("review", Cli::Copilot, 1),
    ] {
        assert_usage(&project.task(task)["usage"], Subject::Native(cli), answers);
    }
}

#[test]
fn doctor_finds_the_pinned_versions() {
    let project = project().with_env("XDG_CACHE_HOME", &crate::model::shared_cache());
    let report = project.fleet("doctor --json").json();
    for cli in Cli::ALL {
        let mut findings = report["findings"].as_array().unwrap().iter();
        let message = findings.find(|it| it["check"] == cli.as_str()).unwrap()["message"]
            .as_str()
            .unwrap();
        let version = message.split(' ').next().unwrap();
        assert!(
            include_str!("package.json").contains(&format!("\"{version}\"")),
            "{message}"
        );
    }
}
