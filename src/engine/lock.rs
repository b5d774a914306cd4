//! The right to change a workflow's state. It is a file lock, so it dies with its process.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use super::{Error, Project, Result};
use crate::git::{GitLock, Repo};
use crate::model::{WorkflowName, slug};

const FOLDER: &str = "locks";

/// `is_live`, and an order given with no live run, hold the lock for a moment, so taking it is retried.
const TRIES: u32 = 30;
const BETWEEN_TRIES: Duration = Duration::from_millis(10);

pub struct RunLock {
    /// Declared first, so that it is released before another process can take the file's lock.
    _changes: Arc<GitLock>,
    _file: File,
}

impl RunLock {
    pub(super) fn path(repo: &Repo, workflow: &WorkflowName, kind: &str) -> PathBuf {
        let name = format!("{}.{kind}", slug(workflow.as_str()));
        repo.state_dir().join(FOLDER).join(name)
    }

    /// Whether any workflow of the repository is being run.
    pub(super) fn is_any_held(repo: &Repo) -> bool {
        let locks = fs::read_dir(repo.state_dir().join(FOLDER));
        let mut locks = locks.into_iter().flatten().flatten();
        locks.any(|lock| is_held(&lock.path()))
    }

    pub(super) fn is_held(repo: &Repo, workflow: &WorkflowName) -> bool {
        is_held(&Self::path(repo, workflow, "run"))
    }

    pub(super) fn try_take(repo: &Repo, workflow: &WorkflowName) -> Result<Option<Self>> {
        let path = Self::path(repo, workflow, "run");
        fs::create_dir_all(repo.state_dir().join(FOLDER)).map_err(Error::io(&path))?;
        let file = File::create(&path).map_err(Error::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self {
                _changes: repo.lock_changes(&Self::path(repo, workflow, "git"))?,
                _file: file,
            })),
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
        RunLock::is_held(&self.repo, self.name())
    }
}

fn is_held(path: &Path) -> bool {
    let file = File::open(path);
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
