//! Any agent that speaks the Agent Client Protocol, version 1.

use std::collections::{HashMap, VecDeque};
use std::mem::take;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::access::{Access, AccessLevel, ToolCall};
use super::dialect::{
    Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand, TurnRequest,
};
use super::json::{Lenient, rpc, tokens};
use super::{TurnOutcome, limit};
use crate::model::Usage;

const AUTH_REQUIRED: i64 = -32000;

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let acp = Acp {
        access: request.access.clone(),
        root: request.root.to_owned(),
        dir: request.dir.to_owned(),
        model: request.model.map(str::to_owned),
        mode: request.profile.map(str::to_owned),
        session: request.resume.map(str::to_owned),
        prompt: request.prompt.to_owned(),
        ..Acp::default()
    };
    let mut command = TurnCommand::new(request, acp);
    command.args(request.args);
    let params = json!({ "protocolVersion": 1, "clientCapabilities": {} });
    command.initial_actions.push(rpc::initialize(params));
    command
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// No prompt has been sent yet, so updates only replay a loaded conversation's history.
    #[default]
    Opening,
    Prompted,
    /// The prompt is cancelled, and steering follows it. A second prompt sent at once would
    /// cancel the first in some agents and join it in others.
    Steering,
    Stopping,
}

#[derive(Default)]
struct Acp {
    access: Access,
    root: PathBuf,
    dir: PathBuf,
    model: Option<String>,
    mode: Option<String>,
    session: Option<String>,
    /// Requests to make before the prompt, one at a time.
    settings: VecDeque<DialectAction>,
    /// The prompt with all steering appended, because some agents forget a cancelled prompt.
    prompt: String,
    /// How many steering messages in `prompt` have not been sent yet.
    unsent_steering: usize,
    phase: Phase,
    /// The running tool calls. An update, or a request for permission, gives only what changed.
    calls: HashMap<String, RunningCall>,
    /// The first chunk of the answer, where Copilot puts an API error.
    first_chunk: String,
}

#[derive(Default)]
struct RunningCall {
    kind: String,
    title: String,
    command: Option<String>,
    paths: Vec<PathBuf>,
}

impl RunningCall {
    fn update(&mut self, fields: &Value) {
        self.kind = fields["kind"].string().unwrap_or(take(&mut self.kind));
        self.title = fields["title"].string().unwrap_or(take(&mut self.title));
        let command = fields["rawInput"]["command"].string();
        self.command = command.or(self.command.take());
        if let Some(locations) = fields["locations"].as_array() {
            let paths = locations.iter().map(|it| it["path"].text().into());
            self.paths = paths.collect();
        }
    }

    fn describe(&self) -> ToolCall {
        match self.kind.as_str() {
            // Some agents give the command only as the title.
            "execute" => ToolCall::Command(self.command.as_ref().unwrap_or(&self.title).clone()),
            _ => ToolCall::Other(self.title.clone()),
        }
    }

    fn is_permitted(&self, access: &Access, root: &Path) -> bool {
        let is_inside = |path: &PathBuf| {
            root.join(path).starts_with(root)
                && path.components().all(|part| part != Component::ParentDir)
        };
        let stays_inside = self.paths.iter().all(is_inside);
        access.level == AccessLevel::All
            || match self.kind.as_str() {
                "read" | "search" | "think" => stays_inside,
                "edit" | "delete" | "move" => stays_inside && access.level == AccessLevel::Edit,
                _ => matches!(self.describe(), ToolCall::Command(it) if access.permits(&it)),
            }
    }
}

