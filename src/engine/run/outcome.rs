//! Where the end of a job takes its tasks, and the tasks that need them.

use jiff::Timestamp;

use super::jobs::{JobId, JobResult, RunningJob, Success};
use super::{Message, Run, StopReason};
use crate::graph::TaskIx;
use crate::job::JobError;
use crate::model::{Failure, FailureKind, PauseReason, TaskState, WaitReason};
use crate::schedule::{BackOff, NextAction};

impl Run<'_> {
    pub(super) fn job_ended(&mut self, job: JobId, report: JobResult) {
        let running = self.jobs.remove(job);
        match report {
            JobResult::Worked(ended) => self.work_ended(running, &ended),
            JobResult::Landed(ended) => self.landing_ended(&running.tasks, ended),
            JobResult::StartChecked(ended) => self.start_checked(ended),
            JobResult::SparesEnded => {}
        }
    }

    fn work_ended(&mut self, running: RunningJob, ended: &Result<Success, JobError>) {
        let (tasks, step) = (&running.tasks, running.step);
        self.scheduler.job_ended(tasks);
        if let Some(cli) = running.cli {
            self.pace(cli, ended);
        }
        let busy_ms = running.began.elapsed().as_millis() as u64 / tasks.len() as u64;
        let is_run_going = self.ending.is_none();
        for (place, &task) in tasks.iter().enumerate() {
            let shared = self.shared_files(task);
            let next = self.with_machine(task, |machine| {
                machine.record.busy_ms += busy_ms;
                match ended {
                    _ if machine.is_cancelled() => NextAction::Stopped,
                    Ok(Success::Passed(passed)) => match passed.members[place].clone() {
                        Ok(work) => {
                            machine.passed(passed.answer.clone(), work, passed.seen.clone())
                        }
                        Err(failure) => machine.halted(JobError::Failed(failure), step, shared),
                    },
                    Ok(Success::Verdict(verdict)) => machine.reviewed(verdict.clone()),
                    // Another item of its batch was cancelled, or the budget ran out.
                    Err(JobError::Stopped) if is_run_going => NextAction::Job,
                    Err(job_error) => machine.halted(job_error.clone(), step, shared),
                }
            });
            self.follow(task, next);
        }
    }

    /// Closes a CLI to all tasks for a while when one of them is rate limited.
    fn pace(&mut self, cli: String, ended: &Result<Success, JobError>) {
        let Err(JobError::RateLimited(asked)) = ended else {
            return self.rate_limits.got_through(&cli);
        };
        match self.rate_limits.limited(&cli, *asked) {
            BackOff::Already => {}
            BackOff::GiveUp => self.pause(PauseReason::Quota {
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
        self.rate_limits.reopen(cli);
        self.scheduler.reopen(cli);
    }

    /// Takes a task on from where its record says that it is.
    pub(super) fn advance(&mut self, task: TaskIx) {
        let next = self.with_machine(task, |machine| machine.advance());
        self.follow(task, next);
    }

    /// Tells the scheduler what a task needs next.
    pub(super) fn follow(&mut self, task: TaskIx, next: NextAction) {
        if let NextAction::Done | NextAction::Failed = next {
            self.record(&self.graph[task].id.clone()).ended = Some(Timestamp::now());
            // A task that failed before says nothing new about its group.
            if next == NextAction::Done || self.tries.get(&task).is_some_and(|it| it.is_first) {
                let group = self.graph[task].group;
                self.scheduler.tally(group, next == NextAction::Done);
            }
        }
        match next {
            NextAction::Job => self.queue(task),
            NextAction::Land => self.queue_to_land(task),
            NextAction::Person => {
                let hold = &self.facts.records[&self.graph[task].id].hold;
                if *hold == Some(WaitReason::Approval) {
                    self.scheduler.tally(self.graph[task].group, true);
                }
                self.unanswered.insert(task);
                self.scheduler.hold(task);
            }
            NextAction::Reconsider => self.decide(task),
            NextAction::Done => self.finished(task, TaskState::Done),
            NextAction::Failed => self.gave_up(task),
            NextAction::Stopped if self.ending.is_none() => self.gave_up(task),
            NextAction::Stopped => self.scheduler.hold(task),
            NextAction::Paused(pause) => {
                self.pause(pause);
                self.scheduler.hold(task);
            }
        }
    }

    pub(super) fn finished(&mut self, task: TaskIx, state: TaskState) {
        self.facts.stale_inputs.remove(&self.graph[task].id);
        self.dependencies
            .note(&self.graph, &self.facts, task, state);
        self.scheduler.finish(&self.graph, task);
    }

    pub(super) fn fail_unstarted(&mut self, task: TaskIx, message: String) {
        let next = self.with_machine(task, |machine| {
            machine.give_up(Failure::new(FailureKind::Setup, message))
        });
        self.follow(task, next);
    }

    /// The task will not finish in this run.
    pub(super) fn gave_up(&mut self, task: TaskIx) {
        if self.graph.spec(task).optional {
            self.dependencies
                .note(&self.graph, &self.facts, task, TaskState::Failed);
            return self.scheduler.finish(&self.graph, task);
        }
        if self.fail_fast {
            self.ending.get_or_insert(StopReason::FailedFast);
        }
        self.scheduler.fail(&self.graph, task);
    }

    pub(super) fn blocked(&mut self, task: TaskIx, cause: TaskIx) {
        if self.request.covers(&self.graph, task) {
            let land_result = match self.state(cause) {
                TaskState::Failed => "failed".into(),
                state => format!("is {state}"),
            };
            let cause = &self.graph[cause].id;
            self.block(task, format!("it needs `{cause}`, which {land_result}"));
        }
    }

    pub(super) fn held_back(&mut self, task: TaskIx) {
        let group = &self.graph[self.graph[task].group].id;
        let reason = format!("held back, because the first tasks of `{group}` all failed");
        self.block(task, reason);
        self.gave_up(task);
    }

    fn block(&mut self, task: TaskIx, reason: String) {
        self.with_machine(task, |machine| {
            machine.give_up(Failure::new(FailureKind::Blocked, reason))
        });
    }
}
