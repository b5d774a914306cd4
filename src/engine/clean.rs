//! `fleet clean`: giving back the disk that the pool takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use serde::{Serialize, Serializer};

use super::{Result, RunLock};
use crate::branch::work_refs;
use crate::git::Repo;
use crate::model::{TaskId, WorkRef};
use crate::store::Store;
use crate::worktree::{self, Claim, WorktreeInfo};

#[derive(Serialize)]
pub struct CleanedWorktree {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub bytes: u64,
    /// Why it is still there, if it is.
    pub kept: Option<KeptBecause>,
}

#[derive(Debug, thiserror::Error)]
pub enum KeptBecause {
    #[error("a live run is using it")]
    InUse,
    #[error("it has the unfinished work of `{0}`; `--all` removes it too")]
    Unfinished(TaskId),
    #[error(
        "it holds something that a ref cannot, such as a nested repository; save that, and delete the folder"
    )]
    CannotCapture,
}

impl Serialize for KeptBecause {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

fn lossy<S: Serializer>(path: &Path, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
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
    let refs = repo.clone();
    let saver = Arc::new(move |unsaved| work_refs::save(&refs, &unsaved));
    let kept = match (entry.claim()?, entry.holder()) {
        (Claim::Gone, _) => return Ok(None),
        (Claim::InUse, _) => Some(KeptBecause::InUse),
        (Claim::Taken, Some(holder)) if !unfinished_too && is_unfinished(repo, holder)? => {
            Some(KeptBecause::Unfinished(holder.task.clone()))
        }
        (Claim::Taken, _) => (!entry.remove(saver)?).then_some(KeptBecause::CannotCapture),
    };
    Ok(Some(CleanedWorktree { path, bytes, kept }))
}

fn is_unfinished(repo: &Repo, holder: &WorkRef) -> Result<bool> {
    let records = Store::peek(&repo.state_dir()).and_then(|store| store.records(&holder.workflow));
    let records = match records {
        // Nothing says that it is finished.
        Err(error) if error.is_damage() => return Ok(true),
        records => records?,
    };
    let progress = records.get(&holder.task).and_then(|it| it.progress());
    Ok(progress.is_some_and(|it| it.ref_number == holder.number))
}
