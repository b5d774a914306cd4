//! Lenient reading of agents' events, and the writing of messages to them.

use serde_json::{Value, json};

use super::dialect::DialectAction;
use crate::model::Usage;

/// A field that is missing or of another type reads as empty, so a changed event fails nothing.
pub trait Lenient {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

/// Sums the input counts and the output counts. A sum is unknown if all its parts are missing.
pub fn tokens(input: &[&Value], output: &[&Value]) -> Usage {
    let sum = |parts: &[&Value]| {
        let known = parts.iter().filter_map(|part| part.as_u64());
        known.reduce(u64::saturating_add)
    };
    Usage {
        input_tokens: sum(input),
        output_tokens: sum(output),
        usd: None,
    }
}

/// `total` minus `counted`, never below zero.
pub fn usage_delta(total: Usage, counted: Usage) -> Usage {
    let less = |all: Option<u64>, seen: Option<u64>| Some(all?.saturating_sub(seen.unwrap_or(0)));
    Usage {
        input_tokens: less(total.input_tokens, counted.input_tokens),
        output_tokens: less(total.output_tokens, counted.output_tokens),
        usd: (total.usd).map(|all| (all - counted.usd.unwrap_or(0.0)).max(0.0)),
    }
}

/// A tool call in a line: the command, or the tool's name and what it acts on.
pub fn describe_call(name: &str, input: &Value) -> String {
    const SUBJECTS: [&str; 9] = [
        "file_path",
        "filePath",
        "pattern",
        "path",
        "dir_path",
        "url",
        "query",
        "description",
        "prompt",
    ];
    if let Some(command) = input["command"].as_str() {
        return format!("$ {command}");
    }
    match SUBJECTS.iter().find_map(|key| input[key].as_str()) {
        Some(subject) => format!("{name} {subject}"),
        None => name.to_owned(),
    }
}

/// How fleet introduces itself to an agent.
pub fn client_info() -> Value {
    json!({ "name": "fleet", "version": env!("CARGO_PKG_VERSION") })
}

pub fn send(message: &Value) -> DialectAction {
    DialectAction::Send(format!("{message}\n"))
}

/// JSON-RPC messages. A request's id is its method, because a response is handled by method alone.
pub mod rpc {
    use super::{DialectAction, Value, json, send};

    pub fn request(method: &str, params: &Value) -> DialectAction {
        send(&json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))
    }

    pub fn notify(method: &str, params: &Value) -> DialectAction {
        send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }))
    }

    pub fn respond(id: &Value, result: &Value) -> DialectAction {
        send(&json!({ "jsonrpc": "2.0", "id": id, "result": result }))
    }

    /// An agent waits for an answer to every request, even one that fleet does not know.
    pub fn refuse(id: &Value) -> DialectAction {
        let error = json!({ "code": -32601, "message": "Method not found" });
        send(&json!({ "jsonrpc": "2.0", "id": id, "error": error }))
    }
}