impl Acp {
    fn on_response(&mut self, method: &str, response: &Value, actions: &mut DialectActions) {
        let (result, error) = (&response["result"], &response["error"]);
        match method {
            // Some agents answer a cancelled prompt with an error.
            "session/prompt" if self.phase == Phase::Steering => {
                actions.push(DialectAction::Usage(prompt_usage(&result["usage"])));
                let sent = take(&mut self.unsent_steering);
                actions.extend((0..sent).map(|_| DialectAction::SteeringDelivered));
                self.prompt(actions);
            }
            _ if !error.is_null() => {
                actions.push(DialectAction::Ended(error_outcome(method, error)))
            }
            "initialize" => self.open_session(result, actions),
            "session/new" | "session/load" => {
                self.session = result["sessionId"].string().or(self.session.take());
                actions.extend(self.session.clone().map(DialectAction::Session));
                self.queue_settings(result);
                self.send_next(actions);
            }
            "session/prompt" => {
                let usage = prompt_usage(&result["usage"]);
                let outcome = self.outcome(result["stopReason"].text(), usage);
                actions.extend([DialectAction::Usage(usage), DialectAction::Ended(outcome)]);
            }
            _ if method.starts_with("session/set_") => self.send_next(actions),
            _ => {}
        }
    }

    fn open_session(&self, agent: &Value, actions: &mut DialectActions) {
        let mut params = json!({ "cwd": self.dir.to_string_lossy(), "mcpServers": [] });
        actions.push(match &self.session {
            None => rpc::request("session/new", &params),
            Some(id) if agent["agentCapabilities"]["loadSession"] == true => {
                params["sessionId"] = id.as_str().into();
                rpc::request("session/load", &params)
            }
            Some(_) => {
                DialectAction::Ended(TurnOutcome::Failed("it cannot load a conversation".into()))
            }
        });
    }

    /// Newer agents list their settings as options, and older ones have a method for each.
    fn queue_settings(&mut self, session: &Value) {
        for (category, value) in [("model", &self.model), ("mode", &self.mode)] {
            let Some(value) = value else { continue };
            let mut options = session["configOptions"].items().iter();
            let mut params = json!({ "sessionId": self.session });
            let method = if let Some(option) = options.find(|it| it["category"] == category) {
                params["configId"] = option["id"].clone();
                params["value"] = json!(value);
                "session/set_config_option".to_owned()
            } else {
                params[format!("{category}Id")] = json!(value);
                format!("session/set_{category}")
            };
            self.settings.push_back(rpc::request(&method, &params));
        }
    }

    fn send_next(&mut self, actions: &mut DialectActions) {
        match self.settings.pop_front() {
            Some(setting) => actions.push(setting),
            None => self.prompt(actions),
        }
    }

    fn prompt(&mut self, actions: &mut DialectActions) {
        self.phase = Phase::Prompted;
        self.first_chunk.clear();
        let prompt = json!([{ "type": "text", "text": self.prompt }]);
        let params = json!({ "sessionId": self.session, "prompt": prompt });
        actions.push(rpc::request("session/prompt", &params));
    }

    fn cancel(&mut self, next: Phase, actions: &mut DialectActions) {
        if std::mem::replace(&mut self.phase, next) == Phase::Prompted {
            let params = json!({ "sessionId": self.session });
            actions.push(rpc::notify("session/cancel", &params));
        }
    }

    fn outcome(&self, stop_reason: &str, usage: Usage) -> TurnOutcome {
        if let "max_tokens" | "max_turn_requests" | "refusal" | "cancelled" = stop_reason {
            return TurnOutcome::Failed(format!("the agent stopped early: `{stop_reason}`"));
        }
        // Copilot reports an API error as an ordinary answer, though one that cost nothing.
        let was_free = usage.tokens().unwrap_or(0) == 0;
        match self.first_chunk.strip_prefix("Error: ") {
            Some(error) if was_free => {
                limit::from_error_line(error).unwrap_or(TurnOutcome::Answered)
            }
            _ => TurnOutcome::Answered,
        }
    }

