//! Codex, through `codex exec`, for the settings that only that takes.

use serde_json::Value;

use super::codex::{configure, describe_changes, sandbox};
use super::dialect::{Dialect, Effect, Effects, Request, Start};
use super::json::{Lenient, tokens};
use super::{Ending, limit};

pub fn start(request: &Request<'_>) -> Start {
    let mut start = Start::new(request, CodexExec);
    start.args(["exec", "--json", "-c", r#"approval_policy="never""#]);
    start.option("--sandbox", Some(sandbox(request)));
    start.option("--cd", Some(request.dir.display()));
    start.option("--model", request.model);
    start.option("--profile", request.profile);
    configure(request, &mut start);
    start.args(request.args);
    if let Some(id) = request.resume {
        start.args(["resume", id]);
    }
    start.args(["-"]);
    start.pipe_in(request.prompt);
    start
}

struct CodexExec;

impl Dialect for CodexExec {
    fn event(&mut self, event: &Value, effects: &mut Effects) {
        let item = &event["item"];
        let effect = match (event["type"].text(), item["type"].text()) {
            ("thread.started", _) => Effect::Session(event["thread_id"].text().into()),
            ("item.started", "command_execution") => {
                Effect::Tool(format!("$ {}", item["command"].text()))
            }
            ("item.started", "mcp_tool_call") => Effect::Tool(item["tool"].text().into()),
            ("item.completed", "command_execution") => {
                Effect::Note(item["aggregated_output"].text().into())
            }
            ("item.completed", "file_change") => Effect::Tool(describe_changes(item)),
            ("item.completed", "agent_message") => Effect::Said(item["text"].text().into()),
            // Each retry is one of these. Only `turn.failed` is final.
            ("error", _) => {
                let message = event["message"].text();
                effects.push(Effect::Note(message.into()));
                return effects.extend(limit::in_api_error(None, message).map(Effect::GaveUp));
            }
            ("turn.failed", _) => {
                Effect::Ended(limit::ending(None, event["error"]["message"].text()))
            }
            ("turn.completed", _) => {
                let usage = &event["usage"];
                effects.push(Effect::Total(tokens(
                    &[&usage["input_tokens"]],
                    &[&usage["output_tokens"]],
                )));
                Effect::Ended(Ending::Answered)
            }
            _ => return,
        };
        effects.push(effect);
    }
}
