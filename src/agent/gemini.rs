//! Gemini CLI, in its one-shot stream-json mode.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::access::{AccessLevel, ToolCall};
use super::dialect::{
    Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand, TurnRequest,
};
use super::json::{Lenient, tokens};
use super::{TurnOutcome, gemini_chat, limit};

const READING_TOOLS: [&str; 5] = [
    "read_file",
    "read_many_files",
    "list_directory",
    "glob",
    "grep_search",
];
const SUB_AGENT_TOOL: &str = "invoke_agent";
/// Leaving plan mode with nobody to ask turns every limit off.
const PLAN_TOOLS: [&str; 2] = ["enter_plan_mode", "exit_plan_mode"];

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let home = request
        .var("GEMINI_CLI_HOME")
        .or_else(|| request.var("HOME"));
    let home = home.map(|home| Path::new(&home).join(".gemini"));
    let gemini = Gemini {
        home: home.clone(),
        started: Timestamp::now(),
        ..Gemini::default()
    };
    let mut command = TurnCommand::new(request, gemini);
    command.args(["--output-format=stream-json", "--skip-trust"]);
    command.option("--model", request.model);
    command.option("--resume", request.resume);
    let outer_root = request.outer_root().map(Path::display);
    command.option("--include-directories", outer_root);
    let mode = match request.access.level {
        AccessLevel::Read => "default",
        AccessLevel::Edit => "auto_edit",
        AccessLevel::All => "yolo",
    };
    command.option("--approval-mode", Some(mode));
    if request.access.level != AccessLevel::All {
        let file = request.scratch.join("policy.toml");
        command.option("--policy", Some(file.display()));
        command.files.push((file, policy(request)));
        // The flag takes the place of the user's own policies, unless they are named too.
        let own = home.map(|it| it.join("policies")).filter(|it| it.is_dir());
        command.option("--policy", own.as_deref().map(Path::display));
    }
    command.args(request.args);
    // Gemini has no flag for a named agent, so the prompt asks for one.
    command.set_stdin(match request.profile {
        Some(profile) => format!("@{profile} {}", request.prompt),
        None => request.prompt.to_owned(),
    });
    command
}

/// The policy file. JSON's strings and lists are TOML's too.
fn policy(request: &TurnRequest<'_>) -> String {
    let rule = |tools: Value, decision: &str, priority: u32| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n")
    };
    let is_reader = request.access.level == AccessLevel::Read;
    // A read-only agent's rules outrank all of the user's. A writer's grants outrank none.
    let granted = if is_reader { 999 } else { 0 };
    let mut rules = match is_reader {
        true => rule(json!("*"), "deny", 998) + &rule(json!(READING_TOOLS), "allow", 999),
        false => rule(json!(PLAN_TOOLS), "deny", 999),
    };
    let delegation = request.profile.map_or("deny", |_| "allow");
    rules += &rule(json!(SUB_AGENT_TOOL), delegation, 999);
    if !request.access.commands.is_empty() {
        rules += &rule(json!("run_shell_command"), "allow", granted);
        rules += &format!("commandPrefix = {}\n", json!(request.access.commands));
        rules += &format!("allowRedirection = {}\n", !is_reader);
    }
    rules
}

#[derive(Default)]
struct Gemini {
    /// The `.gemini` folder.
    home: Option<PathBuf>,
    started: Timestamp,
    /// The session id, until the session's usage has been reported.
    unreported_session: Option<String>,
    /// The running tool calls by id, because a denial gives only the id.
    calls: HashMap<String, ToolCall>,
    has_called_tool: bool,
    error: Option<String>,
}

impl Gemini {
    fn on_result(&mut self, event: &Value, actions: &mut DialectActions) {
        let stats = &event["stats"];
        let mut usage = tokens(stats, &["input_tokens"], &["output_tokens"]);
        // Thinking is billed as output, and shows only in the total.
        let rest = stats["total_tokens"].as_u64().zip(usage.input_tokens);
        usage.output_tokens =
            (usage.output_tokens).max(rest.map(|(all, input)| all.saturating_sub(input)));
        actions.push(DialectAction::Usage(usage));
        self.unreported_session = None;
        if event["status"] == "success" {
            actions.push(DialectAction::Ended(TurnOutcome::Answered));
        } else if let Some(message) = event["error"]["message"].as_str() {
            self.error = Some(message.to_owned());
        }
    }
}

impl Dialect for Gemini {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        match event["type"].text() {
            "init" => {
                self.unreported_session = event["session_id"].string();
                actions.extend(self.unreported_session.clone().map(DialectAction::Session));
            }
            "message" if event["role"] == "assistant" => {
                actions.push(DialectAction::MessageChunk(event["content"].text().into()));
            }
            "tool_use" => {
                self.has_called_tool = true;
                let call = ToolCall::new(event["tool_name"].text(), &event["parameters"]);
                actions.push(DialectAction::Call(call.clone()));
                self.calls.insert(event["tool_id"].text().into(), call);
            }
            "tool_result" => {
                let error = event["error"]["type"].text();
                let is_denied = matches!(error, "policy_violation" | "tool_not_registered");
                actions.push(match self.calls.remove(event["tool_id"].text()) {
                    Some(call) if is_denied => DialectAction::Denied(call),
                    _ => DialectAction::Note(event["output"].text().into()),
                });
            }
            "error" => {
                actions.push(DialectAction::Note(event["message"].text().into()));
                if event["severity"] == "error" {
                    self.error = Some(event["message"].text().into());
                }
            }
            "result" => self.on_result(event, actions),
            _ => {}
        }
    }

    fn is_fragment(&self, event: &Value) -> bool {
        event["delta"] == true
    }

    /// Gemini reports retries only on stderr. After its first tool call it is left to retry: a stop
    /// would lose the turn, so under a per-minute limit a long task would restart for ever.
    fn on_stderr(&mut self, line: &str, actions: &mut DialectActions) {
        let is_retry = line.starts_with("Attempt ") && line.contains("Retrying");
        if is_retry
            && !self.has_called_tool
            && let Some(TurnOutcome::RateLimited { .. } | TurnOutcome::Quota(_)) =
                limit::from_api_error(None, line)
        {
            let retry_after = limit::retry_after(line);
            let outcome = TurnOutcome::RateLimited { retry_after };
            actions.push(DialectAction::Abort(outcome));
        }
    }

    fn keeps_unfinished_turns(&self) -> bool {
        false
    }

    fn on_exit(&mut self, exit: &ProcessExit<'_>, actions: &mut DialectActions) -> TurnOutcome {
        if let (Some(home), Some(session)) = (&self.home, &self.unreported_session) {
            let usage = gemini_chat::usage_since(home, session, self.started);
            actions.push(DialectAction::Usage(usage));
        }

        // After an API error, Gemini exits with the low byte of the HTTP status. 41 is its own code
        // for a failed login.
        let status = match exit.status.code() {
            Some(41 | 145) => Some(401),
            Some(173) => Some(429),
            Some(247) => Some(503),
            _ => None,
        };
        match (self.error.take(), status) {
            (Some(error), _) => limit::outcome(status, &error),
            (None, Some(_)) => limit::outcome(status, exit.stderr.trim()),
            (None, None) => exit.outcome(),
        }
    }
}
