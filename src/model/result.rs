//! What a task produces: changes, an answer, and in the end a result.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CommitId, Digest, Hasher, Receipt, Usage};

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
    /// The `diff` digest of the task's earlier result, if `work` started from a tree that had it.
    #[serde(rename = "adds_to")]
    pub earlier_diff: Option<Digest>,
    pub work: Option<CapturedWork>,
    /// Its commit on the branch, if it changed anything.
    pub commit: Option<CommitId>,
    /// The commit that it looked at, or that its `inputs` digest was last taken in.
    pub seen: Option<CommitId>,
    /// The text that its key covered, to show what changed. Empty if another clone did the work.
    #[serde(rename = "asked")]
    pub key_text: String,
    /// The digest of each need's result, to name the need that changed.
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
