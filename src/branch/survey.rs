//! Reading a branch: which results are on it, and which of them the base already has.

use std::collections::{BTreeMap, HashSet};

use super::stamp::Stamp;
use super::{Base, Branch, BranchError, Head, Result};
use crate::git::{LoggedCommit, MessageFilter};
use crate::model::{CommitId, Digest, Receipt, TaskId, TreeId, Work};
use crate::store::{LockFile, Receipts};

/// How many of the base's changes to the lock file are tried as the squash of a branch.
const SQUASHES_TRIED: usize = 20;

/// A task's commit.
#[derive(Debug, Clone)]
pub struct Landed {
    pub task: TaskId,
    pub receipt: Receipt,
    pub commit: CommitId,
    pub parent: CommitId,
    pub(super) message: String,
}

/// A branch as it stands against the base.
pub struct Survey {
    /// Where new work goes: the branch's tip, or the base if the branch has nothing unmerged.
    pub head: Head,
    /// The remote branch that stands in for a missing local one.
    pub adopted: Option<String>,
    /// The results that the base does not have, in the order that they landed.
    pub unmerged: Vec<Landed>,
    /// Unmerged results that give way to the base's own results for the same tasks.
    pub superseded: Vec<TaskId>,
    /// The results that the base has.
    pub merged: Receipts,
    /// The results in the base and the branch together.
    pub receipts: Receipts,
    /// Task commits that no lock file covers yet, because their run has not ended.
    pub unsettled: Vec<Landed>,
    /// The commit in which the lock file's digests were taken, if it is on the branch.
    pub settled_at: Option<CommitId>,
    /// The lock files of the base and the branch, merged.
    pub lock: LockFile,
    pub(super) behind: Option<Behind>,
}

/// How a branch stands to a base that has moved.
pub(super) struct Behind {
    pub fork: CommitId,
    /// What the two have in common: the fork, and whatever was merged without its history.
    pub common: TreeId,
    pub retired: Vec<(TaskId, Digest)>,
}

