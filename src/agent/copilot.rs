//! GitHub Copilot CLI, in its one-shot JSON mode.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexSet;
use serde_json::Value;

use super::access::{Access, AccessLevel, ToolCall};
use super::dialect::{
    Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand, TurnRequest,
};
use super::json::{Lenient, tokens};
use super::{TurnOutcome, limit};

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let usage_file = request.scratch.join("usage.json");
    let copilot = Copilot {
        session: Some(request.resume.unwrap_or(request.new_id).to_owned()),
        usage_file: usage_file.clone(),
        ..Copilot::default()
    };
    let mut command = TurnCommand::new(request, copilot);
    command.args(["--output-format=json", "--no-ask-user", "-C"]);
    command.args([request.dir.display().to_string()]);
    command.option("--model", request.model);
    command.option("--agent", request.profile);
    match request.resume {
        Some(id) => command.option("--resume", Some(id)),
        // fleet chooses the id, because Copilot reports its own only in the last event.
        None => command.option("--session-id", Some(request.new_id)),
    }
    command.option("--add-dir", request.outer_root().map(|root| root.display()));
    command.option("--usage-output-file", Some(usage_file.display()));
    // Emptied, so that an earlier conversation's figures are never read as this one's.
    command.files.push((usage_file, String::new()));
    add_permissions(request.access, &mut command);
    command.args(request.args);
    command.set_stdin(request.prompt);
    command
}

fn add_permissions(access: &Access, command: &mut TurnCommand) {
    match access.level {
        AccessLevel::All => return command.args(["--allow-all"]),
        AccessLevel::Edit => command.args(["--allow-tool=write"]),
        AccessLevel::Read if access.commands.is_empty() => {
            command.args(["--deny-tool=write", "--deny-tool=shell"]);
        }
        AccessLevel::Read => command.args(["--deny-tool=write"]),
    }
    command.args(["--excluded-tools=task"]);
    command.env.unset("COPILOT_ALLOW_ALL");
    let rules = access.commands.iter().flat_map(|one| shell_rules(one));
    for rule in rules.collect::<IndexSet<_>>() {
        command.args([format!("--allow-tool=shell({rule})")]);
    }
}

/// Copilot knows a command by its program, and for some, such as git and npm, by the subcommand too.
/// A rule with more words matches nothing, and one with odd characters stops it from starting.
fn shell_rules(command: &str) -> Vec<String> {
    let is_plain_char = |c: char| c.is_alphanumeric() || "./_-+@".contains(c);
    let is_plain = |word: &String| word.chars().all(is_plain_char);
    let is_subcommand =
        |word: &&String| is_plain(word) && !word.contains(['.', '/']) && !word.starts_with('-');
    let words = shlex::split(command).unwrap_or_default();
    let mut words = words.into_iter().skip_while(|word| word.contains('='));
    let Some(program) = words.next().filter(is_plain) else {
        return Vec::new();
    };
    let arguments: Vec<String> = words.collect();
    if arguments.is_empty() {
        return vec![format!("{program}:*")];
    }
    let mut rules = vec![program];
    for word in arguments.iter().take(2).take_while(is_subcommand) {
        rules.push(format!("{} {word}", rules[rules.len() - 1]));
    }
    rules
}

#[derive(Default)]
struct Copilot {
    /// The session id, until it is reported with the first event.
    session: Option<String>,
    usage_file: PathBuf,
    /// The running tool calls by id, because a denial gives only the id.
    calls: HashMap<String, ToolCall>,
    error: Option<TurnOutcome>,
}

impl Dialect for Copilot {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        actions.extend(self.session.take().map(DialectAction::Session));
        let data = &event["data"];
        match event["type"].text() {
            "assistant.message" => {
                let is_own = data["parentToolCallId"].is_null() && event["agentId"].is_null();
                let content = data["content"].text().into();
                actions.push(if is_own {
                    DialectAction::Message(content)
                } else {
                    DialectAction::Note(content)
                });
            }
            "tool.execution_start" => {
                let call = ToolCall::new(data["toolName"].text(), &data["arguments"]);
                actions.push(DialectAction::Call(call.clone()));
                self.calls.insert(data["toolCallId"].text().into(), call);
            }
            "tool.execution_complete" => {
                let call = self.calls.remove(data["toolCallId"].text());
                let output = data["result"]["content"].as_str();
                let output = output.unwrap_or(data["error"]["message"].text());
                actions.push(match call {
                    Some(call) if data["error"]["code"] == "denied" => DialectAction::Denied(call),
                    _ => DialectAction::Note(output.into()),
                });
            }
            "model.call_failure" => {
                let (status, message) = (data["statusCode"].as_u64(), data["errorMessage"].text());
                actions.push(DialectAction::Note(message.into()));
                // GitHub's own token is renewed after a 401, so the first one proves nothing.
                let may_renew = data["isByok"] != true && data["retryAttempt"] == 0;
                match limit::from_api_error(status, message) {
                    Some(TurnOutcome::Login(_)) if may_renew => {}
                    limit => actions.extend(limit.map(DialectAction::Abort)),
                }
            }
            "session.error" => {
                let message = data["message"].text();
                actions.push(DialectAction::Note(message.into()));
                self.error = Some(match data["errorType"].text() {
                    "authentication" => TurnOutcome::Login(message.into()),
                    "quota" => TurnOutcome::Quota(message.into()),
                    _ => limit::outcome(data["statusCode"].as_u64(), message),
                });
            }
            "result" if event["exitCode"] == 0 => {
                actions.push(DialectAction::Ended(TurnOutcome::Answered))
            }
            _ => {}
        }
    }

    fn is_fragment(&self, event: &Value) -> bool {
        let kind = event["type"].text();
        kind.ends_with("_delta")
            || matches!(kind, "tool.shell_output" | "tool.execution_partial_result")
    }

    fn on_exit(&mut self, exit: &ProcessExit<'_>, actions: &mut DialectActions) -> TurnOutcome {
        let written = std::fs::read(&self.usage_file).unwrap_or_default();
        let report: Value = serde_json::from_slice(&written).unwrap_or_default();
        let models = report["modelMetrics"].as_object().into_iter().flatten();
        let usage = |model: &Value| tokens(&model["usage"], &["inputTokens"], &["outputTokens"]);
        let total = models.map(|(_, model)| usage(model)).sum();
        actions.push(DialectAction::TotalUsage(total));
        // The error is not among the last lines of stderr: long advice on logging in follows it.
        let refusal = exit.stderr.lines().find(|line| line.starts_with("Error: "));
        let limit = || refusal.and_then(limit::from_error_line);
        match self.error.take().or_else(limit) {
            Some(error) if !exit.status.success() => error,
            _ => exit.outcome(),
        }
    }
}
