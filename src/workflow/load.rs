//! Finding and reading a workflow.

use std::path::{Path, PathBuf};

use super::{Diagnostics, Workflow};

/// Looks for `fleet.yaml` or `fleet.yml` from `cwd` up to `root`.
pub fn find(_cwd: &Path, _root: &Path) -> Option<PathBuf> {
    todo!()
}

/// The JSON Schema of a workflow file.
pub fn schema() -> serde_json::Value {
    todo!()
}

impl Workflow {
    /// Reads a workflow with no errors. `overrides` are the `--var`s.
    pub fn load(
        _file: &Path,
        _root: &Path,
        _overrides: &[(String, String)],
    ) -> Result<Self, Diagnostics> {
        todo!()
    }

    /// As [`load`](Self::load), for text that need not be on disk.
    pub fn from_source(
        _text: &str,
        _file: &Path,
        _root: &Path,
        _overrides: &[(String, String)],
    ) -> Result<Self, Diagnostics> {
        todo!()
    }

    /// Reads as much as can be read, so that later checks can report their findings in the same
    /// go. Every task is kept, less its broken keys. The findings include the warnings. If they
    /// include an error, the workflow is only fit for more checking.
    pub fn read(
        _file: &Path,
        _root: &Path,
        _overrides: &[(String, String)],
    ) -> (Option<Self>, Diagnostics) {
        todo!()
    }

    /// As [`read`](Self::read), for text that need not be on disk.
    pub fn read_source(
        _text: &str,
        _file: &Path,
        _root: &Path,
        _overrides: &[(String, String)],
    ) -> (Option<Self>, Diagnostics) {
        todo!()
    }
}
