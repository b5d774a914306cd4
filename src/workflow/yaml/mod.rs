//! Parses YAML. `serde_yaml` builds the values; `saphyr` only measures the file and finds
//! positions.

mod events;
mod index;
mod precheck;
mod syntax;
mod tree;

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::Value;

pub use self::index::SpanIndex;
use super::source::Source;
use super::span::PathSegment;
use super::{Diagnostic, Diagnostics, Span, to_value};

/// Parses a file, with aliases and `<<` resolved. Problems that do not stop parsing go to `found`.
pub fn parse(
    source: &Arc<Source>,
    found: &mut Diagnostics,
) -> Result<(Value, RawScalars), Diagnostic> {
    precheck::check(source)?;
    let tree =
        tree::read(source.text(), &[]).map_err(|failure| syntax::explain(source, &failure))?;
    if let Some(key) = &tree.duplicate {
        found.extend(duplicates(source, key));
    }
    let cut = |value| syntax::cut_by_comment(source, value);
    found.extend(tree.cut_by_comment.iter().map(cut));
    let scalars = RawScalars {
        source: source.clone(),
        typed_positions: tree.typed_positions,
        may_differ: OnceCell::new(),
        as_written: OnceCell::new(),
    };
    Ok((tree.value, scalars))
}

fn duplicates(source: &Arc<Source>, first_seen: &str) -> Vec<Diagnostic> {
    let twice = |message| {
        Diagnostic::error("duplicate-key", message).help("remove one, rename one, or merge them")
    };
    let mut all = Vec::new();
    for (key, first, again) in &source.index().duplicates {
        let [one, two] = [first, again].map(|bytes| source.line_at(bytes.start).0);
        let error = twice(format!("`{key}` is set twice, on lines {one} and {two}"))
            .label(&Span::bytes(source, again.clone()), "set again here")
            .label(&Span::bytes(source, first.clone()), "first set here");
        all.push(error);
    }
    if all.is_empty() {
        all.push(twice(format!("`{first_seen}` is set twice")));
    }
    all
}

/// Recovers the source text of numbers and booleans, which parsing loses: `1.10` is not `1.1`.
pub struct RawScalars {
    source: Arc<Source>,
    typed_positions: Vec<usize>,
    may_differ: OnceCell<bool>,
    as_written: OnceCell<Value>,
}

impl RawScalars {
    /// The text of the number or boolean at `span`.
    pub fn text_of(&self, scalar: &Value, span: &Span) -> String {
        // The source text costs a second parse, so it is fetched only if it could differ.
        let may_differ = || {
            let odd = ["0x", "0o", "0b", "+", "True", "TRUE", "False", "FALSE"];
            odd.iter().any(|mark| self.source.text().contains(mark))
        };
        let may_differ = scalar.is_f64() || *self.may_differ.get_or_init(may_differ);
        let written = may_differ.then(|| self.written_at(span)).flatten();
        written.map_or_else(|| scalar.to_string(), str::to_owned)
    }

    fn written_at(&self, span: &Span) -> Option<&str> {
        let top = self.as_written.get_or_init(|| {
            let again = tree::read(self.source.text(), &self.typed_positions);
            again.map(|tree| tree.value).unwrap_or_default()
        });
        let found = span.path().iter().try_fold(top, |value, step| match step {
            PathSegment::Key(key) => value.get(&**key),
            PathSegment::Item(position) => value.get(position),
        });
        found?.as_str()
    }

    /// Copies `data`, with each number that would not print as it was typed turned into text.
    pub fn preserve_numbers(&self, data: &Value, span: &Span) -> Value {
        match data {
            Value::Number(number) => match self.text_of(data, span) {
                written if written == to_value(number).to_string() => data.clone(),
                written => written.into(),
            },
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| self.preserve_numbers(item, &span.item(at)))
                .collect(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| (key, self.preserve_numbers(value, &span.entry(key))))
                .collect(),
            Value::Null | Value::Bool(_) | Value::String(_) => data.clone(),
        }
    }
}
