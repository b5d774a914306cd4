//! Detects merged and dropped work from history and trees, where lock files are absent or wrong.

use std::collections::HashMap;

use super::fork::CommitRange;
use super::trailers::Trailers;
use super::{Branch, BranchState, Result};
use crate::model::{CommitId, Digest, RepoPath, TaskId, TreeId};
use crate::store::Receipts;

/// How many of the base's latest commits to a file are tried as the squash commit.
const MERGES_TRIED: usize = 20;

impl Branch {
    /// The results whose own commits are in the base: all of them where no lock file is kept, else
    /// those of a run that was cut short and then merged with git.
    pub fn merged_by_history(&self) -> Result<Receipts> {
        let commits = self.workflow_commits(&self.base.commit, &[])?;
        let landed = self.trailer_log(&commits)?.landed.into_iter();
        let unlisted = landed.filter(|it| self.lock_path.is_none() || !it.is_in_lock_file);
        Ok(unlisted.map(|it| (it.task, it.receipt)).collect())
    }

    /// The `(parent, commit)` of each task commit in the base's history, by task and diff digest.
    pub fn commits_in_base(&self) -> Result<HashMap<(TaskId, Digest), (CommitId, CommitId)>> {
        let mut found = HashMap::new();
        for commit in self.workflow_commits(&self.base.commit, &[])? {
            if let Some((Trailers::Task(task, receipt), _)) = self.trailers(&commit)?
                && let (Some(diff), Some(parent)) = (receipt.diff, commit.parents.first())
            {
                // A later commit with the same digest is a restore, which may be empty.
                let ids = (parent.clone(), commit.id);
                found.entry((task, diff)).or_insert(ids);
            }
        }
        Ok(found)
    }

    /// Whether the branch exists, here or pushed, with no commit of this workflow's that the base
    /// lacks.
    pub fn is_foreign(&self) -> Result<bool> {
        let tip = match self.repo.branch_tip(&self.name)? {
            None => self.repo.pushed_tip(&self.name)?.map(|(_, tip)| tip),
            local => local,
        };
        let Some(tip) = tip else { return Ok(false) };
        let commits = self.workflow_commits(&tip, &[&self.base.commit])?;
        Ok(self.trailer_log(&commits)?.provenance.is_none())
    }

    /// Removes from `state` the results whose commits a user dropped, though the branch's lock file
    /// still lists them. A result counts as squashed, and stays, if the branch still changes a path
    /// that its task `may_have_changed`.
    pub fn forget_dropped(
        &self,
        state: &mut BranchState,
        may_have_changed: impl Fn(&TaskId, &RepoPath) -> bool,
    ) -> Result<()> {
        let mut tasks = state.tasks_without_commits();
        if tasks.is_empty() || state.is_shallow {
            return Ok(());
        }
        let fork = self.content(self.fork_of(state))?;
        let changes = self.repo.diff(&fork, &self.content(&state.head.commit)?)?;
        tasks.retain(|task| !changes.iter().any(|it| may_have_changed(task, &it.path)));
        if tasks.is_empty() {
            return Ok(());
        }
        // A rebase also leaves out a commit that was copied to the base.
        let copied = self.merged_by_history()?;
        for task in tasks {
            if copied.get(&task).and_then(|it| it.diff) != state.receipts[&task].diff {
                state.receipts.remove(&task);
                let earlier = state.merged.get(&task).copied();
                state.receipts.extend(earlier.map(|it| (task, it)));
            }
        }
        Ok(())
    }

    /// Whether the base merged the change from `from` to `to`, even if it was edited afterwards.
    pub fn base_contains_change(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        let changes = self.repo.diff_commits(from, to)?;
        let Some(change) = changes.first() else {
            return Ok(true);
        };
        let base = self.repo.tree_of(&self.base.commit)?;
        if self.repo.entry(&base, change.path.as_bytes())? == change.old {
            return Ok(false);
        }
        self.any_contains_change(&self.merge_candidates(from, &change.path)?, from, to)
    }

    /// The latest commit up to which the base contains the whole branch, found by trial merges: the
    /// lock file does not list users' commits, and a squash leaves no other trace.
    pub(super) fn last_squashed_commit(
        &self,
        fork: &CommitId,
        range: &CommitRange,
    ) -> Result<Option<CommitId>> {
        let merges = match &self.lock_path {
            Some(lock) => self.merge_candidates(fork, lock)?,
            None => vec![self.content(&self.base.commit)?],
        };
        for point in range.commits.iter().rev() {
            let is_mid_run = point.id != range.tip
                && matches!(self.trailers(point)?, Some((Trailers::Task(..), _)));
            if !is_mid_run && self.any_contains_change(&merges, fork, &point.id)? {
                return Ok(Some(point.id.clone()));
            }
        }
        Ok(None)
    }

    /// The base's tree at each recent commit after `since` that changed `path`, and at its tip.
    fn merge_candidates(&self, since: &CommitId, path: &RepoPath) -> Result<Vec<TreeId>> {
        let base = &self.base.commit;
        let range = format!("{since}..{base}");
        let mut commits = self.repo.commits_changing(&range, path, MERGES_TRIED)?;
        commits.push(base.clone());
        commits.iter().map(|commit| self.content(commit)).collect()
    }

    /// Whether one of `trees` already contains the change from `from` to `to`.
    fn any_contains_change(
        &self,
        trees: &[TreeId],
        from: &CommitId,
        to: &CommitId,
    ) -> Result<bool> {
        let (from, to) = (self.content(from)?, self.content(to)?);
        for tree in trees {
            if self.repo.replay(&from, &to, tree)?.as_ref() == Ok(tree) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
