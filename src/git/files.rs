//! A tree as the source of files that a workflow is expanded against.

use std::sync::OnceLock;

use super::{GitError, Repo};
use crate::graph::{Files, FilesError};
use crate::model::{RepoPath, TreeId};

pub struct TreeFiles {
    repo: Repo,
    tree: TreeId,
    paths: OnceLock<Vec<RepoPath>>,
}

impl TreeFiles {
    pub fn new(repo: Repo, tree: TreeId) -> Self {
        let paths = OnceLock::new();
        Self { repo, tree, paths }
    }
}

impl From<GitError> for FilesError {
    fn from(error: GitError) -> Self {
        Self(error.to_string())
    }
}

impl Files for TreeFiles {
    fn paths(&self) -> Result<&[RepoPath], FilesError> {
        if let Some(paths) = self.paths.get() {
            return Ok(paths);
        }
        let files = self.repo.all_files(&self.tree)?;
        let paths = files.into_iter().map(|(path, _)| path).collect();
        Ok(self.paths.get_or_init(|| paths))
    }

    fn names_in(&self, folder: &RepoPath) -> Result<Vec<Vec<u8>>, FilesError> {
        Ok(self.repo.names_in(&self.tree, folder.as_bytes())?)
    }

    fn is_dir(&self, path: &RepoPath) -> Result<bool, FilesError> {
        let entry = self.repo.entry(&self.tree, path.as_bytes())?;
        Ok(entry.is_some_and(|entry| entry.is_folder()))
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, FilesError> {
        Ok(self.repo.read_file(&self.tree, path)?)
    }
}
