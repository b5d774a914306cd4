//! The step that does the task: its agent, its command, or its command and then a fixer.

use std::path::Path;

use tokio::time::Instant;

use super::bench::Bench;
use super::{Attempt, Halt, News};
use crate::agent::{Driver, Ending, Launch, Markers, Update, framed};
use crate::model::{Activity, Answer, FailureKind, Pause, Session};
use crate::process::Control;

/// One turn of an agent.
pub(super) struct Call<'a> {
    pub driver: &'a Driver,
    pub brief: &'a str,
    pub feedback: Vec<String>,
    pub resume: Option<&'a Session>,
    pub model: Option<&'a str>,
    pub allowed: &'a [String],
    pub readonly: bool,
}

/// What the doer said, and what it was not allowed to do.
pub(super) struct Said {
    pub answer: Answer,
    pub denied: Vec<String>,
}

impl Bench<'_> {
    /// `notes` tell an agent what became of its earlier work. They are no reason to call a fixer.
    pub async fn work(
        &mut self,
        attempt: &Attempt,
        root: &Path,
        notes: Vec<String>,
    ) -> Result<Said, Halt> {
        let mut feedback = attempt.feedback.clone();
        let (dir, deadline) = (self.working_folder(root)?, self.deadline());
        let instructions = &attempt.instructions;
        if let Some(command) = &instructions.command {
            match self.command(command, &dir, deadline).await {
                Err(Halt::Failed(failure))
                    if attempt.driver.is_some() && failure.kind == FailureKind::Command =>
                {
                    feedback.push(failure.message);
                }
                Ok(_) if attempt.driver.is_some() && !feedback.is_empty() => {}
                ended => return ended,
            }
        }
        let (Some(driver), Some(brief)) = (&attempt.driver, &instructions.brief) else {
            return Err(Halt::failed(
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
        self.tell(News::Step(Activity::Agent));
        let mut said = self.call(call, root, &dir, deadline).await?;
        let markers = Markers::read(&said.answer.summary);
        self.tell(News::Noted(markers.clone()));
        if let Some(reason) = markers.blocked.filter(|it| !attempt.blocks_only_some(it)) {
            return Err(Halt::failed(
                FailureKind::Blocked,
                with_denials(reason, &said.denied),
            ));
        }
        if let Some(question) = markers.question {
            return Err(Halt::Question(question));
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

    async fn command(&mut self, script: &str, dir: &Path, deadline: Instant) -> Result<Said, Halt> {
        self.tell(News::Step(Activity::Command));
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
    ) -> Result<Said, Halt> {
        // No agent is paid for a task that was stopped while its worktree was made ready.
        while let Ok(control) = self.link.controls.try_recv() {
            match control {
                Control::Stop => return Err(Halt::Stopped),
                Control::Steer(message) => {
                    self.tell(News::Agent(Update::Steered(message.clone())));
                    call.feedback.push(framed(&message));
                }
                // No call has been paid for yet, and none may be.
                Control::WindDown => return Err(Halt::Stopped),
            }
        }
        let errand = self.errand;
        let follow_up = call.feedback.join("\n\n");
        let launch = Launch {
            supervisor: &self.site.supervisor,
            brief: call.brief,
            follow_up: (!follow_up.is_empty()).then_some(&follow_up),
            resume: call.resume,
            model: call.model,
            readonly: call.readonly,
            allowed: call.allowed,
            root,
            dir,
            scratch: &errand.scratch,
            env: &errand.env,
            log: &errand.log,
            deadline,
            stall: errand.stall,
        };
        let send = &self.link.send;
        let reply = call
            .driver
            .run(launch, &mut self.link.controls, &mut |update| {
                send(News::Agent(update))
            })
            .await?;
        self.tell(News::Unheard(reply.undelivered));
        let cli = call.driver.label();
        let failed = |kind, message| Halt::failed(kind, with_denials(message, &reply.denied));
        let span = humantime::format_duration;
        Err(match reply.end {
            Ending::Answered => return Ok(Said::new(&reply.message, reply.denied)),
            Ending::Failed(ref message) => failed(FailureKind::Agent, message.clone()),
            Ending::TimedOut => failed(
                FailureKind::Timeout,
                format!("the agent timed out after {}", span(errand.timeout)),
            ),
            Ending::Stalled => {
                let silence = span(errand.stall.unwrap_or_default());
                failed(
                    FailureKind::Timeout,
                    format!(
                        "the agent stalled: it was silent for {silence}, and a nudge did not help"
                    ),
                )
            }
            Ending::RateLimited { retry_after } => Halt::RateLimited(retry_after),
            Ending::Quota(message) => Halt::Paused(Pause::Quota { cli, message }),
            Ending::Login(message) => Halt::Paused(Pause::Login { cli, message }),
            Ending::Stopped => Halt::Stopped,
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
