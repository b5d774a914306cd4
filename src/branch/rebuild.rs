//! The one operation behind a moved base, `redo`, `drop` and `revert`.
//!
//! The new tree is the base, plus the unmerged results that are still wanted, plus people's own
//! commits. It is worked out by undoing the unwanted results and then merging the base, which costs
//! what changes and keeps any conflict that a person has resolved on the branch.

use std::collections::{BTreeMap, BTreeSet};

use super::state::BaseDrift;
use super::trailers::Trailers;
use super::{Branch, BranchError, BranchHead, BranchState, LandedCommit, Result};
use crate::git::Change;
use crate::model::{CommitId, Digest, RepoPath, TaskId, TreeId, listing, shell_word};
use crate::store::{LockFile, Receipts};

/// A rebuild that is known to apply.
pub struct Rebuild {
    reverted: Vec<LandedCommit>,
    /// The branch's tree with the `reverted` commits undone.
    after_reverts: TreeId,
    /// `after_reverts`, merged with the current base.
    content: TreeId,
}

impl Branch {
    /// Works out the branch on the present base without the unmerged results of `removed`.
    pub fn plan_rebuild(&self, state: &BranchState, removed: BTreeSet<TaskId>) -> Result<Rebuild> {
        let unmerged = state.unmerged.iter().cloned();
        let (reverted, wanted): (Vec<_>, _) = unmerged.partition(|it| removed.contains(&it.task));
        let after_reverts = self.revert_commits(&state.head.commit, &reverted, &wanted)?;
        let content = match &state.drift {
            Some(drift) => self.merge_in_base(drift, &after_reverts, &wanted)?,
            None => after_reverts.clone(),
        };
        Ok(Rebuild {
            reverted,
            after_reverts,
            content,
        })
    }

    fn revert_commits(
        &self,
        tip: &CommitId,
        reverted: &[LandedCommit],
        wanted: &[LandedCommit],
    ) -> Result<TreeId> {
        let branch = &self.name;
        let manual_fix = format!(
            "undo those later changes on `{branch}`, or take the branch as it is with \
             `fleet merge`: tasks are then redone on top of it"
        );
        let reverts = reverted.iter().rev().map(|it| (&it.commit, &it.parent));
        self.replay_all(self.content(tip)?, reverts, |commit, files| {
            let stuck = reverted.iter().filter(|it| it.commit == *commit);
            let situation = format!(
                "the work of {} cannot be taken off `{branch}`, because later commits changed",
                listing(stuck.map(|it| &it.task))
            );
            Err(self.conflict_error(situation, files, wanted, &manual_fix)?)
        })
    }

    fn merge_in_base(
        &self,
        drift: &BaseDrift,
        ours: &TreeId,
        wanted: &[LandedCommit],
    ) -> Result<TreeId> {
        let base = self.content(&self.base.commit)?;
        let files = match self.repo.replay(&drift.common, ours, &base)? {
            Ok(tree) => return Ok(tree),
            Err(files) => files,
        };
        let branch = &self.name;
        let situation = format!("the base has moved, and it and `{branch}` both changed");
        let manual_fix = format!(
            "merge the base into `{branch}` yourself, or run `fleet merge` and resolve it there"
        );
        Err(self.conflict_error(situation, files, wanted, &manual_fix)?)
    }

    /// The tree of the base merged with the whole branch. The base wins conflicts, which is safe
    /// because this tree is only used to compare inputs and never lands.
    pub fn merged_tree(&self, state: &BranchState) -> Result<TreeId> {
        let Some(drift) = &state.drift else {
            return Ok(self.repo.tree_of(&state.head.commit)?);
        };
        let repo = &self.repo;
        let ours = self.content(&state.head.commit)?;
        let base = self.content(&self.base.commit)?;
        match repo.replay(&drift.common, &ours, &base)? {
            Ok(tree) => Ok(tree),
            Err(_) => Ok(repo.apply(&repo.diff(&drift.common, &base)?, &ours)?),
        }
    }

    /// Commits a rebuild on top of the old tip, if it changes anything. Reverts go in ordinary
    /// commits, because a rebase drops merge commits.
    pub fn commit_rebuild(&self, state: &BranchState, rebuild: Rebuild) -> Result<BranchHead> {
        let mut tip = state.head.commit.clone();
        if !rebuild.reverted.is_empty() {
            tip = self.commit_reverts(state, &rebuild)?;
        }
        if let Some(drift) = &state.drift {
            if drift.is_fork_abandoned {
                tip = self.revert_abandoned_base(tip, &drift.fork)?;
            }
            let lock = self.lock_without(&state.lock, &rebuild.reverted, &state.merged);
            let subject = format!("Bring {} up to date with its base", self.name);
            let tree = self.with_lock(&rebuild.content, &lock)?;
            let parents = [&tip, &self.base.commit];
            tip = self.commit_step(&tree, &parents, &subject, drift.retired.clone())?;
        }
        if tip == state.head.commit {
            return Ok(state.head.clone());
        }
        self.advance(&state.head, tip)?
            .ok_or_else(|| BranchError::Moved(self.name.clone()))
    }

    fn commit_reverts(&self, state: &BranchState, rebuild: &Rebuild) -> Result<CommitId> {
        let (tip, reverted) = (&state.head.commit, &rebuild.reverted);
        let at_fork = self.lock_in(self.fork_of(state))?;
        let earlier = at_fork.receipts(&self.workflow);
        let lock = self.lock_without(&self.lock_in(tip)?, reverted, earlier);
        let subject = match &reverted[..] {
            [one] => format!("Take {} off {}", one.task, self.name),
            many => format!("Take {} tasks off {}", many.len(), self.name),
        };
        let retired = reverted.iter().filter_map(LandedCommit::result_id);
        let tree = self.with_lock(&rebuild.after_reverts, &lock)?;
        self.commit_step(&tree, &[tip], &subject, retired.collect())
    }

