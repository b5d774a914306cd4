//! The parts of the Agent Client Protocol that differ from agent to agent.

use serde_json::{Value, json};

use super::Stub;
use crate::agent::TurnOutcome;
use crate::process::Control;
use crate::workflow::Protocol;

/// `hear` keeps a line from fleet in the file `heard`; `answer` responds to the next request.
const OPENING: &str = r#"
hear() { read -r line; printf '%s\n' "$line" >>heard; }
answer() { hear; id=${line#*\"id\":}; echo "{\"id\":${id%%,*},\"result\":$1}"; }
answer '{}'
answer '{"sessionId":"s1"}'
"#;

fn agent(script: &str) -> Stub {
    Stub::command(Protocol::Acp, &format!("{OPENING}{script}"))
}

fn heard(stub: &Stub) -> Vec<Value> {
    let heard = stub.bench.read("heard");
    heard
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[tokio::test]
async fn permission_is_given_for_edits_inside_and_for_allowed_commands() {
    let edit =
        |path: &str| json!({ "kind": "edit", "title": "Edit", "locations": [{ "path": path }] });
    let calls = [
        edit("a.txt"),
        edit("../a.txt"),
        edit("/a.txt"),
        json!({ "kind": "execute", "title": "make test" }),
        json!({ "kind": "execute", "title": "make test", "rawInput": { "command": "make clean" } }),
        json!({ "kind": "fetch", "title": "Fetch" }),
    ];
    let options = json!([{ "kind": "allow_once", "optionId": "y" }, { "kind": "reject_once", "optionId": "n" }]);
    let mut script = "hear\n".to_owned();
    for (id, mut call) in calls.into_iter().enumerate() {
        call["toolCallId"] = id.to_string().into();
        let params = json!({ "toolCall": call, "options": options });
        let request = json!({ "id": id, "method": "session/request_permission", "params": params });
        script += &format!("echo '{request}'; hear\n");
    }
    for (readonly, expected) in [(false, "ynnynn"), (true, "nnnynn")] {
        let mut stub = agent(&script);
        stub.agent.readonly = readonly;
        stub.call().await;
        let heard = heard(&stub);
        let choices = heard
            .iter()
            .filter_map(|line| line["result"]["outcome"]["optionId"].as_str());
        assert_eq!(choices.collect::<String>(), expected);
    }
}

#[tokio::test]
async fn an_unknown_request_is_refused_and_an_early_exit_fails() {
    let stub = agent(r#"hear; echo '{"id":7,"method":"fs/read_text_file"}'; hear"#);
    assert!(matches!(
        stub.call().await.reply.end,
        TurnOutcome::Failed(_)
    ));
    assert_eq!(heard(&stub)[3]["error"]["code"], -32601);
}

#[tokio::test]
async fn steering_cancels_the_prompt_and_follows_it() {
    let script = r#"hear; echo >ready; hear
        echo '{"id":"session/prompt","result":{"stopReason":"cancelled"}}'
        answer '{"stopReason":"end_turn"}'"#;
    let stub = agent(script);
    let called = stub
        .call_with(vec![("ready", Control::Steer("Use tabs.".into()))])
        .await;
    assert_eq!(
        (called.reply.end, called.reply.undelivered),
        (TurnOutcome::Answered, Vec::new())
    );
    let heard = heard(&stub);
    assert_eq!(heard[3]["method"], "session/cancel");
    assert!(
        heard[4]["params"]["prompt"]
            .to_string()
            .contains("Use tabs.")
    );
}

#[tokio::test]
async fn an_agent_that_cannot_load_a_conversation_starts_a_new_one() {
    let mut stub = agent(r#"[ "$line" ] && answer '{"stopReason":"end_turn"}'"#);
    stub.resume = stub.call().await.session;
    stub.follow_up = Some("Mend it.");
    assert_eq!(stub.call().await.reply.end, TurnOutcome::Answered);
    assert!(stub.bench.read("heard").contains(r"The brief.\n\nMend it."));
}
