//! Claude Code, over stream-json in both directions.

use std::collections::VecDeque;
use std::iter::once;
use std::time::Duration;

use serde_json::{Value, json};

use super::access::{Access, AccessLevel, ToolCall};
use super::dialect::{Dialect, DialectAction, DialectActions, TurnCommand, TurnRequest};
use super::json::{Lenient, send, tokens, usage_delta};
use super::{TurnOutcome, limit};
use crate::model::Usage;

/// Tools that need no permission, and start other agents, leave the worktree or outlast the turn.
const UNCONFINED_TOOLS: &str = "Agent,Task,Workflow,EnterWorktree,CronCreate,ScheduleWakeup";
/// The fields that count input tokens, in the API's usage and in Claude's own totals by model.
const API_INPUT: [&str; 3] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];
const MODEL_INPUT: [&str; 3] = [
    "inputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
];

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let claude = Claude {
        access: request.access.clone(),
        profile: request.profile.map(str::to_owned),
        ..Claude::default()
    };
    let mut command = TurnCommand::new(request, claude);
    command.args(["-p", "--verbose"]);
    command.args(["--input-format=stream-json", "--output-format=stream-json"]);
    // Replayed messages show when steering is delivered. Partial messages give signs of life and
    // live token counts.
    command.args(["--replay-user-messages", "--include-partial-messages"]);
    command.option("--model", request.model);
    command.option("--agent", request.profile);
    command.option("--resume", request.resume);
    command.option("--add-dir", request.outer_root().map(|root| root.display()));
    add_permissions(request.access, &mut command);
    command.args(request.args);
    // With work in the background, a result would not mean that the turn is over.
    command.default_env(&[("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")]);
    if request.collector().is_some() {
        command.default_env(&[
            ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
            ("CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "1"),
            ("OTEL_TRACES_EXPORTER", "otlp"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ]);
    }
    command.initial_actions.push(user_message(request.prompt));
    command
}

fn add_permissions(access: &Access, command: &mut TurnCommand) {
    // Claude asks fleet about any call that its rules do not cover. Unlike the flag that skips
    // permissions, this works as root.
    command.args(["--permission-prompt-tool=stdio"]);
    if access.level == AccessLevel::Read {
        command.args([match access.commands.is_empty() {
            true => "--tools=Read,Grep,Glob",
            false => "--tools=Read,Grep,Glob,Bash",
        }]);
        // Hooks and MCP servers could write, and so could a command that the user's own settings
        // allow, unless a rule says to ask.
        command.args(["--permission-mode=default", "--strict-mcp-config"]);
        let settings = json!({
            "disableAllHooks": true,
            "permissions": { "ask": ["Bash"] },
            "sandbox": { "autoAllowBashIfSandboxed": false },
        });
        return command.option("--settings", Some(settings));
    }
    command.args(["--permission-mode=acceptEdits"]);
    if access.level == AccessLevel::Edit {
        command.option("--disallowedTools", Some(UNCONFINED_TOOLS));
    }
    // A parenthesis would end the rule early.
    for allowed in access.commands.iter().filter(|it| !it.contains(['(', ')'])) {
        command.args([format!("--allowedTools=Bash({allowed} *)")]);
    }
}

fn user_message(text: &str) -> DialectAction {
    send(&json!({ "type": "user", "message": { "role": "user", "content": text } }))
}

#[derive(Default)]
struct Claude {
    access: Access,
    profile: Option<String>,
    /// Steering that has been sent and not echoed yet.
    unechoed: VecDeque<String>,
    /// Tokens reported since the last result.
    counted: Usage,
    /// Output tokens reported for the message in progress.
    counted_output: Usage,
    last_message: String,
    /// Claude renews this kind of login after a 401, so the first 401 proves nothing.
    renews_login: bool,
    /// A subscription's allowance is used up, which the API reports like a rate limit.
    quota_exhausted: bool,
    interrupted: bool,
}

impl Claude {
    fn on_init(&mut self, event: &Value, actions: &mut DialectActions) {
        self.renews_login = matches!(event["apiKeySource"].text(), "none" | "apiKeyHelper");
        actions.push(DialectAction::Session(event["session_id"].text().into()));
        // With streamed input, Claude silently runs its default agent in place of an unknown one.
        let known: Vec<&str> = event["agents"].items().iter().map(Value::text).collect();
        if let Some(profile) = &self.profile
            && !known.is_empty()
            && !known
                .iter()
                .any(|name| name == profile || name.ends_with(&format!(":{profile}")))
        {
            let known = known.join(", ");
            let problem =
                format!("claude has no agent `{profile}`; set `profile` to one of {known}");
            actions.push(DialectAction::Abort(TurnOutcome::Failed(problem)));
        }
    }

    fn count_tokens(&mut self, event: &Value, actions: &mut DialectActions) {
        let usage = match event["type"].text() {
            "message_start" => {
                self.counted_output = Usage::default();
                tokens(&event["message"]["usage"], &API_INPUT, &[])
            }
            "message_delta" => {
                let so_far = tokens(&event["usage"], &[], &["output_tokens"]);
                let more = usage_delta(so_far, self.counted_output);
                self.counted_output += more;
                more
            }
            _ => return,
        };
        self.counted += usage;
        actions.push(DialectAction::Usage(usage));
    }

    fn on_assistant(&mut self, event: &Value, actions: &mut DialectActions) {
        // A sub-agent's text, or an error sent as a message, is not the answer.
        let is_own = event["parent_tool_use_id"].is_null() && event["error"].is_null();
        for block in event["message"]["content"].items() {
            actions.push(match block["type"].text() {
                "text" if is_own => {
                    block["text"].text().clone_into(&mut self.last_message);
                    DialectAction::Message(self.last_message.clone())
                }
                "text" => DialectAction::Note(block["text"].text().into()),
                "tool_use" => {
                    DialectAction::Call(ToolCall::new(block["name"].text(), &block["input"]))
                }
                _ => continue,
            });
        }
    }

    fn on_user(&mut self, event: &Value, actions: &mut DialectActions) {
        let content = &event["message"]["content"];
        if event["isReplay"] == true {
            let echo = text_of(content);
            let is_echoed = |sent: &mut String| echo.contains(sent.trim());
            while self.unechoed.pop_front_if(is_echoed).is_some() {
                actions.push(DialectAction::SteeringDelivered);
            }
        }
        for block in content.items() {
            if block["type"] == "tool_result" {
                actions.push(DialectAction::Note(text_of(&block["content"])));
            }
        }
    }

    fn on_retry(&self, event: &Value, actions: &mut DialectActions) {
        let status = event["error_status"].as_u64();
        let problem = match status {
            Some(status) => format!("API error {status}: {}", event["error"].text()),
            None => format!("API error: {}", event["error"].text()),
        };
        actions.push(DialectAction::Note(problem.clone()));
        let outcome = match self.outcome(status, &problem) {
            TurnOutcome::Login(_) if self.renews_login && event["attempt"] == 1 => return,
            TurnOutcome::RateLimited { .. } if status == Some(429) => {
                let seconds = event["retry_delay_ms"].as_f64().map(|ms| ms / 1000.0);
                let retry_after = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
                TurnOutcome::RateLimited { retry_after }
            }
            outcome @ (TurnOutcome::Login(_) | TurnOutcome::Quota(_)) => outcome,
            _ => return,
        };
        actions.push(DialectAction::Abort(outcome));
    }

    fn on_request(&self, event: &Value, actions: &mut DialectActions) {
        let (request, id) = (&event["request"], &event["request_id"]);
        let (tool, input) = (request["tool_name"].text(), &request["input"]);
        let respond = |response| send(&json!({ "type": "control_response", "response": response }));
        if request["subtype"] != "can_use_tool" {
            let error = json!({ "subtype": "error", "request_id": id, "error": "not supported" });
            return actions.push(respond(error));
        }
        if tool == "AskUserQuestion" {
            return actions.push(DialectAction::Question(questions(input)));
        }
        let decision = if self.access.level == AccessLevel::All
            || tool == "Bash" && self.access.permits(input["command"].text())
        {
            json!({ "behavior": "allow", "updatedInput": input })
        } else {
            actions.push(DialectAction::Denied(ToolCall::new(tool, input)));
            json!({ "behavior": "deny", "message": "This task is not allowed to do that." })
        };
        let success = json!({ "subtype": "success", "request_id": id, "response": decision });
        actions.push(respond(success));
    }

    fn on_result(&mut self, event: &Value, actions: &mut DialectActions) {
        let usage = usage_delta(turn_usage(event), std::mem::take(&mut self.counted));
        actions.push(DialectAction::Usage(usage));
        if !self.interrupted {
            for denial in event["permission_denials"].items() {
                let call = ToolCall::new(denial["tool_name"].text(), &denial["tool_input"]);
                actions.push(DialectAction::Denied(call));
            }
        }
        let result = event["result"].text();
        // An API failure has the subtype `success`.
        if event["is_error"] == true {
            let reasons = once(&event["result"]).chain(event["errors"].items());
            let mut reasons = reasons.chain([&event["subtype"]]).map(Value::text);
            let reason = reasons.find(|reason| !reason.is_empty());
            let status = event["api_error_status"].as_u64();
            let outcome = self.outcome(status, reason.unwrap_or("it gave no reason"));
            return actions.push(DialectAction::Ended(outcome));
        }
        if result != self.last_message {
            actions.push(DialectAction::Message(result.into()));
        }
        // Steering that came too late for this turn starts another.
        if self.unechoed.is_empty() || self.interrupted {
            actions.push(DialectAction::Ended(TurnOutcome::Answered));
        }
    }

    fn outcome(&self, status: Option<u64>, message: &str) -> TurnOutcome {
        match limit::outcome(status, message) {
            TurnOutcome::RateLimited { .. } if self.quota_exhausted => {
                TurnOutcome::Quota(message.into())
            }
            outcome => outcome,
        }
    }
}

impl Dialect for Claude {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        match (event["type"].text(), event["subtype"].text()) {
            ("system", "init") => self.on_init(event, actions),
            ("system", "api_retry") => self.on_retry(event, actions),
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                self.quota_exhausted =
                    info["status"] == "rejected" && info["isUsingOverage"] != true;
            }
            ("stream_event", _) if event["parent_tool_use_id"].is_null() => {
                self.count_tokens(&event["event"], actions);
            }
            ("assistant", _) => self.on_assistant(event, actions),
            ("user", _) => self.on_user(event, actions),
            ("control_request", _) => self.on_request(event, actions),
            ("result", _) => self.on_result(event, actions),
            _ => {}
        }
    }

    fn is_fragment(&self, event: &Value) -> bool {
        event["event"]["type"] == "content_block_delta"
    }

    fn steer(&mut self, message: &str, actions: &mut DialectActions) -> bool {
        self.unechoed.push_back(message.to_owned());
        actions.push(user_message(message));
        true
    }

    fn interrupt(&mut self, actions: &mut DialectActions) -> bool {
        self.interrupted = true;
        let request = json!({ "subtype": "interrupt", "cancel_queued": true });
        let stop = json!({ "type": "control_request", "request_id": "stop", "request": request });
        actions.push(send(&stop));
        true
    }
}

/// The usage of one turn. A result's other totals accumulate across resumes, and its `usage` field
/// leaves out sub-agents.
fn turn_usage(result: &Value) -> Usage {
    let Some(models) = result["model_usage_since_last_result"].as_object() else {
        // Versions without that field count from the start of the process.
        let usage = tokens(&result["usage"], &API_INPUT, &["output_tokens"]);
        let usd = result["total_cost_usd"].as_f64();
        return Usage { usd, ..usage };
    };
    let of_model = |model: &Value| Usage {
        usd: model["costUSD"].as_f64(),
        ..tokens(model, &MODEL_INPUT, &["outputTokens"])
    };
    models.values().map(of_model).sum()
}

/// Content is a string, or a list of blocks.
fn text_of(content: &Value) -> String {
    let blocks = || content.join("/text", "\n");
    content.string().unwrap_or_else(blocks)
}

fn questions(input: &Value) -> String {
    let each = input["questions"].items().iter().map(|asked| {
        let options = asked["options"].join("/label", " / ");
        format!("{} ({options})", asked["question"].text())
    });
    each.collect::<Vec<_>>().join(" ")
}
