//! Running a workflow's commands: setup, `run`, `verify` and the gate.

use std::path::Path;

use humantime::format_duration;
use tokio::time::Instant;

use super::context::{JobContext, Result};
use super::{JobError, JobProgress};
use crate::model::{CheckResult, FailureKind, Step, listing};
use crate::process::{Shell, ShellEnd};
use crate::worktree::Worktree;

impl JobContext<'_> {
    /// Runs a command and gives its standard output. It fails as `kind` unless it exits 0.
    pub async fn shell(
        &mut self,
        kind: FailureKind,
        script: &str,
        dir: &Path,
        deadline: Instant,
    ) -> Result<String> {
        if self.is_stopped {
            return Err(JobError::Stopped);
        }
        let (env, log, heading) = (&self.env, &self.log, format!("$ {script}"));
        // Making a file is a fair part of a trivial task's time, and its command is on record anyway.
        match kind {
            FailureKind::Command => log.note_with_next(heading),
            _ => log.note(&heading)?,
        }
        // Silence is a sign of trouble only in the task's own command.
        let stall = self.request.stall.filter(|_| kind == FailureKind::Command);
        let shell = Shell {
            script,
            dir,
            env,
            log,
            deadline,
            stall,
        };
        let output = self.worker.supervisor.shell(shell, self.controls).await?;
        self.for_agent.extend(output.for_agent);
        let how = match output.end {
            ShellEnd::Exited(status) if status.success() => return Ok(output.stdout),
            ShellEnd::Exited(status) => format!("failed ({status})"),
            ShellEnd::TimedOut => {
                format!("timed out after {}", format_duration(self.request.timeout))
            }
            ShellEnd::Stalled => {
                let silence = format_duration(stall.unwrap_or_default());
                format!("stalled: it printed nothing for {silence}")
            }
            ShellEnd::Stopped => return Err(JobError::Stopped),
        };
        let message = format!("`{}` {how}\n{}", script.trim(), output.tail);
        Err(JobError::failed(kind, message.trim_end()))
    }

    pub async fn gate(&mut self, commands: &[String]) -> Result<()> {
        let mut worktree = self.prepare().await?;
        self.check_in(&mut worktree, FailureKind::Gate, commands)
            .await
    }

    /// Runs `verify` or gate commands, as `kind` says, until one fails.
    pub async fn check(
        &mut self,
        root: &Path,
        kind: FailureKind,
        commands: &[String],
    ) -> Result<()> {
        let step = if kind == FailureKind::Gate {
            Step::Gate
        } else {
            Step::Verify
        };
        let (dir, deadline) = (self.working_folder(root)?, self.deadline());
        for command in commands {
            self.report(JobProgress::Step(step))?;
            let started = Instant::now();
            let ran = self.shell(kind, command, &dir, deadline).await;
            if !matches!(ran, Err(JobError::Stopped)) {
                let (command, millis) = (command.clone(), started.elapsed().as_millis() as u64);
                self.report(JobProgress::Checked(CheckResult {
                    command,
                    passed: ran.is_ok(),
                    millis,
                }))?;
            }
            ran.map_err(|error| error.map_message(|message| format!("{step} {message}")))?;
        }
        Ok(())
    }

    /// Like [`Self::check`], and the tree must be the same afterwards, or it is not the one checked.
    pub async fn check_in(
        &mut self,
        worktree: &mut Worktree,
        kind: FailureKind,
        commands: &[String],
    ) -> Result<()> {
        if commands.is_empty() {
            return Ok(());
        }
        worktree.begin_checks()?;
        let checked = self.check(worktree.path(), kind, commands).await;
        let mut changes = worktree.undo_checks()?;
        checked?;
        changes.retain(|change| change.old.is_some());
        if changes.is_empty() {
            return Ok(());
        }
        let files = listing(changes.iter().map(|change| &change.path));
        let message = format!(
            "the checks changed tracked files: {files}; a check must leave the work as it is, so make those changes part of the work"
        );
        Err(JobError::failed(kind, message))
    }
}
