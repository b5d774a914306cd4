//! The pool of worktrees: made on demand, kept between runs and shared by a repository's workflows.

mod capture;
mod conversions;
mod copies;
mod disk;
mod entry;
mod growth;
mod head;
mod idle;
mod ignored;
mod inventory;
mod moving;
mod submodules;
mod worktree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;

use super::{GitError, Repo, Result, WorkRef};
use crate::model::{Digest, RepoPath, TaskId, WorkflowName, slug};
use crate::workflow::Workspace;

pub use capture::Capture;
pub use entry::Claim;
use entry::PoolEntry;
use idle::IdleWorktrees;
pub use ignored::IgnoredFiles;
pub use inventory::{WorktreeInfo, worktrees};
use worktree::LeaseKind;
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
    pool_state: Mutex<IdleWorktrees>,
    given_back: Condvar,
    /// The files that `workspace.copy` names in the user's checkout.
    copies: OnceLock<Vec<RepoPath>>,
    conversions: OnceLock<Digest>,
}

impl Pool {
    /// Opens the pool for a run of `concurrency` tasks at once. No worktree is made yet.
    pub fn open(repo: &Repo, workspace: &Workspace, concurrency: usize) -> Result<Self> {
        let idle = PoolEntry::all(repo);
        Ok(Self(Arc::new(Shared {
            repo: repo.clone(),
            workspace: workspace.clone(),
            home: Self::home(repo, workspace.root.as_deref())?,
            pool_state: Mutex::new(IdleWorktrees::new(
                idle,
                concurrency,
                workspace.root.clone(),
            )),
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
    pub fn lease(&self, line: Option<&WorkRef>, setup: &SetupState) -> Result<Worktree> {
        loop {
            let chosen = self.take(line, setup)?;
            let own = chosen.is_held_by(line);
            let mut worktree = Worktree::new(self.clone(), chosen, LeaseKind::Job);
            match worktree.snapshot_if_stale() {
                Err(error) if own || error.is_out_of_space() => return Err(error),
                // It stays set aside, and the next best is tried.
                Err(_) => {}
                Ok(()) if worktree.is_set_aside() && !own => {}
                Ok(()) => return Ok(worktree),
            }
        }
    }

    fn take(&self, line: Option<&WorkRef>, setup: &SetupState) -> Result<PoolEntry> {
        let mut pool_state = self.pool_state();
        loop {
            if let Some(mut pooled) = pool_state.take_best(line, setup) {
                // One that another run holds is forgotten for the rest of this one.
                if pooled.claim(&self.0.repo)? == Claim::Taken {
                    return Ok(lend(&mut pool_state, pooled));
                }
            } else if pool_state.grows() {
                return Ok(lend(&mut pool_state, self.new_entry()?));
            } else {
                pool_state = self.wait(pool_state);
            }
        }
    }

    /// A new worktree to make ready while tasks run, until the pool has `wanted`.
    pub fn lease_to_prewarm(
        &self,
        wanted: usize,
        is_called_off: impl Fn() -> bool,
    ) -> Result<Option<Worktree>> {
        let mut pool_state = self.pool_state();
        while pool_state.at_hand() < wanted && !is_called_off() {
            if pool_state.grows() {
                let pooled = lend(&mut pool_state, self.new_entry()?);
                pool_state.is_preparing = true;
                return Ok(Some(Worktree::new(self.clone(), pooled, LeaseKind::Spare)));
            }
            pool_state = self.wait(pool_state);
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

    fn new_entry(&self) -> Result<PoolEntry> {
        PoolEntry::create(&self.0.repo, &self.0.home, self.0.workspace.root.clone())
    }

    fn pool_state(&self) -> MutexGuard<'_, IdleWorktrees> {
        self.0
            .pool_state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(
        &self,
        mut pool_state: MutexGuard<'a, IdleWorktrees>,
    ) -> MutexGuard<'a, IdleWorktrees> {
        pool_state.growth.count_waiting(1, Instant::now());
        let woken = self.0.given_back.wait_timeout(pool_state, WAIT);
        let (mut pool_state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        pool_state.growth.count_waiting(-1, Instant::now());
        pool_state
    }

    /// Captures the worktree that `line` last worked in. Says whether there still is one.
    pub fn recover_worktree(&self, line: &WorkRef) -> Result<bool> {
        let mut pool_state = self.pool_state();
        let Some(at) = pool_state
            .idle
            .iter()
            .position(|pooled| pooled.is_held_by(Some(line)))
        else {
            return Ok(false);
        };
        if pool_state.idle[at].claim(&self.0.repo)? != Claim::Taken {
            pool_state.idle.remove(at);
            return Ok(false);
        }
        let pooled = &mut pool_state.idle[at];
        if !pooled.is_held_by(Some(line)) {
            return Ok(false);
        }
        pooled.snapshot_if_stale(&self.0.repo)?;
        pooled.state.kept = true;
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

    fn give_back(&self, pooled: PoolEntry, role: LeaseKind) {
        let mut pool_state = self.pool_state();
        pool_state.leased -= 1;
        pool_state.is_preparing &= role != LeaseKind::Spare;
        pool_state.idle.push(pooled);
        self.0.given_back.notify_one();
    }
}

/// A lease begins with git at work on it.
fn lend(pool_state: &mut IdleWorktrees, pooled: PoolEntry) -> PoolEntry {
    pool_state.leased += 1;
    pool_state.growth.count_in_git(1, Instant::now());
    pooled
}
