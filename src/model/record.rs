//! What is remembered about a task between steps and between runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CommitId, Digest, Hasher, TaskId, TaskState, Usage, WaitReason};

/// A task's checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRecord {
    pub state: TaskState,
    /// Attempts since it last started from clean.
    pub attempts: u32,
    /// Work that has started and not finished.
    pub progress: Option<TaskProgress>,
    /// The last result. It stays while the task is redone, to compare the next one with.
    pub finished: Option<TaskResult>,
    /// Inputs that tasks before it changed after it had finished.
    pub changed_inputs: Vec<String>,
    /// The branch of its own that it lands on, if it has one.
    pub branch: Option<String>,
    /// `--force` named it, and it has not started since.
    pub forced: bool,
    /// Messages from `steer` that its agent has not had yet.
    pub steers: Vec<String>,
    pub hold: Option<WaitReason>,
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub usage: Usage,
    pub decisions: Vec<AgentNote>,
    pub follow_ups: Vec<AgentNote>,
    /// The commands of its last round of checks.
    pub checks: Vec<CheckResult>,
    pub verdicts: Vec<Verdict>,
    /// The brief or command that it was last given.
    pub brief: Option<String>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// How long it kept a place among the running, for ordering later runs.
    pub busy_ms: u64,
}

impl TaskRecord {
    /// The progress of a task that a run has in hand.
    pub fn in_progress(&self) -> &TaskProgress {
        (self.progress.as_ref()).expect("a task in hand has work in progress")
    }

    /// Takes back what its work has passed, and with that any wait for a person to judge it.
    pub fn check_again(&mut self) {
        if let Some(progress) = self.progress.as_mut().filter(|it| it.next > Stage::Check) {
            progress.next = Stage::Check;
            self.hold = None;
        }
    }

    /// Makes the work in progress the task's result.
    pub fn finish(&mut self, commit: Option<CommitId>) {
        let Some(progress) = self.progress.take() else {
            return;
        };
        let receipt = progress.final_receipt();
        self.finished = match (progress.purpose, self.finished.take()) {
            (WorkPurpose::Recheck, Some(same)) => Some(TaskResult {
                receipt,
                in_lock_file: false,
                ..same
            }),
            (purpose, earlier) => Some(TaskResult {
                answer: progress.answer.unwrap_or_default(),
                earlier_diff: progress.earlier_diff,
                work: match progress.work {
                    // An empty commit is nothing to restore from the next time.
                    Some(work) if purpose == WorkPurpose::Restore && work.files.is_empty() => {
                        earlier.and_then(|it| it.work)
                    }
                    work => work,
                },
                seen: commit.clone().or(progress.seen),
                commit,
                key_text: progress.key_text,
                needs: progress.needs,
                session: progress.session,
                reassigned: progress.reassigned,
                ..TaskResult::new(receipt)
            }),
        };
        self.state = TaskState::Done;
        self.hold = None;
        self.error = None;
        self.changed_inputs.clear();
    }
}

/// How far unfinished work has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskProgress {
    /// Names the ref that holds its captures.
    pub line: i64,
    pub purpose: WorkPurpose,
    /// The receipt that it will get, less what only the result can tell.
    pub receipt: Receipt,
    /// What its key covers, and what each need gave: see [`TaskResult`].
    #[serde(rename = "asked")]
    pub key_text: String,
    pub needs: BTreeMap<String, Digest>,
    /// The inputs that made it stale.
    pub changed: Vec<String>,
    /// The commit that it last worked on.
    pub seen: Option<CommitId>,
    pub next: Stage,
    /// What the task had made in the tree that this work started from.
    #[serde(rename = "adds_to")]
    pub earlier_diff: Option<Digest>,
    pub work: Option<CapturedWork>,
    pub answer: Option<Answer>,
    pub session: Option<AgentSession>,
    /// What the agent must be told when it is next called.
    pub feedback: Vec<String>,
    /// What people have told it, for a conversation that has to start again.
    pub guidance: Vec<String>,
    /// The items, itself first, that its agent was last given together.
    pub batch: Vec<TaskId>,
    pub review_rounds: u32,
    /// Why its reviewer's last answer was no verdict.
    pub no_verdict: Option<String>,
    /// The implementer is locked out, and the review's `reassign` agent has the task.
    pub reassigned: bool,
    /// The changes that a reviewer passed.
    pub reviewed: Option<Digest>,
    /// The changes that a person approved.
    pub approved: Option<Digest>,
    /// Shared files that it lost a race for, and now has to itself.
    pub claims: Vec<String>,
}

impl TaskProgress {
    pub fn new(line: i64, receipt: Receipt) -> Self {
        Self {
            line,
            purpose: WorkPurpose::Work,
            receipt,
            key_text: String::new(),
            needs: BTreeMap::new(),
            changed: Vec::new(),
            seen: None,
            next: Stage::Work,
            earlier_diff: None,
            work: None,
            answer: None,
            session: None,
            feedback: Vec::new(),
            guidance: Vec::new(),
            batch: Vec::new(),
            review_rounds: 0,
            no_verdict: None,
            reassigned: false,
            reviewed: None,
            approved: None,
            claims: Vec::new(),
        }
    }

    /// What a review or an approval is of: the changes, or with none the answer.
    pub fn subject(&self) -> Option<Digest> {
        self.work
            .as_ref()
            .map(|work| work.changes)
            .or(self.answer.as_ref().map(Answer::digest))
    }

