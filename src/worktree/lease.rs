//! A leased worktree: telling a task's work from what checks leave behind.

use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::entry::{InSync, PoolEntry};
use super::head::remove_locks;
use super::{Capture, Pool, Saver, SetupState};
use crate::git::{Change, Result};
use crate::model::{CommitId, Digest, TreeId, WorkRef};
use crate::workflow::Workspace;

/// Goes back to the pool when dropped.
pub struct Worktree {
    pub(super) pool: Pool,
    pub(super) workspace: Arc<Workspace>,
    entry: Option<PoolEntry>,
    /// It is being made ready for whichever job comes next.
    pub(super) is_prewarm: bool,
    /// Git is running in the worktree, and not an agent or a command.
    is_in_git: bool,
}

impl Worktree {
    pub(super) fn new(
        pool: &Pool,
        mut entry: PoolEntry,
        workspace: &Arc<Workspace>,
        saver: &Saver,
    ) -> Self {
        entry.saver = Some(Arc::clone(saver));
        Self {
            pool: pool.clone(),
            workspace: Arc::clone(workspace),
            entry: Some(entry),
            is_prewarm: false,
            is_in_git: true,
        }
    }

    fn set_in_git(&mut self, is_in_git: bool) {
        let change = isize::from(is_in_git) - isize::from(self.is_in_git);
        let mut idle = self.pool.0.idle.lock();
        idle.growth.count_in_git(change, Instant::now());
        self.is_in_git = is_in_git;
    }

    pub(super) fn entry(&self) -> &PoolEntry {
        self.entry.as_ref().expect("taken only on drop")
    }

    pub(super) fn entry_mut(&mut self) -> &mut PoolEntry {
        self.entry.as_mut().expect("taken only on drop")
    }

    pub fn path(&self) -> &Path {
        &self.entry().record.path
    }

    /// Gives the worktree to `holder` with HEAD at `head` and the files of `tree`. Ignored files
    /// stay. A retry finds all as its agent left it.
    pub fn check_out(
        &mut self,
        holder: Option<&WorkRef>,
        head: &CommitId,
        tree: &TreeId,
    ) -> Result<()> {
        let discard: Vec<String> = self.workspace.discard.texts().map(String::from).collect();
        let conversions = self.pool.conversions()?;
        let entry = self.entry_mut();
        let is_in_place = !entry.note_settings(conversions)
            && entry.is_held_by(holder)
            && (entry.record.head.as_ref(), entry.record.tree.as_ref()) == (Some(head), Some(tree));
        let git_dir = entry.git_dir().filter(|_| is_in_place);
        if let Some(git_dir) = &git_dir {
            remove_locks(git_dir)?;
        } else {
            entry.move_to(head, tree)?;
            if !entry.record.discard.iter().all(|old| discard.contains(old)) {
                entry.remove_untracked()?;
            }
        }
        entry.relink()?;
        let record = &mut entry.record;
        record.holder = holder.cloned();
        record.writing = false;
        record.kept = holder.is_some();
        record.discard = discard;
        record.conversions = Some(conversions);
        let cost = record.made_in;
        self.pool.0.idle.lock().growth.cost = cost;
        if git_dir.is_none() {
            self.remove_stale_files()?;
        }
        self.copy_in()
    }

    /// From now until [`Self::capture`], what changes is the holder's work.
    pub fn begin_work(&mut self) -> Result<()> {
        self.expect_changes(true)
    }

    /// From now until [`Self::undo_checks`], what changes is nobody's work.
    pub fn begin_checks(&mut self) -> Result<()> {
        self.expect_changes(false)
    }

    fn expect_changes(&mut self, are_work: bool) -> Result<()> {
        self.set_in_git(false);
        let entry = self.entry_mut();
        entry.record.writing = are_work;
        entry.in_sync = entry.in_sync.min(InSync::Index);
        entry.save()
    }

    /// Reads the files into a tree, and has any changes saved in a ref.
    pub fn capture(&mut self) -> Result<Capture> {
        self.set_in_git(true);
        self.entry_mut().capture()
    }

    /// Changes the files of a worktree that has just been captured, and nothing else about it.
    pub fn replace_files(&mut self, tree: &TreeId) -> Result<()> {
        let entry = self.entry_mut();
        let holder = entry.record.holder.clone();
        if let Some(head) = entry.record.head.clone() {
            entry.move_to(&head, tree)?;
        }
        entry.record.holder = holder;
        Ok(())
    }

    /// Sets aside whatever changed since [`Self::begin_checks`], puts the files back, and says what
    /// had changed.
    pub fn undo_checks(&mut self) -> Result<Vec<Change>> {
        let before = self.entry().record.tree.clone();
        let after = self.capture()?.tree;
        let Some(before) = before.filter(|before| *before != after) else {
            return Ok(Vec::new());
        };
        let changes = self.entry().repo.diff(&before, &after)?;
        self.replace_files(&before).map(|()| changes)
    }

    pub fn setup(&self) -> &SetupState {
        &self.entry().record.setup
    }

    /// Notes that a setup step is about to run, so that one cut short is not taken as done.
    pub fn forget_setup(&mut self, step: &str) -> Result<()> {
        self.entry_mut().record.setup.remove(step);
        self.entry().save()
    }

    pub fn record_setup(&mut self, step: &str, inputs: Option<Digest>) {
        let record = &mut self.entry_mut().record;
        record.setup.insert(step.into(), inputs);
        record.set_up_at = Some(SystemTime::now());
    }

    /// The holder has no more use for the worktree, so it need not be the last to be reused.
    pub fn release(mut self) {
        self.entry_mut().record.kept = false;
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let Some(mut entry) = self.entry.take() else {
            return;
        };
        // What a person changes from here on is the holder's work, unless checks were cut short.
        entry.record.writing |= entry.in_sync == InSync::IndexAndFiles;
        entry.saver = None;
        // If the record cannot be saved, the older one only makes the next run set more aside.
        let _ = entry.save();
        self.pool.give_back(entry, self.is_prewarm);
        self.set_in_git(false);
    }
}
