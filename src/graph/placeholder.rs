//! Values for answers that are not there, shaped by their schema so that templates still render.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr};
use serde_json::Value as Json;

use crate::workflow::Value;

/// The output of a task that gave none. Every part of it is empty too.
pub fn empty(schema: &Json) -> Value {
    match kind(schema) {
        Some("string") => Value::from(""),
        Some("boolean") => Value::from(false),
        Some("integer" | "number") => Value::from(0),
        Some("array") => Value::from(&[][..] as &[Value]),
        _ => Value::from_object(Empty(schema.clone())),
    }
}

/// A value that a run will give. It shows as `<name>`, and so does every part of it.
pub fn awaited(name: String, schema: &Json) -> Value {
    match kind(schema) {
        Some("string") => Value::from(format!("<{name}>")),
        Some("array") => Value::from(vec![awaited(format!("{name}[…]"), &schema["items"])]),
        _ => Value::from_object(Awaited {
            name,
            schema: schema.clone(),
        }),
    }
}

/// The type that a schema asks for, or the first that it allows.
fn kind(schema: &Json) -> Option<&str> {
    let named = schema["type"].as_str().or(schema["type"][0].as_str());
    named.or(schema["enum"][0].is_string().then_some("string"))
}

fn property<'a>(schema: &'a Json, key: &Value) -> &'a Json {
    &schema["properties"][key.as_str().unwrap_or_default()]
}

#[derive(Debug)]
struct Empty(Json);

impl Object for Empty {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match kind(&self.0) {
            Some("object") => ObjectRepr::Map,
            _ => ObjectRepr::Seq,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(empty(property(&self.0, key)))
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

#[derive(Debug)]
struct Awaited {
    name: String,
    schema: Json,
}

impl Object for Awaited {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = format!("{}.{key}", self.name);
        Some(awaited(name, property(&self.schema, key)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(vec![awaited(format!("{}[…]", self.name), &Json::Null)])
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.name)
    }
}
