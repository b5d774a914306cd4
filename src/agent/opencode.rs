//! opencode, in its one-shot JSON mode.

use serde_json::{Map, Value, json};

use super::access::{Access, Denial, Level};
use super::dialect::{Dialect, Effect, Effects, Exit, Request, Start};
use super::json::{Lenient, describe_call, tokens};
use super::{Ending, limit};
use crate::model::Usage;

const CONFIG_VAR: &str = "OPENCODE_CONFIG_CONTENT";
const READER: &str = "fleet-reader";

pub fn start(request: &Request<'_>) -> Result<Start, String> {
    let mut start = Start::new(request, Opencode::default());
    // Its retries show only in its log. With a title, it makes no uncounted model call for one.
    start.args([
        "run",
        "--format=json",
        "--print-logs",
        "--log-level=ERROR",
        "--title=fleet",
    ]);
    start.option("--dir", Some(request.dir.display()));
    start.option("--model", request.model);
    start.option("--session", request.resume);
    let mut agent = request.profile;
    match request.access.level {
        Level::All => start.args(["--auto"]),
        Level::Edit => {
            start.env.set(
                "OPENCODE_PERMISSION",
                permissions(request.access).to_string(),
            );
        }
        // An agent's own rules outrank the general ones, so a reader's are set on its agent.
        Level::Read => {
            let config = with_reader(request, agent.get_or_insert(READER))?;
            start.env.set(CONFIG_VAR, config.to_string());
        }
    }
    start.option("--agent", agent);
    start.args(request.args);
    start.pipe_in(request.prompt);
    Ok(start)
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
    if access.level == Level::Read {
        // It does not count a redirection as an edit.
        if bash.len() > 1 {
            bash.insert("*>*".into(), json!("deny"));
        }
        return json!({
            "*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "list": "allow",
            "edit": "deny", "task": "deny", "bash": bash,
        });
    }
    // What would be asked is denied outright, since a refused question ends the turn.
    json!({ "edit": "allow", "task": "deny", "webfetch": "deny", "external_directory": "deny", "bash": bash })
}

/// The user's inline configuration, with the agent `name` made read-only.
fn with_reader(request: &Request<'_>, name: &str) -> Result<Value, String> {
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
    error: Option<Ending>,
}

impl Dialect for Opencode {
    fn event(&mut self, event: &Value, effects: &mut Effects) {
        effects.extend(
            event["sessionID"]
                .as_str()
                .map(|id| Effect::Session(id.into())),
        );
        let part = &event["part"];
        match event["type"].text() {
            "text" => effects.push(Effect::Said(part["text"].text().into())),
            "tool_use" => on_tool(part["tool"].text(), &part["state"], effects),
            "step_finish" => {
                self.error = None;
                effects.push(Effect::Spent(step_usage(part)));
            }
            "error" => {
                let (name, data) = (event["error"]["name"].text(), &event["error"]["data"]);
                let message = data["message"].as_str().unwrap_or(name);
                effects.push(Effect::Note(message.into()));
                self.error = Some(match name {
                    "ProviderAuthError" => Ending::Login(message.into()),
                    _ => limit::ending(data["statusCode"].as_u64(), message),
                });
            }
            _ => {}
        }
    }

    fn stderr_line(&mut self, line: &str, effects: &mut Effects) {
        if line.contains(r#"message="stream error""#) && line.contains(" small=false ") {
            let error = line
                .split_once(" error.error=")
                .map_or("", |(_, error)| error);
            let limit = limit::in_api_error(None, error.trim().trim_matches('"'));
            effects.extend(limit.map(Effect::GaveUp));
        } else if line.contains("Falling back to default agent") {
            let plain = anstream::adapter::strip_str(line).to_string();
            let problem = plain
                .split(". Falling")
                .next()
                .unwrap_or_default()
                .trim_matches(['!', ' ']);
            effects.push(Effect::GaveUp(Ending::Failed(format!(
                "check the agent's `profile`: {problem}"
            ))));
        }
    }

    fn exited(&mut self, exit: &Exit<'_>, _effects: &mut Effects) -> Ending {
        self.error.take().unwrap_or_else(|| exit.ending())
    }
}

fn on_tool(name: &str, state: &Value, effects: &mut Effects) {
    let (input, error) = (&state["input"], state["error"].text());
    effects.push(Effect::Tool(describe_call(name, input)));
    effects.push(
        if name == "invalid" && input["error"].text().contains("unavailable tool") {
            // A tool that is denied altogether is not offered, and a call to it comes out as this one.
            Effect::Denied(Denial::Tool(input["tool"].text().into()))
        } else if error.starts_with("The user has specified a rule")
            || error.starts_with("The user rejected")
        {
            Effect::Denied(Denial::of_call(name, input))
        } else {
            Effect::Note(state["output"].as_str().unwrap_or(error).into())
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
        // It says zero for a model whose price it does not know.
        usd: step["cost"].as_f64().filter(|&usd| usd > 0.0),
        ..tokens(&input, &[&counts["output"], &counts["reasoning"]])
    }
}
