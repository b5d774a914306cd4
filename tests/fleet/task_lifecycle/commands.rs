//! A command, and the agent that is called only when it fails.

use super::project;
use crate::harness::Project;

fn fixed_by(fixer: &str) -> Project {
    project(&format!(
        r#"
        tasks:
          build:
            run: grep -q good source || {{ echo bad source | tr a-z A-Z; exit 1; }}; echo built > out
            fix: general-purpose
            goal: "do: {fixer}"
            owns: [source, out]
        "#
    ))
}

#[test]
fn a_command_that_passes_calls_no_fixer() {
    let project = fixed_by("exit 1");
    project.write("source", "good").commit("Add a source");
    project.apply().exits(0);
    assert_eq!([project.launches(), project.landed("out")], ["", "built"]);
}

#[test]
fn the_fixer_gets_the_output_and_the_command_runs_again() {
    let project = fixed_by("echo good > source");
    project.apply().exits(0);
    assert!(project.brief("build").contains("BAD SOURCE"));
    assert_eq!(project.landed_files(), "out source");
}

#[test]
fn a_fixer_that_only_says_that_it_is_done_fails() {
    let project = fixed_by("echo still bad > source; echo Fixed");
    project.apply().exits(1).says("BAD SOURCE");
    assert!(!project.has_result_branch());
}

#[test]
fn a_kill_after_the_fix_calls_no_fixer_again() {
    let project = fixed_by("echo good > source");
    project.edit(
        "echo built",
        "touch $PROBE/building; until_signal go; echo built",
    );
    project.apply_and_kill_at("building");
    project.signal("go");
    project.apply().exits(0);
    assert_eq!(
        [project.launches(), project.landed_files()],
        ["build", "out source"]
    );
}

#[test]
fn a_fixer_that_could_change_nothing_is_never_paid() {
    let project = project("tasks:\n  test: { run: 'false', fix: general-purpose }");
    project.apply().exits(2).says("its fixer could change none");
    project.workflow("defaults: { fix: general-purpose }\ntasks:\n  test: { run: 'false' }");
    project.apply().exits(1);
    assert_eq!(project.launches(), "");
}
