//! What every job does: take a worktree, and set it up.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::time::Instant;

use super::{Ack, EventHandler, JobError, JobEvent, JobProgress, JobRequest, LocalWorker};
use crate::branch::InputDigests;
use crate::git::GitError;
use crate::model::{FailureKind, Step, TreeId, listing};
use crate::process::{Control, Controls, Env, Log, awake_now};
use crate::workflow::SetupStep;
use crate::worktree::{Saver, SetupState, Worktree};

pub(super) type Result<T> = std::result::Result<T, JobError>;

/// One running job.
pub(super) struct JobContext<'a> {
    pub worker: &'a LocalWorker,
    pub request: &'a JobRequest,
    pub env: Env,
    pub log: Log,
    pub controls: &'a mut Controls,
    /// The controls that came while a command ran, kept for the agent.
    pub for_agent: Vec<Control>,
    /// A stop came as the agent ended. Its answer is saved, and no command starts after that.
    pub is_stopped: bool,
    pub on_event: EventHandler,
}

impl<'a> JobContext<'a> {
    pub fn new(
        worker: &'a LocalWorker,
        request: &'a JobRequest,
        controls: &'a mut Controls,
        on_event: EventHandler,
    ) -> Self {
        let mut env = Env::new();
        for (name, value) in &request.env {
            env.set(name, value);
        }
        let emit = Arc::clone(&on_event);
        let log = Log::new(worker.masker.clone(), move |kind, bytes| {
            emit(JobEvent::Log(kind, bytes.into()))
                .map(drop)
                .map_err(io::Error::other)
        });
        Self {
            worker,
            request,
            env,
            log,
            controls,
            for_agent: Vec::new(),
            is_stopped: false,
            on_event,
        }
    }

    pub fn emit(&self, event: JobEvent) -> Result<Ack> {
        (self.on_event)(event)
    }

    pub fn report(&self, progress: JobProgress) -> Result<()> {
        self.emit(JobEvent::Progress(progress)).map(drop)
    }

    pub fn deadline(&self) -> Instant {
        awake_now() + self.request.timeout
    }

    pub fn working_folder(&self, root: &Path) -> Result<PathBuf> {
        match &self.request.dir {
            None => Ok(root.into()),
            Some(dir) if root.join(dir).is_dir() => Ok(root.join(dir)),
            Some(dir) => {
                let message = format!("`dir` names `{dir}`, and there is no such folder");
                Err(JobError::failed(FailureKind::Setup, message))
            }
        }
    }

    /// A worktree with the requested files, ready to build.
    pub async fn prepare(&mut self) -> Result<Worktree> {
        let (checkout, tree) = (&self.request.checkout, self.tree()?);
        let (holder, setup) = (checkout.holder.as_ref(), self.setup_state(&tree)?);
        self.report(JobProgress::Step(Step::Lease))?;
        let mut worktree = self.worker.pool.lease(
            holder,
            &setup,
            &checkout.workspace,
            &saver(self.on_event.clone()),
        )?;
        worktree.check_out(holder, &checkout.start, &tree)?;
        self.set_up(&mut worktree, &setup, &checkout.workspace.setup)
            .await?;
        Ok(worktree)
    }

    pub async fn prewarm(&mut self, wanted: usize) -> Result<()> {
        let (checkout, tree) = (&self.request.checkout, self.tree()?);
        let (workspace, setup, saver) = (
            &checkout.workspace,
            self.setup_state(&tree)?,
            saver(self.on_event.clone()),
        );
        // A step with no `inputs` runs before every task anyway, and later steps may rely on it.
        let lasting = workspace
            .setup
            .iter()
            .take_while(|step| step.inputs.is_some())
            .count();
        let pool = &self.worker.pool;
        while let Some(mut worktree) =
            pool.lease_to_prewarm(wanted, workspace, &saver, || !self.controls.is_empty())?
        {
            worktree.check_out(None, &checkout.start, &tree)?;
            self.set_up(&mut worktree, &setup, &workspace.setup[..lasting])
                .await?;
        }
        Ok(())
    }

    fn tree(&self) -> Result<TreeId> {
        let checkout = &self.request.checkout;
        Ok(checkout
            .tree
            .clone()
            .map_or_else(|| self.worker.repo.tree_of(&checkout.start), Ok)?)
    }

    fn setup_state(&self, tree: &TreeId) -> Result<SetupState> {
        let mut inputs = InputDigests::new(&self.worker.repo, tree.clone());
        let mut state = SetupState::new();
        for step in &self.request.checkout.workspace.setup {
            if let Some(patterns) = &step.inputs {
                state.insert(
                    step.run.clone(),
                    inputs.digest(&patterns.with_folders(|_| true))?,
                );
            }
        }
        Ok(state)
    }

    /// Runs those of `steps` that have no `inputs`, or last ran on others than the `wanted` ones.
    async fn set_up(
        &mut self,
        worktree: &mut Worktree,
        wanted: &SetupState,
        steps: &[SetupStep],
    ) -> Result<()> {
        let is_due = |step: &&SetupStep| {
            let digest = wanted.get(&step.run);
            digest.is_none() || digest != worktree.setup().get(&step.run)
        };
        let due: Vec<&SetupStep> = steps.iter().filter(is_due).collect();
        if due.is_empty() {
            return Ok(());
        }
        self.report(JobProgress::Step(Step::Setup))?;
        worktree.begin_checks()?;
        let ran = self.run_setup(worktree, &due).await;
        let changes = worktree.undo_checks()?;
        ran.map_err(|error| error.map_message(|message| format!("setup {message}")))?;
        if !changes.is_empty() {
            let files = listing(changes.iter().map(|change| &change.path));
            let message = format!(
                "setup changed {files}; what it makes must be in .gitignore or under `workspace.discard`"
            );
            return Err(JobError::failed(FailureKind::Setup, message));
        }
        for (step, digest) in due
            .iter()
            .filter_map(|step| wanted.get_key_value(&step.run))
        {
            worktree.record_setup(step, *digest);
        }
        Ok(())
    }

    async fn run_setup(&mut self, worktree: &mut Worktree, steps: &[&SetupStep]) -> Result<()> {
        let deadline = self.deadline();
        for step in steps {
            worktree.forget_setup(&step.run)?;
            let before = step
                .inputs
                .as_ref()
                .map(|_| worktree.fresh_files())
                .transpose()?;
            self.shell(FailureKind::Setup, &step.run, worktree.path(), deadline)
                .await?;
            if let Some(before) = before {
                worktree.record_setup_files(&before)?;
            }
        }
        Ok(())
    }
}

/// Has the pool's unsaved content saved by whoever takes the job's events.
pub(super) fn saver(on_event: EventHandler) -> Saver {
    Arc::new(move |unsaved| {
        let saved = on_event(JobEvent::Unsaved(unsaved));
        saved
            .map(drop)
            .map_err(|error| GitError::NotSaved(error.to_string()))
    })
}
