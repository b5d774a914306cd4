//! Codex, through its app server, which can be steered and reports usage as it goes.

use serde_json::{Value, json};

use super::access::{AccessLevel, ToolCall};
use super::dialect::{
    Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand, TurnRequest,
};
use super::json::{Lenient, rpc, tokens};
use super::{TurnOutcome, codex_exec, limit};

pub const API_KEY_VAR: &str = "CODEX_API_KEY";

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    if needs_exec(request) {
        return codex_exec::start(request);
    }
    let mut thread = json!({ "sandbox": sandbox(request), "approvalPolicy": "never" });
    if let Some(model) = request.model {
        thread["model"] = model.into();
    }
    if let Some(id) = request.resume {
        thread["threadId"] = id.into();
        // With the history, the response could exceed the size limit for an event.
        thread["excludeTurns"] = true.into();
    }
    let codex = Codex {
        prompt: request.prompt.to_owned(),
        thread_params: thread,
        ..Codex::default()
    };
    let mut command = TurnCommand::new(request, codex);
    command.args(["app-server"]);
    configure(request, &mut command);
    command.args(request.args);
    command.initial_actions.push(rpc::initialize(json!({})));
    command
}

/// The app server takes no profile, no key from the environment, and few of `exec`'s arguments.
fn needs_exec(request: &TurnRequest<'_>) -> bool {
    let flags = request.args.iter().filter(|arg| arg.starts_with('-'));
    let mut flags = flags.filter_map(|flag| flag.split('=').next());
    let is_shared = |flag| matches!(flag, "-c" | "--config" | "--enable" | "--disable");
    request.profile.is_some() || request.var(API_KEY_VAR).is_some() || !flags.all(is_shared)
}

