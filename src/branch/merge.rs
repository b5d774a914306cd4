//! Bringing work into the branch that the user has checked out.

use std::collections::BTreeSet;

use super::survey::Approach;
use super::{Branch, BranchError, Landed, Result, Survey};
use crate::git::Merged;
use crate::model::{CommitId, RepoPath, TaskId, TreeId};
use crate::store::{LockFile, Receipts};

/// A merge that has been worked out and not yet made. The branch's base is the user's HEAD.
pub struct Merging<'a> {
    branch: &'a Branch,
    pub survey: Survey,
    /// The tasks to bring, or `None` for the whole branch.
    chosen: Option<BTreeSet<TaskId>>,
    /// The files afterwards, less the lock file.
    pub content: Merged,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MergeEnd {
    UpToDate,
    Merged,
    /// Git's merge is in progress in the checkout, with these files for the person to resolve.
    Conflict(Vec<RepoPath>),
}

impl Branch {
    pub fn merging(&self, chosen: Option<BTreeSet<TaskId>>) -> Result<Merging<'_>> {
        if let Some(operation) = self.repo.operation_in_progress() {
            return Err(BranchError::Busy(operation));
        }
        let survey = self.survey_as(Approach::MergeIn)?;
        let here = self.content(&self.base.commit)?;
        let content = match (&chosen, &survey.behind) {
            (None, None) => Ok(self.content(&survey.head.commit)?),
            (None, Some(behind)) => {
                self.repo
                    .replay(&behind.common, &self.content(&survey.head.commit)?, &here)?
            }
            (Some(chosen), _) => {
                let mut conflicts = Vec::new();
                let picked = survey
                    .unmerged
                    .iter()
                    .filter(|it| chosen.contains(&it.task));
                let tree = self.replay_all(
                    here,
                    picked.map(|it| (&it.parent, &it.commit)),
                    |_, files| {
                        conflicts.extend(files);
                        Ok(())
                    },
                )?;
                if conflicts.is_empty() {
                    Ok(tree)
                } else {
                    Err(conflicts)
                }
            }
        };
        Ok(Merging {
            branch: self,
            survey,
            chosen,
            content,
        })
    }
}

impl Merging<'_> {
    /// The task commits that it brings.
    pub fn incoming(&self) -> impl Iterator<Item = &Landed> {
        let is_chosen = |it: &&Landed| {
            self.chosen
                .as_ref()
                .is_none_or(|chosen| chosen.contains(&it.task))
        };
        self.survey.unmerged.iter().filter(is_chosen)
    }

    pub fn is_up_to_date(&self) -> bool {
        self.survey.head.commit == self.branch.base.commit
    }

    /// Makes the merge, with a lock file that lists `receipts`.
    pub fn carry_out(&self, receipts: Receipts) -> Result<MergeEnd> {
        let Branch { repo, base, .. } = self.branch;
        if self.is_up_to_date() {
            return Ok(MergeEnd::UpToDate);
        }
        let others = if self.chosen.is_some() {
            self.branch.lock_in(&base.commit)?
        } else {
            self.survey.lock.clone()
        };
        let lock = others.with(&self.branch.workflow, receipts);
        let content = match &self.content {
            Ok(content) => content,
            Err(files) => return self.leave_to_the_person(files, &lock),
        };
        let tree = self.branch.with_lock(content, &lock)?;
        self.require_room(&repo.tree_of(&base.commit)?, &tree)?;
        let tip = &self.survey.head.commit;
        let commit = match (&self.chosen, &self.survey.behind) {
            (None, Some(_)) => repo.commit(&tree, &[&base.commit, tip], &self.subject())?,
            (None, None) => self.ending_in(tip, &tree)?,
            (Some(_), _) => self.ending_in(&self.picked_onto(&base.commit)?, &tree)?,
        };
        if commit == base.commit {
            return Ok(MergeEnd::UpToDate);
        }
        repo.advance_checkout(&commit)?;
        Ok(MergeEnd::Merged)
    }

    fn subject(&self) -> String {
        format!("Merge branch '{}'\n", self.branch.name)
    }

    /// `commit`, with a lock commit on top if its tree is not yet `tree`.
    fn ending_in(&self, commit: &CommitId, tree: &TreeId) -> Result<CommitId> {
        let repo = &self.branch.repo;
        if repo.tree_of(commit)? == *tree {
            return Ok(commit.clone());
        }
        Ok(repo.commit(tree, &[commit], &self.branch.lock_message())?)
    }

    /// Copies of the incoming commits, on top of `start`.
    fn picked_onto(&self, start: &CommitId) -> Result<CommitId> {
        let repo = &self.branch.repo;
        self.incoming().try_fold(start.clone(), |tip, it| {
            let step = std::iter::once((&it.parent, &it.commit));
            let tree = self.branch.replay_all(repo.tree_of(&tip)?, step, |_, files| {
                Err(BranchError::Conflict {
                    situation: format!("`{}` builds on other changes of `{}` to", it.task, self.branch.name),
                    files,
                    help: "nothing was changed; merge the tasks that changed those files too, or the whole branch".into(),
                })
            })?;
            Ok(repo.commit(&tree, &[&tip], &it.message)?)
        })
    }

    fn leave_to_the_person(&self, files: &[RepoPath], lock: &LockFile) -> Result<MergeEnd> {
        let Branch {
            repo,
            base,
            lock_path,
            ..
        } = self.branch;
        let fork = self
            .survey
            .behind
            .as_ref()
            .map_or(&base.commit, |behind| &behind.fork);
        let theirs = match self.chosen {
            Some(_) => self.picked_onto(fork)?,
            None => self.survey.head.commit.clone(),
        };
        // What HEAD would be with each incoming file in place.
        let here = repo.tree_of(&base.commit)?;
        let touched = repo.apply(&repo.diff_commits(fork, &theirs)?, &here)?;
        self.require_room(&here, &self.branch.with_lock(&touched, lock)?)?;
        repo.start_merge(&theirs, &self.subject())?;
        if let Some(path) = lock_path.as_ref().filter(|_| !lock.is_empty()) {
            repo.resolve_file(path, lock.to_string().as_bytes())?;
        }
        Ok(MergeEnd::Conflict(files.to_vec()))
    }

    fn require_room(&self, here: &TreeId, after: &TreeId) -> Result<()> {
        let repo = &self.branch.repo;
        let in_the_way = repo.files_in_the_way(&repo.diff(here, after)?)?;
        if in_the_way.is_empty() {
            Ok(())
        } else {
            Err(BranchError::InTheWay(in_the_way))
        }
    }
}
