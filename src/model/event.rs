//! What happens in a run. `apply --json` prints these, one on a line.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    CheckResult, CommitId, Failure, PauseReason, StateKind, Step, TaskId, Usage, Verdict,
    WaitReason, WorkflowName,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    #[serde(flatten)]
    pub kind: EventKind,
    /// `None` for what concerns the whole run.
    pub task: Option<TaskId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    RunStarted {
        name: WorkflowName,
        branch: String,
        /// The tasks that may run.
        tasks: Vec<TaskId>,
        estimate_ms: Option<u64>,
        /// What each entry of the file needs, with those that it needs before it.
        #[serde(default)]
        needs: IndexMap<TaskId, Vec<TaskId>>,
    },
    /// The branch was put on a newer base, or these tasks' work was taken off it.
    Rebuilt {
        commit: CommitId,
        removed: Vec<TaskId>,
    },
    /// The group in `task` now has these members.
    Expanded {
        tasks: Vec<TaskId>,
    },
    /// It waits for a slot, or for what `reason` says. This event is neither stored nor printed.
    Queued {
        reason: Option<String>,
    },
    Started {
        attempt: u32,
        agent: Option<String>,
        /// The brief, or the command.
        brief: Option<String>,
    },
    Step {
        step: Step,
    },
    /// What an agent is doing. Only the latest is kept.
    Doing {
        text: String,
    },
    Spent {
        usage: Usage,
    },
    Decision {
        text: String,
    },
    FollowUp {
        text: String,
    },
    Answered {
        summary: String,
    },
    /// The work so far is the difference between `start` and `commit`.
    Captured {
        start: CommitId,
        commit: CommitId,
        files: Vec<String>,
    },
    Checked(CheckResult),
    Reviewed {
        verdict: Verdict,
    },
    Retrying {
        failure: Failure,
    },
    /// It goes back in the queue, at no cost in retries.
    Requeued {
        reason: String,
    },
    Steered {
        message: String,
    },
    Waiting {
        #[serde(rename = "hold")]
        reason: WaitReason,
    },
    Approved,
    Rejected {
        message: String,
    },
    Done {
        commit: Option<CommitId>,
        files: Vec<String>,
    },
    /// A task that might have had to run turned out to be up to date.
    Kept,
    Skipped,
    Failed {
        failure: Failure,
    },
    Blocked {
        reason: String,
    },
    Cancelled,
    Interrupted,
    Gated {
        tasks: Vec<TaskId>,
        passed: bool,
    },
    Warning {
        message: String,
    },
    Paused {
        pause: PauseReason,
    },
    RunEnded {
        outcome: RunOutcome,
        usage: Usage,
    },
}

impl EventKind {
    /// Whether it only tells what a task is busy with. No checkpoint is written for these alone.
    pub fn is_progress(&self) -> bool {
        matches!(
            self,
            Self::Queued { .. } | Self::Step { .. } | Self::Doing { .. }
        )
    }

    /// The state that the event leaves its task in, if it changes the state.
    pub fn state(&self) -> Option<StateKind> {
        Some(match self {
            Self::Started { .. } | Self::Step { .. } => StateKind::Running,
            Self::Waiting { .. } => StateKind::Waiting,
            Self::Approved | Self::Rejected { .. } => StateKind::Pending,
            Self::Done { .. } | Self::Kept => StateKind::Done,
            Self::Skipped => StateKind::Skipped,
            Self::Failed { .. } => StateKind::Failed,
            Self::Blocked { .. } => StateKind::Blocked,
            Self::Cancelled => StateKind::Cancelled,
            Self::Interrupted => StateKind::Interrupted,
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Done,
    Failed,
    /// The `gate` fails before any work is on the tree.
    Refused,
    Paused,
    Interrupted,
}
