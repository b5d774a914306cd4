//! The user's own checkout. Only `merge` changes it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::command::items;
use super::{BranchName, Change, Repo, Result};
use crate::model::{CommitId, RepoPath};

/// The state that worktrees do not isolate: the checkout's files, the stash and the config.
#[derive(Debug)]
pub struct CheckoutSnapshot {
    /// Each uncommitted file's size and time, where it exists.
    files: BTreeMap<RepoPath, Option<(u64, SystemTime)>>,
    stash: Option<CommitId>,
    config: Vec<u8>,
}

impl CheckoutSnapshot {
    pub fn uncommitted(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.keys()
    }

    /// The files of the checkout that are not as they were in `earlier`.
    pub fn files_changed_since(&self, earlier: &Self) -> Vec<RepoPath> {
        let paths: BTreeSet<_> = self.files.keys().chain(earlier.files.keys()).collect();
        let changed = |path: &&RepoPath| self.files.get(*path) != earlier.files.get(*path);
        paths.into_iter().filter(changed).cloned().collect()
    }

    pub fn stash_changed_since(&self, earlier: &Self) -> bool {
        self.stash != earlier.stash
    }

    pub fn config_changed_since(&self, earlier: &Self) -> bool {
        self.config != earlier.config
    }
}

impl Repo {
    /// Staged, unstaged and untracked files. Looking does not refresh the index.
    fn uncommitted(&self) -> Result<Vec<RepoPath>> {
        let status = self
            .git("status --porcelain -z --no-renames --untracked-files=all")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .run()?;
        let paths = items(&status).filter_map(|row| row.get(3..));
        Ok(paths.map(RepoPath::new).collect())
    }

    pub fn checkout_snapshot(&self) -> Result<CheckoutSnapshot> {
        let stamp = |path: RepoPath| {
            let about = fs::symlink_metadata(self.root().join(path.as_path())).ok();
            let stamp = about.and_then(|about| Some((about.len(), about.modified().ok()?)));
            (path, stamp)
        };
        Ok(CheckoutSnapshot {
            files: self.uncommitted()?.into_iter().map(stamp).collect(),
            stash: self.resolve("refs/stash")?,
            config: fs::read(self.common_dir().join("config")).unwrap_or_default(),
        })
    }

    /// The operation that the user is in the middle of, such as `rebase`.
    pub fn operation_in_progress(&self) -> Result<Option<&'static str>> {
        for (file, operation) in [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply/applying", "am"),
            ("rebase-apply", "rebase"),
        ] {
            if self.git_dir().join(file).exists() {
                return Ok(Some(operation));
            }
        }
        // These two are refs, which a reftable does not keep as files.
        for (name, operation) in [
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ] {
            if self.resolve(name)?.is_some() {
                return Ok(Some(operation));
            }
        }
        Ok(None)
    }

    /// The uncommitted, untracked and ignored files that `incoming` would overwrite. Git would
    /// refuse for the first two, and silently replace the third.
    pub fn files_in_the_way(&self, incoming: &[Change]) -> Result<Vec<RepoPath>> {
        let uncommitted: HashSet<RepoPath> = self.uncommitted()?.into_iter().collect();
        let about = |path: &RepoPath| fs::symlink_metadata(self.root().join(path.as_path())).ok();
        // Files are compared by inode: where case or accents are ignored, one has several names.
        let identity = |path: &RepoPath| about(path).map(|about| (about.dev(), about.ino()));
        let tracked: HashSet<_> = (incoming.iter())
            .filter(|change| change.old.is_some())
            .map(|change| identity(&change.path))
            .collect();
        let mut found = BTreeSet::new();
        for change in incoming {
            if uncommitted.contains(&change.path) {
                found.insert(change.path.clone());
            } else if change.old.is_none() {
                let above = change.path.folders().map(RepoPath::new);
                let above = above.filter(|folder| about(folder).is_some_and(|it| !it.is_dir()));
                let there = above.chain(files_on_disk(self.root(), change.path.as_path()));
                found.extend(there.filter(|path| !tracked.contains(&identity(path))));
            }
        }
        Ok(found.into_iter().collect())
    }

    /// Fast-forwards HEAD, which is on `branch`, with its index and its files to `commit`.
    pub fn advance_checkout(&self, branch: Option<&BranchName>, commit: &CommitId) -> Result<()> {
        self.changing("merge --ff-only --no-autostash --no-overwrite-ignore --no-squash")?
            .args(["--no-verify-signatures", "--quiet", commit.as_str()])
            // With a strategy among these, git can merge nothing and still succeed.
            .settings(branch.map(|name| format!("branch.{name}.mergeOptions=")))
            .env("GIT_REFLOG_ACTION", "fleet merge")
            .execute()
    }

    /// Commits all files of a repository that [`Repo::init`] made.
    pub fn commit_everything(&self, message: &str) -> Result<()> {
        self.git("add --all --force").execute()?;
        self.git("commit --quiet -m").arg(message).execute()
    }
}

/// The paths directly in `folder`. There are none if it cannot be read.
pub fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// The file at `path` below `root`, or all files below it. Links are not followed.
pub fn files_on_disk(root: &Path, path: &Path) -> impl Iterator<Item = RepoPath> + use<> {
    let walk = WalkDir::new(root.join(path)).follow_root_links(false);
    let root = root.to_owned();
    walk.into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(move |entry| {
            let relative = entry.path().strip_prefix(&root).ok()?;
            Some(RepoPath::new(relative.as_os_str().as_encoded_bytes()))
        })
}
