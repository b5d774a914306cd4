//! `vars`, and `--var`.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Loader;
use super::keys::Key;
use crate::workflow::source::Source;
use crate::workflow::suggest::suggestion;
use crate::workflow::{Diagnostic, Diagnostics, Span, Vars, yaml};

type VarMap = Map<String, Value>;

impl Loader<'_> {
    pub(super) fn read_vars(&mut self, key: Key<VarMap>, overrides: &[(String, String)]) {
        let span = self.top.field("vars");
        let declared = key
            .as_ref()
            .map(|node| node.value.clone())
            .unwrap_or_default();
        let mut vars = Arc::unwrap_or_clone(self.vars_with(key));
        for (name, given) in overrides {
            if let Some(value) = self.report(read_override(name, given, &declared, &span)) {
                vars[name] = value;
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

    /// The workflow's `vars`, with `own` on top.
    pub(super) fn vars_with(&self, own: Key<VarMap>) -> Vars {
        let mut vars = self.vars.clone();
        if let Some(own) = own {
            for (name, value) in own.value {
                let value = self.scalars.preserve_numbers(value, &own.span.entry(name));
                Arc::make_mut(&mut vars).insert(name.clone(), value);
            }
        }
        vars
    }
}

fn read_override(
    name: &str,
    given: &str,
    declared: &VarMap,
    span: &Span,
) -> Result<Value, Diagnostic> {
    let Some(default) = declared.get(name) else {
        let message = format!("`--var {name}` is not declared under `vars`");
        let help = suggestion(name, declared.keys().map(String::as_str))
            .unwrap_or_else(|| format!("declare it: `vars: {{ {name}: null }}`"));
        return Err(Diagnostic::error("unknown-var", message).help(help));
    };
    parse_override(default, given).map_err(|expected| {
        Diagnostic::error("bad-var", format!("`--var {name}` must be {expected}"))
            .label(&span.entry(name), "as its default is")
            .help("give a value of that kind, or quote the default to make it text")
    })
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
    let source = Source::new(String::new(), text).ok()?;
    let mut found = Diagnostics::default();
    let (value, scalars) = yaml::parse(&source, &mut found).ok()?;
    let value = scalars.preserve_numbers(&value, &Span::document(&source));
    found.is_empty().then_some(value)
}
