//! Templates and expressions: compiled and checked at load, rendered for each task.

use std::collections::BTreeSet;
use std::sync::Arc;

pub use minijinja::Value;

use super::{Diagnostic, Span};
use crate::model::RepoPath;

/// A template that compiles, and uses only names that its key can see. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Template {
    source: Arc<str>,
    span: Span,
    uses: Arc<Uses>,
}

impl Template {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Where the key that holds it, or names it, has its value.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The text itself, when there is nothing in it to render.
    pub fn literal(&self) -> Option<&str> {
        todo!()
    }

    pub fn uses(&self) -> &Uses {
        &self.uses
    }
}

/// An expression, for `when` and `for_each.from`.
#[derive(Debug, Clone)]
pub struct Expression(Template);

impl Expression {
    pub fn source(&self) -> &str {
        self.0.source()
    }

    pub fn span(&self) -> &Span {
        self.0.span()
    }

    pub fn uses(&self) -> &Uses {
        self.0.uses()
    }
}

/// What a template reads, with all that it includes, extends or imports.
#[derive(Debug, Clone, Default)]
pub struct Uses {
    /// Among `vars`, `item`, `items`, `task`, `needs` and `file`.
    pub names: BTreeSet<&'static str>,
    /// Each name with the fields that follow it, as far as they are spelled out:
    /// `needs["a"].output.x` is `[needs, a, output, x]`, and `needs[item]` is `[needs]`.
    pub paths: Vec<(Vec<String>, Span)>,
    /// The source of each template that it includes, extends or imports, in a stable order.
    pub included: Vec<Arc<str>>,
}

impl Uses {
    pub fn needs(&self) -> bool {
        self.names.contains("needs")
    }

    /// Whether it can read `path` or something below it, such as `["needs", "api", "summary"]`.
    pub fn reaches(&self, path: &[&str]) -> bool {
        let agrees = |used: &[String]| used.iter().zip(path).all(|(a, b)| a == b);
        self.paths.iter().any(|(used, _)| agrees(used))
    }

    /// The fields of `name` that it spells out, each with its place: for `needs`, task ids.
    pub fn fields(&self, name: &str) -> impl Iterator<Item = (&str, &Span)> {
        self.paths
            .iter()
            .filter_map(move |(path, span)| match path.as_slice() {
                [first, field, ..] if first == name => Some((field.as_str(), span)),
                _ => None,
            })
    }
}

/// Reads a file of the base for `file(path)`, or says why it cannot.
pub type FileReader = Arc<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

/// What a template sees. A name left at `None` is undefined. Cheap to clone.
#[derive(Clone, Default)]
pub struct Scope {
    pub vars: Option<Value>,
    pub item: Option<Value>,
    pub items: Option<Value>,
    pub task: Option<Value>,
    pub needs: Option<Value>,
    pub file: Option<FileReader>,
}

/// Converts data for a [`Scope`].
pub fn to_value(data: &impl serde::Serialize) -> Value {
    Value::from(minijinja::value::Serde(data))
}

/// Renders the templates of one workflow. It reads no file: loading has read them all.
#[derive(Debug)]
pub struct Renderer {
    files: Vec<RepoPath>,
}

impl Renderer {
    /// Renders a brief, a goal or any other plain text.
    pub fn text(&self, _template: &Template, _scope: &Scope) -> Result<String, Diagnostic> {
        todo!()
    }

    /// Renders a command for `sh`, in which each value is one word.
    pub fn command(&self, _template: &Template, _scope: &Scope) -> Result<String, Diagnostic> {
        todo!()
    }

    /// Renders one entry of a list of patterns, as text for `Pattern::parse`. Each value is a
    /// literal path, and a list gives one pattern for each of its values.
    pub fn patterns(
        &self,
        _template: &Template,
        _scope: &Scope,
    ) -> Result<Vec<String>, Diagnostic> {
        todo!()
    }

    /// Whether a `when` holds.
    pub fn condition(&self, _expression: &Expression, _scope: &Scope) -> Result<bool, Diagnostic> {
        todo!()
    }

    /// The items that a `for_each.from` gives.
    pub fn list(
        &self,
        _expression: &Expression,
        _scope: &Scope,
    ) -> Result<Vec<serde_json::Value>, Diagnostic> {
        todo!()
    }

    pub(super) fn files(&self) -> &[RepoPath] {
        &self.files
    }
}