/// Codex has no list of commands: it runs any, inside a sandbox.
pub fn sandbox(request: &TurnRequest<'_>) -> &'static str {
    match request.access.level {
        AccessLevel::Read => "read-only",
        AccessLevel::Edit => "workspace-write",
        AccessLevel::All => "danger-full-access",
    }
}

/// Adds the settings that the app server and `exec` share. A JSON string is a TOML string too.
pub fn configure(request: &TurnRequest<'_>, command: &mut TurnCommand) {
    let mut set = |setting: String| command.args(["-c".to_owned(), setting]);
    if request.access.level != AccessLevel::All {
        set("features.multi_agent=false".into());
    }
    if let (AccessLevel::Edit, Some(root)) = (request.access.level, request.outer_root()) {
        let root = Value::from(root.to_string_lossy());
        set(format!("sandbox_workspace_write.writable_roots=[{root}]"));
    }
    if let Some(collector) = request.collector() {
        let endpoint = Value::from(format!("{collector}/v1/traces"));
        set(format!(
            r#"otel.trace_exporter={{otlp-http={{endpoint={endpoint},protocol="binary"}}}}"#
        ));
    }
}

/// The tool call in a command, file change or MCP item. `exec` spells the types in snake case.
pub fn tool_call(item: &Value) -> DialectAction {
    let edit = || format!("edit {}", item["changes"].join("/path", " "));
    let command = || item["command"].text().into();
    DialectAction::Call(match item["type"].text() {
        "commandExecution" | "command_execution" => ToolCall::Command(command()),
        "fileChange" | "file_change" => ToolCall::Other(edit()),
        _ => ToolCall::Other(item["tool"].text().into()),
    })
}

#[derive(Default)]
struct Codex {
    prompt: String,
    thread_params: Value,
    thread: Option<String>,
    turn: Option<String>,
    /// The turn has its prompt, so it can be steered.
    is_steerable: bool,
}

impl Codex {
    fn on_response(&mut self, method: &str, response: &Value, actions: &mut DialectActions) {
        let result = &response["result"];
        match method {
            // Refused steering stays undelivered, so the next turn sends it.
            "turn/steer" | "turn/interrupt" => {}
            _ if !response["error"].is_null() => {
                let outcome = limit::outcome(None, response["error"]["message"].text());
                actions.push(DialectAction::Ended(outcome));
            }
            "initialize" => {
                let method = match self.thread_params.get("threadId") {
                    Some(_) => "thread/resume",
                    None => "thread/start",
                };
                actions.push(rpc::notify("initialized", &json!({})));
                actions.push(rpc::request(method, &self.thread_params));
            }
            "thread/start" | "thread/resume" => {
                let id = self.thread.insert(result["thread"]["id"].text().to_owned());
                let params =
                    json!({ "threadId": id, "input": input(&std::mem::take(&mut self.prompt)) });
                actions.push(DialectAction::Session(id.clone()));
                actions.push(rpc::request("turn/start", &params));
            }
            "turn/start" => self.turn = result["turn"]["id"].string(),
            _ => {}
        }
    }

    fn on_notification(&mut self, method: &str, params: &Value, actions: &mut DialectActions) {
        let usage = |usage: &Value| tokens(usage, &["inputTokens"], &["outputTokens"]);
        let is_own = params["threadId"].as_str() == self.thread.as_deref();
        let item = &params["item"];
        let action = match (method, item["type"].text()) {
            ("thread/tokenUsage/updated", _) if self.turn.is_none() => return,
            ("thread/tokenUsage/updated", _) if is_own => {
                DialectAction::TotalUsage(usage(&params["tokenUsage"]["total"]))
            }
            ("thread/tokenUsage/updated", _) => {
                DialectAction::Usage(usage(&params["tokenUsage"]["last"]))
            }
            ("item/started", "commandExecution" | "fileChange" | "mcpToolCall") => tool_call(item),
            ("item/completed", "commandExecution") => {
                DialectAction::Note(item["aggregatedOutput"].text().into())
            }
            // The rest of a sub-agent's thread says nothing about this turn.
            _ if !is_own => return,
            ("item/completed", "agentMessage") => {
                DialectAction::Message(item["text"].text().into())
            }
            ("item/completed", "userMessage")
                if std::mem::replace(&mut self.is_steerable, true) =>
            {
                DialectAction::SteeringDelivered
            }
            ("error", _) => {
                let (status, message) = read_error(&params["error"]);
                actions.push(DialectAction::Note(message.into()));
                match limit::from_api_error(status, message) {
                    Some(limit) if params["willRetry"] == true => DialectAction::Abort(limit),
                    _ => return,
                }
            }
            ("turn/completed", _) => DialectAction::Ended(turn_outcome(&params["turn"])),
            _ => return,
        };
        actions.push(action);
    }
}

impl Dialect for Codex {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        let params = &event["params"];
        match (event["method"].as_str(), event.get("id")) {
            (Some("item/tool/requestUserInput"), Some(_)) => {
                let questions = params["questions"].join("/question", " ");
                actions.push(DialectAction::Question(questions));
            }
            (Some(_), Some(id)) => actions.push(rpc::refuse(id)),
            (Some(method), None) => self.on_notification(method, params, actions),
            (None, Some(id)) => self.on_response(id.text(), event, actions),
            (None, None) => {}
        }
    }

    fn is_fragment(&self, event: &Value) -> bool {
        event["method"].text().to_lowercase().ends_with("delta")
    }

    fn steer(&mut self, message: &str, actions: &mut DialectActions) -> bool {
        let params = json!({
            "threadId": self.thread,
            "expectedTurnId": self.turn,
            "input": input(message),
        });
        if self.is_steerable {
            actions.push(rpc::request("turn/steer", &params));
        }
        self.is_steerable
    }

    fn interrupt(&mut self, actions: &mut DialectActions) -> bool {
        let params = json!({ "threadId": self.thread, "turnId": self.turn });
        if self.is_steerable {
            actions.push(rpc::request("turn/interrupt", &params));
        }
        self.is_steerable
    }

    fn on_exit(&mut self, exit: &ProcessExit<'_>, _actions: &mut DialectActions) -> TurnOutcome {
        exit.server_outcome()
    }
}

fn input(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

/// An error's HTTP status and message.
fn read_error(error: &Value) -> (Option<u64>, &str) {
    let status = match &error["codexErrorInfo"] {
        Value::Object(kinds) => kinds.values().find_map(|it| it["httpStatusCode"].as_u64()),
        kind if kind == "unauthorized" => Some(401),
        kind if kind == "usageLimitExceeded" => Some(402),
        kind if kind == "serverOverloaded" => Some(503),
        _ => None,
    };
    let details = error["additionalDetails"].as_str();
    let message = details.unwrap_or(error["message"].text());
    (status, message)
}

fn turn_outcome(turn: &Value) -> TurnOutcome {
    match turn["status"].text() {
        "completed" => TurnOutcome::Answered,
        status if turn["error"].is_null() => {
            TurnOutcome::Failed(format!("the turn ended as `{status}`"))
        }
        _ => {
            let (status, message) = read_error(&turn["error"]);
            limit::outcome(status, message)
        }
    }
}
