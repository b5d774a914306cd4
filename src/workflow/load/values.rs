//! Single values: texts, templates, durations and schemas.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use jsonschema::ValidationError;
use serde_json::{Map, Value};

use super::Loader;
use super::keys::{Key, Node, entries};
use crate::pattern::{Pattern, PatternSet};
use crate::workflow::forms::{List, Text};
use crate::workflow::template::{KeyRules, Mode};
use crate::workflow::{
    Diagnostic, Diagnostics, Expression, OutputSchema, Renderer, Span, Template, TemplateValues,
    to_value, typos,
};

/// Just under `1M`, to catch a month that was typed for a minute.
const MAX_DURATION: Duration = Duration::from_hours(30 * 24);

type RenderFn<T> = fn(&Renderer, &Template, &TemplateValues) -> Result<T, Diagnostic>;

impl Loader<'_> {
    /// Records the error, if `result` is one.
    pub(super) fn report<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.found.push(error)).ok()
    }

    pub(super) fn text<'t>(&self, node: &Node<'t, Text>) -> Cow<'t, str> {
        match node.value {
            Text::Plain(text) => text.into(),
            Text::Typed(scalar) => self.scalars.text_of(scalar, &node.span).into(),
        }
    }

    pub(super) fn texts(&self, key: Key<List<Text>>) -> Vec<String> {
        entries(key).map(|node| self.text(&node).into()).collect()
    }

    pub(super) fn template(&mut self, key: Key<Text>, rules: KeyRules) -> Option<Template> {
        let node = key?;
        let compiled = self.compiler.inline(&self.text(&node), node.span, rules);
        let template = self.accept(compiled)?;
        self.found.extend(typos::in_template(&template, rules.mode));
        Some(template)
    }

    pub(super) fn templates(&mut self, key: Key<List<Text>>, rules: KeyRules) -> Vec<Template> {
        let compile = |node| self.template(Some(node), rules);
        entries(key).filter_map(compile).collect()
    }

    pub(super) fn expression(&mut self, key: Key<Text>, rules: KeyRules) -> Option<Expression> {
        let node = key?;
        let source = self.text(&node);
        let compiled = self.compiler.expression(&source, node.span, rules);
        self.accept(compiled).map(Expression)
    }

    /// Reports compile errors. Drops a template that uses a missing var, since rendering it would
    /// only repeat that error.
    pub(super) fn accept(&mut self, compiled: Result<Template, Diagnostics>) -> Option<Template> {
        let template = compiled.map_err(|errors| self.found.extend(errors)).ok()?;
        let is_used = |name: &String| template.uses().reaches(&["vars", name]);
        (!self.missing_vars.iter().any(is_used)).then_some(template)
    }

    /// Compiles and renders a key that can use only the workflow's `vars`.
    fn render<T>(&mut self, key: Key<Text>, mode: Mode, render: RenderFn<T>) -> Option<T> {
        let vars = self.vars.clone();
        let template = self.template(key, KeyRules::only_vars(&vars, mode))?;
        let values = TemplateValues {
            vars: template.literal().is_none().then(|| to_value(&vars)),
            ..TemplateValues::default()
        };
        self.report(render(&self.compiler.renderer, &template, &values))
    }

    pub(super) fn setting(&mut self, key: Key<Text>) -> Option<String> {
        self.render(key, Mode::Text, Renderer::text)
    }

    pub(super) fn command(&mut self, node: Node<Text>) -> Option<String> {
        self.render(Some(node), Mode::Command, Renderer::command)
    }

    pub(super) fn patterns(&mut self, key: Key<List<Text>>) -> PatternSet {
        let mut patterns = Vec::new();
        for node in entries(key) {
            let texts = self.render(Some(node.clone()), Mode::Pattern, Renderer::patterns);
            for text in texts.unwrap_or_default() {
                let parsed = Pattern::parse(&text).map_err(|why| {
                    Diagnostic::error("bad-pattern", why.to_string())
                        .label(&node.span, "this pattern")
                        .help(why.help())
                });
                patterns.extend(self.report(parsed));
            }
        }
        patterns.into_iter().collect()
    }

    pub(super) fn duration(&mut self, key: Key<Text>) -> Option<Duration> {
        let node = key?;
        let text = self.text(&node);
        let invalid = |problem: &str, help: &str| {
            let error = Diagnostic::error("bad-value", format!("this duration {problem}"));
            Err(error.label(&node.span, "here").help(help))
        };
        self.report(match humantime::parse_duration(&text) {
            Ok(duration) if !duration.is_zero() && duration <= MAX_DURATION => Ok(duration),
            Ok(_) => invalid(
                "must be more than zero and at most 30 days",
                "`m` is minutes, and `M` is months",
            ),
            Err(_) if text.parse::<f64>().is_ok() => {
                invalid("needs a unit", &format!("write `{text}s` or `{text}m`"))
            }
            Err(_) => invalid("cannot be read", "write it like `90s`, `10m` or `1h30m`"),
        })
    }

    pub(super) fn output(&mut self, key: Key<Map<String, Value>>) -> Option<OutputSchema> {
        let node = key?;
        let schema = Value::Object(node.value.clone());
        let json = schema.to_string();
        if let Some(compiled) = self.outputs.get(&json) {
            return Some(compiled.clone());
        }
        if !node.is_empty() && !node.keys().any(|keyword| is_constraint(keyword)) {
            self.found.push(
                Diagnostic::warning("bad-output", "this schema would accept any result")
                    .label(&node.span.key(), "it has no `type` or `properties`")
                    .help("put the fields under `properties`: `{ type: object, properties: { name: { type: string } } }`"),
            );
        }
        let compiled = OutputSchema::new(schema).map_err(|error| bad_output(&error, node.span));
        let compiled = self.report(compiled)?;
        Some(self.outputs.entry(json).or_insert(compiled).clone())
    }

    /// Reads an `env` map, with `read` for each value.
    pub(super) fn env<T, V>(
        &mut self,
        key: Key<BTreeMap<String, T>>,
        read: impl Fn(&mut Self, Key<T>) -> Option<V>,
    ) -> BTreeMap<String, V> {
        let Some(map) = key else {
            return BTreeMap::new();
        };
        let entries = map.iter().filter_map(|(name, value)| {
            let node = map.span.entry(name).with(value);
            self.report(check_env_name(name, &node.span))?;
            Some((name.clone(), read(self, Some(node))?))
        });
        entries.collect()
    }
}

