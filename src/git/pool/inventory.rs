//! The pool as seen from outside a run: what is there, and removing it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::slot::Slot;
use crate::git::{Line, Repo, Result};

/// A worktree that fleet made.
pub struct PoolEntry(Slot);

/// The worktrees of every workflow of the repository.
pub fn worktrees(repo: &Repo) -> Vec<PoolEntry> {
    Slot::all(repo).into_iter().map(PoolEntry).collect()
}

impl PoolEntry {
    pub fn path(&self) -> &Path {
        &self.0.state.path
    }

    /// The line of work that it was last given to.
    pub fn holder(&self) -> Option<&Line> {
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

    /// Takes it for this process. Says no while a run has it.
    pub fn claim(&mut self, repo: &Repo) -> Result<bool> {
        self.0.claim(repo)
    }

    /// Captures a claimed worktree and removes it. Says no, and leaves it, if it holds something
    /// that a ref cannot.
    pub fn remove(&mut self, repo: &Repo) -> Result<bool> {
        if self.0.secure(repo).is_err() || self.0.state.set_aside {
            return Ok(false);
        }
        self.0.start_over(repo)?;
        self.0.forget(repo)?;
        // The pool's folder goes with its last worktree.
        let _ = self.path().parent().map(fs::remove_dir);
        Ok(true)
    }
}
