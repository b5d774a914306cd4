//! A lock that git processes inherit.
//!
//! A git that fleet has started goes on to its end when fleet is killed, which is safer than cutting
//! it short. Whoever comes next must wait for it, or would act on a state that is about to change.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::error::At;
use super::{GitError, Result};

const PATIENCE: Duration = Duration::from_secs(30);
const BETWEEN_TRIES: Duration = Duration::from_millis(10);

pub struct GitLock(File);

impl GitLock {
    /// Waits until no git of an earlier holder is left. The caller must have some other lock that
    /// keeps a live fleet away.
    pub(super) fn take(path: &Path) -> Result<Self> {
        let began = Instant::now();
        loop {
            match try_lock(path)? {
                Some(file) => return Ok(Self(file)),
                None if began.elapsed() < PATIENCE => sleep(BETWEEN_TRIES),
                None => return Err(GitError::StillRunning(path.into())),
            }
        }
    }

    pub(super) fn share(&self) -> Result<File> {
        self.0.try_clone().map_err(GitError::Spawn)
    }
}

/// The file, made if need be and locked, unless another has it.
pub(super) fn try_lock(path: &Path) -> Result<Option<File>> {
    let mut options = File::options();
    let file = options.read(true).append(true).create(true).open(path);
    let file = file.at(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}
