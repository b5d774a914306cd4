//! Findings about a workflow: what is wrong, where, and how to fix it.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::{Deref, Range};
use std::sync::Arc;

use miette::{LabeledSpan, SourceCode};
use serde::Serialize;

use super::Span;
use super::source::Source;
use crate::model::{Digest, Hasher};

/// A label on a longer line than this is named by its position, and the line is not drawn.
const MAX_DRAWN_LINE: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// One finding. It serializes as an entry of `validate --json`, and miette can draw it.
#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub severity: Severity,
    /// Stable, and listed in `docs/workflow.md`.
    pub code: &'static str,
    pub message: String,
    pub help: Option<String>,
    /// A path that shows the problem, such as one that two tasks own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Box<str>>,
    pub labels: Vec<Label>,
}

/// An underlined place, which never runs past the end of its line.
#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("see {file}:{line}:{column}")]
pub struct Label {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub text: String,
    #[serde(skip)]
    origin: Arc<Source>,
    #[serde(skip)]
    pub(super) bytes: Range<usize>,
}

impl Label {
    fn new(span: &Span, text: String) -> Self {
        let (origin, bytes) = (span.source().clone(), span.locate());
        let source = origin.text();
        let start = source.floor_char_boundary(bytes.start);
        let (line, whole) = origin.line_at(start);
        let end = source.ceil_char_boundary(bytes.end.clamp(start, whole.end));
        Self {
            file: origin.name().to_owned(),
            line,
            column: source[whole.start..start].chars().count() + 1,
            text,
            origin,
            bytes: start..end,
        }
    }

    /// The source text under the label.
    pub fn underlined(&self) -> &str {
        &self.origin.text()[self.bytes.clone()]
    }

    fn can_be_drawn(&self) -> bool {
        self.origin.line_at(self.bytes.start).1.len() <= MAX_DRAWN_LINE
    }

    fn drawn(&self, primary: bool) -> LabeledSpan {
        let text = Some(self.text.clone()).filter(|text| !text.is_empty());
        if primary {
            LabeledSpan::new_primary_with_span(text, self.bytes.clone())
        } else {
            LabeledSpan::new_with_span(text, self.bytes.clone())
        }
    }
}

/// miette draws one file for a diagnostic, so a label in another is drawn as a note of its own.
impl miette::Diagnostic for Label {
    fn severity(&self) -> Option<miette::Severity> {
        Some(miette::Severity::Advice)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.origin.printable())
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let drawn = self.can_be_drawn().then(|| self.drawn(true));
        Some(Box::new(drawn.into_iter()))
    }
}

impl Diagnostic {
    pub fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            message: printable(message.into()),
            help: None,
            path: None,
            labels: Vec::new(),
        }
    }

    pub fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::error(code, message)
        }
    }

    /// Underlines a place. The first label is the main one.
    pub fn label(mut self, span: &Span, text: impl Into<String>) -> Self {
        self.labels.push(Label::new(span, printable(text.into())));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(printable(help.into()));
        self
    }

    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into().into());
        self
    }

    /// Whether a size limit was exceeded. Reaching a limit is slow, so callers stop at the first.
    pub fn is_past_limit(&self) -> bool {
        self.code == "too-large"
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    fn is_in_excerpt(&self, label: &Label) -> bool {
        label.file == self.labels[0].file && label.can_be_drawn()
    }

    fn fingerprint(&self) -> Digest {
        let mut hasher = Hasher::default();
        hasher.field(self.code).field(&self.message);
        for label in &self.labels {
            hasher
                .field(&label.file)
                .field(label.bytes.start.to_le_bytes());
        }
        hasher.finish()
    }
}

/// Escapes control characters, so that quoted user text cannot send escape sequences to the
/// terminal.
fn printable(text: String) -> String {
    let is_hidden = |c: char| c.is_control() && c != '\n';
    if !text.contains(is_hidden) {
        return text;
    }
    let show = |c: char| match is_hidden(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(show).collect()
}

impl miette::Diagnostic for Diagnostic {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(self.code))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.labels.first()?.origin.printable())
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let near = self.labels.iter().filter(|label| self.is_in_excerpt(label));
        Some(Box::new(
            near.enumerate().map(|(nth, label)| label.drawn(nth == 0)),
        ))
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn miette::Diagnostic> + '_>> {
        let far = self
            .labels
            .iter()
            .filter(|label| !self.is_in_excerpt(label));
        Some(Box::new(far.map(|label| label as &dyn miette::Diagnostic)))
    }
}

/// All findings. It serializes as a list.
#[derive(Debug, Clone, Default, Serialize, thiserror::Error)]
#[error("the workflow is not valid")]
#[serde(transparent)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    #[serde(skip)]
    seen: HashSet<Digest>,
}

impl Diagnostics {
    /// Adds a finding, unless the same one is there already, as when many tasks share a default.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        if self.seen.insert(diagnostic.fingerprint()) {
            self.list.push(diagnostic);
        }
    }

    /// Sorts the findings by file and position.
    pub fn sort(&mut self) {
        self.list.sort_by_cached_key(|found| {
            let main = found.labels.first();
            main.map(|label| (label.file.clone(), label.bytes.start))
        });
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.iter().filter(|finding| finding.is_error())
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    /// Whether there are errors, and giving values to required `vars` would remove them all.
    pub fn only_missing_vars(&self) -> bool {
        self.has_errors() && self.errors().all(|error| error.code == "missing-var")
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.list
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut all = Self::default();
        all.push(diagnostic);
        all
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, all: I) {
        all.into_iter().for_each(|found| self.push(found));
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}
