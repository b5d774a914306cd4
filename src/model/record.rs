//! What is remembered about a task between steps and between runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CommitId, Digest, Hold, TaskId, TaskState, Usage};

/// A task's checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRecord {
    pub state: TaskState,
    /// Attempts since it last started from clean.
    pub attempts: u32,
    /// Work that has started and not finished.
    pub progress: Option<Progress>,
    /// The last result. It stays while the task is redone, to compare the next one with.
    pub finished: Option<Finished>,
    /// Inputs that tasks before it changed after it had finished.
    pub changed_inputs: Vec<String>,
    pub hold: Option<Hold>,
    pub error: Option<String>,
    pub usage: Usage,
    pub decisions: Vec<Note>,
    pub follow_ups: Vec<Note>,
    /// The commands of its last round of checks.
    pub checks: Vec<CheckRun>,
    pub verdicts: Vec<Verdict>,
    /// The brief or command that it was last given.
    pub brief: Option<String>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// How long it kept a place among the running, for ordering later runs.
    pub busy_ms: u64,
}

/// How far unfinished work has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The receipt that it will get, less what only the result can tell.
    pub receipt: Receipt,
    pub next: Step,
    /// The result that this work adds to, where that is not taken off first.
    pub adds_to: Option<Digest>,
    pub work: Option<Work>,
    pub answer: Option<Answer>,
    pub session: Option<Session>,
    /// What the agent must be told when it is next called.
    pub feedback: Vec<String>,
    /// The other items that its agent was given at the same time.
    pub batch: Vec<TaskId>,
    pub review_rounds: u32,
    /// The implementer is locked out, and the review's `reassign` agent has the task.
    pub reassigned: bool,
    /// The changes that a reviewer passed.
    pub reviewed: Option<Digest>,
    /// The changes that a person approved.
    pub approved: Option<Digest>,
    /// Shared files that it lost a race for, and now has to itself.
    pub claims: Vec<String>,
}

/// The first step of a task's life that is not known to be complete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Work,
    /// The agent has answered, and what it wrote is so far only in the worktree.
    Capture,
    Check,
    Review,
    Approve,
    Land,
}

/// A captured tree. The task's changes are the difference between `start` and `commit`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub start: CommitId,
    pub commit: CommitId,
    pub files: Vec<String>,
    /// A digest of the changes, or `None` when there are none.
    pub changes: Option<Digest>,
}

/// What an agent or a command said at its end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub summary: String,
    pub output: Option<serde_json::Value>,
    /// The reason that it gave after `NO-CHANGE:`.
    pub no_change: Option<String>,
}

/// A result, with the parts that stay on this machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub receipt: Receipt,
    pub answer: Answer,
    pub work: Option<Work>,
    /// Its commit on the branch, if it changed anything.
    pub commit: Option<CommitId>,
    /// The commit that it looked at.
    pub seen: Option<CommitId>,
    /// What its key covered, to show what changed.
    pub asked: String,
    /// What each need had given, to name the one that changed.
    pub needs: BTreeMap<String, Digest>,
    pub session: Option<Session>,
    /// Its `inputs` digest was taken in the final tree of a run.
    pub settled: bool,
    /// A lock file has carried this receipt, so a lock file that now differs is newer.
    pub published: bool,
}

/// The proof that a task is finished: digests only, so it can be shared in a lock file or a trailer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    /// What was asked.
    pub key: Digest,
    /// Its `verify` commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Digest>,
    /// The files that it reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Digest>,
    /// The results of the tasks that it needs. While this holds, `took` need not be worked out,
    /// which a clone without their summaries could not do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Digest>,
    /// Their diffs, and the part of their answers that reached its brief or command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub took: Option<Digest>,
    /// Its changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made: Option<Digest>,
    /// Its answer, or `None` when it was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<Digest>,
}

/// A conversation that an agent can be asked to go on with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// The CLI or program that holds it.
    pub program: String,
    pub id: String,
    /// Where it ran. Some CLIs can resume only there.
    pub dir: PathBuf,
    /// What it has cost so far, for CLIs whose totals run on across resumes.
    pub usage: Usage,
}

/// A `DECISION:` or `FOLLOW-UP:` line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub time: Timestamp,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub command: String,
    pub passed: bool,
    pub millis: u64,
}

/// A reviewer's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub spec: bool,
    pub quality: bool,
    pub findings: Vec<String>,
}

impl Verdict {
    pub fn passes(&self) -> bool {
        self.spec && self.quality
    }
}

/// Why an attempt did not succeed, in words fit for both the person and the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// No worktree, no brief or a failed `setup`: nothing was launched.
    Setup,
    Agent,
    Command,
    Timeout,
    Blocked,
    Scope,
    Output,
    Verify,
    Review,
    Gate,
}
