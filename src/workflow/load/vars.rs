//! `vars`, and `--var`.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Loader;
use crate::workflow::source::Source;
use crate::workflow::suggest::suggestion;
use crate::workflow::{Diagnostic, Diagnostics, Span, Vars, yaml};

impl Loader<'_> {
    pub(super) fn read_vars(
        &mut self,
        declared: Option<&Map<String, Value>>,
        overrides: &[(String, String)],
    ) {
        let span = self.top.field("vars");
        let declared = declared.cloned().unwrap_or_default();
        let mut vars = Arc::unwrap_or_clone(self.vars_with(&declared, &span));
        for (name, given) in overrides {
            let Some(default) = declared.get(name) else {
                let near = suggestion(name, declared.keys().map(String::as_str));
                let error = Diagnostic::error(
                    "unknown-var",
                    format!("`--var {name}` is not declared under `vars`"),
                );
                self.found.push(error.help(
                    near.unwrap_or_else(|| format!("declare it: `vars: {{ {name}: null }}`")),
                ));
                continue;
            };
            match parse_override(default, given) {
                Ok(value) => vars[name] = value,
                Err(expected) => self.found.push(
                    Diagnostic::error("bad-var", format!("`--var {name}` must be {expected}"))
                        .label(&span.entry(name), "as its default is")
                        .help("give a value of that kind, or quote the default to make it text"),
                ),
            }
        }
        for (name, _) in vars.iter().filter(|(_, value)| value.is_null()) {
            self.missing_vars.push(name.clone());
            self.found.push(
                Diagnostic::error("missing-var", format!("`{name}` needs a value"))
                    .label(&span.entry(name).key(), "required, since it has no default")
                    .help(format!("pass `--var {name}=VALUE`")),
            );
        }
        self.vars = Arc::new(vars);
    }

    /// The workflow's `vars`, with those written at `span` on top.
    pub(super) fn vars_with(&self, own: &Map<String, Value>, span: &Span) -> Vars {
        let mut vars = Map::clone(&self.vars);
        for (name, value) in own {
            let mut value = value.clone();
            self.scalars.preserve_numbers(&mut value, &span.entry(name));
            vars.insert(name.clone(), value);
        }
        Arc::new(vars)
    }
}

/// Parses a `--var` as the type of its default. The error describes that type.
fn parse_override(default: &Value, given: &str) -> Result<Value, &'static str> {
    // The text counts as a number only if that number prints back as the same text.
    let exact = serde_json::from_str(given)
        .ok()
        .filter(|value: &Value| value.to_string().as_str() == given);
    match (default, exact) {
        (Value::Null | Value::Bool(_), Some(value @ Value::Bool(_))) => Ok(value),
        (Value::Null | Value::Number(_), Some(value @ Value::Number(_))) => Ok(value),
        (Value::Null | Value::String(_), _) => Ok(given.into()),
        (Value::Bool(_), _) => given
            .to_lowercase()
            .parse()
            .map(Value::Bool)
            .map_err(|_| "`true` or `false`"),
        (Value::Number(_), _) if given.parse().is_ok_and(f64::is_finite) => Ok(given.into()),
        (Value::Number(_), _) => Err("a number"),
        (Value::Array(_), _) if given.is_empty() => Ok(Value::Array(Vec::new())),
        (Value::Array(_), _) if !given.starts_with('[') && !given.contains(',') => {
            Ok(vec![given].into())
        }
        (Value::Array(_), _) => as_yaml(given)
            .filter(Value::is_array)
            .ok_or("a list, such as `[a, b]`"),
        (Value::Object(_), _) => as_yaml(given)
            .filter(Value::is_object)
            .ok_or("a map, such as `{ a: 1 }`"),
    }
}

fn as_yaml(text: &str) -> Option<Value> {
    let (source, mut found) = (
        Source::new(String::new(), text).ok()?,
        Diagnostics::default(),
    );
    let (mut value, scalars) = yaml::parse(&source, &mut found).ok()?;
    scalars.preserve_numbers(&mut value, &Span::document(&source));
    found.is_empty().then_some(value)
}
