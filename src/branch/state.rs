//! Reading a branch: which results are on it, and which of them the base already has.

use std::collections::{HashMap, HashSet};

use super::fork::{CommitRange, ReadPurpose};
use super::{Branch, BranchError, BranchHead, LandedCommit, Result};
use crate::model::{CommitId, Digest, Receipt, TaskId, TreeId};
use crate::store::{LockFile, Receipts};

/// A branch as it stands against the base.
pub struct BranchState {
    /// Where new work goes: the branch's tip, or the base if the branch has nothing unmerged.
    pub head: BranchHead,
    /// The remote branch, if it is used because the local one is missing or has no work of its own.
    pub adopted: Option<String>,
    /// The remote branch, where it and the local one both have work that the other lacks.
    pub diverged: Option<String>,
    /// The workflow file that the unmerged work was done for.
    pub file: Option<String>,
    /// The results that the base does not have, in the order that they landed.
    pub unmerged: Vec<LandedCommit>,
    /// Unmerged results that give way to the base's own results for the same tasks.
    pub superseded: Vec<TaskId>,
    /// The results that the base has.
    pub merged: Receipts,
    /// The results in the base and the branch together.
    pub receipts: Receipts,
    /// Tasks have landed that no lock file covers, because their run has not ended.
    pub has_open_run: bool,
    /// The commit in which the lock file's digests were taken, if it is on the branch.
    pub lock_commit: Option<CommitId>,
    /// The lock files of the base and the branch, merged.
    pub lock: LockFile,
    pub(super) drift: Option<BaseDrift>,
    /// A shallow clone has only the branch's later commits.
    pub(super) is_shallow: bool,
}

/// How a branch relates to a base that has moved.
pub(super) struct BaseDrift {
    pub fork: CommitId,
    /// The base was amended or rewound, and no longer has `fork`.
    pub is_fork_abandoned: bool,
    /// The merge base: the fork's tree, plus work that the base gained by a squash or a rebase.
    pub common: TreeId,
    /// The results that the next rebuild retires, because the base has merged, superseded or lost
    /// them.
    pub retired: Vec<(TaskId, Digest)>,
}

impl BranchState {
    pub fn base_moved(&self) -> bool {
        self.drift.is_some()
    }

    /// The results with changes that only the branch's lock file vouches for. Their commits have
    /// been squashed or dropped by hand, or are beyond a shallow clone.
    pub fn tasks_without_commits(&self) -> Vec<TaskId> {
        let unmerged: HashSet<&TaskId> = self.unmerged.iter().map(|it| &it.task).collect();
        let has_none = |(task, it): &(&TaskId, &Receipt)| {
            it.diff.is_some()
                && it.diff != diff_digest(&self.merged, task)
                && !unmerged.contains(task)
        };
        let tasks = self.receipts.iter().filter(has_none);
        tasks.map(|(task, _)| task.clone()).collect()
    }

    /// Adds results that the base has, although its lock file does not say so.
    pub fn add_merged(&mut self, receipts: Receipts) {
        let unmerged: HashSet<&TaskId> = self.unmerged.iter().map(|it| &it.task).collect();
        for (task, receipt) in receipts {
            if !unmerged.contains(&task) {
                self.receipts.insert(task.clone(), receipt);
            }
            self.merged.insert(task, receipt);
        }
    }
}

impl Branch {
    pub fn state(&self) -> Result<BranchState> {
        self.state_for(ReadPurpose::Continue)
    }

    /// The commit at which the branch left the base.
    pub(super) fn fork_of<'a>(&'a self, state: &'a BranchState) -> &'a CommitId {
        let drift = state.drift.as_ref();
        drift.map_or(&self.base.commit, |it| &it.fork)
    }

    pub(super) fn state_for(&self, purpose: ReadPurpose) -> Result<BranchState> {
        let base = self.state_of_base()?;
        let local = base.head.reference.clone();
        let Some((remote, pushed)) = self.unseen_remote_tip(local.as_ref())? else {
            return self.state_from(local, purpose, base);
        };
        let theirs = || self.state_from(Some(pushed.clone()), purpose, self.state_of_base()?);
        if let Some(tip) = local
            && !self.repo.pushed_once_had(&remote, &tip)?
        {
            let own = self.state_from(Some(tip), purpose, base)?;
            if own.head.commit != self.base.commit {
                let has_remote_work = theirs().is_ok_and(|it| it.head.commit == pushed);
                return Ok(BranchState {
                    diverged: has_remote_work.then_some(remote),
                    ..own
                });
            }
        }
        let state = theirs()?;
        let adopted = (state.head.commit == pushed).then_some(remote);
        Ok(BranchState { adopted, ..state })
    }

