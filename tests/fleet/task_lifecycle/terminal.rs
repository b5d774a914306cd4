//! Answering waiting tasks at the terminal where the run is.

use super::project;
use crate::harness::{Project, Terminal, wait_until};

const QUESTION: &str = "[a]pprove, [r]eject";

fn guarded() -> Project {
    project(
        r#"
        tasks:
          a: { brief: "do: wait_for go; echo try $FLEET_ATTEMPT > a", owns: a, approve: true }
        "#,
    )
}

fn apply(terminal: &Terminal) {
    terminal.enter("fleet apply; echo code=$?");
    terminal.shows("Apply this plan?").enter("y");
}

#[track_caller]
fn asks(terminal: &Terminal, times: usize) {
    wait_until(QUESTION, || {
        terminal.text().matches(QUESTION).count() == times
    });
}

#[test]
#[ignore = "run scripts/test-displays"]
fn a_person_reads_the_diff_rejects_the_work_and_approves_the_next() {
    let project = guarded();
    let terminal = Terminal::open(&project);
    project.signal("go");
    apply(&terminal);
    asks(&terminal, 1);
    terminal.enter("d").shows("+try 1");
    asks(&terminal, 2);
    terminal
        .enter("r")
        .shows("What should change?")
        .enter("Count higher");
    asks(&terminal, 3);
    assert!(project.brief("a").contains("Count higher"));

    terminal.enter("a");
    project.wait_for_status("a", "state", "done");
    assert_eq!(project.landed("a"), "try 2");
}

#[test]
#[ignore = "run scripts/test-displays"]
fn a_yes_typed_before_the_question_approves_nothing() {
    let project = guarded();
    let terminal = Terminal::open(&project);
    apply(&terminal);
    terminal.shows("1 running").enter("y");
    project.signal("go");
    asks(&terminal, 1);
    terminal.enter("l").shows("code=3");
    assert_eq!(project.states(), "a=waiting");
}

#[test]
#[ignore = "run scripts/test-displays"]
fn an_answer_from_another_terminal_withdraws_the_question() {
    let project = guarded();
    let terminal = Terminal::open(&project);
    project.signal("go");
    apply(&terminal);
    asks(&terminal, 1);
    project.fleet("reject a Again").exits(0);
    asks(&terminal, 2);
    terminal.press(&["C-c"]);
    wait_until("the run to end", || {
        project.fleet("status --json").json()["live"] == false
    });
    assert_eq!([project.states(), project.launches()], ["a=waiting", "a a"]);
}

#[test]
#[ignore = "run scripts/test-displays"]
fn a_run_that_was_agreed_to_goes_on_in_the_background() {
    let project = project("tasks: { a: { brief: 'do: signal began; wait_for go' } }");
    let terminal = Terminal::open(&project);
    terminal.enter("fleet apply");
    terminal.shows("Apply this plan?").enter("y");
    project.wait_for("began");
    terminal.press(&["C-z"]).shows("Stopped");
    terminal.enter("bg; echo resumed=$?").shows("resumed=0");
    project.signal("go");
    project.wait_for_status("a", "state", "done");
}
