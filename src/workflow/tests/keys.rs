//! What keys mean, and what is said about those that are wrong.

use std::time::Duration;

use miette::{GraphicalReportHandler, GraphicalTheme};
use serde_json::json;

use super::{Repo, assert_says, fault, load, task};
use crate::model::RepoPath;
use crate::workflow::{Allow, Program, Workflow, find};

#[test]
fn keys_that_are_left_out_have_their_defaults() {
    let workflow = load(
        "agents: { stub: { command: sh 'my agent.sh' } }\ntasks: { a: { goal: x }, b: { run: x }, c: { goal: x, agent: stub } }",
    );
    assert_eq!(
        (
            workflow.name.as_str(),
            &*workflow.branch,
            workflow.concurrency.get()
        ),
        ("work", "fleet/work", 5)
    );
    let limits: Vec<_> = workflow
        .tasks
        .iter()
        .map(|task| (task.retries, task.stall, task.allow_empty))
        .collect();
    assert_eq!(
        limits,
        [
            (1, Some(Duration::from_mins(10)), false),
            (0, None, true),
            (1, None, false)
        ]
    );
    assert!(
        matches!(&workflow.agents["stub"].program, Program::Command { argv, .. } if argv == &["sh", "my agent.sh"])
    );
}

#[test]
fn defaults_reach_only_the_tasks_to_which_they_can_apply() {
    let workflow = load(
        "agents: { mine: { allow: all } }
defaults: { agent: mine, model: big, review: true, shares: Cargo.lock, batch: 4, needs: first, fix: task }
tasks:
  first: { run: make, owns: out }
  write: { goal: x, owns: a }
  read: { goal: x }
  alone: { goal: x, owns: b, review: false, needs: [] }",
    );
    let seen = workflow.tasks.iter().map(|task| {
        (
            &*task.agent().unwrap().name,
            task.review.is_some(),
            task.shares.len(),
            task.needs.len(),
        )
    });
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [
            ("task", true, 1, 0),
            ("mine", true, 1, 1),
            ("mine", false, 0, 1),
            ("mine", false, 1, 0)
        ]
    );
    assert_eq!(workflow.agents["mine"].allow, Allow::All);
}

#[test]
fn reviewers_and_read_only_built_ins_never_write() {
    let workflow = load(
        "agents: { explore: { model: small }, mine: {} }\nreview: mine\ntasks: { a: { goal: x, owns: a, review: mine } }",
    );
    assert!(workflow.agents["explore"].readonly && !workflow.agents["mine"].readonly);
    assert!(workflow.tasks[0].review.as_ref().unwrap().agent.readonly);
    assert!(workflow.review.unwrap().agent().unwrap().readonly);
}

