//! What every job does: take a worktree, set it up, and run commands in it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use super::{JobError, JobEvent};
use crate::branch::InputDigests;
use crate::git::Repo;
use crate::model::WorkRef;
use crate::model::{CommitId, FailureKind, Step, TreeId, listing};
use crate::process::{Controls, Env, Log, Shell, ShellEnd, ShellOutput, Supervisor, awake_now};
use crate::workflow::SetupStep;
use crate::worktree::{Pool, SetupState, Worktree};

/// What the jobs of one run share.
pub struct RunResources {
    pub repo: Repo,
    pub pool: Pool,
    pub supervisor: Supervisor,
    pub workspace: std::sync::Arc<crate::workflow::Workspace>,
    pub saver: crate::worktree::Saver,
}

/// A job's line to the engine.
pub struct JobChannel {
    pub controls: Controls,
    pub send: Box<dyn Fn(JobEvent) + Send>,
}

/// How one job's children are run.
#[derive(Clone)]
pub struct CommandSettings {
    pub env: Env,
    pub log: Log,
    /// A private folder outside any worktree.
    pub scratch: PathBuf,
    /// The working folder, from the repository's root.
    pub dir: Option<String>,
    /// Holds for the setup, the work and the checks, each by itself: a slow agent must not leave
    /// its checks too little time.
    pub timeout: Duration,
    pub stall: Option<Duration>,
}

pub(super) struct JobContext<'a> {
    pub resources: &'a RunResources,
    pub settings: &'a CommandSettings,
    pub channel: JobChannel,
}

impl JobContext<'_> {
    pub fn emit(&self, news: JobEvent) {
        (self.channel.send)(news);
    }

    pub fn deadline(&self) -> Instant {
        awake_now() + self.settings.timeout
    }

    pub fn working_folder(&self, root: &Path) -> Result<PathBuf, JobError> {
        let Some(dir) = &self.settings.dir else {
            return Ok(root.into());
        };
        let folder = root.join(dir);
        if !folder.is_dir() {
            let message = format!("`dir` names `{dir}`, and there is no such folder");
            return Err(JobError::failed(FailureKind::Setup, message));
        }
        Ok(folder)
    }

    /// Runs a command, and fails as `kind` unless it exits 0.
    pub async fn shell(
        &mut self,
        kind: FailureKind,
        script: &str,
        dir: &Path,
        deadline: Instant,
    ) -> Result<ShellOutput, JobError> {
        let CommandSettings {
            env,
            log,
            timeout,
            stall,
            ..
        } = self.settings;
        let heading = format!("$ {script}");
        // Making a file is a fair part of a trivial task's time, and its command is on record anyway.
        match kind {
            FailureKind::Command => log.note_with_next(heading),
            _ => log.note(&heading)?,
        }
        // Silence is a sign of trouble only in the task's own command.
        let stall = stall.filter(|_| kind == FailureKind::Command);
        let shell = Shell {
            script,
            dir,
            env,
            log,
            deadline,
            stall,
        };
        let ran = self
            .resources
            .supervisor
            .shell(shell, &mut self.channel.controls)
            .await?;
        let how = match ran.end {
            ShellEnd::Exited(status) if status.success() => return Ok(ran),
            ShellEnd::Exited(status) => format!("failed ({status})"),
            ShellEnd::TimedOut => {
                format!("timed out after {}", humantime::format_duration(*timeout))
            }
            ShellEnd::Stalled => format!(
                "stalled: it printed nothing for {}",
                humantime::format_duration(stall.unwrap_or_default())
            ),
            ShellEnd::Stopped => return Err(JobError::Stopped),
        };
        let message = format!("`{}` {how}\n{}", script.trim(), ran.tail);
        Err(JobError::failed(kind, message.trim_end()))
    }

    /// The worktree that suits a job which will have about the files of `tree`.
    pub fn lease(&self, line: Option<&WorkRef>, tree: &TreeId) -> Result<Worktree, JobError> {
        self.emit(JobEvent::Step(Step::Lease));
        Ok(self.resources.pool.lease(
            line,
            &self.setup_state(tree)?,
            &self.resources.workspace,
            &self.resources.saver,
        )?)
    }

    fn setup_state(&self, tree: &TreeId) -> Result<SetupState, JobError> {
        let mut inputs = InputDigests::new(&self.resources.repo, tree.clone());
        let mut state = SetupState::new();
        for step in &self.resources.workspace.setup {
            if let Some(patterns) = &step.inputs {
                state.insert(
                    step.run.clone(),
                    inputs.digest(&patterns.with_folders(|_| true))?,
                );
            }
        }
        Ok(state)
    }

    /// Puts `tree` in the worktree, with HEAD at `head`, ready to build.
    pub async fn prepare(
        &mut self,
        worktree: &mut Worktree,
        line: Option<&WorkRef>,
        head: &CommitId,
        tree: &TreeId,
    ) -> Result<(), JobError> {
        worktree.check_out(line, head, tree)?;
        self.set_up(worktree, tree, &self.resources.workspace.setup)
            .await
    }

    /// Runs those of `steps` that are due in a worktree that holds `tree`.
    pub async fn set_up(
        &mut self,
        worktree: &mut Worktree,
        tree: &TreeId,
        steps: &[SetupStep],
    ) -> Result<(), JobError> {
        let wanted = self.setup_state(tree)?;
        let is_due = |step: &&SetupStep| {
            let digest = wanted.get(&step.run);
            digest.is_none() || digest != worktree.setup().get(&step.run)
        };
        let due: Vec<&SetupStep> = steps.iter().filter(is_due).collect();
        if due.is_empty() {
            return Ok(());
        }
        self.emit(JobEvent::Step(Step::Setup));
        worktree.begin_checks()?;
        let ran = self.run_setup(worktree, &due, &wanted).await;
        let made = worktree.undo_checks()?;
        ran.map_err(|job_error| job_error.about("setup"))?;
        if !made.is_empty() {
            // What these steps changed has been undone, so they are due again.
            due.iter()
                .try_for_each(|step| worktree.forget_setup(&step.run))?;
            let files = listing(made.iter().map(|change| &change.path));
            let message = format!(
                "setup changed {files}; what it makes must be in .gitignore or under `workspace.discard`"
            );
            return Err(JobError::failed(FailureKind::Setup, message));
        }
        Ok(())
    }

    async fn run_setup(
        &mut self,
        worktree: &mut Worktree,
        steps: &[&SetupStep],
        wanted: &SetupState,
    ) -> Result<(), JobError> {
        let deadline = self.deadline();
        for step in steps {
            worktree.forget_setup(&step.run)?;
            let inputs = wanted.get(&step.run);
            let before = inputs.map(|_| worktree.fresh_files()).transpose()?;
            self.shell(FailureKind::Setup, &step.run, worktree.path(), deadline)
                .await?;
            if let Some((inputs, before)) = inputs.zip(before) {
                worktree.record_setup_files(&before)?;
                worktree.record_setup(&step.run, *inputs);
            }
        }
        Ok(())
    }
}

impl JobError {
    /// Says which kind of command a failure came from.
    pub(super) fn about(mut self, what: &str) -> Self {
        if let Self::Failed(failure) = &mut self {
            failure.message = format!("{what} {}", failure.message);
        }
        self
    }
}
