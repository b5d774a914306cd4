//! What a run of commits says about a workflow, going by their trailers.

use std::collections::HashMap;

use super::trailers::{Origin, Trailers};
use super::{Branch, Result};
use crate::git::LoggedCommit;
use crate::model::{CommitId, Digest, Receipt, TaskId};

/// A task's commit.
#[derive(Debug, Clone)]
pub struct LandedCommit {
    pub task: TaskId,
    pub receipt: Receipt,
    pub commit: CommitId,
    pub parent: CommitId,
    /// What an earlier commit of the same task made. A shallow clone cannot take that off first.
    pub earlier_diff: Option<Digest>,
    /// Its run has ended, so a lock file covers it.
    pub is_settled: bool,
    pub(super) message: String,
}

impl LandedCommit {
    /// `None` at the edge of a shallow clone, where there is no telling what a commit changed.
    fn of(
        commit: &LoggedCommit,
        task: TaskId,
        receipt: Receipt,
        earlier_diff: Option<Digest>,
    ) -> Option<Self> {
        Some(Self {
            task,
            receipt,
            commit: commit.id.clone(),
            parent: commit.parents.first()?.clone(),
            earlier_diff,
            is_settled: false,
            message: commit.message.clone(),
        })
    }

    /// What names it in a rebuild's trailers. A commit id would not outlast a rebase.
    pub(super) fn identity(&self) -> Option<(TaskId, Digest)> {
        Some((self.task.clone(), self.receipt.diff?))
    }

    pub(super) fn step(&self) -> (&CommitId, &CommitId) {
        (&self.parent, &self.commit)
    }
}

#[derive(Default)]
pub(super) struct TrailerLog {
    /// The tasks' commits that no rebuild has retired, oldest first.
    pub landed: Vec<LandedCommit>,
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
    pub(super) fn trailer_log(&self, commits: &[LoggedCommit]) -> Result<TrailerLog> {
        let mut trailer_log = TrailerLog::default();
        let mut by_task: HashMap<TaskId, Vec<(usize, LandedCommit)>> = HashMap::new();
        let mut settled_before = 0;
        for (place, commit) in commits.iter().enumerate() {
            let Some((trailers, origin)) = self.trailers(commit)? else {
                trailer_log.has_peoples_commits = true;
                continue;
            };
            trailer_log.origin = Some(origin);
            match trailers {
                Trailers::Task(task, receipt) => {
                    let earlier = by_task.entry(task.clone()).or_default();
                    let earlier_diff = earlier.last().and_then(|(_, it)| it.receipt.diff);
                    earlier.extend(
                        LandedCommit::of(commit, task, receipt, earlier_diff).map(|it| (place, it)),
                    );
                    trailer_log.has_open_run = true;
                }
                Trailers::Rebuild(retired) => {
                    for (task, diff) in retired {
                        let commits = by_task.entry(task).or_default();
                        commits.retain(|(_, it)| it.receipt.diff != Some(diff));
                    }
                }
                Trailers::Lock => {
                    settled_before = place;
                    trailer_log.settled_at = Some(commit.id.clone());
                    trailer_log.has_open_run = false;
                }
            }
        }
        let mut landed: Vec<_> = by_task.into_values().flatten().collect();
        landed.sort_by_key(|(place, _)| *place);
        for (place, it) in landed {
            let is_settled = place < settled_before;
            trailer_log.landed.push(LandedCommit { is_settled, ..it });
        }
        Ok(trailer_log)
    }
}
