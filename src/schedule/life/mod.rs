//! A task's life: how its record changes when a job ends or a person speaks, and what comes next.

mod failure;
mod job;
mod orders;

use crate::attempt::{Fate, Halt};
use crate::graph::Group;
use crate::model::{
    Answer, CommitId, EventKind, Hold, Pause, Progress, Purpose, Step, TaskRecord, TaskState,
    Verdict, Work, bulleted, listing,
};

pub use orders::Refusal;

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

/// What is counted for a task within one run.
#[derive(Debug, Default)]
pub struct Tries {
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

pub struct Life<'a> {
    pub record: &'a mut TaskRecord,
    group: &'a Group,
    tries: &'a mut Tries,
    /// What has happened to it, for the caller to write down.
    pub events: Vec<EventKind>,
}

impl<'a> Life<'a> {
    pub fn new(record: &'a mut TaskRecord, group: &'a Group, tries: &'a mut Tries) -> Self {
        Self {
            record,
            group,
            tries,
            events: Vec::new(),
        }
    }

    fn progress(&mut self) -> &mut Progress {
        (self.record.progress.as_mut()).expect("a task in hand has work in progress")
    }

    pub fn is_cancelled(&self) -> bool {
        self.record.state == TaskState::Cancelled
    }

    /// What comes next, going by the record alone. So resuming is no different from going on.
    pub fn advance(&mut self) -> Next {
        if !self.record.steers.is_empty() && self.progress().purpose != Purpose::Recheck {
            self.send_back(None);
        }
        if let Some(hold) = self.record.hold.clone() {
            return self.wait(hold);
        }
        if self.progress().next < Step::Review {
            return Next::Job;
        }
        if self.progress().purpose == Purpose::Work
            && let Some(next) = self.seek_consent()
        {
            return next;
        }
        self.progress().next = Step::Land;
        self.give_restored_work_a_commit();
        match self.progress().work {
            Some(_) => Next::Land,
            None => self.finish(None),
        }
    }

    /// A restored result whose changes are in the tree already lands as an empty commit, since
    /// nothing else would tell git that the tree has it.
    fn give_restored_work_a_commit(&mut self) {
        let progress = self.progress();
        if let (Purpose::Restore, None, Some(seen)) =
            (progress.purpose, &progress.work, &progress.seen)
        {
            progress.work = Some(Work::of(seen.clone(), seen.clone(), &[]));
        }
    }

    /// Asks whoever has yet to pass the work as it now is.
    fn seek_consent(&mut self) -> Option<Next> {
        let group = self.group;
        let progress = self.progress();
        let subject = progress.subject();
        if progress.reviewed != subject {
            if let Some(Verdict { findings, .. }) = final_rejection(group, progress) {
                return Some(self.wait(Hold::Review { findings }));
            }
            if group.spec.review.is_some() {
                progress.next = Step::Review;
                return Some(Next::Job);
            }
        }
        if group.spec.approve && progress.approved != subject {
            progress.next = Step::Approve;
            return Some(self.wait(Hold::Approval));
        }
        None
    }

    pub fn passed(&mut self, answer: Answer, work: Option<Work>, seen: Option<CommitId>) -> Next {
        self.tries.is_singled_out = false;
        let progress = self.progress();
        progress.answer = Some(answer);
        progress.work = work;
        progress.seen = seen;
        progress.no_verdict = None;
        progress.feedback.clear();
        progress.next = Step::Review;
        self.advance()
    }

    pub fn reviewed(&mut self, verdict: Verdict) -> Next {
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
            self.record.hold = Some(Hold::Review {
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

    pub fn landing_ended(&mut self, fate: Fate) -> Next {
        match fate {
            Fate::Landed(commit) => self.finish(Some(commit)),
            _ if self.is_cancelled() => Next::Stopped,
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
            // The race was another item's, so this one is checked again without it.
            Halt::LostRace if shared.is_empty() && self.tries.is_in_batch => self.single_out(),
            Halt::LostRace => {
                let reason = format!("{} changed on the branch meanwhile", listing(&shared));
                self.progress().claims = shared;
                self.send_back(None);
                self.requeue(reason)
            }
            Halt::RateLimited(_) => self.requeue("its agent is rate limited".into()),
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
        if !self.is_cancelled() {
            self.record.state = TaskState::Interrupted;
            self.events.push(EventKind::Interrupted);
        }
    }

    fn requeue(&mut self, reason: String) -> Next {
        self.events.push(EventKind::Requeued { reason });
        Next::Job
    }

    fn single_out(&mut self) -> Next {
        self.tries.is_singled_out = true;
        self.progress().next = Step::Check;
        self.requeue("it is checked apart from its batch".into())
    }

    /// The agent has more to do.
    fn send_back(&mut self, feedback: Option<String>) {
        self.record.hold = None;
        self.tries.is_singled_out = false;
        let progress = self.progress();
        let news = feedback.filter(|it| !progress.feedback.contains(it));
        progress.feedback.extend(news);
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
        let landed = self.record.finished.as_ref().filter(|_| commit.is_some());
        self.events.push(EventKind::Done {
            files: landed.map(|it| it.files().to_vec()).unwrap_or_default(),
            commit,
        });
        Next::Done
    }
}

/// The workflow's last review is a task, whose answer is the verdict.
fn final_rejection(group: &Group, progress: &Progress) -> Option<Verdict> {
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
