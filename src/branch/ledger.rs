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
    /// Its run has ended, so a lock file covers it.
    pub is_settled: bool,
    pub(super) message: String,
}

impl Landed {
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
    /// Each task's latest commit that no rebuild has retired, oldest first.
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
        let mut latest: HashMap<TaskId, (usize, Receipt)> = HashMap::new();
        let mut settled_before = 0;
        for (place, commit) in commits.iter().enumerate() {
            let Some((stamp, origin)) = self.stamp(commit)? else {
                ledger.has_peoples_commits = true;
                continue;
            };
            ledger.origin = Some(origin);
            match stamp {
                Stamp::Task(task, receipt) => {
                    latest.insert(task, (place, receipt));
                    ledger.has_open_run = true;
                }
                Stamp::Rebuild(retired) => {
                    for (task, made) in retired {
                        if latest.get(&task).is_some_and(|it| it.1.made == Some(made)) {
                            latest.remove(&task);
                        }
                    }
                }
                Stamp::Lock => {
                    settled_before = place;
                    ledger.settled_at = Some(commit.id.clone());
                    ledger.has_open_run = false;
                }
            }
        }
        let mut latest: Vec<_> = latest.into_iter().collect();
        latest.sort_by_key(|(_, (place, _))| *place);
        let landed = |(task, (place, receipt)): (TaskId, (usize, Receipt))| {
            let commit = &commits[place];
            Some(Landed {
                task,
                receipt,
                commit: commit.id.clone(),
                // At the edge of a shallow clone there is none, and no telling what it changed.
                parent: commit.parents.first()?.clone(),
                is_settled: place < settled_before,
                message: commit.message.clone(),
            })
        };
        ledger.landed = latest.into_iter().filter_map(landed).collect();
        Ok(ledger)
    }
}
