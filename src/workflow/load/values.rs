//! Single values: texts, templates, durations and schemas.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Loader;
use crate::pattern::{Pattern, PatternSet};
use crate::workflow::forms::{List, Text};
use crate::workflow::template::{Mode, VisibleNames};
use crate::workflow::{
    Diagnostic, Diagnostics, OutputSchema, Renderer, Span, Template, TemplateValues, Uses,
    to_value, typos,
};

/// Just under `1M`, to catch a month that was typed for a minute.
const MAX_DURATION: Duration = Duration::from_hours(30 * 24);

impl Loader<'_> {
    pub(super) fn text<'t>(&self, text: &'t Text, span: &Span) -> Cow<'t, str> {
        match text {
            Text::Plain(text) => text.into(),
            Text::Typed(scalar) => self.scalars.text_of(scalar, span).into(),
        }
    }

    pub(super) fn texts(&self, list: Option<&List<Text>>, span: &Span) -> Vec<String> {
        let entries = list.into_iter().flat_map(|list| list.at(span));
        entries
            .map(|(text, span)| self.text(text, &span).into_owned())
            .collect()
    }

    pub(super) fn template(
        &mut self,
        text: &Text,
        span: Span,
        mode: Mode,
        visible: VisibleNames,
    ) -> Option<Template> {
        let compiled = self
            .compiler
            .inline(&self.text(text, &span), span, mode, visible);
        let template = self.accept(compiled, Template::uses)?;
        self.found.extend(typos::in_template(&template, mode));
        Some(template)
    }

    /// Reports compile errors. Drops a template that uses a missing var, since rendering it would
    /// only repeat that error.
    pub(super) fn accept<T>(
        &mut self,
        compiled: Result<T, Diagnostics>,
        uses: fn(&T) -> &Uses,
    ) -> Option<T> {
        let compiled = compiled.map_err(|errors| self.found.extend(errors)).ok()?;
        let lacks_a_var = self
            .missing_vars
            .iter()
            .any(|name| uses(&compiled).reaches(&["vars", name]));
        (!lacks_a_var).then_some(compiled)
    }

    /// Compiles and renders a key that can use only the workflow's `vars`.
    fn render_with_vars<T>(
        &mut self,
        (text, span): (&Text, Span),
        mode: Mode,
        render: fn(&Renderer, &Template, &TemplateValues) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let vars = self.vars.clone();
        let template = self.template(text, span, mode, VisibleNames::only_vars(&vars))?;
        let vars = template.literal().is_none().then(|| to_value(&vars));
        let rendered = render(
            self.compiler.renderer(),
            &template,
            &TemplateValues {
                vars,
                ..TemplateValues::default()
            },
        );
        rendered.map_err(|error| self.found.push(error)).ok()
    }

    pub(super) fn setting(&mut self, text: Option<&Text>, span: &Span) -> Option<String> {
        self.render_with_vars((text?, span.clone()), Mode::Text, Renderer::text)
    }

    pub(super) fn command(&mut self, text: &Text, span: Span) -> Option<String> {
        self.render_with_vars((text, span), Mode::Command, Renderer::command)
    }

    pub(super) fn commands(&mut self, list: Option<&List<Text>>, span: &Span) -> Vec<String> {
        let entries = list.into_iter().flat_map(|list| list.at(span));
        entries
            .filter_map(|(text, span)| self.command(text, span))
            .collect()
    }

    pub(super) fn patterns(&mut self, list: Option<&List<Text>>, span: &Span) -> PatternSet {
        let mut patterns = Vec::new();
        for (text, span) in list.into_iter().flat_map(|list| list.at(span)) {
            for text in self
                .render_with_vars((text, span.clone()), Mode::Pattern, Renderer::patterns)
                .unwrap_or_default()
            {
                match Pattern::parse(&text) {
                    Ok(pattern) => patterns.push(pattern),
                    Err(why) => self.found.push(
                        Diagnostic::error("bad-pattern", why.to_string())
                            .label(&span, "this pattern")
                            .help(why.help()),
                    ),
                }
            }
        }
        patterns.into_iter().collect()
    }

    pub(super) fn duration(&mut self, text: &Text, span: &Span) -> Option<Duration> {
        let text = self.text(text, span);
        let (message, help) = match humantime::parse_duration(&text) {
            Ok(duration) if !duration.is_zero() && duration <= MAX_DURATION => {
                return Some(duration);
            }
            Ok(_) => (
                "must be more than zero and at most 30 days",
                "`m` is minutes, and `M` is months".to_owned(),
            ),
            Err(_) if text.parse::<f64>().is_ok() => {
                ("needs a unit", format!("write `{text}s` or `{text}m`"))
            }
            Err(_) => (
                "cannot be read",
                "write it like `90s`, `10m` or `1h30m`".to_owned(),
            ),
        };
        self.found.push(
            Diagnostic::error("bad-value", format!("this duration {message}"))
                .label(span, "here")
                .help(help),
        );
        None
    }

    pub(super) fn output(
        &mut self,
        keys: &Map<String, Value>,
        span: &Span,
    ) -> Option<OutputSchema> {
        let schema = Value::Object(keys.clone());
        let json = schema.to_string();
        if let Some(compiled) = self.outputs.get(&json) {
            return Some(compiled.clone());
        }
        let constrains = |key: &String| {
            [
                "type",
                "properties",
                "items",
                "required",
                "enum",
                "const",
                "$ref",
            ]
            .contains(&key.as_str())
                || key.ends_with("Of")
        };
        if !keys.is_empty() && !keys.keys().any(constrains) {
            self.found.push(
                Diagnostic::warning("bad-output", "this schema would accept any result")
                    .label(&span.key(), "it has no `type` or `properties`")
                    .help("put the fields under `properties`: `{ type: object, properties: { name: { type: string } } }`"),
            );
        }
        match OutputSchema::new(schema) {
            Ok(compiled) => Some(self.outputs.entry(json).or_insert(compiled).clone()),
            Err(error) => {
                let keys = error.instance_path().as_str().split('/').skip(1);
                let place = keys.fold(span.clone(), |span, key| span.entry(key));
                let (label, help) = match error.kind().keyword() {
                    "anyOf" | "oneOf" if error.instance_path().as_str().ends_with("/type") => (
                        "not a type".to_owned(),
                        "the types are `object`, `array`, `string`, `integer`, `number`, `boolean` and `\"null\"`",
                    ),
                    "anyOf" | "oneOf" => (
                        "not allowed here".to_owned(),
                        "give a schema, such as `{ type: string }`",
                    ),
                    _ => (
                        error.masked_with("this").to_string(),
                        "each field has a schema, such as `{ type: string }`; `$ref` reaches only into this one",
                    ),
                };
                self.found.push(
                    Diagnostic::error("bad-output", "`output` is not a valid JSON Schema")
                        .label(&place, label)
                        .help(help),
                );
                None
            }
        }
    }

    /// Checks the name of an `env` entry. Every child starts through `sh`, and dash silently drops
    /// variables with invalid names.
    pub(super) fn check_env_name(&mut self, name: &str, span: &Span) -> bool {
        let is_valid = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_valid {
            let error = Diagnostic::error(
                "bad-name",
                format!("`{name}` cannot name an environment variable"),
            );
            self.found.push(
                error
                    .label(&span.key(), "here")
                    .help("write each as `NAME: value`, with letters, digits and `_` in the name"),
            );
        }
        is_valid
    }

    /// Reports two keys that cannot go together.
    pub(super) fn conflict(
        &mut self,
        message: impl Into<String>,
        [one, other]: [&Span; 2],
        help: &str,
    ) {
        let error = Diagnostic::error("conflicting-keys", message).label(&one.key(), "this key");
        self.found.push(
            error
                .label(&other.key(), "does not go with this one")
                .help(help),
        );
    }

    /// Reports a key that means nothing without another.
    pub(super) fn missing_key(&mut self, message: impl Into<String>, key: &Span, help: &str) {
        self.found.push(
            Diagnostic::error("missing-key", message)
                .label(&key.key(), "here")
                .help(help),
        );
    }
}
