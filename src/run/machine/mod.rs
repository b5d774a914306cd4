//! A task's state machine: which transition follows from a job's end or a person's order, and what
//! the task needs next.

mod failure;
mod job;
mod orders;

use jiff::Timestamp;

use super::LandResult;
use crate::graph::Group;
use crate::job::JobError;
use crate::model::{
    Answer, CapturedWork, CommitId, EventKind, PauseReason, Stage, StateKind, TaskProgress,
    TaskRecord, Transition, Verdict, WaitReason, WorkPurpose, bulleted, listing,
};

pub use orders::{OrderRefusal, check_order};

/// What a task needs from the coordinator.
#[derive(Debug, Clone, PartialEq)]
pub enum NextAction {
    /// A job for the stage in its record.
    Job,
    Land,
    WaitForPerson,
    /// Its result does not pass its new checks, so it must be decided on again.
    Decide,
    Done,
    Failed,
    Stopped,
    Paused(PauseReason),
}

/// What is counted for a task within one run.
#[derive(Debug, Default)]
pub struct AttemptCounts {
    retries: u32,
    /// It had never been tried before this run.
    pub is_first: bool,
    /// Its agent or its command has run.
    has_worked: bool,
    /// Its last job was shared with other items.
    is_in_batch: bool,
    /// Its batch's checks kept failing, so it is checked by itself.
    pub is_checked_alone: bool,
}

pub struct TaskMachine<'a> {
    pub record: &'a mut TaskRecord,
    pub group: &'a Group,
    pub counts: &'a mut AttemptCounts,
    pub now: Timestamp,
    /// What has happened to the task, for the caller to write down.
    pub events: Vec<EventKind>,
}

