//! Templates and expressions: compiled and checked at load, rendered for each task.

mod compile;
mod engine;
mod explain;
mod names;
mod quoting;
mod render;
mod scan;
mod shell;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use minijinja::Value;

pub(super) use self::compile::Compiler;
pub(super) use self::names::{KeyRules, Mode};
pub use self::render::Renderer;
use super::Span;

/// A template that compiles, and uses only names that its key can see. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Template(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: Arc<str>,
    span: Span,
    /// The template's name in minijinja, or `None` for plain text with no tags.
    name: Option<Arc<str>>,
    uses: Uses,
}

impl Template {
    pub(super) fn plain(source: Arc<str>, span: Span) -> Self {
        Self(Arc::new(Compiled {
            source,
            span,
            name: None,
            uses: Uses::default(),
        }))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The span of the value that holds or names the template.
    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// The source, if it is plain text with no tags.
    pub fn literal(&self) -> Option<&str> {
        self.0.name.is_none().then(|| self.source())
    }

    pub fn uses(&self) -> &Uses {
        &self.0.uses
    }
}

/// An expression, for `when` and `for_each.from`.
#[derive(Debug, Clone)]
pub struct Expression(pub(super) Template);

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

/// The values that a template reads, directly or through the templates that it includes.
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

    /// Whether the template can read `path` or a value below it, such as `["needs", "api",
    /// "summary"]`.
    pub fn reaches(&self, path: &[&str]) -> bool {
        let agrees = |used: &[String]| used.iter().zip(path).all(|(a, b)| a == b);
        self.paths.iter().any(|(used, _)| agrees(used))
    }
}

/// Reads a file of the base for `file(path)`, or says why it cannot.
pub type FileReader = Arc<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

/// The values that a template is rendered with. A name left at `None` is undefined. Cheap to clone.
#[derive(Clone, Default)]
pub struct TemplateValues {
    pub vars: Option<Value>,
    pub item: Option<Value>,
    pub items: Option<Value>,
    pub task: Option<Value>,
    pub needs: Option<Value>,
    pub file: Option<FileReader>,
}

/// Converts data for a [`TemplateValues`].
pub fn to_value(data: &impl serde::Serialize) -> Value {
    Value::from(minijinja::value::Serde(data))
}

impl TemplateValues {
    fn context(&self) -> Value {
        let file = self.file.clone().map(|read| {
            Value::from_function(move |path: &str| {
                read(path).map_err(|why| {
                    minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, why)
                })
            })
        });
        let names = [
            ("vars", &self.vars),
            ("item", &self.item),
            ("items", &self.items),
            ("task", &self.task),
            ("needs", &self.needs),
            ("file", &file),
        ];
        Value::from_pairs(
            names
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.clone()?))),
        )
    }
}
