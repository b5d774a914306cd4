//! The pool of worktrees: made on demand, kept between runs and shared by a repository's workflows.

mod capture;
mod disk;
mod head;
mod inventory;
mod slot;
mod submodules;
mod untracked;
mod worktree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use etcetera::BaseStrategy;

use super::objects::locked;
use super::{GitError, Line, Repo, Result};
use crate::model::{Digest, RepoPath, TaskId, WorkflowName, slug};
use crate::workflow::Workspace;

pub use capture::Capture;
pub use inventory::{PoolEntry, worktrees};
pub use slot::Claim;
use slot::Slot;
pub use worktree::Worktree;

/// How many worktrees past the concurrency may be made to leave failed tasks' worktrees alone.
const SPARE: usize = 2;

const SCRATCH: &str = "scratch";

/// For each `setup` step that has `inputs`, the digest of those files.
pub type SetupState = BTreeMap<String, Option<Digest>>;

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    repo: Repo,
    workspace: Workspace,
    home: PathBuf,
    capacity: usize,
    shelf: Mutex<Shelf>,
    /// The files that `workspace.copy` names in the user's checkout.
    copies: OnceLock<Vec<RepoPath>>,
}

#[derive(Default)]
struct Shelf {
    /// Those given back last are at the end.
    idle: Vec<Slot>,
    leased: usize,
}

impl Pool {
    /// Opens the pool for a run of `concurrency` tasks at once. No worktree is made yet.
    pub fn open(repo: &Repo, workspace: &Workspace, concurrency: usize) -> Result<Self> {
        let idle = Slot::all(repo);
        Ok(Self(Arc::new(Shared {
            repo: repo.clone(),
            workspace: workspace.clone(),
            home: Self::home(repo, workspace.root.as_deref())?,
            capacity: concurrency + SPARE,
            shelf: Mutex::new(Shelf { idle, leased: 0 }),
            copies: OnceLock::new(),
        })))
    }

    /// The folder in which this repository's new worktrees are made.
    pub fn home(repo: &Repo, configured: Option<&Path>) -> Result<PathBuf> {
        let root = match configured {
            Some(root) => repo.root().join(root),
            None => {
                let folders = etcetera::base_strategy::Xdg::new().ok();
                let state = folders.and_then(|folders| folders.state_dir());
                state.ok_or(GitError::NoHome)?.join("fleet/worktrees")
            }
        };
        let resolved = root.ancestors().find_map(|existing| {
            let rest = root.strip_prefix(existing).ok()?;
            Some(existing.canonicalize().ok()?.join(rest))
        });
        let root = resolved.unwrap_or(root);
        if root.starts_with(repo.root()) {
            return Err(GitError::PoolInCheckout(root));
        }
        let name = repo
            .root()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let identity = Digest::of(repo.common_dir().as_os_str().as_encoded_bytes());
        Ok(root.join(format!("{}-{identity}", slug(&name))))
    }

    /// The best worktree for `line`, with whatever was in it safely in a ref: the line's own, else
    /// a free one (whose setup fits, if possible), else a new one, and last a failed task's.
    pub fn lease(&self, line: Option<&Line>, setup: &SetupState) -> Result<Worktree> {
        loop {
            let chosen = self.take(line, setup)?;
            let own = chosen.is_held_by(line);
            let mut worktree = Worktree::new(self.clone(), chosen);
            match worktree.secure() {
                Err(error) if own || error.is_out_of_space() => return Err(error),
                // It stays set aside, and the next best is tried.
                Err(_) => {}
                Ok(()) if worktree.is_set_aside() && !own => {}
                Ok(()) => return Ok(worktree),
            }
        }
    }

    fn take(&self, line: Option<&Line>, setup: &SetupState) -> Result<Slot> {
        let Shared {
            repo,
            workspace,
            home,
            capacity,
            shelf,
            ..
        } = &*self.0;
        let mut shelf = locked(shelf);
        let usable = |slot: &Slot| !slot.state.set_aside && slot.state.root == workspace.root;
        let slot = loop {
            let may_grow =
                shelf.leased + shelf.idle.iter().filter(|slot| usable(slot)).count() < *capacity;
            let rank = |slot: &Slot| match &slot.state {
                _ if slot.is_held_by(line) => Some(0),
                _ if !usable(slot) => None,
                state if state.kept => (!may_grow).then_some(3),
                state => Some(if state.setup == *setup { 1 } else { 2 }),
            };
            let ranked = shelf
                .idle
                .iter()
                .enumerate()
                .filter_map(|(at, slot)| Some((rank(slot)?, at)));
            let Some((_, best)) = ranked.min() else {
                break Slot::create(repo, home, workspace.root.clone())?;
            };
            let mut slot = shelf.idle.remove(best);
            // One that another run holds is forgotten for the rest of this one.
            if slot.claim(repo)? == Claim::Taken {
                break slot;
            }
        };
        shelf.leased += 1;
        Ok(slot)
    }

    /// Captures the worktree that `line` last worked in. Says whether there still is one.
    pub fn rescue(&self, line: &Line) -> Result<bool> {
        let mut shelf = locked(&self.0.shelf);
        let Some(at) = shelf
            .idle
            .iter()
            .position(|slot| slot.is_held_by(Some(line)))
        else {
            return Ok(false);
        };
        if shelf.idle[at].claim(&self.0.repo)? != Claim::Taken {
            shelf.idle.remove(at);
            return Ok(false);
        }
        let slot = &mut shelf.idle[at];
        if !slot.is_held_by(Some(line)) {
            return Ok(false);
        }
        slot.secure(&self.0.repo)?;
        slot.state.kept = true;
        Ok(true)
    }

    /// A folder for a task's brief and its agent's settings. It is beside the worktrees, so that its
    /// path does not lead an agent to the user's checkout.
    pub fn scratch(&self, workflow: &WorkflowName, task: &TaskId) -> PathBuf {
        self.0
            .home
            .join(SCRATCH)
            .join(slug(workflow.as_str()))
            .join(slug(task.as_str()))
    }

    fn give_back(&self, slot: Slot) {
        let mut shelf = locked(&self.0.shelf);
        shelf.leased -= 1;
        shelf.idle.push(slot);
    }
}
