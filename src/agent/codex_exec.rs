//! Codex, through `codex exec`, for settings that the app server does not accept.

use serde_json::Value;

use super::codex::{configure, describe_changes, sandbox};
use super::dialect::{Dialect, DialectAction, DialectActions, TurnCommand, TurnRequest};
use super::json::{Lenient, tokens};
use super::{TurnOutcome, limit};

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let mut command = TurnCommand::new(request, CodexExec);
    command.args(["exec", "--json", "-c", r#"approval_policy="never""#]);
    command.option("--sandbox", Some(sandbox(request)));
    command.option("--cd", Some(request.dir.display()));
    command.option("--model", request.model);
    command.option("--profile", request.profile);
    configure(request, &mut command);
    command.args(request.args);
    if let Some(id) = request.resume {
        command.args(["resume", id]);
    }
    command.args(["-"]);
    command.set_stdin(request.prompt);
    command
}

struct CodexExec;

impl Dialect for CodexExec {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        let item = &event["item"];
        let action = match (event["type"].text(), item["type"].text()) {
            ("thread.started", _) => DialectAction::Session(event["thread_id"].text().into()),
            ("item.started", "command_execution") => {
                DialectAction::ToolCall(format!("$ {}", item["command"].text()))
            }
            ("item.started", "mcp_tool_call") => {
                DialectAction::ToolCall(item["tool"].text().into())
            }
            ("item.completed", "command_execution") => {
                DialectAction::Note(item["aggregated_output"].text().into())
            }
            ("item.completed", "file_change") => DialectAction::ToolCall(describe_changes(item)),
            ("item.completed", "agent_message") => {
                DialectAction::Message(item["text"].text().into())
            }
            // Codex sends an `error` for each retry. Only `turn.failed` is final.
            ("error", _) => {
                let message = event["message"].text();
                actions.push(DialectAction::Note(message.into()));
                return actions
                    .extend(limit::from_api_error(None, message).map(DialectAction::Abort));
            }
            ("turn.failed", _) => {
                DialectAction::Ended(limit::outcome(None, event["error"]["message"].text()))
            }
            ("turn.completed", _) => {
                let usage = &event["usage"];
                actions.push(DialectAction::TotalUsage(tokens(
                    &[&usage["input_tokens"]],
                    &[&usage["output_tokens"]],
                )));
                DialectAction::Ended(TurnOutcome::Answered)
            }
            _ => return,
        };
        actions.push(action);
    }
}
