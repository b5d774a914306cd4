//! Whatever runs jobs.

use std::path::Path;

use tokio::runtime::{Builder, Runtime};

use super::context::{JobContext, saver};
use super::{EventHandler, JobError, JobKind, JobRequest};
use crate::git::{At, Repo, Result as GitResult};
use crate::model::{Masker, WorkRef};
use crate::process::{Controls, Supervisor};
use crate::worktree::Pool;

pub trait Worker: Send + Sync {
    /// Runs a job to its end. It blocks, and is called on a thread of its own for each job.
    fn run(
        &self,
        request: JobRequest,
        controls: &mut Controls,
        on_event: EventHandler,
    ) -> Result<(), JobError>;

    /// Reports what a crash or a person has left in the worktree that `holder` last had. Says whether
    /// there still is one.
    fn recover(&self, holder: &WorkRef, on_event: EventHandler) -> Result<bool, JobError>;
}

/// Runs jobs in this process, in the worktrees of one repository.
pub struct LocalWorker {
    pub(super) repo: Repo,
    pub(super) pool: Pool,
    pub(super) supervisor: Supervisor,
    pub(super) masker: Masker,
}

thread_local! {
    /// A job's thread waits for its children's pipes, timers and controls on a runtime of its own.
    /// So the job may block on git, and its caller needs no runtime.
    static RUNTIME: Runtime = Builder::new_current_thread().enable_all().build().expect("a runtime starts");
}

impl LocalWorker {
    /// Waits until the children of any earlier worker that used `lock_file` are gone.
    pub fn start(
        repo: &Repo,
        pool_root: Option<&Path>,
        concurrency: usize,
        masker: Masker,
        lock_file: &Path,
    ) -> GitResult<Self> {
        Ok(Self {
            repo: repo.clone(),
            pool: Pool::open(repo, pool_root, concurrency)?,
            supervisor: Supervisor::start(lock_file).at(lock_file)?,
            masker,
        })
    }
}

impl Worker for LocalWorker {
    fn run(
        &self,
        request: JobRequest,
        controls: &mut Controls,
        on_event: EventHandler,
    ) -> Result<(), JobError> {
        let mut job = JobContext::new(self, &request, controls, on_event);
        let running = async {
            match &request.kind {
                JobKind::Attempt(attempt) => job.attempt(attempt).await,
                JobKind::Review(call) => job.review(call).await,
                JobKind::Check { commands } => job.gate(commands).await,
                JobKind::Prewarm { worktrees } => job.prewarm(*worktrees).await,
            }
        };
        RUNTIME.with(|runtime| runtime.block_on(running))
    }

    fn recover(&self, holder: &WorkRef, on_event: EventHandler) -> Result<bool, JobError> {
        Ok(self.pool.recover(holder, &saver(on_event))?)
    }
}
