//! The files that `workspace.copy` brings in from the user's checkout.

use std::fs;

use super::Worktree;
use super::disk::{remove, stays_inside};
use crate::git::{At, Result, files_on_disk};
use crate::model::RepoPath;

impl Worktree {
    /// Brings in what `workspace.copy` names.
    pub(super) fn copy_in(&mut self) -> Result<()> {
        let pool = self.pool.clone();
        let copy = self.workspace.copy.with_folders(|_| true);
        let (repo, entry) = (&pool.0.repo, self.entry_mut());
        let wanted = pool.0.copies.get_or_init(|| {
            let below = |prefix: RepoPath| files_on_disk(repo.root(), prefix.as_path());
            let mut files: Vec<_> = copy.prefixes().into_iter().flat_map(below).collect();
            files.retain(|file| copy.matches(file) && repo.root().join(file.as_path()).is_file());
            files.sort();
            files
        });
        let is_untracked = |path: &[u8]| match &entry.record.tree {
            Some(tree) => repo.entry(tree, path).map(|entry| entry.is_none()),
            None => Ok(false),
        };
        let root = entry.record.path.clone();
        for old in entry.record.copied.iter().map(RepoPath::new) {
            if is_untracked(old.as_bytes())? && stays_inside(&root, &old) {
                remove(&root.join(old.as_path()))?;
            }
        }
        let mut files = Vec::new();
        for file in wanted {
            if is_untracked(file.as_bytes())? && stays_inside(&root, file) {
                files.push(file);
            }
        }
        // Listed first, so that no capture can ever find a copy that it does not know to skip.
        entry.record.copied = files.iter().map(|file| file.as_bytes().into()).collect();
        entry.save()?;
        for file in files {
            let to = root.join(file.as_path());
            remove(&to)?;
            fs::create_dir_all(to.parent().unwrap_or(&root)).at(&to)?;
            fs::copy(repo.root().join(file.as_path()), &to).at(&to)?;
        }
        Ok(())
    }
}
