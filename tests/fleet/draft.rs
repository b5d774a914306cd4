//! `fleet draft`, with an agent whose answers the test writes.

use rustix::process::Signal;

use crate::harness::Project;

const DRAFT: &str = "draft --command drafter Greet the aardvark";

/// Its nth call runs `$PROBE/n`, or the last such script.
const DRAFTER: &str = r#"#!/bin/sh
echo >>"$PROBE/calls"
call=$(($(wc -l <"$PROBE/calls")))
cat >"$PROBE/brief.$call"
until [ -e "$PROBE/$call" ]; do call=$((call - 1)); done
. "$PROBE/$call"
"#;

const OVERLAPPING: &str =
    "tasks:\n  a: { goal: A, owns: src/ }\n  b: { goal: B, owns: src/a.ts }\n";
const VALID: &str = "workspace: { setup: touch $PROBE/ran }
tasks:\n  a: { run: touch $PROBE/ran, verify: touch $PROBE/ran, owns: src/a.ts }\n";

fn answer(workflow: &str) -> String {
    format!("cat <<'END'\nHere it is:\n```yaml\n{workflow}```\nEND\n")
}

fn project(calls: &[&str]) -> Project {
    let project = Project::empty();
    project.git("init -q -b main");
    project
        .write("src/a.ts", "old\n")
        .write("go.mod", "")
        .commit("Start");
    project.program("drafter", DRAFTER);
    for (index, script) in calls.iter().enumerate() {
        project.write(&format!("../probe/{}", index + 1), script);
    }
    project
}

fn calls(project: &Project) -> usize {
    project.probe("calls").len()
}

/// Follows the advice by which a failed draft is recovered, and gives the file.
fn recovered(project: &Project, said: &str) -> String {
    let command = said.split('`').find(|part| part.starts_with("cp "));
    project.sh(command.unwrap_or_else(|| panic!("no draft was kept:\n{said}")));
    project.read("fleet.yaml")
}

#[test]
fn errors_go_back_until_the_draft_is_valid_and_nothing_is_run() {
    let project = project(&["echo Which files?", &answer(OVERLAPPING), &answer(VALID)]);
    project
        .fleet(DRAFT)
        .exits(0)
        .says("Wrote fleet.yaml")
        .says("wave 1");

    assert_eq!(calls(&project), 3);
    let (first, last) = (project.probe("brief.1"), project.probe("brief.3"));
    assert!(first.contains("Greet the aardvark") && first.contains("go test ./..."));
    assert!(
        last.contains("(overlap)") && last.contains("line 3, `src/a.ts`"),
        "{last}"
    );
    assert!(project.read("fleet.yaml").ends_with(VALID));
    assert_eq!(project.git("status --porcelain"), "?? fleet.yaml");
    assert!(!project.sandbox.join("probe/ran").exists());
}

#[test]
fn an_agent_that_edits_and_commits_changes_nothing_of_the_users() {
    let meddling = "echo new > src/a.ts; git commit -qam Mine; rm go.mod; echo x > fleet.yaml\n\
        echo \"# $MY_TOKEN\" | sed 's/^/tasks: { a: { goal: A } } /'";
    let project = project(&[meddling]).with_env("MY_TOKEN", "sesame-sesame");
    project.write("src/a.ts", "uncommitted\n");
    let branches = project.git("branch -v");
    project.fleet(DRAFT).exits(0).says("which was undone");

    assert_eq!(
        project.git("status --porcelain"),
        "M src/a.ts\n?? fleet.yaml"
    );
    assert_eq!(project.read("src/a.ts"), "uncommitted\n");
    assert_eq!(project.git("branch -v"), branches);
    assert!(!project.read("fleet.yaml").contains("sesame"));
}

#[test]
fn it_gives_up_after_four_answers_and_keeps_the_last_draft() {
    let project = project(&[&answer("tasks: {}\n"), &answer(OVERLAPPING), "echo Sorry."]);
    let ran = project.fleet(DRAFT).exits(1).says("None of its 4 answers");
    assert_eq!(calls(&project), 4);
    assert_eq!(project.git("status --porcelain"), "");
    assert_eq!(recovered(&project, &ran.stderr), OVERLAPPING);
}

#[test]
fn a_draft_outlives_a_crash_a_lost_login_and_ctrl_c() {
    for (second, code) in [("exit 9", 1), ("echo 401 Unauthorized >&2; exit 1", 3)] {
        let project = project(&[&answer(OVERLAPPING), second]);
        let ran = project.fleet(DRAFT).exits(code);
        assert_eq!(recovered(&project, &ran.stderr), OVERLAPPING);
    }
    let project = project(&[&answer(OVERLAPPING), ": >\"$PROBE/busy\"; sleep 600"]);
    let running = project.start(DRAFT);
    project.wait_for("busy");
    let ran = running.stop(Signal::INT).exits(130);
    assert_eq!(recovered(&project, &ran.stderr), OVERLAPPING);
}

#[test]
fn a_rate_limit_is_waited_out() {
    let project = project(&["echo retry after 1 second >&2; exit 75", &answer(VALID)]);
    project.fleet(DRAFT).exits(0).says("Waiting 1s");
}

#[test]
fn a_file_that_appears_meanwhile_is_reported_and_not_overwritten() {
    let stray = format!(
        "echo mine > \"$PROBE/../repo/fleet.yaml\"\n{}",
        answer(VALID)
    );
    let project = project(&[&stray]);
    (project.fleet(DRAFT).exits(1))
        .says("`fleet.yaml` changed in your checkout")
        .says("Its last draft is kept");
    assert_eq!(project.read("fleet.yaml"), "mine\n");
}

#[test]
fn what_would_waste_a_draft_is_refused_before_the_agent_is_called() {
    let project = project(&[&answer(VALID)]);
    project
        .fleet("draft Greet")
        .exits(2)
        .says("none is on `PATH`");
    project
        .fleet("draft --command drafter ' '")
        .exits(2)
        .says("goal is empty");
    project
        .fleet(&format!("{DRAFT} --base nowhere"))
        .exits(2)
        .says("names no commit");
    project
        .fleet(&format!("{DRAFT} -f go.mod"))
        .exits(2)
        .says("does not overwrite");
    assert_eq!(calls(&project), 0);
}
