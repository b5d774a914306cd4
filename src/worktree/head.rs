//! What an agent's own git commands do to a worktree: its HEAD, its commits and half-done operations.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::disk::remove;
use super::entry::PoolEntry;
use crate::git::{Repo, Result};
use crate::model::{CommitId, RepoPath, UnsavedContent};

/// What a git that was killed leaves in a worktree's git folder.
const LOCKS: [&str; 4] = [
    "index.lock",
    "HEAD.lock",
    "logs/HEAD.lock",
    "reftable/tables.list.lock",
];

/// `git commit` always leaves this behind.
const COMMIT_MARKER: &str = "COMMIT_EDITMSG";

/// The marks of an operation that was left half done.
const OPERATIONS: [&str; 7] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_START",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

pub(super) fn remove_locks(git_dir: &Path) -> Result<()> {
    LOCKS.iter().try_for_each(|it| remove(&git_dir.join(it)))
}

pub(super) fn abandon_operations(git_dir: &Path) -> Result<()> {
    OPERATIONS
        .iter()
        .try_for_each(|it| remove(&git_dir.join(it)))
}

/// The name by which other worktrees know this one's HEAD.
fn head_of(git_dir: &Path) -> String {
    let name = git_dir.file_name().unwrap_or_default().to_string_lossy();
    format!("worktrees/{name}/HEAD")
}

pub(super) fn set_head(repo: &Repo, git_dir: &Path, commit: &CommitId) -> Result<()> {
    repo.set_worktree_head(&head_of(git_dir), commit)
}

impl PoolEntry {
    /// Detaches HEAD if an agent checked out a branch, since nobody else could check out or move it.
    pub fn detach(&self) -> Result<()> {
        let (Some(git_dir), Some(start)) = (self.git_dir(), &self.record.head) else {
            return Ok(());
        };
        if fs::read(git_dir.join("HEAD")).is_ok_and(|head| head.starts_with(b"ref:")) {
            remove_locks(&git_dir)?;
            let head = self.repo.resolve(&head_of(&git_dir))?;
            set_head(&self.repo, &git_dir, head.as_ref().unwrap_or(start))?;
        }
        Ok(())
    }

    /// Sets aside the files of commits that only this worktree's HEAD and its log know of, such as
    /// one that the agent made and then checked out another over. Copied files are left out.
    pub fn save_agent_commits(&self) -> Result<()> {
        let (Some(git_dir), Some(start)) = (self.git_dir(), &self.record.head) else {
            return Ok(());
        };
        let sign = git_dir.join(COMMIT_MARKER);
        let head = self.repo.resolve(&head_of(&git_dir))?;
        if !sign.exists() && head.is_none_or(|head| head == *start) {
            return Ok(());
        }
        let log = self.git("rev-list --walk-reflogs HEAD --")?.line()?;
        let made = self
            .git("rev-list --topo-order --reverse HEAD")?
            .args(log.lines().collect::<BTreeSet<_>>())
            .args(["--not", "--branches", "--remotes", start.as_str(), "--"])
            .line()?;

        let copied: Vec<RepoPath> = self.record.copied.iter().map(RepoPath::new).collect();
        let mut last = start.clone();
        for commit in made.lines().map(CommitId::new) {
            let without_copies = copied.iter().map(|path| (path, None));
            let tree = self.repo.tree_of(&commit)?;
            let tree = self.repo.edit(&tree, without_copies)?;
            if self.record.tree.as_ref() != Some(&tree) {
                let message = format!("Committed in {} as {commit}", self.record.path.display());
                last = self.repo.private_commit(&tree, &[&last], &message)?;
            }
        }
        if last != *start {
            self.report(UnsavedContent::Leftovers(last))?;
        }
        remove_locks(&git_dir)?;
        self.git("reflog expire --expire=all HEAD")?.execute()?;
        remove(&sign)
    }
}
