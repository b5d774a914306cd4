//! Bringing work into the branch that the user has checked out.

use std::collections::BTreeSet;

use super::fork::ReadPurpose;
use super::{Branch, BranchError, BranchState, LandedCommit, Result};
use crate::git::{MergeSource, Merged};
use crate::model::{CommitId, RepoPath, TaskId, TreeId};
use crate::store::{LockFile, Receipts};

/// A merge that has been worked out and not yet made. The branch's base is the user's HEAD.
pub struct MergePlan<'a> {
    branch: &'a Branch,
    pub branch_state: BranchState,
    /// The tasks to bring, or `None` for the whole branch.
    chosen: Option<BTreeSet<TaskId>>,
    /// The merged tree without the lock file, or the conflicting paths.
    pub content: Merged,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MergeOutcome {
    UpToDate,
    Merged,
    /// Git's merge is in progress in the checkout, with these files for the person to resolve.
    Conflict(Vec<RepoPath>),
}

impl Branch {
    pub fn merge_plan(&self, chosen: Option<BTreeSet<TaskId>>) -> Result<MergePlan<'_>> {
        if let Some(operation) = self.repo.operation_in_progress()? {
            return Err(BranchError::Busy(operation));
        }
        let state = self.state_for(ReadPurpose::MergeIn)?;
        let tip = &state.head.commit;
        if chosen.is_none() && self.repo.merge_base(&self.base.commit, tip)?.is_none() {
            return Err(BranchError::Unrelated(self.name.clone()));
        }
        let here = self.content(&self.base.commit)?;
        let content = match (&chosen, &state.drift) {
            (None, None) => Ok(self.content(tip)?),
            (None, Some(drift)) => self
                .repo
                .replay(&drift.common, &self.content(tip)?, &here)?,
            (Some(chosen), _) => {
                let picked = state.unmerged.iter().filter(|it| chosen.contains(&it.task));
                match self.replay_landed(here, picked)? {
                    (tree, conflicts) if conflicts.is_empty() => Ok(tree),
                    (_, conflicts) => Err(conflicts),
                }
            }
        };
        Ok(MergePlan {
            branch: self,
            branch_state: state,
            chosen,
            content,
        })
    }
}