    fn on_update(&mut self, update: &Value, actions: &mut DialectActions) {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => {
                let piece = update["content"]["text"].text();
                if self.first_chunk.is_empty() || piece.starts_with("Error: ") {
                    piece.clone_into(&mut self.first_chunk);
                }
                actions.push(DialectAction::MessageChunk(piece.into()));
            }
            "tool_call" | "tool_call_update" => {
                let id = update["toolCallId"].text();
                let call = self.calls.entry(id.into()).or_default();
                let earlier_title = call.title.clone();
                call.update(update);
                if call.title != earlier_title {
                    actions.push(DialectAction::Call(call.describe()));
                }
                if matches!(update["status"].text(), "completed" | "failed") {
                    self.calls.remove(id);
                    let output = update["content"].join("/content/text", "\n");
                    actions.push(DialectAction::Note(output));
                }
            }
            "usage_update" if update["cost"]["currency"] == "USD" => {
                let usd = update["cost"]["amount"].as_f64();
                actions.push(DialectAction::TotalUsage(Usage {
                    usd,
                    ..Usage::default()
                }));
            }
            _ => {}
        }
    }

    fn decide_permission(&mut self, params: &Value, actions: &mut DialectActions) -> Value {
        let cancelled = json!({ "outcome": "cancelled" });
        if self.phase != Phase::Prompted {
            return cancelled;
        }
        let id = params["toolCall"]["toolCallId"].text();
        let call = self.calls.entry(id.into()).or_default();
        call.update(&params["toolCall"]);
        // Never "always", which the agent might remember beyond this task.
        let kind = if call.is_permitted(&self.access, &self.root) {
            "allow_once"
        } else {
            actions.push(DialectAction::Denied(call.describe()));
            "reject_once"
        };
        let options = params["options"].items();
        match options.iter().find(|option| option["kind"] == kind) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => cancelled,
        }
    }
}

impl Dialect for Acp {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        let params = &event["params"];
        match (event["method"].as_str(), event.get("id")) {
            (Some("session/request_permission"), Some(id)) => {
                let outcome = self.decide_permission(params, actions);
                actions.push(rpc::respond(id, &json!({ "outcome": outcome })));
            }
            (Some(_), Some(id)) => actions.push(rpc::refuse(id)),
            (Some("session/update"), None) if self.phase != Phase::Opening => {
                self.on_update(&params["update"], actions);
            }
            (None, Some(id)) => self.on_response(id.text(), event, actions),
            (_, None) => {}
        }
    }

    fn is_fragment(&self, event: &Value) -> bool {
        let kind = event["params"]["update"]["sessionUpdate"].text();
        kind.ends_with("_chunk")
    }

    fn steer(&mut self, message: &str, actions: &mut DialectActions) -> bool {
        if self.phase == Phase::Opening {
            return false;
        }
        self.prompt += &format!("\n\n{message}");
        self.unsent_steering += 1;
        self.cancel(Phase::Steering, actions);
        true
    }

    fn interrupt(&mut self, actions: &mut DialectActions) -> bool {
        let is_prompted = self.phase != Phase::Opening;
        if is_prompted {
            self.cancel(Phase::Stopping, actions);
        }
        is_prompted
    }

    fn keeps_unfinished_turns(&self) -> bool {
        false
    }

    fn on_exit(&mut self, exit: &ProcessExit<'_>, _actions: &mut DialectActions) -> TurnOutcome {
        exit.server_outcome()
    }
}

fn error_outcome(method: &str, error: &Value) -> TurnOutcome {
    let message = match &error["data"] {
        Value::Null => format!("`{method}` failed: {}", error["message"].text()),
        data => format!("`{method}` failed: {} {data}", error["message"].text()),
    };
    if error["code"] == AUTH_REQUIRED {
        return TurnOutcome::Login(message);
    }
    // Some agents give the HTTP status as the code.
    limit::outcome(error["code"].as_u64(), &message)
}

/// Agents differ on whether the input includes cached tokens, but agree on the total.
fn prompt_usage(usage: &Value) -> Usage {
    let mut counted = tokens(usage, &["inputTokens"], &["outputTokens", "thoughtTokens"]);
    if let Some((total, output)) = usage["totalTokens"].as_u64().zip(counted.output_tokens) {
        counted.input_tokens = Some(total.saturating_sub(output));
    }
    counted
}
