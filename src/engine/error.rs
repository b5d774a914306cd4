//! Why a command cannot go on.

use std::io;
use std::path::PathBuf;

use miette::Diagnostic;

use crate::agent::MissingAgent;
use crate::branch::BranchError;
use crate::git::{BranchName, GitError};
use crate::graph::{FilesError, GraphError, UnknownTask};
use crate::model::{TaskId, WorkflowName, listing};
use crate::run::OrderRefusal;
use crate::store::StoreError;
use crate::workflow::Diagnostics;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    /// Shown finding by finding, and not through this message.
    #[error("the workflow is not valid")]
    Invalid(#[from] Diagnostics),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Git(#[from] GitError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Branch(#[from] BranchError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] StoreError),

    #[error(transparent)]
    #[diagnostic(code(unknown_task))]
    UnknownTask(#[from] UnknownTask),

    #[error(transparent)]
    #[diagnostic(code(missing_agent))]
    MissingAgent(#[from] MissingAgent),

    #[error("a text could not be masked, and so is not shown: {0}")]
    #[diagnostic(
        code(cannot_mask),
        help("rename the variable that holds it, if that is no secret")
    )]
    Masking(#[from] serde_json::Error),

    #[error("`{}`: {source}", path.display())]
    #[diagnostic(code(io))]
    Io { path: PathBuf, source: io::Error },

    #[error("there is no fleet.yaml here, or in any folder up to the repository's root")]
    #[diagnostic(
        code(no_workflow),
        help("start one with `fleet init`, or name one with `-f FILE`")
    )]
    NoWorkflow,

    #[error("the repository has no commit yet, so there is nothing for tasks to start from")]
    #[diagnostic(
        code(no_commit),
        help("commit your files first: `git add -A && git commit -m 'First commit'`")
    )]
    NoCommit,

    #[error("the base `{0}` names no commit")]
    #[diagnostic(
        code(unknown_base),
        help("name a branch, tag or commit that this clone has, or fetch it first")
    )]
    UnknownBase(String),

    #[error("`{0}` cannot be the name of a branch")]
    #[diagnostic(code(bad_branch), help("choose another with `branch:` or `--branch`"))]
    BadBranch(BranchName),

    #[error("the branch `{other}` keeps git from making `{branch}`")]
    #[diagnostic(
        code(branch_in_the_way),
        help(
            "git keeps branches as files in folders; rename it with `git branch -m {other} {other}-old`, or choose another name with `branch:` or `--branch`"
        )
    )]
    BranchInTheWay {
        branch: BranchName,
        other: BranchName,
    },

    #[error("`{task}` is to land on `{branch}`, which exists already and is not its own")]
    #[diagnostic(
        code(branch_not_own),
        help("give the task another `branch`, or rename or delete that one")
    )]
    BranchNotOwn { task: TaskId, branch: BranchName },

    #[error("the name `{name}` belongs to the workflow in `{file}`")]
    #[diagnostic(code(name_in_use), help("give this one a `name:` of its own"))]
    NameInUse { name: WorkflowName, file: String },

    #[error("`{0}` is being applied already")]
    #[diagnostic(
        code(already_running),
        help(
            "follow it with `fleet status --watch` or `fleet wait`, or stop it with `fleet cancel`"
        )
    )]
    AlreadyRunning(WorkflowName),

    #[error("a task cannot run `fleet apply` on its own repository")]
    #[diagnostic(
        code(nested_apply),
        help("add the work to the workflow as tasks instead")
    )]
    Nested,

    #[error("`{task}` {refusal}")]
    #[diagnostic(
        code(order_refused),
        help("`fleet status` shows where each task stands")
    )]
    Refused { task: TaskId, refusal: OrderRefusal },

    #[error(
        "the workflow is not finished: {} {} not done",
        listing(.0),
        if .0.len() == 1 { "is" } else { "are" }
    )]
    #[diagnostic(
        code(unfinished),
        help("finish it with `fleet apply`, or merge only finished tasks with `fleet merge TASK`")
    )]
    Unfinished(Vec<TaskId>),

    #[error("your checkout is on `{0}` itself")]
    #[diagnostic(
        code(on_result_branch),
        help("switch to the branch that the work is to go into, then run `fleet merge` again")
    )]
    OnResultBranch(BranchName),

    #[error("`{0}` is named by both `--force` and `--keep`")]
    #[diagnostic(code(forced_and_kept), help("leave it out of one of them"))]
    ForcedAndKept(TaskId),

    #[error("{} has no unmerged work", listing(.0))]
    #[diagnostic(
        code(nothing_to_revert),
        help(
            "merged work is yours: undo it with `git revert`; to do a task again, use `fleet apply --force TASK`"
        )
    )]
    NothingToRevert(Vec<String>),

    #[error("the branch has no commit with just the work of {}, so that cannot be taken off", listing(.0))]
    #[diagnostic(
        code(no_commit_to_revert),
        help(
            "in a shallow clone, run `git fetch --unshallow`\n\
             if the commits were squashed, undo the changes by hand, or do the task again on top of them with `fleet apply --force TASK`"
        )
    )]
    NoCommitToRevert(Vec<TaskId>),

    #[error("`{0}` is done, but this clone has no commit with just its changes")]
    #[diagnostic(
        code(no_commit_to_show),
        help(
            "in a shallow clone, run `git fetch --unshallow`\n\
             if the commits were squashed, look at the task's files with `git log -p`"
        )
    )]
    NoCommitToShow(TaskId),
}

impl From<FilesError> for Error {
    fn from(error: FilesError) -> Self {
        Self::Git(GitError::Files(error))
    }
}

impl From<GraphError> for Error {
    fn from(error: GraphError) -> Self {
        match error {
            GraphError::Invalid(findings) => Self::Invalid(findings),
            other => FilesError(other.to_string()).into(),
        }
    }
}

impl Error {
    /// Whether a person can clear the way, and then go on from here.
    pub fn is_pause(&self) -> bool {
        matches!(
            self,
            Self::Branch(
                BranchError::Conflict { .. } | BranchError::InUse { .. } | BranchError::Moved(_)
            )
        )
    }

    pub(super) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::Io { path, source }
    }
}
