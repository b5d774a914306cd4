//! Summarises a range of commits by their trailers.

use std::collections::HashMap;

use super::trailers::{Provenance, Trailers};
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
    /// The diff digest of the task's previous commit, which a shallow clone cannot revert first.
    pub earlier_diff: Option<Digest>,
    /// The commit's run has ended, so a lock file covers it.
    pub is_in_lock_file: bool,
    pub(super) message: String,
}

impl LandedCommit {
    /// Identifies the result in a rebuild's trailers. A commit id would not survive a rebase.
    pub(super) fn result_id(&self) -> Option<(TaskId, Digest)> {
        Some((self.task.clone(), self.receipt.diff?))
    }
}

#[derive(Default)]
pub(super) struct TrailerLog {
    /// The tasks' commits that no rebuild has retired, oldest first.
    pub landed: Vec<LandedCommit>,
    /// The commit that ended the last run.
    pub lock_commit: Option<CommitId>,
    /// Tasks have landed since `settled_at`.
    pub has_open_run: bool,
    /// The provenance of fleet's latest commit.
    pub provenance: Option<Provenance>,
    pub has_user_commits: bool,
}

impl Branch {
    /// Reads `commits`, which are in order with parents first.
    pub(super) fn trailer_log(&self, commits: &[LoggedCommit]) -> Result<TrailerLog> {
        let mut log = TrailerLog::default();
        let mut by_task: HashMap<TaskId, Vec<(usize, LandedCommit)>> = HashMap::new();
        let mut settled_before = 0;
        for (index, commit) in commits.iter().enumerate() {
            let Some((trailers, provenance)) = self.trailers(commit)? else {
                log.has_user_commits = true;
                continue;
            };
            log.provenance = Some(provenance);
            match trailers {
                Trailers::Task(task, receipt) => {
                    log.has_open_run = true;
                    // At the edge of a shallow clone, a commit's changes are unknown.
                    let Some(parent) = commit.parents.first() else {
                        continue;
                    };
                    let earlier = by_task.entry(task.clone()).or_default();
                    let landed = LandedCommit {
                        task,
                        receipt,
                        commit: commit.id.clone(),
                        parent: parent.clone(),
                        earlier_diff: earlier.last().and_then(|(_, it)| it.receipt.diff),
                        is_in_lock_file: false,
                        message: commit.message.clone(),
                    };
                    earlier.push((index, landed));
                }
                Trailers::Rebuild(retired) => {
                    for (task, diff) in retired {
                        let commits = by_task.entry(task).or_default();
                        commits.retain(|(_, it)| it.receipt.diff != Some(diff));
                    }
                }
                Trailers::Lock => {
                    settled_before = index;
                    log.lock_commit = Some(commit.id.clone());
                    log.has_open_run = false;
                }
            }
        }
        let mut landed: Vec<_> = by_task.into_values().flatten().collect();
        landed.sort_by_key(|(index, _)| *index);
        for (index, it) in landed {
            let is_in_lock_file = index < settled_before;
            log.landed.push(LandedCommit {
                is_in_lock_file,
                ..it
            });
        }
        Ok(log)
    }
}