impl Survey {
    pub fn base_moved(&self) -> bool {
        self.behind.is_some()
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

/// What a run of commits says, read in order.
#[derive(Default)]
struct Ledger {
    /// Each task's latest commit that was not retired, with its place in the order.
    landed: BTreeMap<TaskId, (usize, Landed)>,
    unsettled: Vec<Landed>,
    settled_at: Option<CommitId>,
    /// The base that fleet last built on.
    base: Option<Base>,
    has_peoples_commits: bool,
}

impl Branch {
    pub fn survey(&self) -> Result<Survey> {
        self.survey_as(Approach::Continue)
    }

    pub(super) fn survey_as(&self, approach: Approach) -> Result<Survey> {
        let base_lock = self.lock_in(&self.base.commit)?;
        let reference = self.repo.branch_tip(&self.name)?;
        let (adopted, tip) = match &reference {
            Some(tip) => (None, Some(tip.clone())),
            None => self.repo.pushed_tip(&self.name)?.unzip(),
        };
        let merged = base_lock.receipts(&self.workflow).clone();
        let empty = Survey {
            head: Head {
                reference,
                commit: self.base.commit.clone(),
            },
            adopted: None,
            unmerged: Vec::new(),
            superseded: Vec::new(),
            receipts: merged.clone(),
            merged,
            unsettled: Vec::new(),
            settled_at: None,
            lock: base_lock,
            behind: None,
        };
        match tip.filter(|tip| *tip != self.base.commit) {
            Some(tip) => self.survey_tip(tip, adopted, empty, approach),
            None => Ok(empty),
        }
    }

    fn survey_tip(
        &self,
        tip: CommitId,
        adopted: Option<String>,
        empty: Survey,
        approach: Approach,
    ) -> Result<Survey> {
        let base = &self.base.commit;
        let mut commits = self.repo.log(&tip, &[base], MessageFilter::Any)?;
        if commits.is_empty() {
            return Ok(empty);
        }
        let mut ledger = self.ledger(&commits)?;
        let built_on = ledger
            .base
            .clone()
            .filter(|_| approach == Approach::Continue);
        // An amended or rewound base leaves its old commits on the branch. They are nobody's work.
        let abandoned = built_on
            .as_ref()
            .filter(|old| commits.iter().any(|it| it.id == old.commit));
        let fork = if let Some(old) = abandoned {
            commits = self
                .repo
                .log(&tip, &[base, &old.commit], MessageFilter::Any)?;
            ledger = self.ledger(&commits)?;
            Some(old.commit.clone())
        } else if commits.iter().any(|commit| commit.parents.contains(base))
            || built_on
                .as_ref()
                .is_some_and(|old| old.commit == *base && commits[0].parents.is_empty())
        {
            Some(base.clone())
        } else {
            self.repo.merge_base(base, &tip)?
        };
        let (tip_lock, base_lock) = (self.lock_in(&tip)?, &empty.lock);
        let Some(fork) = fork else {
            // A shallow clone cannot say where the branch began, but can say that it was merged.
            let is_merged = |(task, receipt): (_, &Receipt)| {
                empty
                    .merged
                    .get(task)
                    .is_some_and(|it| it.made == receipt.made)
            };
            let all_merged = ledger.settled_at.as_ref() == Some(&tip)
                && tip_lock.receipts(&self.workflow).iter().all(is_merged);
            return if all_merged {
                Ok(empty)
            } else {
                Err(BranchError::Unrelated(self.name.clone()))
            };
        };
        let fork_lock = if fork == *base {
            base_lock.clone()
        } else {
            self.lock_in(&fork)?
        };

        let mut landed: Vec<(usize, Landed)> = ledger.landed.into_values().collect();
        landed.sort_by_key(|(order, _)| *order);
        let made = |receipts: &Receipts, task: &TaskId| {
            receipts.get(task).and_then(|receipt| receipt.made)
        };
        let at_fork = fork_lock.receipts(&self.workflow);
        let (unmerged, in_base): (Vec<_>, Vec<_>) = (landed.into_iter().map(|(_, it)| it))
            .filter(|it| made(at_fork, &it.task) != it.receipt.made)
            .partition(|it| {
                made(&empty.merged, &it.task) == made(at_fork, &it.task)
                    || !empty.merged.contains_key(&it.task)
            });
        let superseded = in_base
            .iter()
            .filter(|it| made(&empty.merged, &it.task) != it.receipt.made);
        let superseded = superseded.map(|it| it.task.clone()).collect();

        let lock = LockFile::merge(&fork_lock, &tip_lock, base_lock);
        let mut receipts = lock.receipts(&self.workflow).clone();
        let unsettled: HashSet<&CommitId> = ledger.unsettled.iter().map(|it| &it.commit).collect();
        for it in &unmerged {
            if made(&receipts, &it.task) != it.receipt.made || unsettled.contains(&it.commit) {
                receipts.insert(it.task.clone(), it.receipt);
            }
        }
        for it in &in_base {
            if made(&receipts, &it.task) != made(&empty.merged, &it.task) {
                receipts.extend(
                    empty
                        .merged
                        .get_key_value(&it.task)
                        .map(|(task, it)| (task.clone(), *it)),
                );
            }
        }

        let has_news = !unmerged.is_empty() || has_other_results(&receipts, &empty.merged);
        if !has_news && !ledger.has_peoples_commits {
            return Ok(Survey {
                superseded,
                ..empty
            });
        }
        let mut behind = None;
        if fork != *base {
            let squashed = (ledger.has_peoples_commits && !in_base.is_empty())
                .then(|| self.last_squashed(&fork, &tip, &commits))
                .transpose()?
                .flatten();
            if !has_news && squashed.as_ref() == Some(&tip) {
                return Ok(Survey {
                    superseded,
                    ..empty
                });
            }
            self.require_same_base(built_on.as_ref(), abandoned.is_some())?;
            let common = self.common_tree(squashed.as_ref().unwrap_or(&fork), &in_base)?;
            let retired = in_base.iter().filter_map(Landed::identity).collect();
            behind = Some(Behind {
                fork,
                common,
                retired,
            });
        }
        Ok(Survey {
            head: Head {
                commit: tip,
                ..empty.head
            },
            adopted,
            unmerged,
            superseded,
            merged: empty.merged,
            receipts,
            unsettled: ledger.unsettled,
            settled_at: ledger.settled_at,
            lock,
            behind,
        })
    }

    fn ledger(&self, commits: &[LoggedCommit]) -> Result<Ledger> {
        let mut ledger = Ledger::default();
        for (order, commit) in commits.iter().enumerate() {
            let Some((stamp, base)) = self.stamp(commit)? else {
                ledger.has_peoples_commits = true;
                continue;
            };
            ledger.base = Some(base);
            match (stamp, commit.parents.first()) {
                (Stamp::Task(task, receipt), Some(parent)) => {
                    let (parent, message) = (parent.clone(), commit.message.clone());
                    let landed = Landed {
                        task: task.clone(),
                        receipt,
                        commit: commit.id.clone(),
                        parent,
                        message,
                    };
                    ledger.unsettled.push(landed.clone());
                    ledger.landed.insert(task, (order, landed));
                }
                // The edge of a shallow clone.
                (Stamp::Task(..), None) => {}
                (Stamp::Rebuild(retired), _) => {
                    for (task, made) in retired {
                        if ledger
                            .landed
                            .get(&task)
                            .is_some_and(|(_, it)| it.receipt.made == Some(made))
                        {
                            ledger.landed.remove(&task);
                        }
                    }
                }
                (Stamp::Lock, _) => {
                    ledger.unsettled.clear();
                    ledger.settled_at = Some(commit.id.clone());
                }
            }
        }
        Ok(ledger)
    }

    /// The results in the base's history that no lock file covers: all of them where none is kept,
    /// else those of a run that was cut short and then merged with git.
    pub fn merged_by_history(&self) -> Result<Receipts> {
        let mark = self.mark();
        let commits = self
            .repo
            .log(&self.base.commit, &[], MessageFilter::Containing(&mark))?;
        let ledger = self.ledger(&commits)?;
        let unsettled: HashSet<&CommitId> = ledger.unsettled.iter().map(|it| &it.commit).collect();
        let landed = ledger
            .landed
            .values()
            .filter(|(_, it)| self.lock_path.is_none() || unsettled.contains(&it.commit));
        Ok(landed
            .map(|(_, it)| (it.task.clone(), it.receipt))
            .collect())
    }

    /// Whether the base holds these changes already, however they got there.
    pub fn base_has(&self, work: &Work) -> Result<bool> {
        let [from, to, base] =
            [&work.start, &work.commit, &self.base.commit].map(|commit| self.repo.tree_of(commit));
        let base = base?;
        Ok(self.repo.replay(&from?, &to?, &base)? == Ok(base))
    }

    fn require_same_base(&self, built_on: Option<&Base>, was_abandoned: bool) -> Result<()> {
        let Some(old) = built_on else { return Ok(()) };
        let is_other = match (&old.branch, &self.base.branch) {
            (Some(then), Some(now)) => then != now,
            _ => was_abandoned,
        };
        if !is_other {
            return Ok(());
        }
        let started_from = old
            .branch
            .as_ref()
            .map_or_else(|| old.commit.short().into(), ToString::to_string);
        Err(BranchError::OtherBase {
            branch: self.name.clone(),
            started_from,
        })
    }

    /// The latest point up to which the base has all of the branch, people's commits too. Only
    /// trying tells: the lock file does not list those, and a squash leaves no other trace.
    fn last_squashed(
        &self,
        fork: &CommitId,
        tip: &CommitId,
        commits: &[LoggedCommit],
    ) -> Result<Option<CommitId>> {
        let Some(lock) = &self.lock_path else {
            return Ok(None);
        };
        let squashes = self.repo.commits_changing(
            &format!("{fork}..{}", self.base.commit),
            lock,
            SQUASHES_TRIED,
        )?;
        let from = self.content(fork)?;
        for point in commits.iter().rev() {
            let is_task = matches!(self.stamp(point)?, Some((Stamp::Task(..), _)));
            if is_task && point.id != *tip {
                continue;
            }
            for squash in squashes.iter().chain([&self.base.commit]) {
                let squash = self.content(squash)?;
                if self
                    .repo
                    .replay(&from, &self.content(&point.id)?, &squash)?
                    == Ok(squash)
                {
                    return Ok(Some(point.id.clone()));
                }
            }
        }
        Ok(None)
    }

    fn common_tree(&self, from: &CommitId, in_base: &[Landed]) -> Result<TreeId> {
        // One that does not apply is in `from` already, or shows up as a conflict with the base.
        self.replay_all(
            self.content(from)?,
            in_base.iter().map(|it| (&it.parent, &it.commit)),
            |_, _| Ok(()),
        )
    }
}

/// Whether a lock file made of `receipts` would tell a teammate anything that the base's does not.
fn has_other_results(receipts: &Receipts, merged: &Receipts) -> bool {
    receipts
        .iter()
        .any(|(task, receipt)| merged.get(task).is_none_or(|it| !it.same_result(receipt)))
}

impl Landed {
    pub(super) fn identity(&self) -> Option<(TaskId, Digest)> {
        Some((self.task.clone(), self.receipt.made?))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Approach {
    /// More work will be put on it, so it must belong to this base.
    Continue,
    /// It is to be merged into the base as git would merge it, wherever it started.
    MergeIn,
}
