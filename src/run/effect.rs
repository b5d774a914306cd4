//! All that goes into the coordinator, and all that comes out.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{AttemptTask, JobResult, JobWithRole};
use crate::branch::BranchHead;
use crate::graph::Graph;
use crate::job::{JobError, JobProgress};
use crate::model::{
    Answer, CapturedWork, CommitId, Event, PauseReason, RunOutcome, TaskId, TaskResult, UserOrder,
    WorkRef,
};
use crate::plan::{Estimate, Facts, ItemsAnswer, Plan, PlanQuery};
use crate::process::Control;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub(super) u64);

pub enum Input {
    /// Starts the run. A coordinator that never gets this only carries out orders.
    Begin(Box<Plan>, Estimate),
    Job(JobId, JobUpdate),
    JobEnded(JobId, Result<JobResult, JobError>),
    /// Answers the last [`Effect::Git`].
    Git(Result<GitAnswer, PauseReason>),
    Order(UserOrder),
    /// The wait of an [`Effect::ReopenAfter`] has passed for this CLI.
    Reopen(String),
    /// Ctrl-C, or its like.
    Interrupt,
    /// A checkpoint could not be written. The effects that waited for it come back as failed.
    StoreFailed(PauseReason),
    /// Something outside any task is in the way. Jobs under way go on.
    Pause(PauseReason),
    Warning(String),
}

/// What happens in a job before it ends.
pub enum JobUpdate {
    Progress(JobProgress),
    /// The job waits for [`Effect::Acknowledge`], so that a crash cannot cost the answer.
    Answered(Answer),
    /// Each member's work is now in its ref, in the members' order.
    WorkSaved(Vec<Option<CapturedWork>>),
    Gated {
        tasks: Vec<TaskId>,
        passed: bool,
    },
}

/// `SaveRecord` and `Emit` go into a checkpoint, which must be written before any effect is performed
/// that came with them or later, `Control` aside.
pub enum Effect {
    /// Stores the task's record as [`Coordinator::record`](super::Coordinator::record) now gives it.
    SaveRecord(TaskId),
    Emit(Event),
    Start(JobId, Box<JobWithRole>),
    Control(JobId, Control),
    Acknowledge(JobId),
    /// One is asked at a time, and no job starts until it is answered.
    Git(GitRequest),
    ReopenAfter {
        cli: String,
        delay: Duration,
    },
    End(RunEnd),
    /// Ends the run at once, without waiting for its jobs.
    Abandon,
}

pub struct RunEnd {
    pub outcome: RunOutcome,
    pub pause: Option<PauseReason>,
    /// No task of the whole workflow is left to do.
    pub is_finished: bool,
}

pub enum GitRequest {
    Plan(PlanQuery),
    /// Captures what a crash or a person left in these tasks' worktrees.
    Recover(Vec<UnfinishedWork>),
    /// Puts a branch on the present base, without the unmerged work of `removed`.
    Rebuild {
        /// A task's own, or `None` for the result branch.
        branch: Option<String>,
        removed: BTreeSet<TaskId>,
        /// The branch must be new or fleet's, since this task has never landed on it.
        new_owner: Option<TaskId>,
    },
    /// Asks which files of `work` are not at `tip` as the work found them.
    ChangedSince {
        work: CapturedWork,
        tip: CommitId,
    },
    /// Takes the digests of inputs in the final tree, and commits the lock file.
    Close {
        graph: Graph,
        facts: Box<Facts>,
        head: Option<BranchHead>,
    },
}

pub struct UnfinishedWork {
    pub work_ref: WorkRef,
    pub in_worktree: bool,
    /// The work has passed its checks, so an edit must take that back.
    pub is_checked: bool,
    /// The capture that its record has.
    pub recorded: Option<CommitId>,
    /// The batch that it led when a crash cut that short.
    pub batch: Vec<AttemptTask>,
}

pub enum GitAnswer {
    TextsSupplied,
    Items(ItemsAnswer),
    Recovered {
        /// The tasks whose worktrees are still there.
        intact: BTreeSet<TaskId>,
        /// The tasks whose work a person has edited since it was checked.
        edited: BTreeSet<TaskId>,
    },
    Rebuilt {
        head: BranchHead,
        /// The tasks whose work came off, or `None` if the branch is as it was.
        removed: Option<BTreeSet<TaskId>>,
    },
    /// The branch to rebuild is someone else's, as this message says.
    ForeignBranch(String),
    Changed(Vec<String>),
    /// The results whose receipts have changed.
    Closed(Vec<(TaskId, TaskResult)>),
}
