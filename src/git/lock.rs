//! A lock that git processes inherit.
//!
//! A git that fleet has started goes on to its end when fleet is killed, which is safer than cutting
//! it short. Whoever comes next must wait for it, or would act on a state that is about to change.

use std::fs::File;
use std::path::Path;

use super::error::At;
use super::{GitError, Result};
use crate::process::wait_for_lock;

pub struct GitLock(File);

impl GitLock {
    /// Waits until no git of an earlier holder is left. The caller must have some other lock that
    /// keeps a live fleet away.
    pub fn take(path: &Path) -> Result<Self> {
        let file = wait_for_lock(path).at(path)?;
        file.map(Self)
            .ok_or_else(|| GitError::StillRunning(path.into()))
    }

    pub(super) fn share(&self) -> Result<File> {
        self.0.try_clone().map_err(GitError::Spawn)
    }
}
