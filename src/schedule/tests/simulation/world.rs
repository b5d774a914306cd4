//! What happens to a run: jobs end, people speak, and the process is killed.

use super::{Job, Simulation, scheduler};
use crate::graph::TaskIx;
use crate::job::{JobError, LandResult};
use crate::model::{
    Answer, CapturedWork, CommitId, Digest, Failure, FailureKind, Stage, TaskProgress, UserOrder,
    Verdict,
};
use crate::schedule::tests::oracle::{Oracle, Stands};
use crate::schedule::{NextAction, TaskMachine};

fn commit() -> CommitId {
    CommitId::new("0".repeat(40))
}

fn failure(kind: FailureKind) -> Failure {
    Failure::new(kind, "it went wrong")
}

impl Simulation {
    pub(super) fn end_job(&mut self) {
        let Some(at) = self.rng.choice(0..self.jobs.len()) else {
            return;
        };
        let job = self.jobs.swap_remove(at);
        if job.step == Stage::Land {
            self.oracle.landing.clear();
            self.scheduler.landing_ended(&job.tasks);
        } else {
            self.scheduler.job_ended(&job.tasks);
        }
        let is_limited = job.agent.is_some() && self.chance(5);
        if let Some(cli) = job.agent.clone().filter(|_| is_limited) {
            self.scheduler.close(&cli);
            self.oracle.closed.insert(cli);
        }
        let goes_wrong = self.chance(self.trouble);
        for &task in &job.tasks {
            match job.step {
                _ if is_limited => self.halt(task, JobError::RateLimited(None), job.step),
                Stage::Review => self.end_review(task, goes_wrong),
                Stage::Land => self.end_landing(task, goes_wrong),
                _ => self.end_attempt(task, &job, goes_wrong),
            }
        }
    }

    fn halt(&mut self, task: TaskIx, halt: JobError, step: Stage) {
        let shared = self.shared(task);
        self.step(task, |machine| machine.halted(halt, step, shared));
    }

    /// After a failed check, the work may be redone or checked again.
    fn fail_check(&mut self, task: TaskIx, end: impl FnOnce(&mut TaskMachine) -> NextAction) {
        let next = self.machine(task, end);
        self.truth(task).is_paid_for = self.progress(task).next != Stage::Work;
        self.follow(task, &next);
    }

    fn end_attempt(&mut self, task: TaskIx, job: &Job, goes_wrong: bool) {
        let step = job.step;
        if step == Stage::Work {
            if goes_wrong && self.chance(30) {
                let halts = [
                    JobError::Failed(failure(FailureKind::Agent)),
                    JobError::Failed(failure(FailureKind::Blocked)),
                    JobError::Question("Which?".into()),
                ];
                let halt = self.rng.choice(halts).unwrap();
                return self.halt(task, halt, step);
            }
            self.work(task, job);
        } else if self.is_stale(task) {
            self.happenings.insert("lost race");
            self.truth(task).is_paid_for = false;
            return self.halt(task, JobError::LostRace, step);
        }
        if goes_wrong {
            let halt = JobError::Failed(failure(FailureKind::Verify));
            return self.fail_check(task, |machine| machine.halted(halt, step, Vec::new()));
        }
        let TaskProgress { answer, work, .. } = self.progress(task).clone();
        self.step(task, |machine| machine.passed(answer.unwrap(), work, None));
    }

    fn work(&mut self, task: TaskIx, job: &Job) {
        let work = self.graph.spec(task).is_writer().then(|| CapturedWork {
            start: commit(),
            commit: commit(),
            files: Vec::new(),
            changes: Digest::of(self.rng.u64(..).to_string()),
        });
        let may_share = task == job.tasks[0] && !self.graph[task].shares.is_empty();
        let mut based_on = job.versions.clone();
        based_on.retain(|_, _| may_share && self.chance(60));
        self.truth(task).based_on = based_on;
        self.truth(task).is_paid_for = true;
        self.machine(task, |machine| {
            machine.answered(Answer::default());
            machine.captured(work, Stage::Work);
        });
    }

    fn end_review(&mut self, task: TaskIx, goes_wrong: bool) {
        if goes_wrong && self.rng.bool() {
            self.happenings.insert("no verdict");
            return self.halt(
                task,
                JobError::Failed(failure(FailureKind::Review)),
                Stage::Review,
            );
        }
        if !goes_wrong {
            self.truth(task).reviewed = self.progress(task).subject();
        }
        let next = self.machine(task, |machine| {
            machine.reviewed(Verdict {
                spec: true,
                quality: !goes_wrong,
                findings: Vec::new(),
            })
        });
        if goes_wrong && next == NextAction::Job {
            self.note_rejection(task);
        }
        self.follow(task, &next);
    }

    fn note_rejection(&mut self, task: TaskIx) {
        self.truth(task).is_rejected = true;
        self.truth(task).is_paid_for = false;
    }

    fn end_landing(&mut self, task: TaskIx, goes_wrong: bool) {
        if self.is_stale(task) {
            return self.step(task, |machine| machine.landing_ended(LandResult::Stale));
        }
        if goes_wrong && self.rng.bool() {
            self.happenings.insert("gate broke");
            let land_result = LandResult::Broke(failure(FailureKind::Gate));
            return self.fail_check(task, |machine| machine.landing_ended(land_result));
        }
        for file in self.shared(task) {
            *self.versions.entry(file).or_default() += 1;
        }
        self.step(task, |machine| {
            machine.landing_ended(LandResult::Landed(commit()))
        });
    }

    pub(super) fn reopen(&mut self) {
        if let Some(cli) = self.oracle.closed.pop_first() {
            self.scheduler.reopen(&cli);
        }
    }

    /// A person speaks on a waiting task.
    pub(super) fn answer(&mut self) {
        let Some(held) = self.pick(|it| *it == Stands::Held) else {
            return;
        };
        self.oracle.has_latecomer = true;
        let (task, message) = (self.graph[held].id.clone(), "Not so".into());
        let approves = self.chance(70);
        let order = if approves {
            UserOrder::Approve { task }
        } else {
            UserOrder::Reject { task, message }
        };
        if self
            .machine(held, |machine| machine.on_order(&order))
            .is_err()
        {
            return self.steer(held);
        } else if approves {
            self.happenings.insert("approved");
            self.truth(held).approved = self.progress(held).subject();
        } else {
            self.happenings.insert("rejected");
            self.note_rejection(held);
        }
        self.step(held, |machine| machine.advance());
    }

    /// A person steers or cancels a task that is in line.
    pub(super) fn interfere(&mut self) {
        let Some(task) = self.pick(|it| matches!(it, Stands::Queued(_))) else {
            return;
        };
        if self.rng.bool() {
            return self.steer(task);
        }
        self.happenings.insert("cancelled");
        let order = UserOrder::Cancel {
            task: self.graph[task].id.clone(),
        };
        self.machine(task, |machine| machine.on_order(&order))
            .unwrap();
        self.follow(task, &NextAction::Stopped);
    }

    fn steer(&mut self, task: TaskIx) {
        self.happenings.insert("steered");
        let order = UserOrder::Steer {
            task: self.graph[task].id.clone(),
            message: "This way".into(),
        };
        self.machine(task, |machine| machine.on_order(&order))
            .unwrap();
        self.truth(task).is_paid_for = false;
        self.step(task, |machine| machine.advance());
    }

    /// Only the records are left, and a new run starts from them.
    pub(super) fn kill(&mut self) {
        self.happenings.insert("killed");
        self.scheduler = scheduler(&self.graph);
        self.oracle = Oracle::default();
        self.tries.clear();
        self.jobs.clear();
    }
}
