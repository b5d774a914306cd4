//! Streams that the real CLIs cannot be made to print on demand.

use super::Stub;
use crate::agent::TurnOutcome;
use crate::process::Control;
use crate::workflow::Cli;

const INIT: &str =
    r#"echo '{"type":"system","subtype":"init","session_id":"s1","apiKeySource":"none"}'"#;
const SAYS: &str =
    r#"echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Hi"}]}}'"#;
const RESULT: &str = r#"echo '{"type":"result","is_error":false,"result":"Done"}'"#;

fn claude(lines: &[&str]) -> Stub {
    Stub::cli(Cli::Claude, &lines.join("\n"))
}

#[tokio::test]
async fn cut_off_json_gives_unknown_usage() {
    let cut = r#"printf '{"type":"result","usage":{"input_tokens":12'"#;
    let called = claude(&[INIT, SAYS, cut]).call().await;
    assert_eq!(
        (called.reply.end, &*called.reply.message),
        (TurnOutcome::Answered, "Hi")
    );
    assert!(called.spent.is_unknown());
}

#[tokio::test]
async fn huge_lines_and_broken_text_fail_nothing() {
    let huge = r#"printf '{"x":"'; head -c 5000000 /dev/zero | tr '\0' x; echo '"}'"#;
    let broken = r#"printf '{"type":"result","result":"a\377\\ud83d"}\n'"#;
    let stub = claude(&[INIT, huge, broken]);
    assert_eq!(stub.call().await.reply.message, "a\u{fffd}\u{fffd}");
    assert!(stub.raw_log().len() > 5_000_000);
}

#[tokio::test]
async fn a_secret_spread_over_events_is_in_neither_log() {
    let script = r#"printf '{"type":"message","role":"assistant","delta":true,"content":"%s"}\n' \
            'key: hunter2' '\"hunter2.'
        printf '%s\n' '{"type":"tool_use","parameters":{"command":"echo hunter2\"hunter2"}}'"#;
    let stub = Stub::cli(Cli::Gemini, script);
    let called = stub.call().await;
    assert_eq!(called.reply.message, "key: hunter2\"hunter2.");
    assert_eq!(stub.bench.logged(), "key: ***.\n> $ echo ***\n");
    assert!(!stub.raw_log().contains("hunter") && !called.doing.concat().contains("hunter"));
}

#[tokio::test]
async fn a_killed_gemini_is_charged_by_its_record_of_this_turn() {
    let script = r#"echo '{"type":"init","session_id":"12345678-9"}'
        mkdir -p .gemini/tmp/project/chats
        printf '{"id":"%s","timestamp":"%s-01-01T00:00:00Z","tokens":{"input":9,"thoughts":1}}\n' \
            old 2001 a 2999 a 2999 b 2999 >.gemini/tmp/project/chats/session-12345678.jsonl
        exit 143"#;
    let mut stub = Stub::cli(Cli::Gemini, script);
    stub.env.set("GEMINI_CLI_HOME", &stub.bench.dir);
    let spent = stub.call().await.spent;
    assert_eq!(
        (spent.input_tokens, spent.output_tokens),
        (Some(18), Some(2))
    );
}

#[tokio::test]
async fn a_login_that_is_renewed_is_not_lost() {
    let retry = r#"echo '{"type":"system","subtype":"api_retry","attempt":1,"error_status":401}'"#;
    let renewed = claude(&[INIT, retry, RESULT]).call().await;
    assert_eq!(renewed.reply.end, TurnOutcome::Answered);
    let lost = claude(&[INIT, retry, &retry.replace(":1,", ":2,")])
        .call()
        .await;
    assert!(matches!(lost.reply.end, TurnOutcome::Login(_)));
}

#[tokio::test]
async fn a_spent_subscription_is_a_quota() {
    let rejected = r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"}}'"#;
    let result =
        r#"echo '{"type":"result","is_error":true,"api_error_status":429,"result":"At 5"}'"#;
    let called = claude(&[INIT, rejected, result]).call().await;
    assert_eq!(called.reply.end, TurnOutcome::Quota("At 5".into()));
}

#[tokio::test]
async fn only_a_session_of_this_program_and_folder_is_resumed() {
    let mut stub = claude(&[r#"echo "$@" >args; head -n 1 >prompt"#, INIT, RESULT]);
    let session = stub.call().await.session.unwrap();
    stub.follow_up = Some("Mend it.");
    let (mut moved, mut foreign) = (session.clone(), session.clone());
    moved.dir.push("elsewhere");
    foreign.program = "codex".into();
    for (session, resumes) in [(session, true), (moved, false), (foreign, false)] {
        stub.resume = Some(session);
        stub.call().await;
        let prompt = stub.bench.read("prompt");
        assert_eq!(stub.bench.read("args").contains("--resume=s1"), resumes);
        assert_eq!(prompt.contains("The brief."), !resumes);
        assert!(prompt.contains("Mend it."));
    }
}

#[tokio::test]
async fn steering_that_the_model_never_saw_is_given_back() {
    let limited = r#"echo '{"type":"result","is_error":true,"api_error_status":429}'"#;
    let stub = claude(&[
        "read -r brief",
        INIT,
        SAYS,
        "echo >ready; read -r steering",
        limited,
    ]);
    let called = stub
        .call_with(vec![("ready", Control::Steer("Use tabs.".into()))])
        .await;
    assert_eq!(
        called.reply.end,
        TurnOutcome::RateLimited { retry_after: None }
    );
    assert_eq!(called.reply.undelivered, ["Use tabs."]);
}

#[tokio::test]
async fn an_answer_stands_though_the_cli_has_to_be_stopped_after_it() {
    let stub = claude(&[INIT, RESULT, "cat >/dev/null; echo >ready; sleep 600"]);
    let called = stub.call_with(vec![("ready", Control::Stop)]).await;
    assert_eq!(
        (called.reply.end, &*called.reply.message),
        (TurnOutcome::Answered, "Done")
    );
}
