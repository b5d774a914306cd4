//! Work that has started and not finished.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    AgentSession, Answer, CapturedWork, CommitId, Digest, Hasher, Receipt, TaskId, WaitReason,
};

/// How far unfinished work has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskProgress {
    /// The number of the [`WorkRef`](super::WorkRef) that holds its captures.
    #[serde(rename = "line")]
    pub ref_number: i64,
    pub purpose: WorkPurpose,
    /// The receipt that it will get, without the digests of its diff and its answer.
    pub receipt: Receipt,
    /// These two, and `earlier_diff`, are as in [`TaskResult`](super::TaskResult).
    #[serde(rename = "asked")]
    pub key_text: String,
    pub needs: BTreeMap<String, Digest>,
    /// The inputs that made it stale.
    pub changed: Vec<String>,
    /// The commit that it last worked on.
    pub seen: Option<CommitId>,
    pub next: Stage,
    /// Why the work cannot go on without a person. It outlasts a cancellation and the end of a run.
    #[serde(skip)]
    pub wait_reason: Option<WaitReason>,
    #[serde(rename = "adds_to")]
    pub earlier_diff: Option<Digest>,
    pub work: Option<CapturedWork>,
    pub answer: Option<Answer>,
    pub session: Option<AgentSession>,
    /// What the agent must be told when it is next called.
    pub feedback: Vec<String>,
    /// What people have told it, for a conversation that has to start again.
    pub guidance: Vec<String>,
    /// If it led a batch in its last job, all the items of that batch, itself first.
    pub batch: Vec<TaskId>,
    /// Its worktree or its ref may still have the work of all of that batch.
    #[serde(default)]
    pub is_undivided: bool,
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
    pub fn new(ref_number: i64, receipt: Receipt) -> Self {
        Self {
            ref_number,
            purpose: WorkPurpose::Work,
            receipt,
            key_text: String::new(),
            needs: BTreeMap::new(),
            changed: Vec::new(),
            seen: None,
            next: Stage::Work,
            wait_reason: None,
            earlier_diff: None,
            work: None,
            answer: None,
            session: None,
            feedback: Vec::new(),
            guidance: Vec::new(),
            batch: Vec::new(),
            is_undivided: false,
            review_rounds: 0,
            no_verdict: None,
            reassigned: false,
            reviewed: None,
            approved: None,
            claims: Vec::new(),
        }
    }

    /// Takes back the checks, the review and the approval that the work has passed or waits for.
    pub fn check_again(&mut self) {
        if self.next > Stage::Check {
            self.next = Stage::Check;
            self.wait_reason = None;
        }
    }

    /// What a review or an approval is of: the changes, or with none the answer.
    pub fn judged_digest(&self) -> Option<Digest> {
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

/// How far a task's work has come: the first stage that is not known to be complete.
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