    /// The remote branch and its tip, unless that tip is the base, or is or was the local branch's.
    fn unseen_remote_tip(&self, local: Option<&CommitId>) -> Result<Option<(String, CommitId)>> {
        let Some((remote, tip)) = self.repo.pushed_tip(&self.name)? else {
            return Ok(None);
        };
        let is_known = tip == self.base.commit
            || Some(&tip) == local
            || (local.is_some() && self.repo.branch_once_had(&self.name, &tip)?);
        Ok((!is_known).then_some((remote, tip)))
    }

    /// Adds the branch at `tip` to `base`, the state of the base alone.
    fn state_from(
        &self,
        tip: Option<CommitId>,
        purpose: ReadPurpose,
        base: BranchState,
    ) -> Result<BranchState> {
        let Some(range) = self.range(tip, purpose)? else {
            return Ok(base);
        };
        let Some(fork) = &range.fork else {
            self.require_all_merged(&range, &base.merged)?;
            return Ok(base);
        };
        let state = self.state_of_range(&range, fork, base)?;
        if state.base_moved() {
            if purpose == ReadPurpose::Continue && self.is_merged_elsewhere(&range)? {
                return self.state_of_base();
            }
            self.require_base_not_behind(&range)?;
        }
        Ok(state)
    }

    /// Whether it is certain that the base has all that the branch has at `tip`.
    pub(super) fn is_fully_merged(&self, tip: &CommitId) -> bool {
        let read = |base| self.state_from(Some(tip.clone()), ReadPurpose::MergeIn, base);
        let state = self.state_of_base().and_then(read);
        state.is_ok_and(|it| it.head.commit == self.base.commit)
    }

    /// The state of a branch that has nothing to add to the base.
    fn state_of_base(&self) -> Result<BranchState> {
        let lock = self.lock_in(&self.base.commit)?;
        let merged = lock.receipts(&self.workflow).clone();
        Ok(BranchState {
            head: BranchHead {
                reference: self.repo.branch_tip(&self.name)?,
                commit: self.base.commit.clone(),
            },
            adopted: None,
            diverged: None,
            file: None,
            unmerged: Vec::new(),
            superseded: Vec::new(),
            receipts: merged.clone(),
            merged,
            has_open_run: false,
            lock_commit: None,
            lock,
            drift: None,
            is_shallow: false,
        })
    }

    /// Without a fork point, as in a shallow clone, a branch is accepted only if its lock file
    /// shows that it is fully merged.
    fn require_all_merged(&self, range: &CommitRange, merged: &Receipts) -> Result<()> {
        let lock = self.lock_in(&range.tip)?;
        let ends_with_its_run = range.log.lock_commit.as_ref() == Some(&range.tip);
        let is_merged =
            |(task, it): (_, &Receipt)| merged.get(task).is_some_and(|other| other.diff == it.diff);
        if ends_with_its_run && lock.receipts(&self.workflow).iter().all(is_merged) {
            return Ok(());
        }
        Err(BranchError::Unrelated(self.name.clone()))
    }

    /// Adds the commits of `range` to `base`, the state of the base alone.
    fn state_of_range(
        &self,
        range: &CommitRange,
        fork: &CommitId,
        mut base: BranchState,
    ) -> Result<BranchState> {
        let has_base_moved = *fork != self.base.commit;
        let at_fork = if has_base_moved {
            self.lock_in(fork)?
        } else {
            base.lock.clone()
        };
        let (unmerged, in_base) =
            self.partition_landed(&range.log.landed, fork, &at_fork, &mut base)?;
        let lock = LockFile::merge(&at_fork, &self.lock_in(&range.tip)?, &base.lock);
        let listed = lock.receipts(&self.workflow);
        let receipts = combined_receipts(listed, &unmerged, &in_base, &base.merged);

        let has_user_commits = range.log.has_user_commits || self.has_amended_lock(range)?;
        let squashed = if has_user_commits && !in_base.is_empty() {
            self.last_squashed_commit(fork, range)?
        } else {
            None
        };
        let has_user_work = has_user_commits && squashed.as_ref() != Some(&range.tip);
        if unmerged.is_empty() && !has_user_work && !has_other_results(&receipts, &base.merged) {
            return Ok(base);
        }
        let drift =
            has_base_moved.then(|| self.base_drift(range, fork, squashed.as_ref(), &in_base));
        Ok(BranchState {
            head: BranchHead {
                commit: range.tip.clone(),
                ..base.head
            },
            file: range.log.provenance.as_ref().and_then(|it| it.file.clone()),
            unmerged,
            receipts,
            has_open_run: range.log.has_open_run,
            lock_commit: range.log.lock_commit.clone(),
            lock,
            drift: drift.transpose()?,
            is_shallow: range.is_shallow(),
            ..base
        })
    }

