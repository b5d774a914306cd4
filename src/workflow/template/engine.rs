//! How minijinja is set up: strict, bounded, and with fleet's filters.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

use super::quoting::PrintedValue;

/// Bounds one render's time, and its memory at about 64 bytes a step.
pub const MAX_STEPS: u64 = 2_000_000;
pub const MAX_OUTPUT_BYTES: usize = 8 << 20;
const MAX_RECURSION: usize = 200;

/// The two ways in which templates are read, each with an engine of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// For briefs and other plain text, and for expressions.
    Text,
    /// For commands and patterns. They have no comments, so that `${#list}` is the shell's.
    Quoted,
}

pub fn new(syntax: Syntax) -> Environment<'static> {
    let mut engine = Environment::new();
    let mut config = SyntaxConfig::builder();
    config.keep_trailing_newline(true);
    match syntax {
        Syntax::Text => engine.set_formatter(|out, _, value| Ok(out.write_str(&as_text(value)?)?)),
        Syntax::Quoted => {
            config.comment_delimiters("\0#", "#\0");
            engine.set_formatter(|out, _, value| Ok(out.write_str(&PrintedValue::encode(value)?)?));
        }
    }
    engine.set_syntax(config.build().expect("the delimiters differ"));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(MAX_STEPS));
    engine.set_recursion_limit(MAX_RECURSION);
    // Debug mode makes errors name the undefined value, in release builds too.
    engine.set_debug(true);
    // The default escapes by a template's file extension.
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.add_filter("raw", |value: Value| {
        Ok(Value::from_object(Raw(defined(value)?)))
    });
    engine.add_filter("stem", |path: Value| {
        path_part(path, |path| path.file_stem()?.to_str())
    });
    engine.add_filter("basename", |path: Value| {
        path_part(path, |path| path.file_name()?.to_str())
    });
    engine.add_filter("dirname", |path: Value| {
        path_part(path, |path| match path.parent()?.to_str()? {
            "" => Some("."),
            dir => Some(dir),
        })
    });
    engine
}

fn defined(value: Value) -> Result<Value, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(value)
}

fn path_part(path: Value, part: fn(&Path) -> Option<&str>) -> Result<String, Error> {
    if is_list(&path) || path.kind() == ValueKind::Map {
        let message = "this filter takes one path; for a list, write it as `| map(\"stem\")`";
        return Err(Error::new(ErrorKind::InvalidOperation, message));
    }
    let path = as_text(&defined(path)?)?;
    Ok(part(Path::new(&path)).unwrap_or(&path).to_owned())
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// Formats a value as YAML would. minijinja's own format is Python's: `True`, `None`.
pub fn as_text(value: &Value) -> Result<String, Error> {
    if let Some(Raw(inner)) = value.downcast_object_ref() {
        return as_text(inner);
    }
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => Ok(String::new()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => serde_json::to_string(value)
            .map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string())),
        _ => Ok(value.to_string()),
    }
}

/// A value marked by `| raw`. minijinja's "safe" mark cannot serve: `tojson` and `escape` set it
/// too.
#[derive(Debug)]
pub struct Raw(pub Value);

impl Object for Raw {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
