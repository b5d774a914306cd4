//! Places in the workflow's files.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::source::Source;

/// A place in the workflow file or in a template file. Cheap to make and to clone: its position
/// is worked out only when a [`Diagnostic`](super::Diagnostic) is given it as a label.
#[derive(Debug, Clone)]
pub struct Span(Arc<Anchor>);

/// Each place but the first two is relative to another.
#[derive(Debug)]
enum Anchor {
    Bytes(Arc<Source>, Range<usize>),
    Document(Arc<Source>),
    Child(Span, PathSegment),
    /// The key that leads to a value.
    Key(Span),
    Within(Span, Range<usize>),
}

/// From a map or a list to one of its values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathSegment {
    Key(Cow<'static, str>),
    Item(usize),
}

impl Span {
    /// Narrows the span of a text to these bytes of its value.
    pub fn within(&self, bytes: Range<usize>) -> Self {
        match &*self.0 {
            Anchor::Within(text, outer) => text.within(shift(bytes, outer.start)),
            Anchor::Bytes(source, outer) => Self::bytes(source, shift(bytes, outer.start)),
            _ => Self(Arc::new(Anchor::Within(self.clone(), bytes))),
        }
    }

    /// The key of which this is the value.
    pub fn key(&self) -> Self {
        Self(Arc::new(Anchor::Key(self.clone())))
    }

    pub(super) fn bytes(source: &Arc<Source>, bytes: Range<usize>) -> Self {
        Self(Arc::new(Anchor::Bytes(source.clone(), bytes)))
    }

    pub(super) fn document(source: &Arc<Source>) -> Self {
        Self(Arc::new(Anchor::Document(source.clone())))
    }

    pub(super) fn child(&self, step: PathSegment) -> Self {
        Self(Arc::new(Anchor::Child(self.clone(), step)))
    }

    pub(super) fn field(&self, key: &'static str) -> Self {
        self.child(PathSegment::Key(key.into()))
    }

    pub(super) fn entry(&self, name: &str) -> Self {
        self.child(PathSegment::Key(name.to_owned().into()))
    }

    pub(super) fn item(&self, position: usize) -> Self {
        self.child(PathSegment::Item(position))
    }

    /// The way to this value from the top of the document.
    pub(super) fn steps(&self) -> Vec<&PathSegment> {
        match &*self.0 {
            Anchor::Bytes(..) | Anchor::Document(_) => Vec::new(),
            Anchor::Key(value) | Anchor::Within(value, _) => value.steps(),
            Anchor::Child(parent, step) => {
                let mut steps = parent.steps();
                steps.push(step);
                steps
            }
        }
    }

    pub(super) fn source(&self) -> &Arc<Source> {
        match &*self.0 {
            Anchor::Bytes(source, _) | Anchor::Document(source) => source,
            Anchor::Child(other, _) | Anchor::Key(other) | Anchor::Within(other, _) => {
                other.source()
            }
        }
    }

    /// Its bytes in the file.
    pub(super) fn locate(&self) -> Range<usize> {
        let source = self.source();
        let typed = source.as_typed(&self.steps());
        let steps: Vec<_> = typed.iter().collect();
        match &*self.0 {
            Anchor::Bytes(_, bytes) => bytes.clone(),
            Anchor::Document(_) | Anchor::Child(..) => source.index().value(&steps),
            Anchor::Key(_) => source.index().key(&steps),
            Anchor::Within(_, bytes) => source.index().within(&steps, bytes, source.text()),
        }
    }
}

fn shift(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// A value and where it is written.
#[derive(Debug, Clone)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
