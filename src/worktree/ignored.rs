//! The files of a worktree that git ignores, and which of them setup made.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::Worktree;
use super::disk::{remove, write_json};
use crate::git::{At, Result, items};
use crate::model::{Digest, RepoPath};
use crate::pattern::PatternSet;

/// Ignored files, each with the inode, size and times that any write to it changes.
#[derive(Default)]
pub struct IgnoredFiles(BTreeMap<RepoPath, (u64, u64, [i64; 4])>);

impl IgnoredFiles {
    /// The files that were made or written since `earlier` was listed.
    pub fn written_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a RepoPath> {
        let is_written = |path: &&RepoPath| earlier.0.get(*path) != self.0.get(*path);
        self.0.keys().filter(is_written)
    }
}

/// The files under `workspace.fresh` that a setup step with `inputs` made. That step does not run
/// before every task, so they must stay: `**/dist/` must not gut `node_modules`.
#[derive(Serialize, Deserialize)]
struct SetupFiles {
    /// The `fresh` patterns that `files` is complete for.
    patterns: Vec<String>,
    files: Vec<(BString, Digest)>,
}

impl Worktree {
    /// The ignored files that match `patterns`, copies aside.
    pub fn ignored_files(&self, patterns: &PatternSet) -> Result<IgnoredFiles> {
        let (repo, entry) = (&self.pool.0.repo, self.entry());
        let about = |path: &RepoPath| fs::symlink_metadata(self.path().join(path.as_path())).ok();
        let mut places = Vec::new();
        for prefix in patterns.prefixes() {
            let is_tracked = match &entry.record.tree {
                Some(tree) => repo
                    .entry(tree, prefix.as_bytes())?
                    .is_some_and(|it| !it.is_folder()),
                None => false,
            };
            if !is_tracked && about(&prefix).is_some() {
                places.push(Path::new(".").join(prefix.as_path()));
            }
        }
        if places.is_empty() {
            return Ok(IgnoredFiles::default());
        }
        let git = entry.git("ls-files -z --others --ignored --exclude-standard --")?;
        let listing = git.args(places).run()?;
        let stamped = |path: RepoPath| {
            let it = about(&path).filter(|it| !it.is_dir() && patterns.matches(&path))?;
            let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
            Some((path, (it.ino(), it.len(), times)))
        };
        let files = items(&listing).filter(|file| !entry.record.is_copy(file));
        let files = files.map(RepoPath::new).filter_map(stamped);
        Ok(IgnoredFiles(files.collect()))
    }

    /// The ignored files that `workspace.fresh` names.
    pub fn fresh_files(&self) -> Result<IgnoredFiles> {
        self.ignored_files(&self.workspace.fresh.with_folders(|_| true))
    }

    /// Removes what `workspace.fresh` names, except the files that are as setup made them. If any of
    /// those has changed or gone, setup is due again.
    pub(super) fn remove_stale_files(&mut self) -> Result<()> {
        if self.workspace.fresh.is_empty() {
            return Ok(());
        }
        let (present, recorded) = (self.fresh_files()?.0, self.setup_files());
        let mut intact = BTreeMap::new();
        for (path, digest) in recorded.iter().flatten() {
            if present.contains_key(path) && self.digest_of(path)? == *digest {
                intact.insert(path.clone(), *digest);
            }
        }
        // With no record, any of these files may be setup's.
        if recorded.map_or(!present.is_empty(), |files| files.len() > intact.len()) {
            let entry = self.entry_mut();
            entry.record.setup.clear();
            entry.save()?;
        }
        for path in present.keys().filter(|path| !intact.contains_key(*path)) {
            remove(&self.path().join(path.as_path()))?;
            let folders: Vec<RepoPath> = path.folders().map(RepoPath::new).collect();
            let remove_empty = |it: &RepoPath| fs::remove_dir(self.path().join(it.as_path()));
            // A folder that still has files ends the climb.
            let _ = folders.iter().rev().try_for_each(remove_empty);
        }
        self.save_setup_files(intact)
    }

    /// Records the files that a setup step has made, given [`Self::fresh_files`] from before it.
    pub fn record_setup_files(&self, before: &IgnoredFiles) -> Result<()> {
        let Some(mut files) = self.setup_files() else {
            return remove(&self.setup_files_path());
        };
        let after = self.fresh_files()?;
        files.retain(|path, _| after.0.contains_key(path));
        for path in after.written_since(before) {
            files.insert(path.clone(), self.digest_of(path)?);
        }
        self.save_setup_files(files)
    }

    /// `None` if nothing is recorded for this workflow's `fresh`.
    fn setup_files(&self) -> Option<BTreeMap<RepoPath, Digest>> {
        let record = fs::read(self.setup_files_path()).ok()?;
        let SetupFiles { patterns, files } = serde_json::from_slice(&record).ok()?;
        let files = files.iter().map(|(path, it)| (RepoPath::new(path), *it));
        (self.workspace.fresh.texts().eq(&patterns)).then(|| files.collect())
    }

    fn save_setup_files(&self, files: BTreeMap<RepoPath, Digest>) -> Result<()> {
        let patterns = self.workspace.fresh.texts().map(String::from).collect();
        let row = |(path, digest): (RepoPath, _)| (path.as_bytes().into(), digest);
        let files = files.into_iter().map(row).collect();
        write_json(&self.setup_files_path(), &SetupFiles { patterns, files })
    }

    fn setup_files_path(&self) -> PathBuf {
        self.entry().dir.join("setup-files-v1.json")
    }

    /// The digest of a file's content, or of a link's target.
    fn digest_of(&self, path: &RepoPath) -> Result<Digest> {
        let file = self.path().join(path.as_path());
        match fs::read_link(&file) {
            Ok(target) => Ok(Digest::of(target.as_os_str().as_encoded_bytes())),
            Err(_) => fs::File::open(&file).and_then(Digest::of_reader).at(&file),
        }
    }
}
