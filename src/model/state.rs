//! Where a task or a run stands, as people are told.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A [`TaskState`](super::TaskState) without its data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateKind {
    #[default]
    Pending,
    Running,
    /// Only a person can move it on: see [`WaitReason`].
    Waiting,
    Done,
    Skipped,
    Failed,
    /// Its agent said `BLOCKED:`, or a task that it needs did not finish.
    Blocked,
    Cancelled,
    Interrupted,
}

impl StateKind {
    pub const ALL: [Self; 9] = [
        Self::Done,
        Self::Skipped,
        Self::Running,
        Self::Waiting,
        Self::Failed,
        Self::Blocked,
        Self::Cancelled,
        Self::Interrupted,
        Self::Pending,
    ];

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }

    /// Whether its dependents are blocked, unless it is optional.
    pub fn is_given_up(self) -> bool {
        matches!(self, Self::Failed | Self::Blocked | Self::Cancelled)
    }

    /// Whether the run that it is in may still take it further.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running | Self::Waiting)
    }

    /// Whether it has stopped short of a result.
    pub fn is_troubled(self) -> bool {
        !self.is_finished() && !matches!(self, Self::Pending | Self::Running)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

impl fmt::Display for StateKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What a running task is busy with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Lease,
    Setup,
    Agent,
    Command,
    Capture,
    Verify,
    Review,
    Gate,
    Land,
}

impl Step {
    /// Whether it counts as the task's own time. Tasks queue to land, and share the gate.
    pub fn is_work(self) -> bool {
        !matches!(self, Self::Gate | Self::Land)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lease => "lease",
            Self::Setup => "setup",
            Self::Agent => "agent",
            Self::Command => "command",
            Self::Capture => "capture",
            Self::Verify => "verify",
            Self::Review => "review",
            Self::Gate => "gate",
            Self::Land => "land",
        })
    }
}

/// What a waiting task needs from a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "on", rename_all = "snake_case")]
pub enum WaitReason {
    Approval,
    /// The reviewer has not passed it, and no round is left.
    Review {
        findings: Vec<String>,
    },
    Question {
        question: String,
    },
    /// These files changed on the branch in a way that its work cannot be put on top of.
    Conflict {
        files: Vec<String>,
    },
}

impl WaitReason {
    pub fn findings(&self) -> &[String] {
        match self {
            Self::Review { findings } => findings,
            _ => &[],
        }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval => f.write_str("waits for approval"),
            Self::Review { .. } => f.write_str("waits for a person: its review did not pass"),
            Self::Question { question } => write!(f, "waits for an answer: {question}"),
            Self::Conflict { files } => {
                write!(f, "conflicts with the branch in {}", super::listing(files))
            }
        }
    }
}

/// Why a run stopped starting tasks. Running `apply` again goes on from there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum PauseReason {
    Budget {
        spent: super::Usage,
    },
    Quota {
        cli: String,
        message: String,
    },
    Login {
        cli: String,
        message: String,
    },
    /// Something outside any one task is in the way: a full disk, a checked-out branch.
    Obstacle {
        message: String,
        help: String,
    },
}

impl PauseReason {
    /// The pause for an error that is no task's fault.
    pub fn of(error: &dyn miette::Diagnostic) -> Self {
        Self::obstacle(error.to_string(), error.help().map(|help| help.to_string()))
    }

    pub fn obstacle(message: String, help: Option<String>) -> Self {
        let help = help
            .unwrap_or_else(|| "nothing is lost; mend that, then run `fleet apply` again".into());
        Self::Obstacle { message, help }
    }
}
