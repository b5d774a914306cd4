//! The right to change a workflow's state. It is a file lock, so it dies with its process.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use super::{Error, Project, Result};
use crate::git::Repo;
use crate::model::{WorkflowName, slug};

/// Asking whether a run is live takes the lock for a moment, and so does an order with none.
const TRIES: u32 = 30;
const BETWEEN_TRIES: Duration = Duration::from_millis(10);

pub struct RunLock {
    _file: File,
}

impl RunLock {
    pub(super) fn path(repo: &Repo, workflow: &WorkflowName, kind: &str) -> PathBuf {
        repo.state_dir()
            .join("locks")
            .join(format!("{}.{kind}", slug(workflow.as_str())))
    }

    pub(super) fn try_take(repo: &Repo, workflow: &WorkflowName) -> Result<Option<Self>> {
        let path = Self::path(repo, workflow, "run");
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        let file = made
            .and_then(|()| File::create(&path))
            .map_err(Error::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io(path)(error)),
        }
    }
}

impl Project {
    pub fn lock(&self) -> Result<RunLock> {
        for _ in 0..TRIES {
            if let Some(lock) = RunLock::try_take(&self.repo, self.name())? {
                return Ok(lock);
            }
            sleep(BETWEEN_TRIES);
        }
        Err(Error::AlreadyRunning(self.name().clone()))
    }

    /// Whether another process holds the run lock.
    pub fn is_live(&self) -> bool {
        let file = File::open(RunLock::path(&self.repo, self.name(), "run"));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