    /// Splits `landed` into unmerged commits and those that the base has merged or superseded, and
    /// records the latter in `base`.
    fn partition_landed(
        &self,
        landed: &[LandedCommit],
        fork: &CommitId,
        at_fork: &LockFile,
        base: &mut BranchState,
    ) -> Result<(Vec<LandedCommit>, Vec<LandedCommit>)> {
        let at_fork = at_fork.receipts(&self.workflow);
        let (mut unmerged, mut in_base) = (Vec::new(), Vec::new());
        let indexes = merged_indexes(landed, &base.merged);
        for (index, it) in landed.iter().enumerate() {
            if it.receipt.diff == diff_digest(at_fork, &it.task) {
                continue;
            }
            let is_in_base = match (&self.lock_path, indexes.get(&it.task)) {
                // The base has this result, by a squash, a rebase or a merge of chosen tasks.
                (Some(_), Some(&last)) => index <= last,
                (Some(_), None) if has_new_result(&it.task, at_fork, &base.merged) => {
                    base.superseded.push(it.task.clone());
                    true
                }
                (None, _)
                    if *fork != self.base.commit
                        && self.base_contains_change(&it.parent, &it.commit)? =>
                {
                    base.add_merged(Receipts::from([(it.task.clone(), it.receipt)]));
                    true
                }
                _ => false,
            };
            match is_in_base {
                true => in_base.push(it.clone()),
                false => unmerged.push(it.clone()),
            }
        }
        Ok((unmerged, in_base))
    }

    fn base_drift(
        &self,
        range: &CommitRange,
        fork: &CommitId,
        squashed: Option<&CommitId>,
        in_base: &[LandedCommit],
    ) -> Result<BaseDrift> {
        let start = self.content(squashed.unwrap_or(fork))?;
        // A commit that conflicts is in `start` already, or will conflict with the base later.
        let (common, _) = self.replay_landed(start, in_base)?;
        let retired = in_base.iter().chain(range.abandoned.iter().flatten());
        Ok(BaseDrift {
            fork: fork.clone(),
            is_fork_abandoned: range.abandoned.is_some(),
            common,
            retired: retired.filter_map(LandedCommit::result_id).collect(),
        })
    }
}

fn diff_digest(receipts: &Receipts, task: &TaskId) -> Option<Digest> {
    receipts.get(task)?.diff
}

/// For each task, the index in `landed` of the last commit whose result the base has.
fn merged_indexes<'a>(landed: &'a [LandedCommit], merged: &Receipts) -> HashMap<&'a TaskId, usize> {
    let is_merged =
        |(_, it): &(usize, &LandedCommit)| diff_digest(merged, &it.task) == it.receipt.diff;
    let indexes = landed.iter().enumerate().filter(is_merged);
    indexes.map(|(index, it)| (&it.task, index)).collect()
}

/// Whether the base has a result for `task` that it did not have at the fork.
fn has_new_result(task: &TaskId, at_fork: &Receipts, merged: &Receipts) -> bool {
    merged
        .get(task)
        .is_some_and(|it| it.diff != diff_digest(at_fork, task))
}

/// The receipts that the lock files list, corrected by commits that they do not cover.
fn combined_receipts(
    listed: &Receipts,
    unmerged: &[LandedCommit],
    in_base: &[LandedCommit],
    merged: &Receipts,
) -> Receipts {
    let mut receipts = listed.clone();
    for LandedCommit { task, .. } in in_base {
        if let Some(receipt) = merged.get(task)
            && receipt.diff != diff_digest(listed, task)
        {
            receipts.insert(task.clone(), *receipt);
        }
    }
    let latest: HashMap<_, _> = unmerged.iter().map(|it| (&it.task, it)).collect();
    for (task, it) in latest {
        if !it.is_in_lock_file || it.receipt.diff != diff_digest(listed, task) {
            receipts.insert(task.clone(), it.receipt);
        }
    }
    receipts
}

/// Whether `receipts` has a result that `merged` lacks.
fn has_other_results(receipts: &Receipts, merged: &Receipts) -> bool {
    receipts
        .iter()
        .any(|(task, receipt)| merged.get(task).is_none_or(|it| !it.same_result(receipt)))
}
