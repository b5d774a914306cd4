//! Codex, through `codex exec`, for settings that the app server does not accept.

use serde_json::Value;

use super::codex::{configure, sandbox, tool_call};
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
            ("item.started", "command_execution" | "mcp_tool_call") => tool_call(item),
            ("item.completed", "command_execution") => {
                DialectAction::Note(item["aggregated_output"].text().into())
            }
            ("item.completed", "file_change") => tool_call(item),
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
                let total = tokens(&event["usage"], &["input_tokens"], &["output_tokens"]);
                actions.push(DialectAction::TotalUsage(total));
                DialectAction::Ended(TurnOutcome::Answered)
            }
            _ => return,
        };
        actions.push(action);
    }
}
