//! The pool as seen from outside a run: what is there, and removing it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::disk::remove;
use super::entry::{Claim, PoolEntry};
use super::{SCRATCH, Saver};
use crate::git::{Repo, Result, paths_in};
use crate::model::WorkRef;

/// A worktree that fleet made.
pub struct WorktreeInfo(PoolEntry);

/// The worktrees of every workflow of the repository.
pub fn worktrees(repo: &Repo) -> Vec<WorktreeInfo> {
    PoolEntry::all(repo).into_iter().map(WorktreeInfo).collect()
}

impl WorktreeInfo {
    pub fn path(&self) -> &Path {
        &self.0.record.path
    }

    /// The work that it was last given to.
    pub fn holder(&self) -> Option<&WorkRef> {
        self.0.record.holder.as_ref()
    }

    /// The space that it takes on disk.
    pub fn bytes(&self) -> u64 {
        let files = walkdir::WalkDir::new(self.path()).into_iter().flatten();
        let files = files.filter_map(|file| file.metadata().ok());
        files.map(|about| about.blocks() * 512).sum()
    }

    /// Takes it for this process.
    pub fn claim(&mut self) -> Result<Claim> {
        self.0.claim()
    }

    /// Captures a claimed worktree and removes it. Returns `false`, and leaves it, if it holds something
    /// that a ref cannot.
    pub fn remove(&mut self, saver: Saver) -> Result<bool> {
        self.0.saver = Some(saver);
        if self.0.capture_if_checked_out().is_err() || self.0.record.set_aside {
            return Ok(false);
        }
        self.0.save_agent_commits()?;
        self.0.remove_worktree()?;
        self.0.forget()?;
        Ok(true)
    }

    /// Removes the folder that it was in, if nothing but briefs is left there. No run may be live.
    pub fn remove_home(&self) -> Result<()> {
        let Some(home) = self.path().parent() else {
            return Ok(());
        };
        if paths_in(home).all(|path| path.ends_with(SCRATCH)) {
            remove(home)?;
        }
        Ok(())
    }
}