    /// The receipt that the work would get if it finished as it is.
    pub fn final_receipt(&self) -> Receipt {
        let diff = match (&self.work, self.earlier_diff) {
            (None, earlier) => earlier,
            (Some(work), None) => Some(work.changes),
            (Some(work), earlier) => Some(
                Hasher::default()
                    .digest(earlier)
                    .digest(Some(work.changes))
                    .finish(),
            ),
        };
        match self.purpose {
            WorkPurpose::Work => Receipt {
                diff,
                answer: self.answer.as_ref().map(Answer::digest),
                ..self.receipt
            },
            WorkPurpose::Recheck | WorkPurpose::Restore => self.receipt,
        }
    }
}

/// Why there is work in progress. Whenever the agent has to be called, it becomes `Work`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkPurpose {
    Work,
    /// To run changed checks on a result that is already there.
    Recheck,
    /// To land a saved result again.
    Restore,
}

/// The first step of a task's life that is not known to be complete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Work,
    /// The agent has answered, and what it wrote is so far only in the worktree.
    Capture,
    Check,
    Review,
    Approve,
    Land,
}

/// A captured tree. The task's changes, never none, are the difference between `start` and `commit`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CapturedWork {
    pub start: CommitId,
    pub commit: CommitId,
    pub files: Vec<String>,
    /// A digest of the changes.
    pub changes: Digest,
}

/// What an agent or a command said at its end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub summary: String,
    pub output: Option<serde_json::Value>,
    /// The reason that it gave after `NO-CHANGE:`.
    pub no_change: Option<String>,
}

impl Answer {
    pub fn digest(&self) -> Digest {
        let output = self.output.as_ref().map(ToString::to_string);
        Hasher::default()
            .field(&self.summary)
            .field(output.unwrap_or_default())
            .finish()
    }
}

/// A result, with the parts that stay on this machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskResult {
    pub receipt: Receipt,
    pub answer: Answer,
    /// What the task had made in the tree that `work` started from.
    #[serde(rename = "adds_to")]
    pub earlier_diff: Option<Digest>,
    pub work: Option<CapturedWork>,
    /// Its commit on the branch, if it changed anything.
    pub commit: Option<CommitId>,
    /// The commit that it looked at, or that its `inputs` digest was last taken in.
    pub seen: Option<CommitId>,
    /// What its key covered, to show what changed.
    #[serde(rename = "asked")]
    pub key_text: String,
    /// What each need had given, to name the one that changed.
    pub needs: BTreeMap<String, Digest>,
    pub session: Option<AgentSession>,
    /// The review's `reassign` agent finished it, and takes any follow-up.
    #[serde(default)]
    pub reassigned: bool,
    /// Its `inputs` digest was taken in the final tree of a run.
    #[serde(rename = "settled")]
    pub inputs_recorded: bool,
    /// A lock file has carried this receipt, so a lock file that now differs is newer.
    #[serde(rename = "published")]
    pub in_lock_file: bool,
}

impl TaskResult {
    /// A result of which only the receipt is known.
    pub fn new(receipt: Receipt) -> Self {
        Self {
            receipt,
            answer: Answer::default(),
            earlier_diff: None,
            work: None,
            commit: None,
            seen: None,
            key_text: String::new(),
            needs: BTreeMap::new(),
            session: None,
            reassigned: false,
            inputs_recorded: false,
            in_lock_file: false,
        }
    }

    pub fn is_skipped(&self) -> bool {
        self.receipt.answer.is_none()
    }

    /// Whether `answer` is the one that the receipt is for. In another clone it is not.
    pub fn has_answer(&self) -> bool {
        self.receipt
            .answer
            .is_none_or(|answer| answer == self.answer.digest())
    }

    pub fn files(&self) -> &[String] {
        self.work.as_ref().map_or(&[], |work| &work.files)
    }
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
    #[serde(rename = "took", skip_serializing_if = "Option::is_none")]
    pub consumed: Option<Digest>,
    /// Its changes.
    #[serde(rename = "made", skip_serializing_if = "Option::is_none")]
    pub diff: Option<Digest>,
    /// Its answer, or `None` when it was skipped.
    #[serde(rename = "said", skip_serializing_if = "Option::is_none")]
    pub answer: Option<Digest>,
}

impl Receipt {
    pub fn new(key: Digest) -> Self {
        Self {
            key,
            checks: None,
            inputs: None,
            needs: None,
            consumed: None,
            diff: None,
            answer: None,
        }
    }

    /// The digests that it has, under the names that they are stored by.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Digest)> + use<> {
        let Self {
            key,
            checks,
            inputs,
            needs,
            consumed,
            diff,
            answer,
        } = *self;
        let names = ["key", "checks", "inputs", "needs", "took", "made", "said"];
        let digests = [Some(key), checks, inputs, needs, consumed, diff, answer];
        names
            .into_iter()
            .zip(digests)
            .filter_map(|(name, digest)| Some((name, digest?)))
    }

    /// Whether both are of the same result, whichever tree their inputs were last looked at in.
    pub fn same_result(&self, other: &Self) -> bool {
        *self
            == Self {
                inputs: self.inputs,
                ..*other
            }
    }
}

/// A conversation that an agent can be asked to go on with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentSession {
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
pub struct AgentNote {
    pub time: Timestamp,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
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
    /// No brief, or a failed `setup`: nothing was launched.
    Setup,
    /// Git or the system failed, which says nothing about the work.
    System,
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
