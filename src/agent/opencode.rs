//! opencode, in its one-shot JSON mode.

use serde_json::{Value, json};

use super::access::{Access, AccessLevel, ToolCall};
use super::dialect::{
    Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand, TurnRequest,
};
use super::json::{Lenient, tokens};
use super::{TurnOutcome, limit};
use crate::model::Usage;

const CONFIG_VAR: &str = "OPENCODE_CONFIG_CONTENT";
const READER: &str = "fleet-reader";

pub fn start(request: &TurnRequest<'_>) -> Result<TurnCommand, String> {
    let mut command = TurnCommand::new(request, Opencode::default());
    command.args(["run", "--format=json"]);
    // opencode reports retries only in its log. Giving a title saves the uncounted model call that
    // would generate one.
    command.args(["--print-logs", "--log-level=ERROR", "--title=fleet"]);
    command.option("--dir", Some(request.dir.display()));
    command.option("--model", request.model);
    command.option("--session", request.resume);
    let mut agent = request.profile;
    match request.access.level {
        AccessLevel::All => command.args(["--auto"]),
        AccessLevel::Edit => {
            let rules = permissions(request.access);
            command.env.set("OPENCODE_PERMISSION", rules.to_string());
        }
        // An agent's own rules outrank the general ones, so a reader's are set on its agent.
        AccessLevel::Read => {
            let config = with_reader(request, agent.get_or_insert(READER))?;
            command.env.set(CONFIG_VAR, config.to_string());
        }
    }
    command.option("--agent", agent);
    command.args(request.args);
    command.set_stdin(request.prompt);
    Ok(command)
}

/// The last rule that matches decides.
fn permissions(access: &Access) -> Value {
    let mut bash = json!({ "*": "deny" });
    for command in &access.commands {
        bash[format!("{command} *")] = json!("allow");
    }
    if access.level == AccessLevel::Read {
        // opencode does not count a redirection as an edit.
        if !access.commands.is_empty() {
            bash["*>*"] = json!("deny");
        }
        return json!({
            "*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "list": "allow",
            "edit": "deny", "task": "deny", "bash": bash,
        });
    }
    // Calls that would prompt are denied outright, because a refused prompt ends the turn.
    json!({ "edit": "allow", "task": "deny", "webfetch": "deny", "external_directory": "deny", "bash": bash })
}

/// The user's inline configuration, with the agent `name` made read-only.
fn with_reader(request: &TurnRequest<'_>, name: &str) -> Result<Value, String> {
    let inline = request.var(CONFIG_VAR).unwrap_or_else(|| "{}".into());
    let mut config: Value = serde_json::from_str(&inline).unwrap_or_default();
    let agent = ["agent", name]
        .into_iter()
        .try_fold(&mut config, |parent, key| {
            Some(parent.as_object_mut()?.entry(key).or_insert(json!({})))
        });
    let Some(agent) = agent.and_then(Value::as_object_mut) else {
        return Err(format!(
            "`{CONFIG_VAR}` must be a plain JSON object, so that fleet can add a read-only agent to it"
        ));
    };
    agent.insert("permission".into(), permissions(request.access));
    Ok(config)
}

#[derive(Default)]
struct Opencode {
    error: Option<TurnOutcome>,
}

impl Dialect for Opencode {
    fn on_event(&mut self, event: &Value, actions: &mut DialectActions) {
        actions.extend(event["sessionID"].string().map(DialectAction::Session));
        let part = &event["part"];
        match event["type"].text() {
            "text" => actions.push(DialectAction::Message(part["text"].text().into())),
            "tool_use" => on_tool(part["tool"].text(), &part["state"], actions),
            "step_finish" => {
                self.error = None;
                actions.push(DialectAction::Usage(step_usage(part)));
            }
            "error" => {
                let (name, data) = (event["error"]["name"].text(), &event["error"]["data"]);
                let message = data["message"].as_str().unwrap_or(name);
                actions.push(DialectAction::Note(message.into()));
                self.error = Some(match name {
                    "ProviderAuthError" => TurnOutcome::Login(message.into()),
                    _ => limit::outcome(data["statusCode"].as_u64(), message),
                });
            }
            _ => {}
        }
    }

    fn on_stderr(&mut self, line: &str, actions: &mut DialectActions) {
        if line.contains(r#"message="stream error""#) && line.contains(" small=false ") {
            let (_, error) = line.split_once(" error.error=").unwrap_or_default();
            let limit = limit::from_api_error(None, error.trim().trim_matches('"'));
            actions.extend(limit.map(DialectAction::Abort));
        } else if line.contains("Falling back to default agent") {
            let plain = anstream::adapter::strip_str(line).to_string();
            let problem = plain.split(". Falling").next().unwrap_or_default();
            let problem = problem.trim_matches(['!', ' ']);
            let message = format!("check the agent's `profile`: {problem}");
            actions.push(DialectAction::Abort(TurnOutcome::Failed(message)));
        }
    }

    fn on_exit(&mut self, exit: &ProcessExit<'_>, _actions: &mut DialectActions) -> TurnOutcome {
        self.error.take().unwrap_or_else(|| exit.outcome())
    }
}

fn on_tool(name: &str, state: &Value, actions: &mut DialectActions) {
    let (input, error) = (&state["input"], state["error"].text());
    let call = ToolCall::new(name, input);
    actions.push(DialectAction::Call(call.clone()));
    let refusals = ["The user has specified a rule", "The user rejected"];
    let result = if name == "invalid" && input["error"].text().contains("unavailable tool") {
        // A fully denied tool is not offered, and a call to it is reported as the tool `invalid`.
        DialectAction::Denied(ToolCall::Other(input["tool"].text().into()))
    } else if refusals.iter().any(|refusal| error.starts_with(refusal)) {
        DialectAction::Denied(call)
    } else {
        DialectAction::Note(state["output"].as_str().unwrap_or(error).into())
    };
    actions.push(result);
}

fn step_usage(step: &Value) -> Usage {
    let counts = &step["tokens"];
    let cached = tokens(&counts["cache"], &["read", "write"], &[]);
    Usage {
        // opencode reports zero for a model whose price it does not know.
        usd: step["cost"].as_f64().filter(|&usd| usd > 0.0),
        ..tokens(counts, &["input"], &["output", "reasoning"]) + cached
    }
}
