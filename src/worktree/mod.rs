//! The pool of worktrees: made on demand, kept between runs and shared by a repository's workflows.
//!
//! The pool writes objects, and no ref of the repository's. Before it changes files that no ref has,
//! it reports them as [`UnsavedContent`] and waits until they are saved.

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
mod lease;
mod moving;
mod submodules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::git::{GitError, Repo, Result};
use crate::model::{Digest, RepoPath, TaskId, UnsavedContent, WorkRef, WorkflowName, slug};
use crate::workflow::Workspace;

pub use capture::Capture;
pub use entry::Claim;
use entry::PoolEntry;
use idle::IdleWorktrees;
pub use ignored::IgnoredFiles;
pub use inventory::{WorktreeInfo, worktrees};
pub use lease::Worktree;

/// How often a job that waits for a worktree asks whether one should be made.
const WAIT: Duration = Duration::from_millis(2);

const SCRATCH: &str = "scratch";

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// For each `setup` step that has `inputs`, the digest of those files.
pub type SetupState = BTreeMap<String, Option<Digest>>;

/// Returns once the content is in a ref.
pub type Saver = Arc<dyn Fn(UnsavedContent) -> Result<()> + Send + Sync>;

/// The pool as one run uses it.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    repo: Repo,
    home: PathBuf,
    idle: Mutex<IdleWorktrees>,
    given_back: Condvar,
    /// The files that `workspace.copy` names in the user's checkout.
    copies: OnceLock<Vec<RepoPath>>,
    conversions: OnceLock<Digest>,
}

impl Pool {
    /// Opens the pool for a run of `concurrency` tasks at once. No worktree is made yet.
    pub fn open(repo: &Repo, root: Option<&Path>, concurrency: usize) -> Result<Self> {
        let idle = IdleWorktrees::new(PoolEntry::all(repo), concurrency, root.map(Into::into));
        Ok(Self(Arc::new(Shared {
            repo: repo.clone(),
            home: Self::home(repo, root)?,
            idle: Mutex::new(idle),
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
        let name = repo.root().file_name().unwrap_or_default();
        let identity = Digest::of(repo.common_dir().as_os_str().as_encoded_bytes());
        Ok(root.join(format!("{}-{identity}", slug(&name.to_string_lossy()))))
    }

    /// The best worktree for `holder`, with whatever was in it safely in a ref.
    pub fn lease(
        &self,
        holder: Option<&WorkRef>,
        setup: &SetupState,
        workspace: &Arc<Workspace>,
        saver: &Saver,
    ) -> Result<Worktree> {
        loop {
            let entry = self.take(holder, setup)?;
            let is_own = entry.is_held_by(holder);
            let mut worktree = Worktree::new(self, entry, workspace, saver);
            match worktree.entry_mut().capture_if_checked_out() {
                Err(error) if is_own || error.is_out_of_space() => return Err(error),
                Ok(()) if is_own || !worktree.entry().record.set_aside => return Ok(worktree),
                // This one stays set aside, and the next best is tried.
                _ => {}
            }
        }
    }

    fn take(&self, holder: Option<&WorkRef>, setup: &SetupState) -> Result<PoolEntry> {
        let mut idle = self.0.idle.lock();
        loop {
            if let Some(mut entry) = idle.take_best(holder, setup) {
                // An entry that another run holds is forgotten for the rest of this one.
                if entry.claim()? == Claim::Taken {
                    return Ok(idle.lend(entry));
                }
            } else if idle.grows() {
                return self.lend_new(&mut idle);
            } else {
                self.wait(&mut idle);
            }
        }
    }

    /// A new worktree to make ready while tasks run, until the pool has `wanted`.
    pub fn lease_to_prewarm(
        &self,
        wanted: usize,
        workspace: &Arc<Workspace>,
        saver: &Saver,
        mut is_stopped: impl FnMut() -> bool,
    ) -> Result<Option<Worktree>> {
        let mut idle = self.0.idle.lock();
        while idle.available() < wanted && !is_stopped() {
            if idle.grows() {
                let entry = self.lend_new(&mut idle)?;
                idle.is_prewarming = true;
                let mut worktree = Worktree::new(self, entry, workspace, saver);
                worktree.is_prewarm = true;
                return Ok(Some(worktree));
            }
            self.wait(&mut idle);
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

    fn lend_new(&self, idle: &mut IdleWorktrees) -> Result<PoolEntry> {
        let entry = PoolEntry::create(&self.0.repo, &self.0.home, idle.root.clone())?;
        Ok(idle.lend(entry))
    }

    fn wait(&self, idle: &mut MutexGuard<IdleWorktrees>) {
        idle.growth.count_waiting(1, Instant::now());
        self.0.given_back.wait_for(idle, WAIT);
        idle.growth.count_waiting(-1, Instant::now());
    }

    /// Captures the worktree that `holder` last worked in. Says whether there still is one.
    pub fn recover(&self, holder: &WorkRef, saver: &Saver) -> Result<bool> {
        let mut idle = self.0.idle.lock();
        let is_own = |entry: &PoolEntry| entry.is_held_by(Some(holder));
        let Some(at) = idle.entries.iter().position(is_own) else {
            return Ok(false);
        };
        if idle.entries[at].claim()? != Claim::Taken {
            idle.entries.remove(at);
            return Ok(false);
        }
        // Claiming reads the record again, and another run may have changed it.
        if !is_own(&idle.entries[at]) {
            return Ok(false);
        }
        let entry = idle.entries.remove(at);
        let mut worktree = Worktree::new(self, idle.lend(entry), &Arc::default(), saver);
        drop(idle);
        worktree.entry_mut().record.kept = true;
        worktree.entry_mut().capture_if_checked_out().map(|()| true)
    }

    /// A folder for a task's brief and its agent's settings. It is beside the worktrees, so that its
    /// path does not lead an agent to the user's checkout.
    pub fn scratch(&self, workflow: &WorkflowName, task: &TaskId) -> PathBuf {
        let folder = self.0.home.join(SCRATCH).join(slug(workflow.as_str()));
        folder.join(slug(task.as_str()))
    }

    fn give_back(&self, entry: PoolEntry, is_prewarm: bool) {
        let mut idle = self.0.idle.lock();
        idle.leased -= 1;
        idle.is_prewarming &= !is_prewarm;
        idle.entries.push(entry);
        self.0.given_back.notify_one();
    }
}
