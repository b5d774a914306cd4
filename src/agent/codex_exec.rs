//! Codex, through `codex exec`, for the settings that only that takes.

use serde_json::Value;

use super::codex::{configure, describe_changes, sandbox};
use super::dialect::{Dialect, DialectAction, DialectActions, TurnCommand, TurnRequest};
use super::json::{Lenient, tokens};
use super::{TurnOutcome, limit};

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let mut start = TurnCommand::new(request, CodexExec);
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
    fn event(&mut self, event: &Value, effects: &mut DialectActions) {
        let item = &event["item"];
        let effect = match (event["type"].text(), item["type"].text()) {
            ("thread.started", _) => DialectAction::Session(event["thread_id"].text().into()),
            ("item.started", "command_execution") => {
                DialectAction::Tool(format!("$ {}", item["command"].text()))
            }
            ("item.started", "mcp_tool_call") => DialectAction::Tool(item["tool"].text().into()),
            ("item.completed", "command_execution") => {
                DialectAction::Note(item["aggregated_output"].text().into())
            }
            ("item.completed", "file_change") => DialectAction::Tool(describe_changes(item)),
            ("item.completed", "agent_message") => DialectAction::Said(item["text"].text().into()),
            // Each retry is one of these. Only `turn.failed` is final.
            ("error", _) => {
                let message = event["message"].text();
                effects.push(DialectAction::Note(message.into()));
                return effects
                    .extend(limit::in_api_error(None, message).map(DialectAction::GaveUp));
            }
            ("turn.failed", _) => {
                DialectAction::Ended(limit::ending(None, event["error"]["message"].text()))
            }
            ("turn.completed", _) => {
                let usage = &event["usage"];
                effects.push(DialectAction::Total(tokens(
                    &[&usage["input_tokens"]],
                    &[&usage["output_tokens"]],
                )));
                DialectAction::Ended(TurnOutcome::Answered)
            }
            _ => return,
        };
        effects.push(effect);
    }
}
