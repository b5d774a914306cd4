//! One attempt at a task, from the lease to the last check.

use std::path::Path;

use tokio::time::Instant;

use super::agent_call::{Rights, with_denials};
use super::context::{JobContext, Result};
use super::{Attempt, JobError, JobEvent, JobProgress, WorkStep};
use crate::agent::AnswerMarkers;
use crate::model::{Answer, FailureKind, Step};
use crate::worktree::{IgnoredFiles, Worktree};

/// What an agent or a command said at its end, and what the agent was not allowed to do.
struct WorkOutput {
    answer: Answer,
    denied: Vec<String>,
}

impl JobContext<'_> {
    pub async fn attempt(&mut self, attempt: &Attempt) -> Result<()> {
        if attempt.is_in_checkout {
            return self.attempt_in_checkout(attempt).await;
        }
        let mut worktree = self.prepare().await?;
        let before = owned_and_ignored(attempt, &worktree)?;
        worktree.begin_work()?;
        let worked = async {
            let Some(step) = &attempt.work else {
                return Ok((None, Vec::new()));
            };
            let WorkOutput { answer, denied } = self.work(step, worktree.path()).await?;
            self.emit(JobEvent::Answered(answer.clone()))?;
            Result::Ok((Some(answer), denied))
        };
        let worked = worked.await;
        // However the work ended, what it wrote is saved first.
        self.report(JobProgress::Step(Step::Capture))?;
        self.emit(JobEvent::Captured(worktree.capture()?))?;
        let (answer, denied) = worked?;

        let after = owned_and_ignored(attempt, &worktree)?;
        let ignored = after
            .iter()
            .zip(&before)
            .flat_map(|(after, before)| after.written_since(before));
        let ignored = ignored.cloned().collect();
        let verified = async {
            let ack = self.emit(JobEvent::ReadyToVerify { answer, ignored })?;
            if let Some(tree) = &ack.tree {
                worktree.replace_files(tree)?;
            }
            self.check_in(&mut worktree, FailureKind::Verify, &attempt.verify)
                .await?;
            if ack.releases_worktree {
                worktree.release();
            }
            Result::Ok(())
        };
        verified
            .await
            .map_err(|error| error.map_message(|message| with_denials(message, &denied)))
    }

    async fn attempt_in_checkout(&mut self, attempt: &Attempt) -> Result<()> {
        let (root, mut answer) = (self.worker.repo.root(), None);
        if let Some(step) = &attempt.work {
            let answer = answer.insert(self.work(step, root).await?.answer);
            // With no check to wait for, the job's end records the answer just as soon.
            if !attempt.verify.is_empty() {
                self.emit(JobEvent::Answered(answer.clone()))?;
            }
        }
        self.emit(JobEvent::ReadyToVerify {
            answer,
            ignored: Vec::new(),
        })?;
        self.check(root, FailureKind::Verify, &attempt.verify).await
    }

    async fn work(&mut self, step: &WorkStep, root: &Path) -> Result<WorkOutput> {
        let (dir, deadline) = (self.working_folder(root)?, self.deadline());
        let mut call = step.agent.clone();
        if let Some(command) = &step.command {
            match (self.command(command, &dir, deadline).await, &mut call) {
                (Err(JobError::Failed(failure)), Some(fixer))
                    if failure.kind == FailureKind::Command =>
                {
                    fixer.feedback.push(failure.message)
                }
                (Ok(_), Some(fixer)) if !fixer.feedback.is_empty() => {}
                (ended, _) => return ended,
            }
        }
        let no_executor = || {
            JobError::failed(
                FailureKind::Setup,
                "the task has neither a command nor an agent",
            )
        };
        let mut call = call.ok_or_else(no_executor)?;
        call.feedback.extend_from_slice(&step.notes);
        self.report(JobProgress::Step(Step::Agent))?;
        let output = self
            .call(&call, Rights::Declared, root, &dir, deadline)
            .await?;
        output.result?;

        let markers = AnswerMarkers::read(&output.message);
        self.report(JobProgress::Markers(markers.clone()))?;
        let blocks_only_some = |reason: &String| {
            let named = step.batch.iter().filter(|item| item.is_named_in(reason));
            (1..step.batch.len()).contains(&named.count())
        };
        if let Some(reason) = markers.blocked.filter(|it| !blocks_only_some(it)) {
            return Err(JobError::failed(
                FailureKind::Blocked,
                with_denials(&reason, &output.denied),
            ));
        }
        if let Some(question) = markers.question {
            return Err(JobError::Question(question));
        }
        if let Some(command) = &step.command {
            let again = self.command(command, &dir, self.deadline()).await?;
            if step.has_output {
                return Ok(again);
            }
        }
        let answer = Answer {
            summary: output.message,
            output: None,
            no_change: markers.no_change,
        };
        Ok(WorkOutput {
            answer,
            denied: output.denied,
        })
    }

    async fn command(&mut self, script: &str, dir: &Path, deadline: Instant) -> Result<WorkOutput> {
        self.report(JobProgress::Step(Step::Command))?;
        let stdout = self
            .shell(FailureKind::Command, script, dir, deadline)
            .await?;
        let answer = Answer {
            summary: stdout.trim_end().into(),
            ..Answer::default()
        };
        Ok(WorkOutput {
            answer,
            denied: Vec::new(),
        })
    }
}

fn owned_and_ignored(attempt: &Attempt, worktree: &Worktree) -> Result<Vec<IgnoredFiles>> {
    let owns = attempt.owns.iter();
    owns.map(|owns| Ok(worktree.ignored_files(&owns.with_folders(|_| true))?))
        .collect()
}
