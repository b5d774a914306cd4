//! The files of a worktree that git does not track: copied ones, stale ones and ignored ones.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::Worktree;
use super::disk::{remove, stays_inside};
use crate::git::Result;
use crate::git::checkout::files_on_disk;
use crate::git::command::items;
use crate::git::error::At;
use crate::model::RepoPath;
use crate::pattern::PatternSet;

impl Worktree {
    /// Brings in what `workspace.copy` names.
    pub(super) fn copy_in(&mut self) -> Result<()> {
        let pool = self.pool.clone();
        let (repo, slot) = self.parts();
        let copy = pool.0.workspace.copy.with_folders(|_| true);
        let wanted = pool.0.copies.get_or_init(|| {
            let below = |prefix: RepoPath| files_on_disk(repo.root(), prefix.as_path());
            let mut files: Vec<_> = copy.prefixes().into_iter().flat_map(below).collect();
            files.retain(|file| copy.matches(file) && repo.root().join(file.as_path()).is_file());
            files.sort();
            files
        });
        let is_untracked = |path: &[u8]| match &slot.state.tree {
            Some(tree) => repo.entry(tree, path).map(|entry| entry.is_none()),
            None => Ok(false),
        };
        let root = slot.state.path.clone();
        for old in slot.state.copied.iter().map(RepoPath::new) {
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
        slot.state.copied = files.iter().map(|file| file.as_bytes().into()).collect();
        slot.save()?;
        for file in files {
            let to = root.join(file.as_path());
            remove(&to)?;
            fs::create_dir_all(to.parent().unwrap_or(&root)).at(&to)?;
            fs::copy(repo.root().join(file.as_path()), &to).at(&to)?;
        }
        Ok(())
    }

    /// Removes what `workspace.fresh` names. What a setup step made stays, since that step will not
    /// run again: `**/dist/` must not gut `node_modules`.
    pub(super) fn remove_stale_files(&self) -> Result<()> {
        let since = self
            .slot()
            .state
            .set_up_at
            .unwrap_or(SystemTime::UNIX_EPOCH);
        for file in
            self.ignored_files(&self.pool.0.workspace.fresh.with_folders(|_| true), since)?
        {
            remove(&self.path().join(file.as_path()))?;
            let folders = file
                .as_path()
                .ancestors()
                .skip(1)
                .filter(|up| !up.as_os_str().is_empty());
            let _ = folders
                .map(|up| self.path().join(up))
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// The ignored files that match `patterns` and were written after `since`, copies aside.
    pub fn ignored_files(&self, patterns: &PatternSet, since: SystemTime) -> Result<Vec<RepoPath>> {
        let (repo, slot) = (&self.pool.0.repo, self.slot());
        let mut places = Vec::new();
        for prefix in patterns.prefixes() {
            let tracked = match &slot.state.tree {
                Some(tree) => repo
                    .entry(tree, prefix.as_bytes())?
                    .is_some_and(|entry| !entry.is_folder()),
                None => false,
            };
            if !tracked && fs::symlink_metadata(self.path().join(prefix.as_path())).is_ok() {
                places.push(Path::new(".").join(prefix.as_path()));
            }
        }
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let git = slot
            .git(repo, "ls-files")?
            .args(["-z", "--others", "--ignored"]);
        let listing = git.args(["--exclude-standard", "--"]).args(places).run()?;
        let is_new = |file: &RepoPath| {
            // The time of the inode's change, since installers back-date their files.
            let about = fs::symlink_metadata(self.path().join(file.as_path()));
            about.is_ok_and(|about| {
                let changed =
                    Duration::new(about.ctime().unsigned_abs(), about.ctime_nsec() as u32);
                !about.is_dir() && SystemTime::UNIX_EPOCH + changed > since
            })
        };
        let files =
            items(&listing).filter(|file| !slot.state.copied.iter().any(|copy| copy == file));
        Ok(files
            .map(RepoPath::new)
            .filter(|file| patterns.matches(file) && is_new(file))
            .collect())
    }
}