#[test]
fn wrong_task_keys_get_one_error_each_with_a_fix() {
    for (lines, code, underlined, help) in [
        (
            "run: x\ndepends_on: [b]",
            "unknown-key",
            "depends_on",
            "`needs`",
        ),
        ("prompt: x", "unknown-key", "prompt", "`brief`"),
        ("goal: x\nfiles: [a]", "unknown-key", "files", "`owns`"),
        ("goal: x\ncli: claude", "unknown-key", "cli", "`agents`"),
        (
            "goal: x\nreview: { round: 2 }",
            "unknown-key",
            "round",
            "`rounds`",
        ),
        (
            "goal: x\nfor_each: { glob: a }",
            "unknown-key",
            "glob",
            "`files`",
        ),
        (
            "goal: x\nisolation: share",
            "bad-value",
            "share",
            "`shared`",
        ),
        ("goal: x\napprove: yes", "bad-value", "yes", "`true`"),
        ("goal: x\nretries: -1", "bad-value", "-1", "raise"),
        ("run: [a, b]", "bad-value", "[a, b]", "run: |"),
        ("goal: x\ntimeout: 30", "bad-value", "30", "`30m`"),
        ("goal: x\ntimeout: 10M", "bad-value", "10M", "minutes"),
        (
            "goal: x\nfor_each: src/*.ts",
            "bad-value",
            "src/*.ts",
            "files",
        ),
        (
            "goal: x\nfor_each: { files: a, containing: 'f(' }",
            "bad-value",
            "'f('",
            "before a `(`",
        ),
        (
            "goal: x\noutput: { type: strng }",
            "bad-output",
            "strng",
            "`string`",
        ),
        (
            "goal: x\nagent: explor",
            "unknown-agent",
            "explor",
            "`explore`",
        ),
        (
            "goal: x\nagent: claude",
            "unknown-agent",
            "claude",
            "cli: claude",
        ),
        (
            "goal: x\nagent: explore\nowns: a",
            "readonly-writer",
            "explore",
            "`save`",
        ),
        ("run: x\nbrief: y", "conflicting-keys", "brief", "`fix`"),
        (
            "goal: x\nowns: a\nisolation: shared",
            "conflicting-keys",
            "isolation",
            "remove",
        ),
        (
            "goal: x\nowns: a\nat: main",
            "conflicting-keys",
            "at",
            "`base`",
        ),
        ("goal: x\nbatch: 3", "missing-key", "batch", "`for_each`"),
        ("goal: x\nbranch: b", "missing-key", "branch", "`at`"),
        ("owns: a", "missing-key", "a", "`goal`"),
    ] {
        assert_says(&fault(&task(lines)), code, underlined, help);
    }
}

#[test]
fn wrong_top_level_keys_get_one_error_each_with_a_fix() {
    for (lines, code, underlined, help) in [
        ("name: my flow", "bad-name", "my flow", "`my-flow`"),
        ("branch: a..b", "bad-name", "a..b", "`..`"),
        ("concurrency: 0", "bad-value", "0", "raise"),
        ("budget: [1, 2]", "bad-value", "[1, 2]", "usd"),
        ("budget: { usd: -1 }", "bad-value", "-1", "raise"),
        (
            "agents: { b: { cli: cluade } }",
            "bad-value",
            "cluade",
            "`claude`",
        ),
        (
            "agents: { b: { command: a | b } }",
            "bad-value",
            "a | b",
            "sh, -c",
        ),
        (
            "agents: { b: { env: { a.b: c } } }",
            "bad-name",
            "a.b",
            "letters",
        ),
        ("workspace: { root: pool }", "bad-value", "pool", "outside"),
        ("workspace: { copy: ../.env }", "bad-pattern", "../.env", ""),
        (
            "workspace: { setup: [{ inputs: a }] }",
            "missing-key",
            "{ inputs: a }",
            "`run`",
        ),
        ("require_ticket: true", "missing-ticket", "a", "`ticket`"),
        (
            "vars: { issue: null }\nname: fix-{{ vars.issue }}",
            "missing-var",
            "issue",
            "--var issue=",
        ),
    ] {
        assert_says(
            &fault(&format!("{lines}\n{}", task("goal: x\nowns: f"))),
            code,
            underlined,
            help,
        );
    }
    assert_says(
        &fault("tasks:\n  - id: a\n"),
        "bad-value",
        "- id: a",
        "as a key",
    );
    assert_says(
        &fault("tasks:\n  a.b: { run: x }\n"),
        "bad-name",
        "a.b",
        "`a-b`",
    );
}

#[test]
fn reading_goes_on_past_errors_and_keeps_every_task() {
    let repo = Repo::new();
    let file = repo.write("fleet.yaml", "tasks:\n  a: { run: x, depends_on: b }\n  b: { goal: '{{ y }}', retries: no, owns: f }\n  c: make\n");
    let (workflow, found) = Workflow::read(&file, &repo.root(), &[]);
    assert_eq!(
        found.iter().map(|found| found.code).collect::<Vec<_>>(),
        ["unknown-key", "undefined", "bad-value", "bad-value"]
    );
    let tasks = workflow.unwrap().tasks;
    assert_eq!(
        (
            tasks.len(),
            tasks[0].needs[0].as_str(),
            tasks[1].is_writer()
        ),
        (3, "b", true)
    );
}

