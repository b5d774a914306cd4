//! Renders templates and evaluates expressions.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use minijinja::{Environment, Error, OutputSpanKind, Value};
use serde_json::Value as Json;

use super::engine::{self, MAX_OUTPUT_BYTES, Syntax};
use super::quoting::{self, Piece, PrintedValue};
use super::scan::Outline;
use super::{Expression, Template, TemplateValues, explain};
use crate::model::RepoPath;
use crate::workflow::{Diagnostic, Span, Spanned};

type Rendered<T> = Result<T, Diagnostic>;

/// Renders the templates of one workflow. It reads no file: loading has read them all.
#[derive(Debug, Default)]
pub struct Renderer {
    /// Indexed by [`Syntax`].
    engines: [OnceLock<Environment<'static>>; 2],
    /// The source of each entry under `templates`, and of each template file.
    pub(super) named: HashMap<String, Spanned<Arc<str>>>,
    pub(super) files: Vec<RepoPath>,
}

impl Renderer {
    /// Renders a brief, a goal or any other plain text.
    pub fn text(&self, template: &Template, values: &TemplateValues) -> Rendered<String> {
        let text = match template.literal() {
            Some(text) => text.to_owned(),
            None => self.render(template, values, Syntax::Text, |it, context| {
                it.render(context)
            })?,
        };
        check_size(text, template)
    }

    /// Renders a command for `sh`, in which each value is one word.
    pub fn command(&self, template: &Template, values: &TemplateValues) -> Rendered<String> {
        match template.literal() {
            Some(text) => Ok(text.to_owned()),
            None => check_size(quoting::command(&self.pieces(template, values)?)?, template),
        }
    }

    /// Renders one entry of a list of patterns, as text for `Pattern::parse`. Each value is a
    /// literal path, and a list gives one pattern for each of its values.
    pub fn patterns(&self, template: &Template, values: &TemplateValues) -> Rendered<Vec<String>> {
        match template.literal() {
            Some(text) => Ok(vec![text.to_owned()]),
            None => quoting::patterns(&self.pieces(template, values)?),
        }
    }

    /// Whether a `when` holds.
    pub fn condition(&self, expression: &Expression, values: &TemplateValues) -> Rendered<bool> {
        Ok(self.evaluate(expression, values)?.is_true())
    }

    /// The items that a `for_each.from` gives. Null, as from a skipped task, is an empty list.
    pub fn list(&self, from: &Expression, values: &TemplateValues) -> Rendered<Vec<Json>> {
        let value = self.evaluate(from, values)?;
        let found = match serde_json::to_value(&value) {
            Ok(Json::Array(items)) => return Ok(items),
            Ok(Json::Null) => return Ok(Vec::new()),
            Ok(_) => format!("this gives a {}", value.kind()),
            Err(error) => error.to_string(),
        };
        Err(Diagnostic::error("template", "`from` must give a list")
            .label(from.span(), found)
            .help("pick the field that holds the list, or make one from text with `| lines`"))
    }

    pub(in crate::workflow) fn files(&self) -> &[RepoPath] {
        &self.files
    }

    pub(super) fn engine(&self, syntax: Syntax) -> &Environment<'static> {
        self.engines[syntax as usize].get_or_init(|| engine::new(syntax))
    }

    pub(super) fn engine_mut(&mut self, syntax: Syntax) -> &mut Environment<'static> {
        self.engine(syntax);
        self.engines[syntax as usize]
            .get_mut()
            .expect("it was just made")
    }

    fn evaluate(&self, expression: &Expression, values: &TemplateValues) -> Rendered<Value> {
        let (source, context) = (expression.source(), values.context());
        let compiled = self.engine(Syntax::Text).compile_expression(source);
        let error = match compiled.and_then(|compiled| compiled.eval(context.clone())) {
            Ok(value) if !value.is_undefined() => return Ok(value),
            result => result.err(),
        };
        let (span, outline) = (expression.span(), Outline::of_expression(source));
        Err(match error {
            Some(error) => explain::failure(&error, span, &outline, &context),
            None => explain::no_value(0..source.len(), span, &outline, &context),
        })
    }

    /// Renders a template, and splits the output into literal text and printed values.
    fn pieces(&self, template: &Template, values: &TemplateValues) -> Rendered<Vec<Piece>> {
        let (output, spans) = self.render(template, values, Syntax::Quoted, |it, context| {
            it.render_with_spans(context)
        })?;
        let output = check_size(output, template)?;
        let pieces = spans.iter().map(|span| {
            let text = &output[span.output_range()];
            if span.kind() == OutputSpanKind::Raw {
                return Piece::Text(text.to_owned());
            }
            let tag = self.body(span.name(), template).within(span.source_range());
            Piece::Value(PrintedValue::decode(text), tag)
        });
        Ok(pieces.collect())
    }

    /// The span of the source of the template that minijinja calls `name`.
    fn body<'a>(&'a self, name: &str, template: &'a Template) -> &'a Span {
        self.named.get(name).map_or(template.span(), |it| &it.span)
    }

    /// Calls `render` on minijinja's copy of `template`, and explains any error.
    fn render<T>(
        &self,
        template: &Template,
        values: &TemplateValues,
        syntax: Syntax,
        render: impl FnOnce(minijinja::Template, Value) -> Result<T, Error>,
    ) -> Rendered<T> {
        let (engine, context) = (self.engine(syntax), values.context());
        let compiled = engine.get_template(template.0.name.as_deref().unwrap_or_default());
        let rendered = compiled.and_then(|compiled| render(compiled, context.clone()));
        rendered.map_err(|error| {
            let error = explain::innermost(&error);
            let name = error.name().unwrap_or_default();
            let failed = engine.get_template(name);
            let outline = failed.map(|failed| Outline::of_template(failed.source(), syntax));
            let body = self.body(name, template);
            let found = explain::failure(error, body, &outline.unwrap_or_default(), &context);
            match self.named.contains_key(name) {
                true => found.label(template.span(), "rendered for this key"),
                false => found,
            }
        })
    }
}

fn check_size(text: String, template: &Template) -> Rendered<String> {
    if text.len() > MAX_OUTPUT_BYTES {
        return Err(explain::too_long(template.span()));
    }
    Ok(text)
}
