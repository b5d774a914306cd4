//! Turning, stopping and answering a CLI in the middle of its work.

use serde_json::json;

use crate::harness::wait_until;
use crate::model::{hang, say, shell};
use crate::rig::{BRIEF, Rig};
use crate::subject::Subject;

suite! {
    is_steered_after_its_current_step: claude codex;
    is_steered_by_dropping_its_current_step: copilot codex_exec gemini opencode copilot_acp gemini_acp;
    a_cancelled_turn_is_paid_for_once_and_goes_on: claude copilot codex codex_exec gemini opencode copilot_acp;
    its_question_tool_makes_the_task_wait: claude;
}

/// Some CLIs take a leading slash for a command of their own.
const STEER: &str = "steer t '/use tabs'";

fn is_steered_after_its_current_step(subject: Subject) {
    let mut rig = Rig::new(
        subject,
        &[shell(subject.cli(), "sh wait.sh"), say("Turned.")],
    );
    let wait = "touch waiting.mark; until [ -e go.mark ]; do sleep 0.1; done";
    rig.project.write("wait.sh", wait).commit("Wait");
    rig.agent["allow"] = json!(["sh wait.sh"]);
    let run = rig.start();
    rig.wait_for_requests(1);
    wait_until("its command", || {
        rig.worktree().join("waiting.mark").exists()
    });
    rig.project.fleet(STEER).exits(0);
    rig.project.fleet("steer t Be brief.").exits(0);
    wait_until("the steering", || {
        rig.project.fleet("logs t").stdout.contains("Be brief.")
    });
    std::fs::write(rig.worktree().join("go.mark"), "").unwrap();
    run.wait().exits(0);
    rig.assert_last_request_has(&[BRIEF, "/use tabs", "Be brief."]);
    rig.assert_paid_for(rig.model.requests().len());
    assert_eq!(rig.status()["attempts"], 1);
}

/// A CLI that has run a command, and waits for a model that will not answer until it is asked again.
fn stuck(subject: Subject) -> Rig {
    Rig::new(
        subject,
        &[shell(subject.cli(), "sh test.sh"), hang(), say("Done.")],
    )
}

/// Over ACP, what a stopped turn cost is not reported.
#[track_caller]
fn assert_both_answers_paid_for(rig: &Rig, subject: Subject) {
    assert_eq!(rig.status()["summary"], "Done.");
    if !matches!(subject, Subject::Acp(_)) {
        rig.assert_paid_for(2);
    }
}

fn is_steered_by_dropping_its_current_step(subject: Subject) {
    let rig = stuck(subject);
    let run = rig.start();
    rig.wait_for_requests(2);
    rig.project.fleet(STEER).exits(0);
    run.wait().exits(0);
    rig.assert_last_request_has(&[BRIEF, "/use tabs"]);
    assert_both_answers_paid_for(&rig, subject);
}

fn a_cancelled_turn_is_paid_for_once_and_goes_on(subject: Subject) {
    let rig = stuck(subject);
    let run = rig.start();
    rig.wait_for_requests(2);
    rig.project.fleet("cancel").exits(0);
    run.wait().exits(130);
    rig.project.fleet(STEER).exits(0);
    rig.apply().exits(0);
    rig.assert_last_request_has(&[BRIEF, "/use tabs"]);
    assert_both_answers_paid_for(&rig, subject);
}

fn its_question_tool_makes_the_task_wait(subject: Subject) {
    let options = ["Tabs", "Spaces"].map(|label| json!({ "label": label, "description": label }));
    let question = json!({ "question": "Which?", "header": "Style", "multiSelect": false, "options": options });
    let ask = json!({ "call": ["AskUserQuestion", { "questions": [question] }] });
    let rig = Rig::new(subject, &[ask, say("Done.")]);
    rig.apply().exits(3).says("Which? (Tabs / Spaces)");
    rig.project.fleet(STEER).exits(0);
    rig.apply().exits(0);
    rig.assert_last_request_has(&["Which?", "/use tabs"]);
    rig.assert_paid_for(2);
}
