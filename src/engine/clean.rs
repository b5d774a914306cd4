//! `fleet clean`: giving back the disk that the pool takes.

use std::path::PathBuf;
use std::thread;

use super::{Result, RunLock};
use crate::git::Repo;
use crate::model::TaskId;
use crate::model::WorkRef;
use crate::store::Store;
use crate::worktree::{self, Claim, WorktreeInfo};

pub struct CleanedWorktree {
    pub path: PathBuf,
    pub bytes: u64,
    /// Why it is still there, if it is.
    pub kept: Option<KeptBecause>,
}

pub enum KeptBecause {
    InUse,
    /// It has the work of a task that is not finished.
    Unfinished(TaskId),
    /// It holds something that no ref can, such as a nested repository.
    CannotCapture,
}

/// Removes the worktrees that fleet made for any workflow of the repository, each once it has been
/// captured. With `unfinished_too`, those of unfinished tasks go as well.
pub fn clean(repo: &Repo, unfinished_too: bool) -> Result<Vec<CleanedWorktree>> {
    let mut entries = worktree::worktrees(repo);
    let cleaned = thread::scope(|scope| {
        let jobs: Vec<_> = (entries.iter_mut())
            .map(|entry| scope.spawn(move || clean_one(repo, entry, unfinished_too)))
            .collect();
        jobs.into_iter()
            .filter_map(|job| job.join().expect("it does not panic").transpose())
            .collect::<Result<_>>()
    })?;
    if !RunLock::is_any_held(repo) {
        entries.iter().try_for_each(|entry| entry.remove_home())?;
    }
    Ok(cleaned)
}

/// `None` if it was gone already.
fn clean_one(
    repo: &Repo,
    entry: &mut WorktreeInfo,
    unfinished_too: bool,
) -> Result<Option<CleanedWorktree>> {
    let (path, bytes) = (entry.path().to_owned(), entry.bytes());
    let kept = match (entry.claim()?, entry.holder()) {
        (Claim::Gone, _) => return Ok(None),
        (Claim::InUse, _) => Some(KeptBecause::InUse),
        (Claim::Taken, Some(line)) if !unfinished_too && is_unfinished(repo, line)? => {
            Some(KeptBecause::Unfinished(line.task.clone()))
        }
        (Claim::Taken, _) => (!entry.remove(saver(repo))?).then_some(KeptBecause::CannotCapture),
    };
    Ok(Some(CleanedWorktree { path, bytes, kept }))
}

pub(crate) fn saver(repo: &Repo) -> worktree::Saver {
    let repo = repo.clone();
    std::sync::Arc::new(move |unsaved| crate::branch::work_refs::save(&repo, &unsaved))
}

fn is_unfinished(repo: &Repo, line: &WorkRef) -> Result<bool> {
    let records = Store::peek(&repo.state_dir()).and_then(|store| store.records(&line.workflow));
    let mut records = match records {
        // Nothing says that it is finished.
        Err(error) if error.is_damage() => return Ok(true),
        records => records?,
    };
    let progress = records.remove(&line.task).and_then(|it| it.progress);
    Ok(progress.is_some_and(|progress| progress.line == line.number))
}
