//! Renders templates and evaluates expressions.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use minijinja::{Environment, Error, OutputSpanKind, Value};

use super::engine::{self, MAX_OUTPUT_BYTES, Syntax};
use super::quoting::{self, Piece, PrintedValue};
use super::scan::Outline;
use super::{Expression, Template, TemplateValues, explain};
use crate::model::RepoPath;
use crate::workflow::{Diagnostic, Span};

/// Renders the templates of one workflow. It reads no file: loading has read them all.
#[derive(Debug, Default)]
pub struct Renderer {
    /// Indexed by [`Syntax`].
    engines: [OnceLock<Environment<'static>>; 2],
    /// The span of each named template's source.
    pub(super) bodies: HashMap<Arc<str>, Span>,
    pub(super) files: Vec<RepoPath>,
}

impl Renderer {
    /// Renders a brief, a goal or any other plain text.
    pub fn text(&self, template: &Template, values: &TemplateValues) -> Result<String, Diagnostic> {
        let text = match &template.0.name {
            None => template.source().to_owned(),
            Some(name) => {
                let context = values.context();
                let rendered = self
                    .engine(Syntax::Text)
                    .get_template(name)
                    .and_then(|found| found.render(context.clone()));
                rendered.map_err(|error| self.failure(&error, template, Syntax::Text, &context))?
            }
        };
        check_size(text, template)
    }

    /// Renders a command for `sh`, in which each value is one word.
    pub fn command(
        &self,
        template: &Template,
        values: &TemplateValues,
    ) -> Result<String, Diagnostic> {
        match &template.0.name {
            None => Ok(template.source().to_owned()),
            Some(name) => check_size(
                quoting::command(&self.pieces(name, template, values)?)?,
                template,
            ),
        }
    }

    /// Renders one entry of a list of patterns, as text for `Pattern::parse`. Each value is a
    /// literal path, and a list gives one pattern for each of its values.
    pub fn patterns(
        &self,
        template: &Template,
        values: &TemplateValues,
    ) -> Result<Vec<String>, Diagnostic> {
        match &template.0.name {
            None => Ok(vec![template.source().to_owned()]),
            Some(name) => quoting::patterns(&self.pieces(name, template, values)?),
        }
    }

    /// Whether a `when` holds.
    pub fn condition(
        &self,
        expression: &Expression,
        values: &TemplateValues,
    ) -> Result<bool, Diagnostic> {
        Ok(self.evaluate(expression, values)?.is_true())
    }

    /// The items that a `for_each.from` gives. Null, as from a skipped task, is an empty list.
    pub fn list(
        &self,
        expression: &Expression,
        values: &TemplateValues,
    ) -> Result<Vec<serde_json::Value>, Diagnostic> {
        let value = self.evaluate(expression, values)?;
        let found = match serde_json::to_value(&value) {
            Ok(serde_json::Value::Array(items)) => return Ok(items),
            Ok(serde_json::Value::Null) => return Ok(Vec::new()),
            Ok(_) => format!("this gives a {}", value.kind()),
            Err(error) => error.to_string(),
        };
        Err(Diagnostic::error("template", "`from` must give a list")
            .label(expression.span(), found)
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

    fn evaluate(
        &self,
        expression: &Expression,
        values: &TemplateValues,
    ) -> Result<Value, Diagnostic> {
        let (source, context) = (expression.source(), values.context());
        let compiled = self.engine(Syntax::Text).compile_expression(source);
        let (span, outline) = (expression.span(), || Outline::of_expression(source));
        match compiled.and_then(|compiled| compiled.eval(context.clone())) {
            Ok(value) if !value.is_undefined() => Ok(value),
            Ok(_) => Err(explain::no_value(
                0..source.len(),
                span,
                &outline(),
                &context,
            )),
            Err(error) => Err(explain::failure(&error, span, &outline(), &context)),
        }
    }

    /// Renders a template, and splits the output into literal text and printed values.
    fn pieces(
        &self,
        name: &str,
        template: &Template,
        values: &TemplateValues,
    ) -> Result<Vec<Piece>, Diagnostic> {
        let context = values.context();
        let found = self.engine(Syntax::Quoted).get_template(name);
        let rendered = found.and_then(|found| found.render_with_spans(context.clone()));
        let (output, spans) =
            rendered.map_err(|error| self.failure(&error, template, Syntax::Quoted, &context))?;
        let output = check_size(output, template)?;
        let pieces = spans.iter().map(|span| {
            let text = &output[span.output_range()];
            match span.kind() {
                OutputSpanKind::Raw => Piece::Text(text.to_owned()),
                _ => Piece::Value(
                    PrintedValue::decode(text),
                    self.body(span.name(), template).within(span.source_range()),
                ),
            }
        });
        Ok(pieces.collect())
    }

    /// The span of the source of the template that minijinja calls `name`.
    fn body<'a>(&'a self, name: &str, template: &'a Template) -> &'a Span {
        self.bodies.get(name).unwrap_or(template.span())
    }

    fn failure(
        &self,
        error: &Error,
        template: &Template,
        syntax: Syntax,
        context: &Value,
    ) -> Diagnostic {
        let error = explain::innermost(error);
        let name = error.name().unwrap_or_default();
        let failed = self.engine(syntax).get_template(name);
        let outline = failed.map(|failed| Outline::of_template(failed.source(), syntax));
        let found = explain::failure(
            error,
            self.body(name, template),
            &outline.unwrap_or_default(),
            context,
        );
        if self.bodies.contains_key(name) {
            found.label(template.span(), "rendered for this key")
        } else {
            found
        }
    }
}

fn check_size(text: String, template: &Template) -> Result<String, Diagnostic> {
    if text.len() > MAX_OUTPUT_BYTES {
        return Err(explain::too_long(template.span()));
    }
    Ok(text)
}
