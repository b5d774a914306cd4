//! `fleet clean`: giving back the disk that the pool takes.

use std::path::PathBuf;

use super::Result;
use crate::git::{self, Line, PoolEntry, Repo};
use crate::model::TaskId;
use crate::store::Store;

pub struct Cleaned {
    pub path: PathBuf,
    pub bytes: u64,
    /// Why it is still there, if it is.
    pub kept: Option<Kept>,
}

pub enum Kept {
    InUse,
    /// It has the work of a task that is not finished.
    Unfinished(TaskId),
    /// It holds something that no ref can, such as a nested repository.
    CannotCapture,
}

/// Removes the worktrees that fleet made for any workflow of the repository, each once it has been
/// captured. With `unfinished_too`, those of unfinished tasks go as well.
pub fn clean(repo: &Repo, unfinished_too: bool) -> Result<Vec<Cleaned>> {
    let store = Store::peek(&repo.state_dir())?;
    let is_unfinished = |line: &Line| -> Result<bool> {
        let progress = store
            .records(&line.workflow)?
            .remove(&line.task)
            .and_then(|record| record.progress);
        Ok(progress.is_some_and(|progress| progress.line == line.number))
    };
    let clean_one = |mut entry: PoolEntry| {
        let (path, bytes) = (entry.path().to_owned(), entry.bytes());
        let kept = if !entry.claim(repo)? {
            Some(Kept::InUse)
        } else if let Some(line) = entry.holder().filter(|_| !unfinished_too)
            && is_unfinished(line)?
        {
            Some(Kept::Unfinished(line.task.clone()))
        } else {
            (!entry.remove(repo)?).then_some(Kept::CannotCapture)
        };
        Ok(Cleaned { path, bytes, kept })
    };
    git::worktrees(repo).into_iter().map(clean_one).collect()
}