impl MergePlan<'_> {
    /// The task commits that the merge brings in.
    pub fn incoming(&self) -> impl Iterator<Item = &LandedCommit> {
        let is_chosen = |task| self.chosen.as_ref().is_none_or(|it| it.contains(task));
        let unmerged = self.branch_state.unmerged.iter();
        unmerged.filter(move |it| is_chosen(&it.task))
    }

    pub fn is_up_to_date(&self) -> bool {
        self.branch_state.head.commit == self.branch.base.commit
    }

    /// Makes the merge, with a lock file that lists `receipts`.
    pub fn execute(&self, receipts: Receipts) -> Result<MergeOutcome> {
        let Branch { repo, base, .. } = self.branch;
        if self.is_up_to_date() {
            return Ok(MergeOutcome::UpToDate);
        }
        let others = match self.chosen {
            Some(_) => self.branch.lock_in(&base.commit)?,
            None => self.branch_state.lock.clone(),
        };
        let lock = others.with(&self.branch.workflow, receipts);
        let content = match &self.content {
            Ok(content) => content,
            Err(files) => return self.begin_conflicted_merge(files, &lock),
        };
        let tree = self.branch.with_lock(content, &lock)?;
        self.require_no_overwrite(&repo.tree_of(&base.commit)?, &tree)?;
        let tip = &self.branch_state.head.commit;
        let commit = match (&self.chosen, &self.branch_state.drift) {
            (None, Some(_)) => repo.commit(&tree, &[&base.commit, tip], &self.subject())?,
            (None, None) => self.with_lock_commit(tip, &tree)?,
            (Some(_), _) => self.with_lock_commit(&self.cherry_pick_onto(&base.commit)?, &tree)?,
        };
        if commit == base.commit {
            return Ok(MergeOutcome::UpToDate);
        }
        repo.advance_checkout(base.branch.as_ref(), &commit)?;
        Ok(MergeOutcome::Merged)
    }

    fn subject(&self) -> String {
        format!("Merge branch '{}'\n", self.branch.name)
    }

    /// `commit`, with a lock commit on top if its tree is not yet `tree`.
    fn with_lock_commit(&self, commit: &CommitId, tree: &TreeId) -> Result<CommitId> {
        let repo = &self.branch.repo;
        if repo.tree_of(commit)? == *tree {
            return Ok(commit.clone());
        }
        Ok(repo.commit(tree, &[commit], &self.branch.lock_message())?)
    }

    /// Copies of the incoming commits, on top of `start`.
    fn cherry_pick_onto(&self, start: &CommitId) -> Result<CommitId> {
        const HELP: &str = "nothing was changed; merge the tasks that changed those files too, \
            or the whole branch";
        let Branch { repo, name, .. } = self.branch;
        let mut tip = start.clone();
        for it in self.incoming() {
            let (from, to) = (repo.tree_of(&it.parent)?, repo.tree_of(&it.commit)?);
            let replayed = repo.replay(&from, &to, &repo.tree_of(&tip)?)?;
            let tree = replayed.map_err(|files| BranchError::Conflict {
                situation: format!("`{}` builds on other changes of `{name}` to", it.task),
                files,
                help: HELP.into(),
            })?;
            tip = repo.commit(&tree, &[&tip], &it.message)?;
        }
        Ok(tip)
    }

    /// Starts a git merge for the user to resolve. To avoid needless conflicts, git is given the
    /// merge base, which it cannot find after a squash, and a lock file that only one side changed.
    fn begin_conflicted_merge(&self, files: &[RepoPath], lock: &LockFile) -> Result<MergeOutcome> {
        let branch = self.branch;
        let Branch { repo, base, .. } = branch;
        let (fork, common) = match &self.branch_state.drift {
            Some(drift) => (&drift.fork, drift.common.clone()),
            None => (&base.commit, branch.content(&base.commit)?),
        };
        let commit = match self.chosen {
            Some(_) => self.cherry_pick_onto(&self.common_ancestor(fork, &common)?)?,
            None => self.branch_state.head.commit.clone(),
        };
        let common = branch.with_lock(&common, &branch.lock_in(&base.commit)?)?;
        let theirs = branch.with_lock(&repo.tree_of(&commit)?, lock)?;

        let here = repo.tree_of(&base.commit)?;
        self.require_no_overwrite(&here, &repo.apply(&repo.diff(&common, &theirs)?, &here)?)?;
        let staged = repo.staged()?;
        if !staged.is_empty() {
            return Err(BranchError::Staged(staged));
        }
        repo.begin_merge(&MergeSource {
            commit: &commit,
            label: branch.name.as_str(),
            common: &common,
            theirs: &theirs,
            message: &self.subject(),
        })?;
        Ok(MergeOutcome::Conflict(files.to_vec()))
    }

    /// A commit whose content is `common`: `fork` itself, or a new commit on top of it.
    fn common_ancestor(&self, fork: &CommitId, common: &TreeId) -> Result<CommitId> {
        if self.branch.content(fork)? == *common {
            return Ok(fork.clone());
        }
        let tree = self.branch.with_lock(common, &self.branch.lock_in(fork)?)?;
        let Branch { repo, name, .. } = self.branch;
        let message = format!("Start from what is already merged of {name}\n");
        Ok(repo.commit(&tree, &[fork], &message)?)
    }

    fn require_no_overwrite(&self, here: &TreeId, after: &TreeId) -> Result<()> {
        let repo = &self.branch.repo;
        let in_the_way = repo.files_in_the_way(&repo.diff(here, after)?)?;
        if !in_the_way.is_empty() {
            return Err(BranchError::InTheWay(in_the_way));
        }
        Ok(())
    }
}
