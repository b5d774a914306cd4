//! Reading a branch: which results are on it, and which of them the base already has.

use std::collections::{HashMap, HashSet};

use super::fork::{Approach, Stretch};
use super::{Branch, BranchError, Head, Landed, Result};
use crate::model::{CommitId, Digest, Receipt, TaskId, TreeId};
use crate::store::{LockFile, Receipts};

/// A branch as it stands against the base.
pub struct Survey {
    /// Where new work goes: the branch's tip, or the base if the branch has nothing unmerged.
    pub head: Head,
    /// The remote branch that stands in for a local one which is missing or has nothing of its own.
    pub adopted: Option<String>,
    /// The remote branch, where it and the local one both have work that the other lacks.
    pub diverged: Option<String>,
    /// The workflow file that the unmerged work was done for.
    pub file: Option<String>,
    /// The results that the base does not have, in the order that they landed.
    pub unmerged: Vec<Landed>,
    /// Unmerged results that give way to the base's own results for the same tasks.
    pub superseded: Vec<TaskId>,
    /// The results that the base has.
    pub merged: Receipts,
    /// The results in the base and the branch together.
    pub receipts: Receipts,
    /// Tasks have landed that no lock file covers, because their run has not ended.
    pub has_open_run: bool,
    /// The commit in which the lock file's digests were taken, if it is on the branch.
    pub settled_at: Option<CommitId>,
    /// The lock files of the base and the branch, merged.
    pub lock: LockFile,
    pub(super) behind: Option<Behind>,
    /// A shallow clone has only the branch's later commits.
    pub(super) is_cut_off: bool,
}

/// How a branch stands to a base that has moved.
pub(super) struct Behind {
    pub fork: CommitId,
    /// The base was amended or rewound, and no longer has `fork`.
    pub is_fork_abandoned: bool,
    /// What the two have in common: the fork, and whatever was merged without its history.
    pub common: TreeId,
    /// The results that are the base's to account for, once the branch has caught up with it.
    pub retired: Vec<(TaskId, Digest)>,
}

/// What has become of a task's commit since the fork.
#[derive(PartialEq)]
enum Standing {
    Unmerged,
    /// The base has this result, by a squash, a rebase or a merge of chosen tasks.
    Merged,
    /// The base has gained another result for the task.
    Superseded,
}

impl Survey {
    pub fn base_moved(&self) -> bool {
        self.behind.is_some()
    }

