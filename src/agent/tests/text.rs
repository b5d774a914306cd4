//! Plain programs as agents.

use std::time::Duration;

use tokio::time::Instant;

use super::Stub;
use crate::agent::TurnOutcome;
use crate::process::Control;
use crate::workflow::Protocol;

fn stub(script: &str) -> Stub {
    Stub::command(Protocol::Text, script)
}

#[tokio::test]
async fn the_role_brief_and_follow_up_arrive_on_stdin_and_in_a_file() {
    let mut stub = stub(r#"cat; cp "$FLEET_BRIEF_FILE" copy"#);
    stub.agent.role = Some("The role.".into());
    stub.follow_up = Some("Mend it.");
    let called = stub.call().await;
    assert_eq!(called.reply.message, "The role.\n\nThe brief.\n\nMend it.");
    assert_eq!(stub.bench.read("copy"), called.reply.message);
    assert!(called.session.is_none() && called.spent.is_unknown());
}

#[tokio::test]
async fn it_gets_its_own_settings_and_not_those_of_an_outer_agent() {
    let mut stub = stub(r#"echo "$1|$A|${B-unset}|${CLAUDECODE-unset}|$FLEET_MODEL""#);
    stub.env.set("CLAUDECODE", "1").set("B", "b");
    stub.agent.env = [("A".into(), Some("a".into())), ("B".into(), None)].into();
    (stub.agent.args, stub.agent.model) = (vec!["$(x) y".into()], Some("big".into()));
    assert_eq!(
        stub.call().await.reply.message,
        "$(x) y|a|unset|unset|big\n"
    );
}

#[tokio::test]
async fn only_a_failed_exit_can_be_a_limit() {
    let limited = |seconds: Option<u64>| TurnOutcome::RateLimited {
        retry_after: seconds.map(Duration::from_secs),
    };
    for (script, ending) in [
        (
            "echo HTTP 429 Too Many Requests | tee /dev/stderr",
            TurnOutcome::Answered,
        ),
        (
            "echo HTTP 429; echo oops >&2; exit 2",
            TurnOutcome::Failed("the agent exited with code 2:\noops".into()),
        ),
        ("echo HTTP 429 >&2; exit 1", limited(None)),
        ("echo retry after 3s >&2; exit 75", limited(Some(3))),
        (
            "echo Quota exceeded >&2; exit 1",
            TurnOutcome::Quota("Quota exceeded".into()),
        ),
        (
            "echo 401 Unauthorized >&2; exit 1",
            TurnOutcome::Login("401 Unauthorized".into()),
        ),
    ] {
        assert_eq!(stub(script).call().await.reply.end, ending, "{script}");
    }
}

#[tokio::test]
async fn steering_restarts_it_with_the_brief_and_the_message() {
    let stub = stub("if [ -e ready ]; then cat; else echo dropped; echo >ready; sleep 600; fi");
    let called = stub
        .call_with(vec![("ready", Control::Steer("Use tabs.".into()))])
        .await;
    let message = called.reply.message;
    assert!(message.starts_with("The brief.") && message.ends_with("Use tabs."));
    assert_eq!(called.steered, ["Use tabs."]);
    assert!(called.reply.undelivered.is_empty());
}

#[tokio::test]
async fn a_stop_right_after_steering_starts_nothing_more() {
    let stub = stub("echo run >>ready; sleep 600");
    let controls = vec![
        ("ready", Control::Steer("Use tabs.".into())),
        ("ready", Control::Stop),
    ];
    let reply = stub.call_with(controls).await.reply;
    assert_eq!(
        (reply.end, reply.undelivered),
        (TurnOutcome::Stopped, vec!["Use tabs.".into()])
    );
    assert_eq!(stub.bench.read("ready"), "run\n");
}

#[tokio::test]
async fn silence_is_nudged_twice_and_then_fails() {
    let mut stub = stub("sleep 600");
    stub.stall = Some(Duration::from_millis(20));
    assert_eq!(stub.call().await.reply.end, TurnOutcome::Stalled);
    assert_eq!(stub.bench.logged().matches("is nudged").count(), 2);
}

#[tokio::test]
async fn the_deadline_ends_an_agent_that_never_stops_printing() {
    let mut stub = stub("yes");
    stub.deadline = Instant::now() + Duration::from_millis(50);
    assert_eq!(stub.call().await.reply.end, TurnOutcome::TimedOut);
}

#[tokio::test]
async fn its_activity_is_one_short_line_with_no_escapes() {
    let stub = stub(r"printf 'old\n\033]0;title\007\033[31mred\377\t%0200d\n' 0");
    let doing = stub.call().await.doing;
    assert_eq!(doing, [format!("red\u{fffd} {}…", "0".repeat(115))]);
}