#[test]
fn a_var_is_read_as_the_type_of_its_default() {
    let repo = Repo::new();
    let file = repo.write("fleet.yaml", "vars: { text: a, n: 1, on: true, list: [a], py: 3.9, needed: null }\ntasks: { a: { run: x } }");
    let with = |given: &[(&str, &str)]| {
        let given: Vec<_> = given
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        Workflow::load(&file, &repo.root(), &given)
    };
    let vars = with(&[
        ("text", "007"),
        ("n", "2"),
        ("on", "false"),
        ("list", "[x, 1.10]"),
        ("py", "3.10"),
        ("needed", "a: b"),
    ])
    .unwrap()
    .vars;
    assert_eq!(
        json!(vars),
        json!({ "text": "007", "n": 2, "on": false, "list": ["x", "1.10"], "py": "3.10", "needed": "a: b" })
    );
    assert!(with(&[]).unwrap_err().only_missing_vars());
    assert_eq!(
        with(&[("needed", "x"), ("n", "many")]).unwrap_err()[0].code,
        "bad-var"
    );
    assert_eq!(
        with(&[("needed", "x"), ("txet", "")]).unwrap_err()[0]
            .help
            .as_deref(),
        Some("did you mean `text`?")
    );
}

#[test]
fn the_file_decides_the_name_and_the_lock_file() {
    let repo = Repo::new();
    for (path, name, lock) in [
        ("fleet.yml", "work", Some("fleet.lock")),
        ("ci/my flow.yaml", "my-flow", Some("ci/my flow.lock")),
        ("../x.yaml", "x", None),
    ] {
        let workflow =
            Workflow::load(&repo.write(path, task("run: x")), &repo.root(), &[]).unwrap();
        assert_eq!(
            (workflow.name.as_str(), workflow.lock_path()),
            (name, lock.map(RepoPath::new))
        );
    }
    assert_eq!(load("lockfile: false\ntasks: {}").lock_path(), None);
}

#[test]
fn the_search_for_a_workflow_stops_at_the_root() {
    let repo = Repo::new();
    repo.write("../fleet.yaml", "");
    let deep = repo.write("a/b/file", "").with_file_name("");
    assert_eq!(find(&deep, &repo.root()), None);
    let file = repo.write("a/fleet.yml", "");
    assert_eq!(find(&deep, &repo.root()), Some(file));
}

#[test]
fn a_result_that_misses_its_schema_is_told_where() {
    let workflow = load(&task(
        "goal: x\noutput: { type: object, required: [n, m], properties: { n: { type: integer } } }",
    ));
    let output = workflow.tasks[0].output.as_ref().unwrap();
    assert_eq!(output.check(&json!({ "n": 1, "m": 2 })), Ok(()));
    let faults = output.check(&json!({ "n": "1" })).unwrap_err();
    assert!(
        faults.contains("at `/n`: the value is not of type \"integer\"")
            && faults.contains("\"m\" is a required"),
        "{faults}"
    );
}

#[test]
fn a_finding_is_drawn_with_its_source() {
    let mut drawn = String::new();
    let painter =
        GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor()).with_width(100);
    painter
        .render_report(&mut drawn, &fault(&task("run: make\nbrief: Build it")))
        .unwrap();
    insta::assert_snapshot!(drawn, @"
    conflicting-keys

      × a task is done by an agent or by `run`, not both
       ╭─[fleet.yaml:4:5]
     2 │   a:
     3 │     run: make
       ·     ─┬─
       ·      ╰── does not go with this one
     4 │     brief: Build it
       ·     ──┬──
       ·       ╰── this key
       ╰────
      help: remove one; to call an agent when the command fails, name it in `fix`
    ");
}