    /// Reverts, on top of `tip`, the changes that the base has lost. If the revert conflicts it is
    /// skipped, and the merge with the base decides.
    fn revert_abandoned_base(&self, tip: CommitId, old_base: &CommitId) -> Result<CommitId> {
        let Some(kept) = self.repo.merge_base(old_base, &self.base.commit)? else {
            return Ok(tip);
        };
        let [from, to, onto] = [old_base, &kept, &tip].map(|commit| self.content(commit));
        let Ok(content) = self.repo.replay(&from?, &to?, &onto?)? else {
            return Ok(tip);
        };
        let lock = LockFile::merge(
            &self.lock_in(old_base)?,
            &self.lock_in(&tip)?,
            &self.lock_in(&kept)?,
        );
        let subject = format!("Take what its base no longer has off {}", self.name);
        let tree = self.with_lock(&content, &lock)?;
        self.commit_step(&tree, &[&tip], &subject, Vec::new())
    }

    fn commit_step(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        subject: &str,
        retired: Vec<(TaskId, Digest)>,
    ) -> Result<CommitId> {
        let message = self.message(subject, None, &Trailers::Rebuild(retired));
        Ok(self.repo.commit(tree, parents, &message)?)
    }

    /// `lock`, with the entry of each `reverted` task reset to its value in `earlier`.
    fn lock_without(
        &self,
        lock: &LockFile,
        reverted: &[LandedCommit],
        earlier: &Receipts,
    ) -> LockFile {
        let mut receipts = lock.receipts(&self.workflow).clone();
        for LandedCommit { task, .. } in reverted {
            receipts.remove(task);
            receipts.extend(earlier.get(task).map(|it| (task.clone(), *it)));
        }
        lock.clone().with(&self.workflow, receipts)
    }

    /// `tree` with the changes of those `commits` that apply, and the paths where others conflict.
    pub(super) fn replay_landed<'a>(
        &self,
        tree: TreeId,
        commits: impl IntoIterator<Item = &'a LandedCommit>,
    ) -> Result<(TreeId, Vec<RepoPath>)> {
        let mut conflicts = Vec::new();
        let steps = commits.into_iter().map(|it| (&it.parent, &it.commit));
        let tree = self.replay_all(tree, steps, |_, files| {
            conflicts.extend(files);
            Ok(())
        })?;
        Ok((tree, conflicts))
    }

    /// Applies each `(from, to)` change to `tree`. A change that conflicts is skipped, and
    /// `on_conflict` is called with its `from` commit.
    fn replay_all<'a>(
        &self,
        mut tree: TreeId,
        steps: impl Iterator<Item = (&'a CommitId, &'a CommitId)>,
        mut on_conflict: impl FnMut(&CommitId, Vec<RepoPath>) -> Result<()>,
    ) -> Result<TreeId> {
        // Most steps touch files that no other does, so they are batched into one edit of the tree.
        let mut pending: BTreeMap<RepoPath, Change> = BTreeMap::new();
        let repo = &self.repo;
        let flush = |pending: &mut BTreeMap<_, Change>, tree: &TreeId| {
            let changes: Vec<_> = std::mem::take(pending).into_values().collect();
            repo.apply(&changes, tree)
        };
        for (from, to) in steps {
            let changes = repo.diff_commits(from, to)?;
            let is_independent = !changes.iter().any(|it| overlaps(&pending, &it.path));
            if is_independent && repo.disturbed(&changes, &tree)?.is_empty() {
                pending.extend(changes.into_iter().map(|it| (it.path.clone(), it)));
                continue;
            }
            tree = flush(&mut pending, &tree)?;
            match repo.replay(&repo.tree_of(from)?, &repo.tree_of(to)?, &tree)? {
                Ok(next) => tree = next,
                Err(files) => on_conflict(from, files)?,
            }
        }
        Ok(flush(&mut pending, &tree)?)
    }

    fn conflict_error(
        &self,
        situation: String,
        files: Vec<RepoPath>,
        wanted: &[LandedCommit],
        manual_fix: &str,
    ) -> Result<BranchError> {
        let mut forces = String::new();
        for it in wanted {
            let changes = self.repo.diff_commits(&it.parent, &it.commit)?;
            if changes.iter().any(|change| files.contains(&change.path)) {
                forces += &format!(" --force {}", shell_word(&it.task));
            }
        }
        let help = match forces.as_str() {
            "" => format!("nothing was changed; {manual_fix}"),
            _ => format!(
                "nothing was changed; do that work again with `fleet apply{forces}`, or {manual_fix}"
            ),
        };
        Ok(BranchError::Conflict {
            situation,
            files,
            help,
        })
    }
}

/// Whether one of `changes` is to `path`, to a folder above it or to a file below it.
fn overlaps(changes: &BTreeMap<RepoPath, Change>, path: &RepoPath) -> bool {
    let below = RepoPath::new([path.as_bytes(), b"/"].concat());
    let next = changes.range(below.clone()..).next();
    path.folders()
        .chain([path.as_bytes()])
        .any(|path| changes.contains_key(path))
        || next.is_some_and(|(next, _)| next.as_bytes().starts_with(below.as_bytes()))
}
