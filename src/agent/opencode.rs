//! opencode, in its one-shot JSON mode.

use serde_json::{Map, Value, json};

use super::access::{Access, AccessLevel, Denial};
use super::dialect::{
    Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand, TurnRequest,
};
use super::json::{Lenient, describe_call, tokens};
use super::{TurnOutcome, limit};
use crate::model::Usage;

const CONFIG_VAR: &str = "OPENCODE_CONFIG_CONTENT";
const READER: &str = "fleet-reader";

pub fn start(request: &TurnRequest<'_>) -> Result<TurnCommand, String> {
    let mut command = TurnCommand::new(request, Opencode::default());
    // opencode reports retries only in its log. Giving a title saves the uncounted model call that
    // would generate one.
    command.args([
        "run",
        "--format=json",
        "--print-logs",
        "--log-level=ERROR",
        "--title=fleet",
    ]);
    command.option("--dir", Some(request.dir.display()));
    command.option("--model", request.model);
    command.option("--session", request.resume);
    let mut agent = request.profile;
    match request.access.level {
        AccessLevel::All => command.args(["--auto"]),
        AccessLevel::Edit => {
            command.env.set(
                "OPENCODE_PERMISSION",
                permissions(request.access).to_string(),
            );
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
    let allowed = access
        .commands
        .iter()
        .map(|command| (format!("{command} *"), json!("allow")));
    let mut bash: Map<_, _> = [("*".to_owned(), json!("deny"))]
        .into_iter()
        .chain(allowed)
        .collect();
    if access.level == AccessLevel::Read {
        // opencode does not count a redirection as an edit.
        if bash.len() > 1 {
            bash.insert("*>*".into(), json!("deny"));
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
        actions.extend(
            event["sessionID"]
                .as_str()
                .map(|id| DialectAction::Session(id.into())),
        );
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
            let error = line
                .split_once(" error.error=")
                .map_or("", |(_, error)| error);
            let limit = limit::from_api_error(None, error.trim().trim_matches('"'));
            actions.extend(limit.map(DialectAction::Abort));
        } else if line.contains("Falling back to default agent") {
            let plain = anstream::adapter::strip_str(line).to_string();
            let problem = plain
                .split(". Falling")
                .next()
                .unwrap_or_default()
                .trim_matches(['!', ' ']);
            actions.push(DialectAction::Abort(TurnOutcome::Failed(format!(
                "check the agent's `profile`: {problem}"
            ))));
        }
    }

    fn on_exit(&mut self, exit: &ProcessExit<'_>, _actions: &mut DialectActions) -> TurnOutcome {
        self.error.take().unwrap_or_else(|| exit.outcome())
    }
}

fn on_tool(name: &str, state: &Value, actions: &mut DialectActions) {
    let (input, error) = (&state["input"], state["error"].text());
    actions.push(DialectAction::ToolCall(describe_call(name, input)));
    actions.push(
        if name == "invalid" && input["error"].text().contains("unavailable tool") {
            // A fully denied tool is not offered, and a call to it is reported as the tool
            // `invalid`.
            DialectAction::Denied(Denial::Tool(input["tool"].text().into()))
        } else if error.starts_with("The user has specified a rule")
            || error.starts_with("The user rejected")
        {
            DialectAction::Denied(Denial::of_call(name, input))
        } else {
            DialectAction::Note(state["output"].as_str().unwrap_or(error).into())
        },
    );
}

fn step_usage(step: &Value) -> Usage {
    let counts = &step["tokens"];
    let input = [
        &counts["input"],
        &counts["cache"]["read"],
        &counts["cache"]["write"],
    ];
    Usage {
        // opencode reports zero for a model whose price it does not know.
        usd: step["cost"].as_f64().filter(|&usd| usd > 0.0),
        ..tokens(&input, &[&counts["output"], &counts["reasoning"]])
    }
}
