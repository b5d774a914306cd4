//! Places in the workflow's files.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::source::Source;

/// A place in the workflow file or in a template file. Cheap to make and to clone: its position
/// is worked out only when a [`Diagnostic`](super::Diagnostic) is given it as a label.
#[derive(Debug, Clone)]
pub struct Span(Arc<Place>);

/// Each place but the first two is relative to another.
#[derive(Debug)]
enum Place {
    Bytes(Arc<Source>, Range<usize>),
    Document(Arc<Source>),
    Child(Span, Step),
    /// The key that leads to a value.
    Key(Span),
    Within(Span, Range<usize>),
}

/// From a map or a list to one of its values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(Cow<'static, str>),
    Item(usize),
}

impl Span {
    /// Narrows the span of a text to these bytes of its value.
    pub fn within(&self, bytes: Range<usize>) -> Self {
        match &*self.0 {
            Place::Within(text, outer) => text.within(shift(bytes, outer.start)),
            Place::Bytes(source, outer) => Self::bytes(source, shift(bytes, outer.start)),
            _ => Self(Arc::new(Place::Within(self.clone(), bytes))),
        }
    }

    /// The key of which this is the value.
    pub fn key(&self) -> Self {
        Self(Arc::new(Place::Key(self.clone())))
    }

    pub(super) fn bytes(source: &Arc<Source>, bytes: Range<usize>) -> Self {
        Self(Arc::new(Place::Bytes(source.clone(), bytes)))
    }

    pub(super) fn document(source: &Arc<Source>) -> Self {
        Self(Arc::new(Place::Document(source.clone())))
    }

    pub(super) fn child(&self, step: Step) -> Self {
        Self(Arc::new(Place::Child(self.clone(), step)))
    }

    pub(super) fn field(&self, key: &'static str) -> Self {
        self.child(Step::Key(key.into()))
    }

    pub(super) fn entry(&self, name: &str) -> Self {
        self.child(Step::Key(name.to_owned().into()))
    }

    pub(super) fn item(&self, position: usize) -> Self {
        self.child(Step::Item(position))
    }

    /// The way to this value from the top of the document.
    pub(super) fn steps(&self) -> Vec<&Step> {
        match &*self.0 {
            Place::Bytes(..) | Place::Document(_) => Vec::new(),
            Place::Key(value) | Place::Within(value, _) => value.steps(),
            Place::Child(parent, step) => {
                let mut steps = parent.steps();
                steps.push(step);
                steps
            }
        }
    }

    pub(super) fn source(&self) -> &Arc<Source> {
        match &*self.0 {
            Place::Bytes(source, _) | Place::Document(source) => source,
            Place::Child(other, _) | Place::Key(other) | Place::Within(other, _) => other.source(),
        }
    }

    /// Its bytes in the file.
    pub(super) fn locate(&self) -> Range<usize> {
        let source = self.source();
        let typed = source.as_typed(&self.steps());
        let steps: Vec<_> = typed.iter().collect();
        match &*self.0 {
            Place::Bytes(_, bytes) => bytes.clone(),
            Place::Document(_) | Place::Child(..) => source.index().value(&steps),
            Place::Key(_) => source.index().key(&steps),
            Place::Within(_, bytes) => source.index().within(&steps, bytes, source.text()),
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
