//! What a run of commits says about a workflow, going by their trailers.

use std::collections::HashMap;

use super::stamp::{Origin, Stamp};
use super::{Branch, Result};
use crate::git::LoggedCommit;
use crate::model::{CommitId, Digest, Receipt, TaskId};

/// A task's commit.
#[derive(Debug, Clone)]
pub struct Landed {
    pub task: TaskId,
    pub receipt: Receipt,
    pub commit: CommitId,
    pub parent: CommitId,
    /// What an earlier commit of the same task made. A shallow clone cannot take that off first.
    pub adds_to: Option<Digest>,
    /// Its run has ended, so a lock file covers it.
    pub is_settled: bool,
    pub(super) message: String,
}

impl Landed {
    /// `None` at the edge of a shallow clone, where there is no telling what a commit changed.
    fn of(
        commit: &LoggedCommit,
        task: TaskId,
        receipt: Receipt,
        adds_to: Option<Digest>,
    ) -> Option<Self> {
        Some(Self {
            task,
            receipt,
            commit: commit.id.clone(),
            parent: commit.parents.first()?.clone(),
            adds_to,
            is_settled: false,
            message: commit.message.clone(),
        })
    }

    /// What names it in a rebuild's trailers. A commit id would not outlast a rebase.
    pub(super) fn identity(&self) -> Option<(TaskId, Digest)> {
        Some((self.task.clone(), self.receipt.made?))
    }

    pub(super) fn step(&self) -> (&CommitId, &CommitId) {
        (&self.parent, &self.commit)
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    /// The tasks' commits that no rebuild has retired, oldest first.
    pub landed: Vec<Landed>,
    /// The commit that ended the last run.
    pub settled_at: Option<CommitId>,
    /// Tasks have landed since then.
    pub has_open_run: bool,
    /// That of fleet's last commit.
    pub origin: Option<Origin>,
    pub has_peoples_commits: bool,
}

impl Branch {
    /// Reads `commits`, which are in order with parents first.
    pub(super) fn ledger(&self, commits: &[LoggedCommit]) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        let mut by_task: HashMap<TaskId, Vec<(usize, Landed)>> = HashMap::new();
        let mut settled_before = 0;
        for (place, commit) in commits.iter().enumerate() {
            let Some((stamp, origin)) = self.stamp(commit)? else {
                ledger.has_peoples_commits = true;
                continue;
            };
            ledger.origin = Some(origin);
            match stamp {
                Stamp::Task(task, receipt) => {
                    let earlier = by_task.entry(task.clone()).or_default();
                    let adds_to = earlier.last().and_then(|(_, it)| it.receipt.made);
                    earlier
                        .extend(Landed::of(commit, task, receipt, adds_to).map(|it| (place, it)));
                    ledger.has_open_run = true;
                }
                Stamp::Rebuild(retired) => {
                    for (task, made) in retired {
                        let commits = by_task.entry(task).or_default();
                        commits.retain(|(_, it)| it.receipt.made != Some(made));
                    }
                }
                Stamp::Lock => {
                    settled_before = place;
                    ledger.settled_at = Some(commit.id.clone());
                    ledger.has_open_run = false;
                }
            }
        }
        let mut landed: Vec<_> = by_task.into_values().flatten().collect();
        landed.sort_by_key(|(place, _)| *place);
        for (place, it) in landed {
            let is_settled = place < settled_before;
            ledger.landed.push(Landed { is_settled, ..it });
        }
        Ok(ledger)
    }
}
