//! Plays back what the real CLIs printed. `scripts/test-real-clis` makes the recordings.

use std::time::Duration;

use super::Stub;
use crate::agent::TurnOutcome;
use crate::workflow::{Cli, Protocol};

const PLAYER: &str = include_str!("player.sh");

const CLIS: [&str; 6] = [
    "claude",
    "copilot",
    "codex",
    "codex-exec",
    "gemini",
    "opencode",
];
const OVER_ACP: [&str; 2] = ["copilot-acp", "gemini-acp"];

fn player(subject: &str, recording: &str) -> Stub {
    let mut stub = match subject.split_once('-') {
        None => Stub::cli(subject.parse().unwrap(), PLAYER),
        Some((_, "exec")) => Stub::cli(Cli::Codex, PLAYER),
        Some(_) => Stub::command(Protocol::Acp, PLAYER),
    };
    stub.agent.profile = subject.ends_with("exec").then(|| "any".into());
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/agent/tests/recorded");
    stub.env
        .set("RECORDING", format!("{folder}/{subject}/{recording}.txt"));
    stub
}

#[tokio::test]
async fn a_finished_turn_gives_its_last_message_session_and_exact_usage() {
    for subject in CLIS.into_iter().chain(OVER_ACP) {
        let stub = player(subject, "edit");
        let called = stub.call().await;
        assert_eq!(called.reply.end, TurnOutcome::Answered, "{subject}");
        assert_eq!(
            called.reply.message, "Added a rate limit: 429.",
            "{subject}"
        );
        assert!(
            called.session.is_some() && !called.doing.is_empty(),
            "{subject}"
        );
        let spent = called.spent;
        assert_eq!(
            (spent.input_tokens, spent.output_tokens),
            (Some(3000), Some(150)),
            "{subject}"
        );
        let has_price = matches!(subject, "claude" | "opencode");
        assert_eq!(
            spent.usd.map(|usd| (usd * 1e5).round()),
            has_price.then_some(963.0),
            "{subject}"
        );
        let transcript = stub.bench.logged();
        for text in [
            "I will edit.\n",
            "\n> $ ",
            "sh test.sh",
            "Added a rate limit: 429.",
        ] {
            assert!(transcript.contains(text), "{subject}: {transcript}");
        }
    }
}

#[tokio::test]
async fn a_running_total_is_counted_from_where_the_session_left_it() {
    for subject in ["copilot", "codex-exec"] {
        let mut stub = player(subject, "edit");
        let mut session = stub.call().await.session.unwrap();
        assert_eq!(session.usage.tokens(), Some(3150), "{subject}");
        session.usage.input_tokens = Some(1000);
        stub.resume = Some(session);
        assert_eq!(stub.call().await.spent.tokens(), Some(2000), "{subject}");
    }
}

#[tokio::test]
async fn a_lost_login_is_known_at_once() {
    for subject in CLIS.into_iter().chain(OVER_ACP) {
        let called = player(subject, "login").call().await;
        assert!(
            matches!(called.reply.end, TurnOutcome::Login(_)),
            "{subject}: {:?}",
            called.reply
        );
        assert!(
            called.session.is_none() && called.spent.is_unknown(),
            "{subject}"
        );
    }
}

#[tokio::test]
async fn a_spent_quota_is_told_from_a_rate_limit() {
    for subject in CLIS {
        let end = player(subject, "quota").call().await.reply.end;
        assert!(matches!(end, TurnOutcome::Quota(_)), "{subject}: {end:?}");
        let TurnOutcome::RateLimited { retry_after } =
            player(subject, "rate").call().await.reply.end
        else {
            panic!("{subject} was not rate limited");
        };
        assert!(subject != "claude" || retry_after >= Some(Duration::from_secs(7)));
    }
}
