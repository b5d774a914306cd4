//! Where unfinished work is kept.

use serde::{Deserialize, Serialize};

use super::{CommitId, RepoPath, TaskId, TreeId, WorkflowName};

/// Names the ref that holds a task's captures from one clean start. Each start has a ref of its own,
/// so that starting again never overwrites earlier work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkRef {
    pub workflow: WorkflowName,
    pub task: TaskId,
    pub number: i64,
}

/// Content of a worktree that must be in a ref before the worktree changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum UnsavedContent {
    /// A task's work, as changes to `start`.
    Work {
        work_ref: WorkRef,
        start: CommitId,
        tree: TreeId,
    },
    /// A commit that is no task's work, such as the files that a check changed.
    Leftovers(CommitId),
    /// A commit that was made inside the submodule at `path`.
    Submodule { path: RepoPath, commit: CommitId },
}
