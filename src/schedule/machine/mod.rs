//! A task's life: how its record changes when a job ends or a person speaks, and what comes next.

mod failure;
mod job;
mod orders;

use crate::graph::Group;
use crate::job::{JobError, LandResult};
use crate::model::{
    Answer, CapturedWork, CommitId, EventKind, PauseReason, Stage, TaskProgress, TaskRecord,
    TaskState, Verdict, WaitReason, WorkPurpose, bulleted, listing,
};

pub use orders::OrderRefusal;

/// What a task needs from the scheduler.
#[derive(Debug, Clone, PartialEq)]
pub enum NextAction {
    /// A job for the step in its record.
    Job,
    Land,
    Person,
    /// Its result does not pass its new checks, and it must be decided on again.
    Reconsider,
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
    pub(super) is_singled_out: bool,
}

pub struct TaskMachine<'a> {
    pub record: &'a mut TaskRecord,
    group: &'a Group,
    tries: &'a mut AttemptCounts,
    /// What has happened to it, for the caller to write down.
    pub events: Vec<EventKind>,
}

impl<'a> TaskMachine<'a> {
    pub fn new(record: &'a mut TaskRecord, group: &'a Group, tries: &'a mut AttemptCounts) -> Self {
        Self {
            record,
            group,
            tries,
            events: Vec::new(),
        }
    }

    fn progress(&mut self) -> &mut TaskProgress {
        (self.record.progress.as_mut()).expect("a task in hand has work in progress")
    }

    pub fn is_cancelled(&self) -> bool {
        self.record.state == TaskState::Cancelled
    }

    /// What comes next, going by the record alone. So resuming is no different from going on.
    pub fn advance(&mut self) -> NextAction {
        if !self.record.steers.is_empty() && self.progress().purpose != WorkPurpose::Recheck {
            self.send_back(None);
        }
        if let Some(hold) = self.record.hold.clone() {
            return self.wait(hold);
        }
        if self.progress().next < Stage::Review {
            return NextAction::Job;
        }
        if self.progress().purpose == WorkPurpose::Work
            && let Some(next) = self.seek_consent()
        {
            return next;
        }
        self.progress().next = Stage::Land;
        self.give_restored_work_a_commit();
        match self.progress().work {
            Some(_) => NextAction::Land,
            None => self.finish(None),
        }
    }

    /// A restored result whose changes are in the tree already lands as an empty commit, since
    /// nothing else would tell git that the tree has it.
    fn give_restored_work_a_commit(&mut self) {
        let progress = self.progress();
        if let (WorkPurpose::Restore, None, Some(seen)) =
            (progress.purpose, &progress.work, &progress.seen)
        {
            progress.work = Some(CapturedWork::of(seen.clone(), seen.clone(), &[]));
        }
    }

    /// Asks whoever has yet to pass the work as it now is.
    fn seek_consent(&mut self) -> Option<NextAction> {
        let group = self.group;
        let progress = self.progress();
        let subject = progress.subject();
        if progress.reviewed != subject {
            if let Some(Verdict { findings, .. }) = final_rejection(group, progress) {
                return Some(self.wait(WaitReason::Review { findings }));
            }
            if group.spec.review.is_some() {
                progress.next = Stage::Review;
                return Some(NextAction::Job);
            }
        }
        if group.spec.approve && progress.approved != subject {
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
        self.tries.is_singled_out = false;
        let progress = self.progress();
        progress.answer = Some(answer);
        progress.work = work;
        progress.seen = seen;
        progress.no_verdict = None;
        progress.feedback.clear();
        progress.next = Stage::Review;
        self.advance()
    }

    pub fn reviewed(&mut self, verdict: Verdict) -> NextAction {
        self.events.push(EventKind::Reviewed {
            verdict: verdict.clone(),
        });
        self.record.verdicts.push(verdict.clone());
        self.progress().no_verdict = None;
        // A pass uses no round, or work that the gate sends back would run out of them.
        if verdict.passes() {
            self.progress().reviewed = self.progress().subject();
        } else if self.use_review_round() && self.group.spec.agent().is_some() {
            self.rejected(objection(&verdict));
        } else {
            self.record.hold = Some(WaitReason::Review {
                findings: verdict.findings,
            });
        }
        self.advance()
    }

    /// Says whether another is left.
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

    pub fn landing_ended(&mut self, land_result: LandResult) -> NextAction {
        match land_result {
            LandResult::Landed(commit) => self.finish(Some(commit)),
            _ if self.is_cancelled() => NextAction::Stopped,
            LandResult::Stale => {
                self.progress().next = Stage::Check;
                NextAction::Job
            }
            LandResult::Broke(failure) => self.failed(failure, Stage::Land),
        }
    }

    /// A job that began at `step` ended before its goal. `shared` are the shared files of its work.
    pub fn halted(&mut self, halt: JobError, step: Stage, shared: Vec<String>) -> NextAction {
        let was_free = matches!(halt, JobError::RateLimited(_) | JobError::Paused(_));
        if was_free && step == Stage::Work && self.progress().next == Stage::Work {
            self.record.attempts = self.record.attempts.saturating_sub(1);
        }
        match halt {
            JobError::Failed(failure) => self.failed(failure, step),
            JobError::Question(question) => self.wait(WaitReason::Question { question }),
            JobError::Conflict(files) => self.wait(WaitReason::Conflict { files }),
            // The race was another item's, so this one is checked again without it.
            JobError::LostRace if shared.is_empty() && self.tries.is_in_batch => self.single_out(),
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
            self.record.state = TaskState::Interrupted;
            self.events.push(EventKind::Interrupted);
        }
    }

    fn requeue(&mut self, reason: String) -> NextAction {
        self.events.push(EventKind::Requeued { reason });
        NextAction::Job
    }

    fn single_out(&mut self) -> NextAction {
        self.tries.is_singled_out = true;
        self.progress().next = Stage::Check;
        self.requeue("it is checked apart from its batch".into())
    }

    /// The agent has more to do.
    fn send_back(&mut self, feedback: Option<String>) {
        self.record.hold = None;
        self.tries.is_singled_out = false;
        let progress = self.progress();
        let news = feedback.filter(|it| !progress.feedback.contains(it));
        progress.feedback.extend(news);
        progress.purpose = WorkPurpose::Work;
        progress.next = Stage::Work;
    }

    fn wait(&mut self, hold: WaitReason) -> NextAction {
        self.record.state = TaskState::Waiting;
        self.record.hold = Some(hold.clone());
        self.events.push(EventKind::Waiting { hold });
        NextAction::Person
    }

    fn finish(&mut self, commit: Option<CommitId>) -> NextAction {
        self.record.finish(commit.clone());
        let landed = self.record.finished.as_ref().filter(|_| commit.is_some());
        self.events.push(EventKind::Done {
            files: landed.map(|it| it.files().to_vec()).unwrap_or_default(),
            commit,
        });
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
