//! Submodules, each checked out as a linked worktree of the user's own copy of it.
//!
//! So nothing is fetched, the repository's config is left alone, and a commit made inside one is in
//! the user's copy from the start. One that the user has not checked out stays empty here too.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::disk::{is_registered, link, linked_git_dir, remove, stays_inside};
use super::entry::PoolEntry;
use crate::git::{Change, GitError, Repo, Result, TreeEntry, items};
use crate::model::{CommitId, RepoPath, TreeId, UnsavedContent};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Submodule {
    /// From the top of the worktree.
    path: BString,
    /// From [`git_dir_parent`] where it is below that, so that the repository can be moved.
    git_dir: PathBuf,
}

fn git_dir_parent(repo: &Repo) -> &Path {
    repo.common_dir().parent().unwrap_or(repo.common_dir())
}

/// A submodule that a tree names, with the user's copy of it.
pub(super) struct WantedSubmodule {
    path: RepoPath,
    commit: CommitId,
    copy: Repo,
}

/// The submodules of `tree` that the user has, each before those inside it.
pub(super) fn wanted(repo: &Repo, tree: &TreeId) -> Result<Vec<WantedSubmodule>> {
    let Some(list) = repo.entry(tree, b".gitmodules")? else {
        return Ok(Vec::new());
    };
    let git = repo.git("config -z --blob").arg(list.id.as_str());
    let paths = r"^submodule\..*\.path$";
    let exit = git.args(["--get-regexp", paths]).output()?;
    // It exits 1 when there is none.
    if exit.code() == Some(1) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for (_, path) in items(&exit.success()?).filter_map(|row| row.split_once_str("\n")) {
        let path = RepoPath::new(path);
        let folder = repo.root().join(path.as_path());
        let entry = repo.entry(tree, path.as_bytes())?;
        let Some(entry) = entry.filter(|it| it.is_submodule() && folder.join(".git").exists())
        else {
            continue;
        };
        let copy = Repo::discover(&folder)?;
        let Some(commit) = copy.resolve(entry.id.as_str())? else {
            let commit = CommitId::new(entry.id.as_str());
            return Err(GitError::SubmoduleBehind { folder, commit });
        };
        let inner = wanted(&copy, &copy.tree_of(&commit)?)?;
        let prefix = [path.as_bytes(), b"/"].concat();
        found.push(WantedSubmodule { path, commit, copy });
        for mut submodule in inner {
            submodule.path = RepoPath::new([&prefix, submodule.path.as_bytes()].concat());
            found.push(submodule);
        }
    }
    Ok(found)
}

impl PoolEntry {
    /// Its folder, unless an agent has removed or emptied that, or put a link in its place.
    fn folder_of(&self, submodule: &Submodule) -> Option<PathBuf> {
        let git_file = RepoPath::new([submodule.path.as_slice(), b"/.git"].concat());
        let folder = self.record.path.join(submodule.path.to_path_lossy());
        let has_files = fs::read_dir(&folder).is_ok_and(|mut files| files.next().is_some());
        (has_files && stays_inside(&self.record.path, &git_file)).then_some(folder)
    }

    /// Says whether the submodule at `path` is one that fleet checked out.
    pub fn has_submodule(&self, path: &[u8]) -> bool {
        self.record.submodules.iter().any(|it| it.path == path)
    }

    pub fn relink_submodules(&self) -> Result<()> {
        for submodule in &self.record.submodules {
            let git_dir = git_dir_parent(&self.repo).join(&submodule.git_dir);
            if let Some(folder) = self.folder_of(submodule)
                && is_registered(&folder, &git_dir)
            {
                link(&folder, &git_dir)?;
            }
        }
        Ok(())
    }

    /// Gives the commit that each submodule is at a ref in the user's copy.
    pub fn save_submodule_commits(&self) -> Result<()> {
        for submodule in &self.record.submodules {
            if let Some(folder) = self.folder_of(submodule)
                && let Some(commit) = Repo::discover(&folder)?.resolve("HEAD")?
            {
                let path = RepoPath::new(&submodule.path);
                self.report(UnsavedContent::Submodule { path, commit })?;
            }
        }
        Ok(())
    }

    /// Git leaves the files of a submodule that a tree no longer has.
    pub fn remove_submodules_except(&mut self, wanted: &[WantedSubmodule]) -> Result<()> {
        let stays = |old: &Submodule| wanted.iter().any(|it| old.path == it.path.as_bytes());
        for old in self.record.submodules.iter().filter(|old| !stays(old)) {
            if let Some(folder) = self.folder_of(old) {
                remove(&folder)?;
            }
            self.unregister_submodule(old)?;
        }
        self.record.submodules.retain(stays);
        Ok(())
    }

    /// A submodule that setup or an agent cloned would stay at its old commit, and be taken for the
    /// next holder's change. Its git folder stays, so that it is soon checked out again.
    pub fn remove_stale_clones(&mut self, changes: &[Change]) -> Result<()> {
        for Change { path, old, .. } in changes {
            let folder = self.record.path.join(path.as_path());
            if old.as_ref().is_some_and(TreeEntry::is_submodule)
                && !self.record.set_aside
                && !self.has_submodule(path.as_bytes())
                && folder.join(".git").is_file()
            {
                remove(&folder)?;
                self.record.setup.clear();
            }
        }
        Ok(())
    }

    pub fn unregister_submodule(&self, submodule: &Submodule) -> Result<()> {
        let git_dir = git_dir_parent(&self.repo).join(&submodule.git_dir);
        let folder = self.record.path.join(submodule.path.to_path_lossy());
        // One outside the repository may belong to the original of a copied repository.
        if submodule.git_dir.is_relative() && is_registered(&folder, &git_dir) {
            remove(&git_dir)?;
        }
        Ok(())
    }

    pub fn check_out_submodules(&mut self, wanted: Vec<WantedSubmodule>) -> Result<()> {
        for WantedSubmodule { path, commit, copy } in wanted {
            let folder = self.record.path.join(path.as_path());
            let git = if folder.join(".git").exists() {
                self.git_in(&folder, "checkout --detach")?
            } else {
                let add = self.git_in(copy.root(), "worktree add --force --detach")?;
                add.arg(&folder)
            };
            let _lock = Self::lock_for_adding(&self.repo)?;
            git.args(["--quiet", commit.as_str()]).run()?;
            let git_dir = linked_git_dir(&folder).filter(|it| it.starts_with(copy.common_dir()));
            let submodules = &mut self.record.submodules;
            submodules.retain(|it| it.path != path.as_bytes());
            if let Some(git_dir) = git_dir {
                let relative = git_dir.strip_prefix(git_dir_parent(&self.repo));
                let git_dir = relative.unwrap_or(&git_dir).into();
                let path = path.as_bytes().into();
                submodules.push(Submodule { path, git_dir });
            }
        }
        Ok(())
    }
}
