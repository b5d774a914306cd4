//! Which paths a task may change.

use std::sync::Arc;

use super::{Files, FilesError, Graph, TaskIx};
use crate::model::RepoPath;
use crate::pattern::PatternSet;
use crate::workflow::Workflow;

/// The paths that one task may land. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Scope {
    pub owns: PatternSet,
    shares: PatternSet,
    pub save: Option<RepoPath>,
    protected: Arc<ProtectedPaths>,
}

impl Scope {
    /// Whether the task may land `path`, going by its name alone.
    pub fn covers(&self, path: &RepoPath) -> bool {
        self.protected.grants(&self.owns, path)
            || self.is_shared(path)
            || self.save.as_ref() == Some(path)
    }

    /// Like [`Self::covers`], and no other workflow's lock file is allowed either.
    pub fn allows(&self, path: &RepoPath, files: &dyn Files) -> Result<bool, FilesError> {
        Ok(self.covers(path) && !self.protected.is_lock(path, files)?)
    }

    pub fn is_shared(&self, path: &RepoPath) -> bool {
        self.protected.grants(&self.shares, path)
    }

    /// Its `owns` and then its `shares`, to show.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.owns.texts().chain(self.shares.texts())
    }
}

/// The files that are fleet's own.
#[derive(Debug)]
pub struct ProtectedPaths {
    lock: Option<RepoPath>,
    /// The workflow and its templates.
    sources: Vec<RepoPath>,
}

impl ProtectedPaths {
    /// Names that only fleet gives to a file.
    pub const LOCK_NAMES: [&str; 2] = ["**/fleet.lock", "**/*.fleet.lock"];

    pub fn of(workflow: &Workflow) -> Self {
        let sources = workflow.path.iter().chain(workflow.template_files());
        Self {
            lock: workflow.lock_path(),
            sources: sources.cloned().collect(),
        }
    }

    /// Whether `patterns` give a task this path. None gives a lock file, and only its literal path
    /// gives the workflow or a template, so that no agent rewrites its own brief by accident.
    pub fn grants(&self, patterns: &PatternSet, path: &RepoPath) -> bool {
        patterns.matches(path)
            && !self.has_lock_name(path)
            && (!self.sources.contains(path) || patterns.literals().any(|named| named == *path))
    }

    fn has_lock_name(&self, path: &RepoPath) -> bool {
        let before = path.as_bytes().strip_suffix(b"fleet.lock");
        matches!(before, Some([] | [.., b'/' | b'.'])) || self.lock.as_ref() == Some(path)
    }

    /// Whether it is the lock file of this workflow or of another.
    pub fn is_lock(&self, path: &RepoPath, files: &dyn Files) -> Result<bool, FilesError> {
        let Some(stem) = path.as_bytes().strip_suffix(b".lock") else {
            return Ok(false);
        };
        // Other tools pair a lock with a YAML file too, such as `pubspec.lock`.
        let has_tasks = |extension: &[u8]| -> Result<bool, FilesError> {
            let text = files.text(&RepoPath::new([stem, extension].concat()))?;
            Ok(text.is_some_and(|text| text.lines().any(|line| line.starts_with("tasks:"))))
        };
        Ok(self.has_lock_name(path) || has_tasks(b".yaml")? || has_tasks(b".yml")?)
    }
}

impl Graph {
    pub fn scope(&self, task: TaskIx) -> Scope {
        Scope {
            owns: self[task].owns.clone(),
            shares: self[task].shares.clone(),
            save: self[task].save.clone(),
            protected: Arc::clone(&self.protected),
        }
    }
}
