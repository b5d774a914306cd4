//! A task's life: how its record changes when a job ends or a person speaks, and what comes next.

use crate::attempt::{Fate, Halt};
use crate::model::{
    Answer, CommitId, EventKind, Failure, FailureKind, Hold, Order, Pause, Progress, Purpose, Step,
    TaskRecord, TaskState, Verdict, Work,
};
use crate::workflow::TaskSpec;

/// What a task needs from the scheduler.
#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// A job for the step in its record.
    Job,
    Land,
    Person,
    /// Its result does not pass its new checks, and it must be decided on again.
    Reconsider,
    Done,
    Failed,
    Stopped,
    Paused(Pause),
}

/// Why an order cannot be carried out.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("is a command, with no agent to steer")]
    NoAgent,
    #[error("is {0}, and not waiting for approval")]
    NotWaiting(TaskState),
    #[error("{0}, which approval does not settle")]
    OtherHold(Hold),
    #[error("is {0} already")]
    Over(TaskState),
}

pub struct Life<'a> {
    pub record: &'a mut TaskRecord,
    pub spec: &'a TaskSpec,
    pub is_final_review: bool,
    /// The retries that it has used in this run.
    pub retries_used: &'a mut u32,
    pub events: Vec<EventKind>,
}

impl Life<'_> {
    fn progress(&mut self) -> &mut Progress {
        self.record
            .progress
            .as_mut()
            .expect("a task in hand has work in progress")
    }

    /// What comes next, going by the record alone. So resuming is no different from going on.
    pub fn advance(&mut self) -> Next {
        if !self.record.steers.is_empty() && self.progress().purpose != Purpose::Recheck {
            self.send_back(None);
        }
        if let Some(hold) = self.record.hold.clone() {
            return self.wait(hold);
        }
        let (spec, is_final_review) = (self.spec, self.is_final_review);
        let progress = self.progress();
        if progress.next < Step::Review {
            return Next::Job;
        }
        let subject = progress.subject();
        if progress.purpose == Purpose::Work {
            let output = progress
                .answer
                .as_ref()
                .and_then(|answer| answer.output.clone());
            let verdict = output
                .filter(|_| is_final_review)
                .and_then(|it| serde_json::from_value::<Verdict>(it).ok());
            if let Some(verdict) =
                verdict.filter(|verdict| !verdict.passes() && progress.reviewed != subject)
            {
                return self.wait(Hold::Review {
                    findings: verdict.findings,
                });
            }
            if spec.review.is_some() && progress.reviewed != subject {
                progress.next = Step::Review;
                return Next::Job;
            }
            if spec.approve && progress.approved != subject {
                progress.next = Step::Approve;
                return self.wait(Hold::Approval);
            }
        }
        progress.next = Step::Land;
        if progress.work.is_some() {
            Next::Land
        } else {
            self.finish(None)
        }
    }

    pub fn passed(&mut self, answer: Answer, work: Option<Work>, seen: Option<CommitId>) -> Next {
        let progress = self.progress();
        progress.answer = Some(answer);
        progress.work = work;
        progress.seen = seen;
        progress.feedback.clear();
        progress.next = Step::Review;
        self.advance()
    }

    pub fn reviewed(&mut self, verdict: Verdict) -> Next {
        self.events.push(EventKind::Reviewed {
            verdict: verdict.clone(),
        });
        self.record.verdicts.push(verdict.clone());
        let is_last_round = self.count_review_round();
        if verdict.passes() {
            self.progress().reviewed = self.progress().subject();
        } else if is_last_round || self.spec.agent().is_none() {
            return self.wait(Hold::Review {
                findings: verdict.findings,
            });
        } else {
            let aspect = if verdict.spec {
                "its quality"
            } else {
                "what was asked"
            };
            let findings = verdict
                .findings
                .iter()
                .map(|finding| format!("\n- {finding}"))
                .collect::<String>();
            self.rejected(format!(
                "A reviewer did not pass your work, on {aspect}. Deal with each finding:{findings}"
            ));
        }
        self.advance()
    }

    fn count_review_round(&mut self) -> bool {
        self.progress().review_rounds += 1;
        self.progress().review_rounds >= self.spec.review.as_ref().map_or(0, |review| review.rounds)
    }

    fn rejected(&mut self, feedback: String) {
        let reassigns = self
            .spec
            .review
            .as_ref()
            .is_some_and(|review| review.reassign.is_some());
        let progress = self.progress();
        if reassigns && !progress.reassigned {
            progress.reassigned = true;
            progress.session = None;
        }
        self.send_back(Some(feedback));
    }

    pub fn landing_ended(&mut self, fate: Fate) -> Next {
        match fate {
            Fate::Landed(commit) => self.finish(Some(commit)),
            Fate::Stale => {
                self.progress().next = Step::Check;
                Next::Job
            }
            Fate::Broke(failure) => self.failed(failure, Step::Land),
        }
    }

    /// A job that began at `step` ended before its goal. `shared` are the shared files of its work.
    pub fn halted(&mut self, halt: Halt, step: Step, shared: Vec<String>) -> Next {
        let was_free = matches!(halt, Halt::RateLimited(_) | Halt::Paused(_));
        if was_free && step == Step::Work && self.progress().next == Step::Work {
            self.record.attempts = self.record.attempts.saturating_sub(1);
        }
        match halt {
            Halt::Failed(failure) => self.failed(failure, step),
            Halt::Question(question) => self.wait(Hold::Question { question }),
            Halt::Conflict(files) => self.wait(Hold::Conflict { files }),
            Halt::LostRace => {
                let reason = format!(
                    "{} changed on the branch meanwhile",
                    crate::model::listing(&shared)
                );
                self.events.push(EventKind::Requeued { reason });
                self.progress().claims = shared;
                self.send_back(None);
                Next::Job
            }
            Halt::RateLimited(_) => {
                self.events.push(EventKind::Requeued {
                    reason: "its agent is rate limited".into(),
                });
                Next::Job
            }
            Halt::Paused(pause) => {
                self.interrupt();
                Next::Paused(pause)
            }
            Halt::Stopped => {
                self.interrupt();
                Next::Stopped
            }
        }
    }

    pub fn interrupt(&mut self) {
        if self.record.state != TaskState::Cancelled {
            self.record.state = TaskState::Interrupted;
            self.events.push(EventKind::Interrupted);
        }
    }

    fn failed(&mut self, failure: Failure, step: Step) -> Next {
        let purpose = self.progress().purpose;
        match failure.kind {
            FailureKind::Setup => return self.give_up(failure),
            FailureKind::Review => {
                self.events.push(EventKind::Warning {
                    message: failure.message.clone(),
                });
                let is_last_round = self.count_review_round();
                return if is_last_round {
                    self.wait(Hold::Review {
                        findings: vec![failure.message],
                    })
                } else {
                    Next::Job
                };
            }
            _ => {}
        }
        let feedback = match failure.kind {
            // The command runs again first, and its new output is what the fixer gets.
            FailureKind::Command => None,
            FailureKind::Blocked => Some(format!(
                "You stopped, blocked by this, which may now be mended: {}",
                failure.message
            )),
            _ => Some(format!("Your work was not accepted: {}", failure.message)),
        };
        if purpose == Purpose::Recheck {
            self.record.progress = None;
            self.record.forced = self.spec.agent().is_none();
            self.record
                .steers
                .extend(feedback.filter(|_| !self.record.forced));
            self.events.push(EventKind::Retrying { failure });
            return Next::Reconsider;
        }
        self.send_back(feedback);
        // Trying the checks on saved work is no attempt of the agent's.
        let is_free = step == Step::Check;
        let may_retry = is_free || *self.retries_used < self.spec.retries;
        if may_retry && purpose == Purpose::Work && failure.kind != FailureKind::Blocked {
            *self.retries_used += u32::from(!is_free);
            self.events.push(EventKind::Retrying { failure });
            return Next::Job;
        }
        // A person may mend the work, or the check, before the next run.
        if matches!(
            failure.kind,
            FailureKind::Scope | FailureKind::Verify | FailureKind::Gate
        ) && self.progress().answer.is_some()
        {
            self.progress().next = Step::Check;
        }
        self.give_up(failure)
    }

    pub fn give_up(&mut self, failure: Failure) -> Next {
        self.record.error = Some(failure.message.clone());
        if failure.kind == FailureKind::Blocked {
            self.record.state = TaskState::Blocked;
            self.events.push(EventKind::Blocked {
                reason: failure.message,
            });
        } else {
            self.record.state = TaskState::Failed;
            self.events.push(EventKind::Failed { failure });
        }
        Next::Failed
    }

    /// The agent has more to do.
    fn send_back(&mut self, feedback: Option<String>) {
        self.record.hold = None;
        let progress = self.progress();
        progress
            .feedback
            .extend(feedback.filter(|it| !progress.feedback.contains(it)));
        progress.purpose = Purpose::Work;
        progress.next = Step::Work;
    }

    fn wait(&mut self, hold: Hold) -> Next {
        self.record.state = TaskState::Waiting;
        self.record.hold = Some(hold.clone());
        self.events.push(EventKind::Waiting { hold });
        Next::Person
    }

    fn finish(&mut self, commit: Option<CommitId>) -> Next {
        self.record.finish(commit.clone());
        let files = self
            .record
            .finished
            .iter()
            .flat_map(|it| it.files())
            .filter(|_| commit.is_some());
        self.events.push(EventKind::Done {
            files: files.cloned().collect(),
            commit,
        });
        Next::Done
    }

    /// Carries out an order on the record. The same rules hold with and without a live run.
    pub fn obey(&mut self, order: &Order) -> Result<(), Refusal> {
        let state = self.record.state;
        match order {
            Order::Steer { message, .. } => {
                self.spec.agent().ok_or(Refusal::NoAgent)?;
                self.record.steers.push(message.clone());
                self.events.push(EventKind::Steered {
                    message: message.clone(),
                });
                if self.record.hold.is_some() {
                    self.progress().review_rounds = 0;
                    self.send_back(None);
                }
            }
            Order::Approve { .. } => {
                self.take_approval_hold()?;
                let progress = self.progress();
                (progress.reviewed, progress.approved) = (progress.subject(), progress.subject());
                progress.next = Step::Land;
                self.events.push(EventKind::Approved);
            }
            Order::Reject { message, .. } => {
                self.take_approval_hold()?;
                self.progress().review_rounds = 0;
                self.rejected(format!("A person rejected your work: {message}"));
                self.events.push(EventKind::Rejected {
                    message: message.clone(),
                });
                if self.spec.agent().is_none() {
                    self.give_up(Failure::new(
                        FailureKind::Review,
                        format!("rejected: {message}"),
                    ));
                }
            }
            Order::Cancel { .. } if state.is_finished() || state == TaskState::Cancelled => {
                return Err(Refusal::Over(state));
            }
            Order::Cancel { .. } => {
                self.record.state = TaskState::Cancelled;
                self.events.push(EventKind::Cancelled);
            }
            Order::CancelRun | Order::Defer { .. } => {}
        }
        if self.record.state == TaskState::Waiting && self.record.hold.is_none() {
            self.record.state = TaskState::Pending;
        }
        Ok(())
    }

    fn take_approval_hold(&mut self) -> Result<(), Refusal> {
        match self
            .record
            .hold
            .take_if(|hold| matches!(hold, Hold::Approval | Hold::Review { .. }))
        {
            Some(_) => Ok(()),
            None => Err(self
                .record
                .hold
                .clone()
                .map_or(Refusal::NotWaiting(self.record.state), Refusal::OtherHold)),
        }
    }
}
