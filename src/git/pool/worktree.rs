//! A leased worktree: telling work from what checks leave behind.

use std::path::Path;
use std::time::{Instant, SystemTime};

use super::entry::{PoolEntry, Verified};
use super::head::remove_locks;
use super::ignored::IgnoredFiles;
use super::{Capture, Pool, SetupState};
use crate::git::{Change, Repo, Result, WorkRef};
use crate::model::{CommitId, Digest, TreeId};

/// Goes back to the pool when dropped.
pub struct Worktree {
    pub(super) pool: Pool,
    pooled: Option<PoolEntry>,
    role: LeaseKind,
    /// Git is at work on it, and not an agent or a command.
    is_in_git: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LeaseKind {
    Job,
    /// It is being made ready for whichever job comes next.
    Spare,
}

impl Worktree {
    pub(super) fn new(pool: Pool, pooled: PoolEntry, role: LeaseKind) -> Self {
        Self {
            pool,
            pooled: Some(pooled),
            role,
            is_in_git: true,
        }
    }

    fn set_in_git(&mut self, is_in_git: bool) {
        let change = isize::from(is_in_git) - isize::from(self.is_in_git);
        self.pool
            .pool_state()
            .growth
            .count_in_git(change, Instant::now());
        self.is_in_git = is_in_git;
    }

    pub(super) fn pooled(&self) -> &PoolEntry {
        self.pooled.as_ref().expect("taken only on drop")
    }

    pub(super) fn parts(&mut self) -> (&Repo, &mut PoolEntry) {
        (
            &self.pool.0.repo,
            self.pooled.as_mut().expect("taken only on drop"),
        )
    }

    pub fn path(&self) -> &Path {
        &self.pooled().state.path
    }

    pub(super) fn snapshot_if_stale(&mut self) -> Result<()> {
        let (repo, pooled) = self.parts();
        pooled.snapshot_if_stale(repo)
    }

    pub(super) fn is_set_aside(&self) -> bool {
        self.pooled().state.set_aside
    }

    /// Gives the worktree to `holder` with HEAD at `head` and the files of `tree`. Ignored files
    /// stay. Says whether anything had to change: a retry finds all as its agent left it.
    pub fn check_out(
        &mut self,
        holder: Option<&WorkRef>,
        head: &CommitId,
        tree: &TreeId,
    ) -> Result<bool> {
        let discard: Vec<String> = self
            .pool
            .0
            .workspace
            .discard
            .texts()
            .map(String::from)
            .collect();
        let conversions = self.pool.conversions()?;
        let (repo, pooled) = self.parts();
        let is_outdated = pooled.note_settings(conversions);
        let state = &pooled.state;
        let in_place = !is_outdated
            && pooled.is_held_by(holder)
            && (state.head.as_ref(), state.tree.as_ref()) == (Some(head), Some(tree))
            && pooled.git_dir(repo).is_some();
        if !in_place {
            keep_reachable(repo, holder, head, tree)?;
            pooled.move_to(repo, head, tree)?;
            if pooled
                .state
                .discard
                .iter()
                .any(|old| !discard.contains(old))
            {
                pooled.remove_untracked(repo)?;
            }
        } else if let Some(git_dir) = pooled.git_dir(repo) {
            remove_locks(&git_dir)?;
        }
        pooled.relink(repo)?;
        pooled.state.holder = holder.cloned();
        pooled.state.writing = false;
        pooled.state.kept = holder.is_some();
        pooled.state.discard = discard;
        pooled.state.conversions = Some(conversions);
        let cost = pooled.state.made_in;
        self.pool.pool_state().growth.cost = cost;
        if !in_place {
            self.remove_stale_files()?;
        }
        self.copy_in()?;
        Ok(!in_place)
    }

    /// From now until [`Self::capture`], what changes is the holder's work.
    pub fn begin_work(&mut self) -> Result<()> {
        self.set_in_git(false);
        self.parts().1.expect_changes(true)
    }

    /// Records the holder's work, as the files are, in the ref of its line.
    pub fn capture(&mut self) -> Result<Capture> {
        self.set_in_git(true);
        let (repo, pooled) = self.parts();
        pooled.capture(repo)
    }

    /// Changes the files of a worktree that has just been captured, and nothing else about it.
    pub fn replace_files(&mut self, tree: &TreeId) -> Result<()> {
        let (repo, pooled) = self.parts();
        let holder = pooled.state.holder.clone();
        if let Some(head) = pooled.state.head.clone() {
            pooled.move_to(repo, &head, tree)?;
        }
        pooled.state.holder = holder;
        Ok(())
    }

    /// From now until [`Self::undo_checks`], what changes is nobody's work.
    pub fn begin_checks(&mut self) -> Result<()> {
        self.set_in_git(false);
        self.parts().1.expect_changes(false)
    }

    /// Sets aside whatever changed since [`Self::begin_checks`], puts the files back, and says what
    /// had changed.
    pub fn undo_checks(&mut self) -> Result<Vec<Change>> {
        self.set_in_git(true);
        let (repo, pooled) = self.parts();
        let before = pooled.state.tree.clone();
        let after = pooled.capture(repo)?.tree;
        let Some(before) = before.filter(|before| *before != after) else {
            return Ok(Vec::new());
        };
        let changes = repo.diff(&before, &after)?;
        self.replace_files(&before).map(|()| changes)
    }

    pub fn setup(&self) -> &SetupState {
        &self.pooled().state.setup
    }

    /// Notes that a setup step is about to run, so that one cut short is not taken as done.
    pub fn forget_setup(&mut self, step: &str) -> Result<()> {
        let (_, pooled) = self.parts();
        pooled.state.setup.remove(step);
        pooled.save()
    }

    /// Notes that a setup step with `inputs` has run. `before` is [`Self::fresh_files`] from before it.
    pub fn record_setup(
        &mut self,
        step: &str,
        inputs: Option<Digest>,
        before: &IgnoredFiles,
    ) -> Result<()> {
        self.record_setup_files(before)?;
        let (_, pooled) = self.parts();
        pooled.state.setup.insert(step.into(), inputs);
        pooled.state.set_up_at = Some(SystemTime::now());
        Ok(())
    }

    /// The holder has no more use for it, so it need not be the last to be reused.
    pub fn release(mut self) {
        self.parts().1.state.kept = false;
    }
}

/// Work that was carried to a new start is a tree that no ref has yet. `git gc` could prune it
/// while the agent works, and a capture would then name what is gone.
fn keep_reachable(
    repo: &Repo,
    holder: Option<&WorkRef>,
    head: &CommitId,
    tree: &TreeId,
) -> Result<()> {
    if repo.tree_of(head)? == *tree {
        return Ok(());
    }
    let saved = holder.map(|line| repo.saved_work(line)).transpose()?;
    if saved.flatten().is_none_or(|saved| saved.tree != *tree) {
        repo.set_aside(&repo.private_commit(tree, &[head], "Carried to a new start")?)?;
    }
    Ok(())
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let Some(mut pooled) = self.pooled.take() else {
            return;
        };
        // What a person changes from here on is the holder's work, unless checks were cut short.
        pooled.state.writing |= matches!(pooled.known, Verified::IndexAndFiles { .. });
        // Unsaved, the older state only makes the next run set more aside.
        let _ = pooled.save();
        self.pool.give_back(pooled, self.role);
        self.set_in_git(false);
    }
}

impl PoolEntry {
    fn expect_changes(&mut self, are_work: bool) -> Result<()> {
        self.state.writing = are_work;
        if self.known != Verified::Nothing {
            self.known = Verified::Index;
        }
        self.save()
    }
}
