//! The step that does the task: its agent, its command, or its command and then a fixer.

use std::path::Path;

use tokio::time::Instant;

use super::context::JobContext;
use super::{Attempt, JobError, JobEvent};
use crate::agent::{AgentEvent, AgentLaunch, AnswerMarkers, Driver, TurnOutcome, framed};
use crate::model::{AgentSession, Answer, FailureKind, PauseReason, Step};
use crate::process::Control;

/// One turn of an agent.
pub(super) struct Call<'a> {
    pub driver: &'a Driver,
    pub brief: &'a str,
    pub feedback: Vec<String>,
    pub resume: Option<&'a AgentSession>,
    pub model: Option<&'a str>,
    pub allowed: &'a [String],
    pub readonly: bool,
}

/// What the doer said, and what it was not allowed to do.
pub(super) struct Said {
    pub answer: Answer,
    pub denied: Vec<String>,
}

impl JobContext<'_> {
    /// `notes` tell an agent what became of its earlier work. They are no reason to call a fixer.
    pub async fn work(
        &mut self,
        attempt: &Attempt,
        root: &Path,
        notes: Vec<String>,
    ) -> Result<Said, JobError> {
        let mut feedback = attempt.feedback.clone();
        let (dir, deadline) = (self.working_folder(root)?, self.deadline());
        let instructions = &attempt.instructions;
        if let Some(command) = &instructions.command {
            match self.command(command, &dir, deadline).await {
                Err(JobError::Failed(failure))
                    if attempt.driver.is_some() && failure.kind == FailureKind::Command =>
                {
                    feedback.push(failure.message);
                }
                Ok(_) if attempt.driver.is_some() && !feedback.is_empty() => {}
                ended => return ended,
            }
        }
        let (Some(driver), Some(brief)) = (&attempt.driver, &instructions.brief) else {
            return Err(JobError::failed(
                FailureKind::Setup,
                "the task has neither a command nor an agent",
            ));
        };
        feedback.extend(notes);
        let call = Call {
            driver,
            brief,
            feedback,
            resume: attempt.session.as_ref(),
            model: attempt.model.as_deref(),
            allowed: &instructions.judging_commands(),
            readonly: false,
        };
        self.emit(JobEvent::Step(Step::Agent));
        let mut said = self.call(call, root, &dir, deadline).await?;
        let markers = AnswerMarkers::read(&said.answer.summary);
        self.emit(JobEvent::Noted(markers.clone()));
        if let Some(reason) = markers.blocked.filter(|it| !attempt.blocks_only_some(it)) {
            return Err(JobError::failed(
                FailureKind::Blocked,
                with_denials(reason, &said.denied),
            ));
        }
        if let Some(question) = markers.question {
            return Err(JobError::Question(question));
        }
        said.answer.no_change = markers.no_change;
        if let Some(command) = &instructions.command {
            let again = self.command(command, &dir, self.deadline()).await?;
            if attempt.spec.output.is_some() {
                return Ok(again);
            }
        }
        Ok(said)
    }

    async fn command(
        &mut self,
        script: &str,
        dir: &Path,
        deadline: Instant,
    ) -> Result<Said, JobError> {
        self.emit(JobEvent::Step(Step::Command));
        let ran = self
            .shell(FailureKind::Command, script, dir, deadline)
            .await?;
        Ok(Said::new(&ran.stdout, Vec::new()))
    }

    pub async fn call(
        &mut self,
        mut call: Call<'_>,
        root: &Path,
        dir: &Path,
        deadline: Instant,
    ) -> Result<Said, JobError> {
        // No agent is paid for a task that was stopped while its worktree was made ready.
        while let Ok(control) = self.channel.controls.try_recv() {
            match control {
                Control::Stop => return Err(JobError::Stopped),
                Control::Steer(message) => {
                    self.emit(JobEvent::Agent(AgentEvent::Steered(message.clone())));
                    call.feedback.push(framed(&message));
                }
                // No call has been paid for yet, and none may be.
                Control::WindDown => return Err(JobError::Stopped),
            }
        }
        let settings = self.settings;
        let follow_up = call.feedback.join("\n\n");
        let launch = AgentLaunch {
            supervisor: &self.resources.supervisor,
            brief: call.brief,
            follow_up: (!follow_up.is_empty()).then_some(&follow_up),
            resume: call.resume,
            model: call.model,
            readonly: call.readonly,
            allowed: call.allowed,
            root,
            dir,
            scratch: &settings.scratch,
            env: &settings.env,
            log: &settings.log,
            deadline,
            stall: settings.stall,
        };
        let send = &self.channel.send;
        let reply = call
            .driver
            .run(launch, &mut self.channel.controls, &mut |update| {
                send(JobEvent::Agent(update))
            })
            .await?;
        self.emit(JobEvent::Unheard(reply.undelivered));
        let cli = call.driver.label();
        let failed = |kind, message| JobError::failed(kind, with_denials(message, &reply.denied));
        let span = humantime::format_duration;
        Err(match reply.end {
            TurnOutcome::Answered => return Ok(Said::new(&reply.message, reply.denied)),
            TurnOutcome::Failed(ref message) => failed(FailureKind::Agent, message.clone()),
            TurnOutcome::TimedOut => failed(
                FailureKind::Timeout,
                format!("the agent timed out after {}", span(settings.timeout)),
            ),
            TurnOutcome::Stalled => {
                let silence = span(settings.stall.unwrap_or_default());
                failed(
                    FailureKind::Timeout,
                    format!(
                        "the agent stalled: it was silent for {silence}, and a nudge did not help"
                    ),
                )
            }
            TurnOutcome::RateLimited { retry_after } => JobError::RateLimited(retry_after),
            TurnOutcome::Quota(message) => JobError::Paused(PauseReason::Quota { cli, message }),
            TurnOutcome::Login(message) => JobError::Paused(PauseReason::Login { cli, message }),
            TurnOutcome::Stopped => JobError::Stopped,
        })
    }
}

impl Said {
    fn new(message: &str, denied: Vec<String>) -> Self {
        let summary = message.trim_end().to_owned();
        Self {
            answer: Answer {
                summary,
                ..Answer::default()
            },
            denied,
        }
    }
}

/// A denied tool is often the real cause of a failure, so each one is named with it.
pub(super) fn with_denials(message: String, denied: &[String]) -> String {
    denied
        .iter()
        .fold(message, |message, denial| format!("{message}\n{denial}"))
}
