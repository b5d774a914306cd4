//! Places in the workflow's files.

use std::ops::{Deref, Range};

/// A place in the workflow file or in a template file. Cheap to make and to clone: its position
/// is worked out only when a [`Diagnostic`](super::Diagnostic) is given it as a label.
#[derive(Debug, Clone)]
pub struct Span {}

impl Span {
    /// Narrows the span of a text to these bytes of its value.
    pub fn within(&self, _bytes: Range<usize>) -> Self {
        self.clone()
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
