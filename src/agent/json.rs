//! Lenient reading of agents' events, and the writing of messages to them.

use serde_json::{Value, json};

use super::dialect::DialectAction;
use crate::model::Usage;

/// A field that is missing or of another type reads as empty, so a changed event fails nothing.
pub trait Lenient {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// The text, or `None` if this is not a string.
    fn string(&self) -> Option<String>;
    /// Joins the text at the JSON pointer `field` of each item.
    fn join(&self, field: &str, separator: &str) -> String {
        let text = |item| Value::pointer(item, field).map_or("", Value::text);
        let texts: Vec<&str> = self.items().iter().map(text).collect();
        texts.join(separator)
    }
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn string(&self) -> Option<String> {
        self.as_str().map(str::to_owned)
    }
}

/// Sums the `input` and the `output` fields of `counts`. A sum of only missing fields is unknown.
pub fn tokens(counts: &Value, input: &[&str], output: &[&str]) -> Usage {
    let sum = |keys: &[&str]| {
        let known = keys.iter().filter_map(|key| counts[key].as_u64());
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

pub fn send(message: &Value) -> DialectAction {
    DialectAction::Send(format!("{message}\n"))
}

/// JSON-RPC messages. A request's id is its method, because a response is handled by method alone.
pub mod rpc {
    use super::{DialectAction, Value, json, send};

    pub fn request(method: &str, params: &Value) -> DialectAction {
        send(&json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))
    }

    pub fn initialize(mut params: Value) -> DialectAction {
        params["clientInfo"] = json!({ "name": "fleet", "version": env!("CARGO_PKG_VERSION") });
        request("initialize", &params)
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
