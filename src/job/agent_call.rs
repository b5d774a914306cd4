//! Calling an agent, to work or to review.

use std::path::Path;

use humantime::format_duration;
use tokio::time::Instant;

use super::context::{JobContext, Result};
use super::{AgentCall, JobError, JobEvent, JobProgress};
use crate::agent::{AgentEvent, AgentLaunch, Driver, TurnOutcome, steering_prompt};
use crate::model::{FailureKind, PauseReason, Step};
use crate::process::Control;

pub(super) struct CallOutput {
    /// The agent's last message, which a failed call may have too.
    pub message: String,
    /// What it was not allowed to do.
    pub denied: Vec<String>,
    pub result: Result<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rights {
    /// As the workflow declares the agent.
    Declared,
    ReadOnly,
}

impl JobContext<'_> {
    pub async fn review(&mut self, call: &AgentCall) -> Result<()> {
        let mut worktree = self.prepare().await?;
        self.report(JobProgress::Step(Step::Review))?;
        worktree.begin_checks()?;
        let root = worktree.path();
        let output = self
            .call(call, Rights::ReadOnly, root, root, self.deadline())
            .await;
        let edited = worktree
            .undo_checks()?
            .into_iter()
            .map(|it| it.path)
            .collect();
        let CallOutput {
            message, result, ..
        } = output?;
        if self
            .emit(JobEvent::Reviewed { message, edited })?
            .releases_worktree
            && result.is_ok()
        {
            worktree.release();
        }
        result
    }

    pub async fn call(
        &mut self,
        call: &AgentCall,
        rights: Rights,
        root: &Path,
        dir: &Path,
        deadline: Instant,
    ) -> Result<CallOutput> {
        let (worker, request) = (self.worker, self.request);
        let driver = Driver::resolve(&call.agent, call.default_cli, worker.repo.root());
        let driver =
            driver.map_err(|missing| JobError::failed(FailureKind::Setup, missing.to_string()))?;
        let mut feedback = call.feedback.clone();
        feedback.extend(self.take_earlier_controls()?);
        let follow_up = feedback.join("\n\n");
        let launch = AgentLaunch {
            supervisor: &worker.supervisor,
            brief: &call.brief,
            follow_up: (!follow_up.is_empty()).then_some(&follow_up),
            resume: call.session.as_ref(),
            model: call.model.as_deref(),
            readonly: rights == Rights::ReadOnly,
            allowed: &call.allowed,
            root,
            dir,
            scratch: &worker.pool.scratch(&request.workflow, &request.name),
            env: &self.env,
            log: &self.log,
            deadline,
            stall: request.stall,
        };
        // A call that has been paid for is not cut short for a lost report. The next event fails too.
        let mut on_event = |event| {
            drop((self.on_event)(JobEvent::Progress(JobProgress::Agent(
                event,
            ))))
        };
        let reply = driver.run(launch, self.controls, &mut on_event).await?;
        self.report(JobProgress::Undelivered(reply.undelivered))?;

        self.is_stopped |= reply.was_stopped;

        let cli = driver.label();
        let failed =
            |kind, why: &str| Err(JobError::failed(kind, with_denials(why, &reply.denied)));
        let (timeout, silence) = (
            format_duration(request.timeout),
            format_duration(request.stall.unwrap_or_default()),
        );
        let result = match reply.end {
            TurnOutcome::Answered => Ok(()),
            TurnOutcome::Failed(why) => failed(FailureKind::Agent, &why),
            TurnOutcome::TimedOut => failed(
                FailureKind::Timeout,
                &format!("the agent timed out after {timeout}"),
            ),
            TurnOutcome::Stalled => {
                let why = format!(
                    "the agent stalled: it was silent for {silence}, and a nudge did not help"
                );
                failed(FailureKind::Timeout, &why)
            }
            TurnOutcome::RateLimited { retry_after } => Err(JobError::RateLimited(retry_after)),
            TurnOutcome::Quota(message) => {
                Err(JobError::Paused(PauseReason::Quota { cli, message }))
            }
            TurnOutcome::Login(message) => {
                Err(JobError::Paused(PauseReason::Login { cli, message }))
            }
            TurnOutcome::Stopped => Err(JobError::Stopped),
        };
        Ok(CallOutput {
            message: reply.message.trim_end().into(),
            denied: reply.denied,
            result,
        })
    }

    /// Gives the steering that has come so far. No agent is paid for a job that was stopped, or whose
    /// budget was spent, before the call.
    fn take_earlier_controls(&mut self) -> Result<Vec<String>> {
        let mut controls = std::mem::take(&mut self.for_agent);
        controls.extend(std::iter::from_fn(|| self.controls.try_recv().ok()));
        let steering = |control| match control {
            Control::Stop | Control::WindDown => Err(JobError::Stopped),
            Control::Steer(message) => Ok(message),
        };
        let messages: Vec<String> = controls.into_iter().map(steering).collect::<Result<_>>()?;
        for message in &messages {
            self.report(JobProgress::Agent(AgentEvent::Steered(message.clone())))?;
        }
        Ok(messages
            .iter()
            .map(|message| steering_prompt(message))
            .collect())
    }
}

/// A denied tool is often the real cause of a failure, so each one is named with it.
pub(super) fn with_denials(message: &str, denied: &[String]) -> String {
    denied.iter().fold(message.into(), |message, denial| {
        format!("{message}\n{denial}")
    })
}
