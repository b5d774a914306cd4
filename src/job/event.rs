//! What a job reports, what it is answered, and why it may end early.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use miette::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::agent::{AgentEvent, AnswerMarkers};
use crate::branch::BranchError;
use crate::git::{GitError, is_out_of_space};
use crate::graph::FilesError;
use crate::model::{
    Answer, CheckResult, Failure, FailureKind, PauseReason, RepoPath, Step, TreeId, UnsavedContent,
};
use crate::process::LogKind;
use crate::worktree::Capture;

/// Takes a job's events, in order. An error ends the job with that error.
pub type EventHandler = Arc<dyn Fn(JobEvent) -> Result<Ack, JobError> + Send + Sync>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum JobEvent {
    Progress(JobProgress),
    /// Masked output.
    Log(LogKind, BString),
    Unsaved(UnsavedContent),
    /// An attempt's answer, which must be on record before the job goes on.
    Answered(Answer),
    /// An attempt's files, however its work ended.
    Captured(Capture),
    /// An attempt's work has ended well, and waits to be judged.
    ReadyToVerify {
        /// `None` if the job had only checks to run.
        answer: Option<Answer>,
        /// The files under `owns` that the work wrote and git ignores.
        ignored: Vec<RepoPath>,
    },
    /// A read-only agent's last message however its call ended, and the edits that were undone.
    Reviewed {
        message: String,
        edited: Vec<RepoPath>,
    },
}

impl JobEvent {
    /// Whether the job acts on the [`Ack`]. A worker in another process need not wait for any other.
    pub fn awaits_ack(&self) -> bool {
        !matches!(self, Self::Progress(_) | Self::Log(..))
    }
}

/// The events that go straight to the coordinator.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum JobProgress {
    Step(Step),
    Agent(AgentEvent),
    /// Steering that the agent ended too soon to see.
    Undelivered(Vec<String>),
    Markers(AnswerMarkers),
    Checked(CheckResult),
    Warning(String),
}

/// The answer to an event: the job may go on.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ack {
    /// The files to verify, where they are not the captured ones.
    pub tree: Option<TreeId>,
    /// The task will not come back to its worktree, unless a check fails.
    pub releases_worktree: bool,
}

/// Why a job ended before its goal.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
pub enum JobError {
    #[error("{}", .0.message)]
    Failed(Failure),
    #[error("the agent has a question")]
    Question(String),
    #[error("shared files that the work changed have changed on the branch too")]
    LostRace,
    #[error("the work's own files have changed on the branch, and the two do not merge")]
    Conflict(Vec<String>),
    #[error("the agent is rate limited")]
    RateLimited(Option<Duration>),
    #[error("{}", match .0 { PauseReason::Obstacle { message, .. } => message, _ => "the run is paused" })]
    Paused(PauseReason),
    #[error("the job was stopped")]
    Stopped,
}

impl JobError {
    pub fn failed(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(kind, message))
    }

    /// A failure of git or the system. A full disk would fail every task alike, so it pauses the run.
    fn system(message: String) -> Self {
        if !is_out_of_space(&message) {
            return Self::failed(FailureKind::System, message);
        }
        let help = "nothing is lost; free some space, then run `fleet apply` again".into();
        Self::Paused(PauseReason::Obstacle { message, help })
    }

    /// Rewrites the message of a failure, and leaves any other error as it is.
    pub(super) fn map_message(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        if let Self::Failed(failure) = &mut self {
            failure.message = rewrite(&failure.message);
        }
        self
    }
}

impl From<GitError> for JobError {
    fn from(error: GitError) -> Self {
        let help = error
            .help()
            .filter(|_| !error.is_out_of_space())
            .map(|help| format!("; {help}"));
        Self::system(format!("{error}{}", help.unwrap_or_default()))
    }
}

impl From<io::Error> for JobError {
    fn from(error: io::Error) -> Self {
        Self::system(error.to_string())
    }
}

impl From<FilesError> for JobError {
    fn from(FilesError(message): FilesError) -> Self {
        Self::system(message)
    }
}

impl From<BranchError> for JobError {
    fn from(error: BranchError) -> Self {
        Self::Paused(PauseReason::of(&error))
    }
}
