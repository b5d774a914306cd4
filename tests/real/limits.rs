//! A provider that says no, and a budget that does.

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::wait_until;
use crate::model::{fail, say, shell};
use crate::rig::Rig;
use crate::subject::Subject;

suite! {
    a_401_pauses_the_run: claude copilot codex codex_exec gemini opencode copilot_acp gemini_acp;
    having_no_credentials_pauses_the_run: claude codex codex_exec gemini gemini_acp;
    a_spent_quota_pauses_the_run: claude copilot codex codex_exec gemini opencode;
    a_429_is_waited_out_by_fleet: claude copilot codex codex_exec gemini opencode;
    a_passing_server_error_fails_nothing: claude copilot codex gemini opencode;
    a_budget_stops_an_agent_that_would_never_end: claude codex opencode;
}

#[track_caller]
fn assert_pauses_at_the_first_sign(subject: Subject, kind: &str, said: &str) {
    let rig = Rig::new(subject, &[fail(kind)]);
    let _recording = rig.record(kind);
    rig.apply().exits(3).says(said);
    assert!(matches!(subject, Subject::Acp(_)) || rig.model.requests().len() <= 2);
    assert_eq!(rig.status()["usage"]["input_tokens"], Value::Null);
}

fn a_401_pauses_the_run(subject: Subject) {
    assert_pauses_at_the_first_sign(subject, "login", "is not logged in");
}

fn a_spent_quota_pauses_the_run(subject: Subject) {
    assert_pauses_at_the_first_sign(subject, "quota", "has no quota left");
}

fn having_no_credentials_pauses_the_run(subject: Subject) {
    let mut rig = Rig::new(subject, &[fail("login")]);
    (rig.agent["env"].as_object_mut().unwrap()).retain(|name, _| !name.ends_with("_API_KEY"));
    rig.apply().exits(3).says("is not logged in");
}

fn a_429_is_waited_out_by_fleet(subject: Subject) {
    let rig = Rig::new(subject, &[fail("rate")]);
    let _recording = rig.record("rate");
    let run = rig.start();
    rig.wait_for_requests(1);
    let held_back = format!("`{}` is rate limited", subject.cli());
    wait_until(&held_back, || rig.status()["waits"] == *held_back);
    run.stop(Signal::INT).exits(130).says("requeued");
}

fn a_passing_server_error_fails_nothing(subject: Subject) {
    let rig = Rig::new(subject, &[fail("server"), say("Done.")]);
    rig.apply().exits(0);
    assert_eq!(rig.status()["summary"], "Done.");
}

fn a_budget_stops_an_agent_that_would_never_end(subject: Subject) {
    let mut rig = Rig::new(subject, &[shell(subject.cli(), "sleep 0.3")]);
    rig.agent["allow"] = "all".into();
    rig.budget["tokens"] = 1000.into();
    rig.apply().exits(3).says("the budget is spent");
}
