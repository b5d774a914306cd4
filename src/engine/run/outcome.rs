//! Where the end of a job takes its tasks, and the tasks that need them.

use jiff::Timestamp;

use super::jobs::{Flight, JobId, Report, Success};
use super::{Ending, Message, Run};
use crate::attempt::Halt;
use crate::graph::TaskIx;
use crate::model::{Failure, FailureKind, Hold, Pause, TaskState};
use crate::schedule::{BackOff, Next};

impl Run<'_> {
    pub(super) fn job_ended(&mut self, job: JobId, report: Report) {
        let flight = self.jobs.remove(job);
        match report {
            Report::Worked(ended) => self.work_ended(flight, &ended),
            Report::Landed(ended) => self.landing_ended(&flight.tasks, ended),
            Report::StartChecked(ended) => self.start_checked(ended),
            Report::SparesEnded => {}
        }
    }

    fn work_ended(&mut self, flight: Flight, ended: &Result<Success, Halt>) {
        let (tasks, step) = (&flight.tasks, flight.step);
        self.scheduler.job_ended(tasks);
        if let Some(cli) = flight.cli {
            self.pace(cli, ended);
        }
        let busy_ms = flight.began.elapsed().as_millis() as u64 / tasks.len() as u64;
        let is_run_going = self.ending.is_none();
        for (place, &task) in tasks.iter().enumerate() {
            let shared = self.shared_files(task);
            let next = self.with_life(task, |life| {
                life.record.busy_ms += busy_ms;
                match ended {
                    _ if life.is_cancelled() => Next::Stopped,
                    Ok(Success::Passed(passed)) => match passed.members[place].clone() {
                        Ok(work) => life.passed(passed.answer.clone(), work, passed.seen.clone()),
                        Err(failure) => life.halted(Halt::Failed(failure), step, shared),
                    },
                    Ok(Success::Verdict(verdict)) => life.reviewed(verdict.clone()),
                    // Another item of its batch was cancelled, or the budget ran out.
                    Err(Halt::Stopped) if is_run_going => Next::Job,
                    Err(halt) => life.halted(halt.clone(), step, shared),
                }
            });
            self.follow(task, next);
        }
    }

    /// Closes a CLI to all tasks for a while when one of them is rate limited.
    fn pace(&mut self, cli: String, ended: &Result<Success, Halt>) {
        let Err(Halt::RateLimited(asked)) = ended else {
            return self.pacing.got_through(&cli);
        };
        match self.pacing.limited(&cli, *asked) {
            BackOff::Already => {}
            BackOff::GiveUp => self.pause(Pause::Quota {
                cli,
                message: "its rate limit does not pass".into(),
            }),
            BackOff::For(delay) => {
                self.scheduler.close(&cli);
                let engine = self.sender.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    let _ = engine.send(Message::Reopen(cli));
                });
            }
        }
    }

    pub(super) fn reopen(&mut self, cli: &str) {
        self.pacing.reopen(cli);
        self.scheduler.reopen(cli);
    }

    /// Takes a task on from where its record says that it is.
    pub(super) fn advance(&mut self, task: TaskIx) {
        let next = self.with_life(task, |life| life.advance());
        self.follow(task, next);
    }

    /// Tells the scheduler what a task needs next.
    pub(super) fn follow(&mut self, task: TaskIx, next: Next) {
        if let Next::Done | Next::Failed = next {
            self.record(&self.graph[task].id.clone()).ended = Some(Timestamp::now());
            // A task that failed before says nothing new about its group.
            if next == Next::Done || self.tries.get(&task).is_some_and(|it| it.is_first) {
                let group = self.graph[task].group;
                self.scheduler.tally(group, next == Next::Done);
            }
        }
        match next {
            Next::Job => self.queue(task),
            Next::Land => self.queue_to_land(task),
            Next::Person => {
                let hold = &self.facts.records[&self.graph[task].id].hold;
                if *hold == Some(Hold::Approval) {
                    self.scheduler.tally(self.graph[task].group, true);
                }
                self.unanswered.insert(task);
                self.scheduler.hold(task);
            }
            Next::Reconsider => self.decide(task),
            Next::Done => self.finished(task, TaskState::Done),
            Next::Failed => self.gave_up(task),
            Next::Stopped if self.ending.is_none() => self.gave_up(task),
            Next::Stopped => self.scheduler.hold(task),
            Next::Paused(pause) => {
                self.pause(pause);
                self.scheduler.hold(task);
            }
        }
    }

    pub(super) fn finished(&mut self, task: TaskIx, state: TaskState) {
        self.facts.stale_inputs.remove(&self.graph[task].id);
        self.flow.note(&self.graph, &self.facts, task, state);
        self.scheduler.finish(&self.graph, task);
    }

    pub(super) fn fail_unstarted(&mut self, task: TaskIx, message: String) {
        let next = self.with_life(task, |life| {
            life.give_up(Failure::new(FailureKind::Setup, message))
        });
        self.follow(task, next);
    }

    /// The task will not finish in this run.
    pub(super) fn gave_up(&mut self, task: TaskIx) {
        if self.graph.spec(task).optional {
            self.flow
                .note(&self.graph, &self.facts, task, TaskState::Failed);
            return self.scheduler.finish(&self.graph, task);
        }
        if self.fail_fast {
            self.ending.get_or_insert(Ending::FailedFast);
        }
        self.scheduler.fail(&self.graph, task);
    }

    pub(super) fn blocked(&mut self, task: TaskIx, cause: TaskIx) {
        if self.request.covers(&self.graph, task) {
            let fate = match self.state(cause) {
                TaskState::Failed => "failed".into(),
                state => format!("is {state}"),
            };
            let cause = &self.graph[cause].id;
            self.block(task, format!("it needs `{cause}`, which {fate}"));
        }
    }

    pub(super) fn held_back(&mut self, task: TaskIx) {
        let group = &self.graph[self.graph[task].group].id;
        let reason = format!("held back, because the first tasks of `{group}` all failed");
        self.block(task, reason);
        self.gave_up(task);
    }

    fn block(&mut self, task: TaskIx, reason: String) {
        self.with_life(task, |life| {
            life.give_up(Failure::new(FailureKind::Blocked, reason))
        });
    }
}