    /// The results with changes that only the branch's lock file vouches for. Their commits have
    /// been squashed or dropped by hand, or are beyond a shallow clone.
    pub fn without_commits(&self) -> Vec<TaskId> {
        let unmerged: HashSet<&TaskId> = self.unmerged.iter().map(|it| &it.task).collect();
        let has_none = |(task, it): &(&TaskId, &Receipt)| {
            it.made.is_some() && it.made != made(&self.merged, task) && !unmerged.contains(task)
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
    pub fn survey(&self) -> Result<Survey> {
        self.survey_as(Approach::Continue)
    }

    pub(super) fn survey_as(&self, approach: Approach) -> Result<Survey> {
        let base = self.survey_base()?;
        let local = base.head.reference.clone();
        let Some((remote, pushed)) = self.pushed_news(local.as_ref())? else {
            return self.survey_from(local, approach, base);
        };
        let theirs = || self.survey_from(Some(pushed.clone()), approach, self.survey_base()?);
        if let Some(tip) = local
            && !self.repo.pushed_once_had(&remote, &tip)?
        {
            let own = self.survey_from(Some(tip), approach, base)?;
            if own.head.commit != self.base.commit {
                let has_news = theirs().is_ok_and(|it| it.head.commit == pushed);
                return Ok(Survey {
                    diverged: has_news.then_some(remote),
                    ..own
                });
            }
        }
        let survey = theirs()?;
        let adopted = (survey.head.commit == pushed).then_some(remote);
        Ok(Survey { adopted, ..survey })
    }

    /// The pushed branch and its tip, unless the base or the local branch has been there already.
    fn pushed_news(&self, local: Option<&CommitId>) -> Result<Option<(String, CommitId)>> {
        let Some((remote, tip)) = self.repo.pushed_tip(&self.name)? else {
            return Ok(None);
        };
        let is_known = tip == self.base.commit
            || Some(&tip) == local
            || (local.is_some() && self.repo.branch_once_had(&self.name, &tip)?);
        Ok((!is_known).then_some((remote, tip)))
    }

    /// `base`, with what the branch adds to it if its tip is `tip`.
    fn survey_from(
        &self,
        tip: Option<CommitId>,
        approach: Approach,
        base: Survey,
    ) -> Result<Survey> {
        let tip = tip.filter(|tip| *tip != self.base.commit);
        let Some(stretch) = tip
            .map(|tip| self.stretch(tip, approach))
            .transpose()?
            .flatten()
        else {
            return Ok(base);
        };
        let Some(fork) = &stretch.fork else {
            self.require_all_merged(&stretch, &base.merged)?;
            return Ok(base);
        };
        let survey = self.survey_stretch(&stretch, fork, base)?;
        if survey.base_moved() {
            if approach == Approach::Continue && self.is_merged_elsewhere(&stretch)? {
                return self.survey_base();
            }
            self.require_base_not_behind(&stretch)?;
        }
        Ok(survey)
    }

    /// Whether it is certain that the base has all that the branch has at `tip`.
    pub(super) fn has_merged(&self, tip: &CommitId) -> bool {
        let survey = |base| self.survey_from(Some(tip.clone()), Approach::MergeIn, base);
        let survey = self.survey_base().and_then(survey);
        survey.is_ok_and(|it| it.head.commit == self.base.commit)
    }

    /// The survey of a branch that has nothing to add to the base.
    fn survey_base(&self) -> Result<Survey> {
        let lock = self.lock_in(&self.base.commit)?;
        let merged = lock.receipts(&self.workflow).clone();
        Ok(Survey {
            head: Head {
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
            settled_at: None,
            lock,
            behind: None,
            is_cut_off: false,
        })
    }

    /// A shallow clone cannot say where a branch began, but can say that it was merged.
    fn require_all_merged(&self, stretch: &Stretch, merged: &Receipts) -> Result<()> {
        let lock = self.lock_in(&stretch.tip)?;
        let mut results = lock.receipts(&self.workflow).iter();
        let ends_with_its_run = stretch.ledger.settled_at.as_ref() == Some(&stretch.tip);
        if ends_with_its_run
            && results.all(|(task, it)| merged.contains_key(task) && made(merged, task) == it.made)
        {
            return Ok(());
        }
        Err(BranchError::Unrelated(self.name.clone()))
    }

    /// `base`, with what the branch adds to it.
    fn survey_stretch(
        &self,
        stretch: &Stretch,
        fork: &CommitId,
        mut base: Survey,
    ) -> Result<Survey> {
        let has_base_moved = *fork != self.base.commit;
        let at_fork = if has_base_moved {
            self.lock_in(fork)?
        } else {
            base.lock.clone()
        };
        let (unmerged, accounted) =
            self.sort_out(&stretch.ledger.landed, fork, &at_fork, &mut base)?;
        let lock = LockFile::merge(&at_fork, &self.lock_in(&stretch.tip)?, &base.lock);
        let receipts = all_results(
            lock.receipts(&self.workflow),
            &unmerged,
            &accounted,
            &base.merged,
        );

        let has_commits_by_hand =
            stretch.ledger.has_peoples_commits || self.has_amended_lock(stretch)?;
        let squashed = if has_commits_by_hand && !accounted.is_empty() {
            self.last_squashed(fork, stretch)?
        } else {
            None
        };
        let has_peoples_work = has_commits_by_hand && squashed.as_ref() != Some(&stretch.tip);
        if unmerged.is_empty() && !has_peoples_work && !has_other_results(&receipts, &base.merged) {
            return Ok(base);
        }
        let behind =
            has_base_moved.then(|| self.behind(stretch, fork, squashed.as_ref(), &accounted));
        Ok(Survey {
            head: Head {
                commit: stretch.tip.clone(),
                ..base.head
            },
            file: stretch
                .ledger
                .origin
                .as_ref()
                .and_then(|it| it.file.clone()),
            unmerged,
            receipts,
            has_open_run: stretch.ledger.has_open_run,
            settled_at: stretch.ledger.settled_at.clone(),
            lock,
            behind: behind.transpose()?,
            is_cut_off: stretch.is_cut_off(),
            ..base
        })
    }

    /// Splits commits into the unmerged ones and those that the base accounts for, and notes the
    /// latter in `base`.
    fn sort_out(
        &self,
        landed: &[Landed],
        fork: &CommitId,
        at_fork: &LockFile,
        base: &mut Survey,
    ) -> Result<(Vec<Landed>, Vec<Landed>)> {
        let at_fork = at_fork.receipts(&self.workflow);
        let (mut unmerged, mut accounted) = (Vec::new(), Vec::new());
        let held = places_held(landed, &base.merged);
        for (place, it) in landed.iter().enumerate() {
            if it.receipt.made == made(at_fork, &it.task) {
                continue;
            }
            let standing = match self.lock_path {
                Some(_) => match held.get(&it.task) {
                    Some(&last) if place <= last => Standing::Merged,
                    None if has_gained(&it.task, at_fork, &base.merged) => Standing::Superseded,
                    _ => Standing::Unmerged,
                },
                None if *fork != self.base.commit && self.base_took(&it.parent, &it.commit)? => {
                    base.add_merged(Receipts::from([(it.task.clone(), it.receipt)]));
                    Standing::Merged
                }
                None => Standing::Unmerged,
            };
            if standing == Standing::Superseded {
                base.superseded.push(it.task.clone());
            }
            match standing {
                Standing::Unmerged => unmerged.push(it.clone()),
                Standing::Merged | Standing::Superseded => accounted.push(it.clone()),
            }
        }
        Ok((unmerged, accounted))
    }

    fn behind(
        &self,
        stretch: &Stretch,
        fork: &CommitId,
        squashed: Option<&CommitId>,
        accounted: &[Landed],
    ) -> Result<Behind> {
        let start = self.content(squashed.unwrap_or(fork))?;
        // One that does not apply is in `start` already, or shows up as a conflict with the base.
        let common = self.replay_all(start, accounted.iter().map(Landed::step), |_, _| Ok(()))?;
        let retired = accounted.iter().chain(stretch.abandoned.iter().flatten());
        Ok(Behind {
            fork: fork.clone(),
            is_fork_abandoned: stretch.abandoned.is_some(),
            common,
            retired: retired.filter_map(Landed::identity).collect(),
        })
    }
}

fn made(receipts: &Receipts, task: &TaskId) -> Option<Digest> {
    receipts.get(task)?.made
}

/// For each task, the place in `landed` of the result that the base has.
fn places_held<'a>(landed: &'a [Landed], merged: &Receipts) -> HashMap<&'a TaskId, usize> {
    let is_held = |(_, it): &(usize, &Landed)| made(merged, &it.task) == it.receipt.made;
    let held = landed.iter().enumerate().filter(is_held);
    held.map(|(place, it)| (&it.task, place)).collect()
}

/// Whether the base has a result for `task` that it did not have at the fork.
fn has_gained(task: &TaskId, at_fork: &Receipts, merged: &Receipts) -> bool {
    merged
        .get(task)
        .is_some_and(|it| it.made != made(at_fork, task))
}

/// What the lock files list, corrected where the commits know better.
fn all_results(
    listed: &Receipts,
    unmerged: &[Landed],
    accounted: &[Landed],
    merged: &Receipts,
) -> Receipts {
    let latest: HashMap<_, _> = unmerged.iter().map(|it| (&it.task, it)).collect();
    let is_unlisted = |it: &&Landed| !it.is_settled || made(listed, &it.task) != it.receipt.made;
    let ours = latest
        .into_values()
        .filter(is_unlisted)
        .map(|it| (&it.task, &it.receipt));
    let theirs = accounted
        .iter()
        .filter_map(|it| merged.get_key_value(&it.task));
    let theirs = theirs.filter(|(task, it)| made(listed, task) != it.made);
    let all = listed.iter().chain(theirs).chain(ours);
    let mut results = Receipts::new();
    results.extend(all.map(|(task, receipt)| (task.clone(), *receipt)));
    results
}

/// Whether a lock file made of `receipts` would tell a teammate anything that the base's does not.
fn has_other_results(receipts: &Receipts, merged: &Receipts) -> bool {
    receipts
        .iter()
        .any(|(task, receipt)| merged.get(task).is_none_or(|it| !it.same_result(receipt)))
}