impl TaskMachine<'_> {
    pub fn emit(&mut self, event: EventKind) {
        // A cancelled task's job still captures its work, which does not make the task run again.
        if !(event.is_progress() && self.is_cancelled()) {
            self.record.history.apply(self.now, &event);
            self.events.push(event);
        }
    }

    fn transition(&mut self, transition: Transition) {
        if let Some(event) = self.record.transition(transition) {
            self.emit(event);
        }
    }

    fn progress(&mut self) -> &mut TaskProgress {
        self.record
            .progress_mut()
            .expect("an opened task has unfinished work")
    }

    pub fn is_cancelled(&self) -> bool {
        self.record.state() == StateKind::Cancelled
    }

    /// What comes next, going by the record alone. So resuming is no different from going on.
    pub fn advance(&mut self) -> NextAction {
        if !self.record.steers.is_empty() && self.progress().purpose != WorkPurpose::Recheck {
            self.send_back(None);
        }
        if let Some(reason) = self.progress().wait_reason.clone() {
            return self.wait(reason);
        }
        if self.progress().next < Stage::Review {
            return NextAction::Job;
        }
        if self.progress().purpose == WorkPurpose::Work
            && let Some(next) = self.seek_review_or_approval()
        {
            return next;
        }
        let progress = self.progress();
        progress.next = Stage::Land;
        // A restored result whose changes are in the tree already lands as an empty commit, since
        // nothing else would tell git that the tree has it.
        if let (WorkPurpose::Restore, None, Some(seen)) =
            (progress.purpose, &progress.work, &progress.seen)
        {
            progress.work = Some(CapturedWork::of(seen.clone(), seen.clone(), &[]));
        }
        match progress.work {
            Some(_) => NextAction::Land,
            None => self.finish(None),
        }
    }

    /// Asks whoever has yet to pass the work as it now is.
    fn seek_review_or_approval(&mut self) -> Option<NextAction> {
        let group = self.group;
        let progress = self.progress();
        let digest = progress.judged_digest();
        if progress.reviewed != digest {
            if let Some(Verdict { findings, .. }) = final_rejection(group, progress) {
                return Some(self.wait(WaitReason::Review { findings }));
            }
            if group.spec.review.is_some() {
                progress.next = Stage::Review;
                return Some(NextAction::Job);
            }
        }
        if group.spec.approve && progress.approved != digest {
            progress.next = Stage::Approve;
            return Some(self.wait(WaitReason::Approval));
        }
        None
    }

    pub fn passed(
        &mut self,
        answer: Answer,
        work: Option<CapturedWork>,
        seen: Option<CommitId>,
    ) -> NextAction {
        self.counts.is_checked_alone = false;
        let progress = self.progress();
        (progress.answer, progress.work, progress.seen) = (Some(answer), work, seen);
        progress.no_verdict = None;
        progress.feedback.clear();
        progress.next = Stage::Review;
        self.advance()
    }

    pub fn reviewed(&mut self, verdict: Verdict) -> NextAction {
        self.emit(EventKind::Reviewed {
            verdict: verdict.clone(),
        });
        self.progress().no_verdict = None;
        // A pass uses no round, or work that the gate sends back would run out of them.
        if verdict.passes() {
            self.progress().reviewed = self.progress().judged_digest();
        } else if self.use_review_round() && self.group.spec.agent().is_some() {
            self.rejected(objection(&verdict));
        } else {
            let findings = verdict.findings;
            self.progress().wait_reason = Some(WaitReason::Review { findings });
        }
        self.advance()
    }

    /// Says whether another round is left.
    fn use_review_round(&mut self) -> bool {
        let rounds = self.group.spec.review.as_ref().map_or(0, |it| it.rounds);
        self.progress().review_rounds += 1;
        self.progress().review_rounds < rounds
    }

    /// The work goes back to its agent, or for good to the one that `reassign` names.
    fn rejected(&mut self, feedback: String) {
        let review = self.group.spec.review.as_ref();
        let progress = self.progress();
        if review.is_some_and(|it| it.reassign.is_some()) && !progress.reassigned {
            progress.reassigned = true;
            progress.session = None;
            let handover = "You take over from another agent, whose work is in the working folder.";
            self.send_back(Some(handover.into()));
        }
        self.send_back(Some(feedback));
    }

    pub fn landing_ended(&mut self, result: LandResult) -> NextAction {
        match result {
            LandResult::Landed(commit) => self.finish(Some(commit)),
            _ if self.is_cancelled() => NextAction::Stopped,
            LandResult::Stale => {
                self.progress().next = Stage::Check;
                NextAction::Job
            }
            LandResult::FailedGate(failure) => self.failed(failure, Stage::Land),
        }
    }

    /// A job that began at `stage` ended before its goal. `shared` are the shared files of its work.
    pub fn job_failed(&mut self, error: JobError, stage: Stage, shared: Vec<String>) -> NextAction {
        let is_providers_fault = matches!(error, JobError::RateLimited(_) | JobError::Paused(_));
        if is_providers_fault && stage == Stage::Work && self.progress().next == Stage::Work {
            self.record.history.attempts = self.record.history.attempts.saturating_sub(1);
        }
        match error {
            JobError::Failed(failure) => self.failed(failure, stage),
            JobError::Question(question) => self.wait(WaitReason::Question { question }),
            JobError::Conflict(files) => self.wait(WaitReason::Conflict { files }),
            // Another item of its batch lost the race, so this one is checked again by itself.
            JobError::LostRace if shared.is_empty() && self.counts.is_in_batch => {
                self.check_alone()
            }
            JobError::LostRace => {
                let reason = format!("{} changed on the branch meanwhile", listing(&shared));
                self.progress().claims = shared;
                self.send_back(None);
                self.requeue(reason)
            }
            JobError::RateLimited(_) => self.requeue("its agent is rate limited".into()),
            JobError::Paused(pause) => {
                self.interrupt();
                NextAction::Paused(pause)
            }
            JobError::Stopped => {
                self.interrupt();
                NextAction::Stopped
            }
        }
    }

    pub fn interrupt(&mut self) {
        if !self.is_cancelled() {
            self.transition(Transition::Interrupt);
        }
    }

    fn requeue(&mut self, reason: String) -> NextAction {
        self.emit(EventKind::Requeued { reason });
        NextAction::Job
    }

    fn check_alone(&mut self) -> NextAction {
        self.counts.is_checked_alone = true;
        self.progress().next = Stage::Check;
        self.requeue("it is checked apart from its batch".into())
    }

    /// The agent has more to do.
    fn send_back(&mut self, feedback: Option<String>) {
        self.counts.is_checked_alone = false;
        let progress = self.progress();
        let new_feedback = feedback.filter(|it| !progress.feedback.contains(it));
        progress.feedback.extend(new_feedback);
        progress.wait_reason = None;
        progress.purpose = WorkPurpose::Work;
        progress.next = Stage::Work;
    }

    fn wait(&mut self, reason: WaitReason) -> NextAction {
        self.transition(Transition::Wait(reason));
        NextAction::WaitForPerson
    }

    fn finish(&mut self, commit: Option<CommitId>) -> NextAction {
        self.transition(Transition::Finish(commit));
        NextAction::Done
    }
}

/// The workflow's last review is a task, whose answer is the verdict.
fn final_rejection(group: &Group, progress: &TaskProgress) -> Option<Verdict> {
    let answer = progress.answer.as_ref().filter(|_| group.is_final_review());
    let verdict: Verdict = serde_json::from_value(answer?.output.clone()?).ok()?;
    (!verdict.passes()).then_some(verdict)
}

fn objection(verdict: &Verdict) -> String {
    let fault = if verdict.spec {
        "its quality falls short"
    } else {
        "it is not what was asked"
    };
    let opening = format!("A reviewer did not pass the work: {fault}.");
    bulleted(opening, &verdict.findings)
}
