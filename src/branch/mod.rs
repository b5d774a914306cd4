//! The result branch: what is on it, and the few ways in which it changes.

mod error;
mod fork;
mod inputs;
mod land;
mod merge;
mod merge_detection;
mod rebuild;
mod state;
mod trailer_log;
mod trailers;
pub mod work_refs;

pub use error::{BranchError, Result};
pub use inputs::InputDigests;
pub use land::{BranchHead, Candidate};
pub use merge::{MergeOutcome, MergePlan};
pub use state::BranchState;
pub use trailer_log::LandedCommit;

use crate::git::{BranchName, Repo, TreeEntry};
use crate::model::{CommitId, RepoPath, TreeId, WorkflowName};
use crate::store::LockFile;

/// Where work starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Base {
    pub commit: CommitId,
    pub branch: Option<BranchName>,
}

/// A branch that a workflow's work lands on. It holds no state: git is asked each time.
#[derive(Clone)]
pub struct Branch {
    pub repo: Repo,
    pub workflow: WorkflowName,
    /// The workflow's file, if that is in the repository.
    pub file: Option<RepoPath>,
    pub name: BranchName,
    pub base: Base,
    /// `None` where no lock file is kept.
    pub lock_path: Option<RepoPath>,
}

impl Branch {
    fn lock_in(&self, commit: &CommitId) -> Result<LockFile> {
        let Some(path) = &self.lock_path else {
            return Ok(LockFile::default());
        };
        let Some(bytes) = self.repo.read_file(&self.repo.tree_of(commit)?, path)? else {
            return Ok(LockFile::default());
        };
        LockFile::parse(&bytes).map_err(|problem| {
            let place = match &self.base.branch {
                Some(branch) if *commit == self.base.commit => format!("on `{branch}`"),
                _ => format!("in commit {}", commit.short()),
            };
            BranchError::lock(path, place, problem)
        })
    }

    /// `tree` with `lock` as its lock file, or with none if that lists nothing.
    fn with_lock(&self, tree: &TreeId, lock: &LockFile) -> Result<TreeId> {
        let Some(path) = &self.lock_path else {
            return Ok(tree.clone());
        };
        let blob = (!lock.is_empty()).then(|| self.repo.write_blob(lock.to_string().as_bytes()));
        let entry = blob.transpose()?.map(TreeEntry::file);
        Ok(self.repo.edit(tree, [(path, entry.as_ref())])?)
    }

    /// What `tip` has changed since it left the base, less the lock file.
    pub fn whole_diff(&self, tip: &CommitId) -> Result<String> {
        let fork = self
            .repo
            .merge_base(&self.base.commit, tip)?
            .unwrap_or_else(|| self.base.commit.clone());
        Ok(self
            .repo
            .patch(self.content(&fork)?.as_str(), self.content(tip)?.as_str())?)
    }

    /// A commit's files without the lock file, which is merged by entries and never by lines.
    fn content(&self, commit: &CommitId) -> Result<TreeId> {
        self.with_lock(&self.repo.tree_of(commit)?, &LockFile::default())
    }
}
