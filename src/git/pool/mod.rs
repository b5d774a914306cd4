//! The pool of worktrees: made on demand, kept between runs and shared by a repository's workflows.

mod capture;
mod conversions;
mod copies;
mod disk;
mod growth;
mod head;
mod ignored;
mod inventory;
mod moving;
mod shelf;
mod slot;
mod submodules;
mod worktree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;

use super::{GitError, Line, Repo, Result};
use crate::model::{Digest, RepoPath, TaskId, WorkflowName, slug};
use crate::workflow::Workspace;

pub use capture::Capture;
pub use ignored::IgnoredFiles;
pub use inventory::{PoolEntry, worktrees};
use shelf::Shelf;
pub use slot::Claim;
use slot::Slot;
use worktree::Role;
pub use worktree::Worktree;

/// How often a job that waits for a worktree asks whether one should be made.
const WAIT: Duration = Duration::from_millis(2);

const SCRATCH: &str = "scratch";

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// For each `setup` step that has `inputs`, the digest of those files.
pub type SetupState = BTreeMap<String, Option<Digest>>;

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    repo: Repo,
    workspace: Workspace,
    home: PathBuf,
    shelf: Mutex<Shelf>,
    given_back: Condvar,
    /// The files that `workspace.copy` names in the user's checkout.
    copies: OnceLock<Vec<RepoPath>>,
    conversions: OnceLock<Digest>,
}

impl Pool {
    /// Opens the pool for a run of `concurrency` tasks at once. No worktree is made yet.
    pub fn open(repo: &Repo, workspace: &Workspace, concurrency: usize) -> Result<Self> {
        let idle = Slot::all(repo);
        Ok(Self(Arc::new(Shared {
            repo: repo.clone(),
            workspace: workspace.clone(),
            home: Self::home(repo, workspace.root.as_deref())?,
            shelf: Mutex::new(Shelf::new(idle, concurrency, workspace.root.clone())),
            given_back: Condvar::new(),
            copies: OnceLock::new(),
            conversions: OnceLock::new(),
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

    /// The best worktree for `line`, with whatever was in it safely in a ref.
    pub fn lease(&self, line: Option<&Line>, setup: &SetupState) -> Result<Worktree> {
        loop {
            let chosen = self.take(line, setup)?;
            let own = chosen.is_held_by(line);
            let mut worktree = Worktree::new(self.clone(), chosen, Role::Job);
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
        let mut shelf = self.shelf();
        loop {
            if let Some(mut slot) = shelf.take_best(line, setup) {
                // One that another run holds is forgotten for the rest of this one.
                if slot.claim(&self.0.repo)? == Claim::Taken {
                    return Ok(lend(&mut shelf, slot));
                }
            } else if shelf.grows() {
                return Ok(lend(&mut shelf, self.new_slot()?));
            } else {
                shelf = self.wait(shelf);
            }
        }
    }

    /// A new worktree to make ready while tasks run, until the pool has `wanted`.
    pub fn lease_spare(
        &self,
        wanted: usize,
        is_called_off: impl Fn() -> bool,
    ) -> Result<Option<Worktree>> {
        let mut shelf = self.shelf();
        while shelf.at_hand() < wanted && !is_called_off() {
            if shelf.grows() {
                let slot = lend(&mut shelf, self.new_slot()?);
                shelf.is_preparing = true;
                return Ok(Some(Worktree::new(self.clone(), slot, Role::Spare)));
            }
            shelf = self.wait(shelf);
        }
        Ok(None)
    }

    fn conversions(&self) -> Result<Digest> {
        if let Some(&known) = self.0.conversions.get() {
            return Ok(known);
        }
        let digest = conversions::digest_of_settings(&self.0.repo)?;
        Ok(*self.0.conversions.get_or_init(|| digest))
    }

    fn new_slot(&self) -> Result<Slot> {
        Slot::create(&self.0.repo, &self.0.home, self.0.workspace.root.clone())
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.0.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, mut shelf: MutexGuard<'a, Shelf>) -> MutexGuard<'a, Shelf> {
        shelf.growth.count_waiting(1, Instant::now());
        let woken = self.0.given_back.wait_timeout(shelf, WAIT);
        let (mut shelf, _) = woken.unwrap_or_else(PoisonError::into_inner);
        shelf.growth.count_waiting(-1, Instant::now());
        shelf
    }

    /// Captures the worktree that `line` last worked in. Says whether there still is one.
    pub fn rescue(&self, line: &Line) -> Result<bool> {
        let mut shelf = self.shelf();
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

    fn give_back(&self, slot: Slot, role: Role) {
        let mut shelf = self.shelf();
        shelf.leased -= 1;
        shelf.is_preparing &= role != Role::Spare;
        shelf.idle.push(slot);
        self.0.given_back.notify_one();
    }
}

/// A lease begins with git at work on it.
fn lend(shelf: &mut Shelf, slot: Slot) -> Slot {
    shelf.leased += 1;
    shelf.growth.count_in_git(1, Instant::now());
    slot
}
