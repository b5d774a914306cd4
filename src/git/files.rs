//! A tree as the source of files that a workflow is expanded against.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::{GitError, Repo, Result};
use crate::graph::Files;
use crate::model::{RepoPath, TreeId};

pub struct TreeFiles {
    repo: Repo,
    tree: TreeId,
    paths: OnceLock<Vec<RepoPath>>,
    failure: Mutex<Option<GitError>>,
}

impl TreeFiles {
    pub fn new(repo: Repo, tree: TreeId) -> Self {
        Self {
            repo,
            tree,
            paths: OnceLock::new(),
            failure: Mutex::default(),
        }
    }

    /// Fails if git failed since the last call. [`Files`] has no way to say so, and a failure must
    /// not pass for an empty folder.
    pub fn check(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    /// Keeps a failure for [`Self::check`].
    pub fn noting<T: Default>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| {
            *self.failure.lock() = Some(error);
            T::default()
        })
    }
}

impl Files for TreeFiles {
    fn paths(&self) -> &[RepoPath] {
        self.paths.get_or_init(|| {
            let files = self.noting(self.repo.all_files(&self.tree)).into_iter();
            files.map(|(path, _)| path).collect()
        })
    }

    fn names_in(&self, folder: &RepoPath) -> Vec<Vec<u8>> {
        self.noting(self.repo.names_in(&self.tree, folder.as_bytes()))
    }

    fn is_dir(&self, path: &RepoPath) -> bool {
        let entry = self.noting(self.repo.entry(&self.tree, path.as_bytes()));
        entry.is_some_and(|entry| entry.is_folder())
    }

    fn read(&self, path: &RepoPath) -> Option<Vec<u8>> {
        self.noting(self.repo.read_file(&self.tree, path))
    }
}
