//! Which paths a task may change.

use std::fmt;
use std::sync::Arc;

use super::files::BaseFiles;
use super::{Graph, TaskIx};
use crate::model::RepoPath;
use crate::pattern::PatternSet;

/// The paths that one task's agent or command may change. Cheap to clone.
#[derive(Clone)]
pub struct Scope {
    owns: PatternSet,
    shares: PatternSet,
    base: Arc<BaseFiles>,
}

impl Scope {
    pub fn allows(&self, path: &RepoPath) -> bool {
        self.base.grants(&self.owns, path) || self.is_shared(path)
    }

    pub fn is_shared(&self, path: &RepoPath) -> bool {
        self.base.grants(&self.shares, path)
    }

    pub fn owns(&self) -> &PatternSet {
        &self.owns
    }

    /// Its `owns` and then its `shares`, to show.
    pub fn patterns(&self) -> Vec<String> {
        self.owns
            .texts()
            .chain(self.shares.texts())
            .map(String::from)
            .collect()
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(&self.patterns()).finish()
    }
}

impl BaseFiles {
    /// Whether `patterns` give a task this path. None gives a lock file, and only its literal path
    /// gives the workflow or a template, so that no agent rewrites its own orders by accident.
    pub fn grants(&self, patterns: &PatternSet, path: &RepoPath) -> bool {
        patterns.matches(path)
            && !self.is_lock(path)
            && (!self.is_source(path) || patterns.literals().any(|named| named == *path))
    }
}

impl Graph {
    pub fn scope(&self, task: TaskIx) -> Scope {
        Scope {
            owns: self[task].owns.clone(),
            shares: self[task].shares.clone(),
            base: Arc::clone(&self.base),
        }
    }
}
