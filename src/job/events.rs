//! What jobs say while they run and when they end.

use std::io;
use std::time::Duration;

use miette::Diagnostic;
use tokio::sync::oneshot;

use crate::agent::{AgentEvent, AnswerMarkers};
use crate::branch::BranchError;
use crate::git::GitError;
use crate::model::{
    Answer, CapturedWork, CheckResult, CommitId, Failure, FailureKind, PauseReason, Step, TaskId,
};

pub enum JobEvent {
    Step(Step),
    Agent(AgentEvent),
    /// Steering that the agent ended too soon to see.
    Unheard(Vec<String>),
    /// The lines of an agent's last message that are recorded as such.
    Noted(AnswerMarkers),
    /// The job waits until this is checkpointed, so that a crash cannot cost the answer.
    Answered(Answer, oneshot::Sender<()>),
    /// Each member's work, in the members' order.
    Captured(Vec<Option<CapturedWork>>),
    Checked(CheckResult),
    Gated {
        tasks: Vec<TaskId>,
        passed: bool,
    },
    Warning(String),
}

/// An attempt whose checks all passed.
#[derive(Debug, Clone)]
pub struct Passed {
    pub answer: Answer,
    /// Each member's work, or why that member alone is not finished.
    pub members: Vec<Result<Option<CapturedWork>, Failure>>,
    /// The commit that it worked on, unless that was the user's checkout.
    pub seen: Option<CommitId>,
}

/// Why a job ended before its goal.
#[derive(Debug, Clone)]
pub enum JobError {
    Failed(Failure),
    Question(String),
    /// Shared files that it changed have changed on the branch too.
    LostRace,
    /// Its own files have changed on the branch, and the two do not merge.
    Conflict(Vec<String>),
    RateLimited(Option<Duration>),
    Paused(PauseReason),
    Stopped,
}

impl JobError {
    pub(super) fn failed(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(kind, message))
    }

    /// A pause for an error that is no task's fault.
    pub fn obstacle(error: &dyn Diagnostic) -> PauseReason {
        let message = error.to_string();
        match error.help().map(|help| help.to_string()) {
            Some(help) => PauseReason::Obstacle { message, help },
            None => Self::passing_obstacle(message),
        }
    }

    pub fn passing_obstacle(message: String) -> PauseReason {
        let help = "nothing is lost; mend that, then run `fleet apply` again".into();
        PauseReason::Obstacle { message, help }
    }

    fn disk_full(message: String) -> Self {
        let help = "nothing is lost; free some space, then run `fleet apply` again".into();
        Self::Paused(PauseReason::Obstacle { message, help })
    }
}

impl From<GitError> for JobError {
    fn from(error: GitError) -> Self {
        if error.is_out_of_space() {
            return Self::disk_full(error.to_string());
        }
        let help = error.help().map(|help| format!("; {help}"));
        Self::failed(
            FailureKind::System,
            format!("{error}{}", help.unwrap_or_default()),
        )
    }
}

impl From<io::Error> for JobError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::disk_full(error.to_string())
            }
            _ => Self::failed(FailureKind::System, error.to_string()),
        }
    }
}

impl From<BranchError> for JobError {
    fn from(error: BranchError) -> Self {
        Self::Paused(Self::obstacle(&error))
    }
}
