//! A lock that git processes inherit.
//!
//! A git that fleet has started goes on to its end when fleet is killed, which is safer than cutting
//! it short. Whoever comes next must wait for it, or would act on a state that is about to change.

use std::fs::File;
use std::path::Path;

use parking_lot::Mutex;

use super::error::At;
use super::server::Server;
use super::{GitError, Result};
use crate::process::wait_for_lock;

pub(super) struct GitLock(File);

/// Held by a fleet that may change refs or the checkout, and by the git processes that do it.
pub struct ChangeLock {
    /// Before `lock`, which it holds too.
    pub(super) updater: Mutex<Option<Server>>,
    pub(super) lock: GitLock,
}

impl GitLock {
    /// Waits until no git of an earlier holder is left. The caller must have some other lock that
    /// keeps a live fleet away.
    pub(super) fn take(path: &Path) -> Result<Self> {
        let file = wait_for_lock(path).at(path)?;
        file.map(Self)
            .ok_or_else(|| GitError::StillRunning(path.into()))
    }

    pub(super) fn share(&self) -> Result<File> {
        self.0.try_clone().map_err(GitError::Spawn)
    }
}
