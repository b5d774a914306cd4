//! The environment of a child.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use tokio::process::Command;

/// The variables that point git at one repository, as they are set when fleet runs from a hook.
///
/// This is `git rev-parse --local-env-vars`, less the two that carry the user's configuration,
/// which git itself keeps when it enters another repository.
pub const GIT_REPOSITORY_VARS: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// fleet's own environment, less what is not text.
pub fn unicode_vars() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Changes on top of fleet's own environment.
#[derive(Debug, Clone, Default)]
pub struct Env {
    changes: BTreeMap<OsString, Option<OsString>>,
}

impl Env {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> &mut Self {
        self.changes.insert(name.into(), Some(value.into()));
        self
    }

    pub fn unset(&mut self, name: impl Into<OsString>) -> &mut Self {
        self.changes.insert(name.into(), None);
        self
    }

    /// Whether the variable is given a value here, and is not merely inherited.
    pub fn sets(&self, name: &str) -> bool {
        matches!(self.changes.get(OsStr::new(name)), Some(Some(_)))
    }

    /// The value that a child would see.
    pub fn get(&self, name: &str) -> Option<OsString> {
        match self.changes.get(OsStr::new(name)) {
            Some(changed) => changed.clone(),
            None => std::env::var_os(name),
        }
    }

    pub(super) fn apply(&self, command: &mut Command, dir: &Path) {
        for name in GIT_REPOSITORY_VARS {
            command.env_remove(name);
        }
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // Some programs believe `PWD` over their real working folder.
        command.current_dir(dir).env("PWD", dir);
    }
}
