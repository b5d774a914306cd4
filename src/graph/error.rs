//! Why a graph cannot be built, or a group expanded.

use super::{FilesError, MissingTexts};
use crate::workflow::{Diagnostic, Diagnostics};

#[derive(Debug, Clone, thiserror::Error)]
pub enum GraphError {
    #[error("{}", as_text(.0))]
    Invalid(Diagnostics),
    #[error(
        "`for_each` gave {found} items, and its `max` is {max}; if they are all wanted, raise `max`"
    )]
    TooManyItems { found: usize, max: usize },
    #[error("`for_each.from` reads a text that has not been loaded")]
    Missing(MissingTexts),
    #[error(transparent)]
    Unreadable(#[from] FilesError),
}

impl From<Diagnostic> for GraphError {
    fn from(found: Diagnostic) -> Self {
        Self::Invalid(found.into())
    }
}

impl GraphError {
    /// Adds the error to `found`, if checking can go on after it.
    pub(super) fn add_to(self, found: &mut Diagnostics) -> Result<(), Self> {
        let Self::Invalid(faults) = self else {
            return Err(self);
        };
        let is_past_limit = faults.iter().any(Diagnostic::is_past_limit);
        found.extend(faults);
        if is_past_limit {
            return Err(Self::Invalid(std::mem::take(found)));
        }
        Ok(())
    }
}

fn as_text(found: &Diagnostics) -> String {
    let line = |found: &Diagnostic| match &found.help {
        Some(help) => format!("{}; {help}", found.message),
        None => found.message.clone(),
    };
    found.iter().map(line).collect::<Vec<_>>().join("\n")
}
