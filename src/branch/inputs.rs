//! Digests of the files that a task reads.

use std::collections::HashMap;

use crate::git::{Repo, Result, TreeEntry};
use crate::model::{Digest, Hasher, RepoPath, TreeId};
use crate::pattern::PatternSet;
use crate::store::LockFile;

/// Answers questions about one tree, and remembers: many tasks read the same files.
pub struct InputDigests {
    repo: Repo,
    tree: TreeId,
    all_files: Option<Vec<(RepoPath, TreeEntry)>>,
    digests: HashMap<Vec<String>, Option<Digest>>,
    changes: HashMap<TreeId, Vec<RepoPath>>,
}

impl InputDigests {
    pub fn new(repo: &Repo, tree: TreeId) -> Self {
        Self {
            repo: repo.clone(),
            tree,
            all_files: None,
            digests: HashMap::new(),
            changes: HashMap::new(),
        }
    }

    /// A digest of the files that match, lock files aside. `None` when there are none.
    pub fn digest(&mut self, patterns: &PatternSet) -> Result<Option<Digest>> {
        let texts: Vec<String> = patterns.texts().map(String::from).collect();
        if let Some(digest) = self.digests.get(&texts) {
            return Ok(*digest);
        }
        let prefixes = patterns.prefixes();
        let mut nearby = Vec::new();
        if prefixes.iter().any(|prefix| prefix.as_bytes().is_empty()) {
            if self.all_files.is_none() {
                self.all_files = Some(self.repo.all_files(&self.tree)?);
            }
        } else if self.all_files.is_none() {
            for prefix in prefixes {
                nearby.extend(self.repo.files_at(&self.tree, prefix.as_bytes())?);
            }
            nearby.sort_by(|a, b| a.0.cmp(&b.0));
        }
        let mut hasher = None::<Hasher>;
        for (path, entry) in
            patterns.select_by(self.all_files.as_ref().unwrap_or(&nearby), |file| &file.0)
        {
            if !self.is_lock_file(path, Some(entry))? {
                let hasher = hasher.get_or_insert_default();
                hasher
                    .field(path.as_bytes())
                    .field(entry.mode.to_be_bytes())
                    .field(entry.id.as_str());
            }
        }
        let digest = hasher.map(|hasher| hasher.finish());
        self.digests.insert(texts, digest);
        Ok(digest)
    }

    /// The files that match and are not as they were in `earlier`, lock files aside.
    pub fn changed_since(
        &mut self,
        earlier: &TreeId,
        patterns: &PatternSet,
    ) -> Result<Vec<RepoPath>> {
        if !self.changes.contains_key(earlier) {
            let mut paths = Vec::new();
            for change in self.repo.diff(earlier, &self.tree)? {
                if !self.is_lock_file(&change.path, change.new.as_ref().or(change.old.as_ref()))? {
                    paths.push(change.path);
                }
            }
            self.changes.insert(earlier.clone(), paths);
        }
        Ok(patterns.select(&self.changes[earlier]).cloned().collect())
    }

    /// Any workflow's lock file. The name does not tell: `pubspec.lock` is beside `pubspec.yaml`.
    fn is_lock_file(&self, path: &RepoPath, entry: Option<&TreeEntry>) -> Result<bool> {
        match entry.filter(|entry| entry.is_blob() && path.as_bytes().ends_with(b".lock")) {
            Some(entry) => Ok(LockFile::has_header(&self.repo.read_blob(&entry.id)?)),
            None => Ok(false),
        }
    }
}
