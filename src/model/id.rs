//! The names of tasks and workflows.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A task's name: `api`, or `types:src/user.ts` for one item of a group.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TaskId(Arc<str>);

impl TaskId {
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self(id.into())
    }

    /// The id of this group's task for `item`.
    pub fn with_item(&self, item: &str) -> Self {
        Self::new(format!("{self}:{item}"))
    }

    /// The name that the workflow file declares.
    pub fn group(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(group, _)| group)
    }

    pub fn item(&self) -> Option<&str> {
        self.0.split_once(':').map(|(_, item)| item)
    }

    /// Whether `text` has this task's item as a whole word or path.
    pub fn is_named_in(&self, text: &str) -> bool {
        let is_part = |it: char| it.is_alphanumeric() || matches!(it, '_' | '-' | '/');
        let item = self.item().unwrap_or(self.as_str());
        text.match_indices(item).any(|(at, _)| {
            let (before, after) = (&text[..at], &text[at + item.len()..]);
            let after = after.strip_prefix('.').unwrap_or(after);
            !before.ends_with(is_part) && !after.starts_with(is_part)
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for TaskId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A workflow's rendered name, which keeps its state and its branch apart from others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WorkflowName(Arc<str>);

impl WorkflowName {
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for WorkflowName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
