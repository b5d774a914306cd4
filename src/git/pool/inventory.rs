//! The pool as seen from outside a run: what is there, and removing it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::SCRATCH;
use super::disk::remove;
use super::entry::{Claim, PoolEntry};
use crate::git::{Repo, Result, WorkRef};

/// A worktree that fleet made.
pub struct WorktreeInfo(PoolEntry);

/// The worktrees of every workflow of the repository.
pub fn worktrees(repo: &Repo) -> Vec<WorktreeInfo> {
    PoolEntry::all(repo).into_iter().map(WorktreeInfo).collect()
}

impl WorktreeInfo {
    pub fn path(&self) -> &Path {
        &self.0.state.path
    }

    /// The line of work that it was last given to.
    pub fn holder(&self) -> Option<&WorkRef> {
        self.0.state.holder.as_ref()
    }

    /// The space that it takes on disk.
    pub fn bytes(&self) -> u64 {
        let files = walkdir::WalkDir::new(self.path()).into_iter().flatten();
        files
            .filter_map(|file| file.metadata().ok())
            .map(|about| about.blocks() * 512)
            .sum()
    }

    /// Takes it for this process.
    pub fn claim(&mut self, repo: &Repo) -> Result<Claim> {
        self.0.claim(repo)
    }

    /// Captures a claimed worktree and removes it. Says no, and leaves it, if it holds something
    /// that a ref cannot.
    pub fn remove(&mut self, repo: &Repo) -> Result<bool> {
        if self.0.snapshot_if_stale(repo).is_err() || self.0.state.set_aside {
            return Ok(false);
        }
        self.0.keep_commits(repo)?;
        self.0.start_over(repo)?;
        self.0.forget(repo)?;
        Ok(true)
    }

    /// Removes the folder that it was in, if nothing but briefs is left there. No run may be live.
    pub fn remove_home(&self) -> Result<()> {
        let Some(home) = self.path().parent() else {
            return Ok(());
        };
        let mut entries = fs::read_dir(home).into_iter().flatten().flatten();
        if entries.all(|entry| entry.file_name() == SCRATCH) {
            remove(home)?;
        }
        Ok(())
    }
}