/// Every child starts through `sh`, and dash silently drops variables with invalid names.
fn check_env_name(name: &str, span: &Span) -> Result<(), Diagnostic> {
    if name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Ok(());
    }
    let message = format!("`{name}` cannot name an environment variable");
    Err(Diagnostic::error("bad-name", message)
        .label(&span.key(), "here")
        .help("write each as `NAME: value`, with letters, digits and `_` in the name"))
}

/// Whether a JSON Schema keyword limits the structure of a result.
fn is_constraint(keyword: &str) -> bool {
    matches!(
        keyword,
        "type" | "properties" | "items" | "required" | "enum" | "const" | "$ref"
    ) || keyword.ends_with("Of")
}

fn bad_output(error: &ValidationError, schema: Span) -> Diagnostic {
    let pointer = error.instance_path().as_str();
    let keys = pointer.split('/').skip(1);
    let span = keys.fold(schema, |span, key| span.entry(key));
    let invalid = Diagnostic::error("bad-output", "`output` is not a valid JSON Schema");
    match error.kind().keyword() {
        "anyOf" | "oneOf" if pointer.ends_with("/type") => invalid.label(&span, "not a type").help(
            "the types are `object`, `array`, `string`, `integer`, `number`, `boolean` and `\"null\"`",
        ),
        "anyOf" | "oneOf" => invalid
            .label(&span, "not allowed here")
            .help("give a schema, such as `{ type: string }`"),
        _ => invalid
            .label(&span, error.masked_with("this").to_string())
            .help("each field has a schema, such as `{ type: string }`; `$ref` reaches only into this one"),
    }
}
