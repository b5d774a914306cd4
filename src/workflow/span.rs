//! Places in the workflow's files.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::source::Source;

/// A place in the workflow file or in a template file. Cheap to make and to clone: its position
/// is worked out only when a [`Diagnostic`](super::Diagnostic) is given it as a label.
#[derive(Debug, Clone)]
pub struct Span(Arc<SpanKind>);

/// `Bytes` and `Document` are absolute; the other kinds are relative to another span.
#[derive(Debug)]
enum SpanKind {
    Bytes(Arc<Source>, Range<usize>),
    Document(Arc<Source>),
    Child(Span, PathSegment),
    /// The key that leads to a value.
    Key(Span),
    Within(Span, Range<usize>),
}

/// One step in a path through the document: a map's key or a list's index.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathSegment {
    Key(Cow<'static, str>),
    Item(usize),
}

impl PathSegment {
    pub fn from_key(key: &str) -> Self {
        Self::Key(key.to_owned().into())
    }

    pub fn as_key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Item(_) => None,
        }
    }
}

impl Span {
    /// Narrows the span of a string to these bytes of its value.
    pub fn within(&self, bytes: Range<usize>) -> Self {
        let inside = |outer: &Range<usize>| outer.start + bytes.start..outer.start + bytes.end;
        match &*self.0 {
            SpanKind::Within(text, outer) => text.within(inside(outer)),
            SpanKind::Bytes(source, outer) => Self::bytes(source, inside(outer)),
            _ => Self(Arc::new(SpanKind::Within(self.clone(), bytes))),
        }
    }

    /// Pairs `value` with this span.
    pub(super) fn with<T>(&self, value: T) -> Spanned<T> {
        let span = self.clone();
        Spanned { value, span }
    }

    /// The span of this value's key.
    pub fn key(&self) -> Self {
        Self(Arc::new(SpanKind::Key(self.clone())))
    }

    pub(super) fn bytes(source: &Arc<Source>, bytes: Range<usize>) -> Self {
        Self(Arc::new(SpanKind::Bytes(source.clone(), bytes)))
    }

    pub(super) fn document(source: &Arc<Source>) -> Self {
        Self(Arc::new(SpanKind::Document(source.clone())))
    }

    pub(super) fn child(&self, step: PathSegment) -> Self {
        Self(Arc::new(SpanKind::Child(self.clone(), step)))
    }

    pub(super) fn field(&self, key: &'static str) -> Self {
        self.child(PathSegment::Key(key.into()))
    }

    pub(super) fn entry(&self, name: &str) -> Self {
        self.child(PathSegment::from_key(name))
    }

    pub(super) fn item(&self, position: usize) -> Self {
        self.child(PathSegment::Item(position))
    }

    /// The path from the document's root to this value.
    pub(super) fn path(&self) -> Vec<PathSegment> {
        match &*self.0 {
            SpanKind::Bytes(..) | SpanKind::Document(_) => Vec::new(),
            SpanKind::Key(value) | SpanKind::Within(value, _) => value.path(),
            SpanKind::Child(parent, step) => {
                let mut path = parent.path();
                path.push(step.clone());
                path
            }
        }
    }

    pub(super) fn source(&self) -> &Arc<Source> {
        match &*self.0 {
            SpanKind::Bytes(source, _) | SpanKind::Document(source) => source,
            SpanKind::Child(other, _) | SpanKind::Key(other) | SpanKind::Within(other, _) => {
                other.source()
            }
        }
    }

    /// Resolves the span to a byte range in its file.
    pub(super) fn locate(&self) -> Range<usize> {
        let source = self.source();
        let path = source.written_path(&self.path());
        match &*self.0 {
            SpanKind::Bytes(_, bytes) => bytes.clone(),
            SpanKind::Document(_) | SpanKind::Child(..) => source.index().value(&path),
            SpanKind::Key(_) => source.index().key(&path),
            SpanKind::Within(_, bytes) => source.index().within(&path, bytes, source.text()),
        }
    }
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
