//! The jobs under way, and where their updates and their ends take their tasks.

use jiff::Timestamp;

use super::{Coordinator, StopReason};
use crate::agent::AgentEvent;
use crate::graph::TaskIx;
use crate::job::{JobError, JobProgress, JobRequest};
use crate::model::{
    EventKind, Failure, FailureKind, PauseReason, Stage, StateKind, Usage, WaitReason,
};
use crate::process::Control;
use crate::run::machine::{NextAction, TaskMachine};
use crate::run::{BackOff, Effect, JobId, JobResult, JobRole, JobUpdate, JobWithRole};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum JobPurpose {
    /// It takes its tasks on from this stage.
    Task(Stage),
    StartGate,
    Prewarm,
}

pub(super) struct RunningJob {
    pub purpose: JobPurpose,
    pub tasks: Vec<TaskIx>,
    /// The program of the agent that it may call.
    program: Option<String>,
    began: Timestamp,
    is_stopping: bool,
}

impl Coordinator {
    pub(super) fn start_job(&mut self, request: JobRequest, role: JobRole, tasks: Vec<TaskIx>) {
        let (purpose, program) = match role {
            JobRole::StartGate => (JobPurpose::StartGate, None),
            JobRole::Prewarm => (JobPurpose::Prewarm, None),
            JobRole::Landing(_) => (JobPurpose::Task(Stage::Land), None),
            JobRole::Attempt(_) | JobRole::Review(_) => {
                let stage = self.progress(tasks[0]).next;
                (JobPurpose::Task(stage), self.next_program(tasks[0]))
            }
        };
        self.jobs_started += 1;
        let id = JobId(self.jobs_started);
        tracing::debug!(name = %request.name, "job {} starts: {purpose:?}", id.0);
        let job = RunningJob {
            purpose,
            tasks,
            program,
            began: self.now,
            is_stopping: false,
        };
        self.jobs.insert(id, job);
        let work = Box::new(JobWithRole { request, role });
        self.effects.push(Effect::Start(id, work));
    }

    pub(super) fn stop_job(&mut self, id: JobId) {
        if let Some(job) = self.jobs.get_mut(&id).filter(|job| !job.is_stopping) {
            job.is_stopping = true;
            self.effects.push(Effect::Control(id, Control::Stop));
        }
    }

    pub(super) fn stop_jobs(&mut self) {
        for id in Vec::from_iter(self.jobs.keys().copied()) {
            self.stop_job(id);
        }
    }

    pub(super) fn on_job_update(&mut self, id: JobId, update: JobUpdate) {
        let Some(job) = self.jobs.get(&id) else {
            return;
        };
        let (tasks, stage) = match job.purpose {
            JobPurpose::Task(stage) => (job.tasks.clone(), stage),
            _ => (Vec::new(), Stage::Check),
        };
        match update {
            JobUpdate::Progress(progress) => self.on_progress(&tasks, stage, progress),
            JobUpdate::Answered(answer) => {
                self.update_each(&tasks, |machine| machine.answered(answer.clone()));
                self.effects.push(Effect::Acknowledge(id));
            }
            JobUpdate::WorkSaved(works) => {
                for (task, work) in tasks.into_iter().zip(works) {
                    self.with_machine(task, |machine| machine.work_saved(work, stage));
                }
            }
            JobUpdate::Gated { tasks, passed } => {
                self.emit(None, EventKind::Gated { tasks, passed })
            }
        }
    }

    /// What a batch costs and what its agent notes go to its leader, and so count once.
    fn on_progress(&mut self, tasks: &[TaskIx], stage: Stage, progress: JobProgress) {
        let leader = &tasks[..tasks.len().min(1)];
        match progress {
            JobProgress::Step(step) => {
                self.update_each(tasks, |it| it.emit(EventKind::Step { step }))
            }
            JobProgress::Checked(check) => {
                self.update_each(tasks, |it| it.emit(EventKind::Checked(check.clone())))
            }
            JobProgress::Agent(event) => {
                let is_for_all = matches!(event, AgentEvent::Doing(_) | AgentEvent::Steered(_));
                self.update_each(if is_for_all { tasks } else { leader }, |it| {
                    it.on_agent_event(event.clone(), stage)
                });
                if let AgentEvent::Spent(usage) = event {
                    self.add_spent(usage);
                }
            }
            JobProgress::Undelivered(messages) => {
                self.update_each(leader, |it| it.record.steers.extend_from_slice(&messages))
            }
            JobProgress::Markers(markers) => {
                self.update_each(leader, |it| it.on_markers(markers.clone()))
            }
            JobProgress::Warning(message) => self.update_each(leader, |it| {
                it.emit(EventKind::Warning {
                    message: message.clone(),
                })
            }),
        }
    }

    fn add_spent(&mut self, usage: Usage) {
        self.spent += usage;
        if self.is_over_budget() {
            let wind_down = |&id| Effect::Control(id, Control::WindDown);
            self.effects.extend(self.jobs.keys().map(wind_down));
        }
    }

    fn update_each(&mut self, tasks: &[TaskIx], change: impl Fn(&mut TaskMachine)) {
        for &task in tasks {
            self.with_machine(task, &change);
        }
    }

    pub(super) fn on_job_end(&mut self, id: JobId, ended: Result<JobResult, JobError>) {
        let job = self.jobs.remove(&id).expect("a job ends once");
        tracing::debug!(
            error = ended.as_ref().err().map(tracing::field::display),
            "job {} ended",
            id.0
        );
        match job.purpose {
            JobPurpose::Task(Stage::Land) => self.on_landing_end(&job.tasks, ended),
            JobPurpose::Task(stage) => self.on_work_end(job, stage, &ended),
            JobPurpose::StartGate => self.on_start_checked(ended),
            // A task that gets the worktree meets any failure again, and reports it.
            JobPurpose::Prewarm => {}
        }
    }

    fn on_work_end(&mut self, job: RunningJob, stage: Stage, ended: &Result<JobResult, JobError>) {
        self.scheduler.job_ended(&job.tasks);
        if let Some(program) = job.program {
            self.track_rate_limit(program, ended);
        }
        let busy_ms =
            self.now.duration_since(job.began).as_millis().max(0) as u64 / job.tasks.len() as u64;
        let is_run_going = self.stop_reason.is_none();
        for (place, &task) in job.tasks.iter().enumerate() {
            let shared = self.shared_files(task);
            self.drive(task, |machine| {
                machine.record.busy_ms += busy_ms;
                match ended {
                    _ if machine.is_cancelled() => NextAction::Stopped,
                    Ok(JobResult::Passed {
                        answer,
                        members,
                        seen,
                    }) => match members[place].clone() {
                        Ok(work) => machine.passed(answer.clone(), work, seen.clone()),
                        Err(failure) => {
                            machine.job_failed(JobError::Failed(failure), stage, shared)
                        }
                    },
                    Ok(JobResult::Reviewed(verdict)) => machine.reviewed(verdict.clone()),
                    Ok(_) => unreachable!("only an attempt or a review has such tasks"),
                    // Another item of its batch was cancelled, or the budget ran out.
                    Err(JobError::Stopped) if is_run_going => NextAction::Job,
                    Err(error) => machine.job_failed(error.clone(), stage, shared),
                }
            });
        }
    }

    /// Closes a CLI to all tasks for a while when one of them is rate limited.
    fn track_rate_limit(&mut self, cli: String, ended: &Result<JobResult, JobError>) {
        let Err(JobError::RateLimited(asked)) = ended else {
            return self.rate_limits.got_through(&cli);
        };
        match self.rate_limits.limited(&cli, *asked) {
            BackOff::Already => {}
            BackOff::GiveUp => {
                let message = "its rate limit does not pass".into();
                self.pause(PauseReason::Quota { cli, message });
            }
            BackOff::For(delay) => {
                self.scheduler.close(&cli);
                self.effects.push(Effect::ReopenAfter { cli, delay });
            }
        }
    }

    /// Tells the scheduler what a task needs next.
    pub(super) fn follow(&mut self, task: TaskIx, next: NextAction) {
        let group = self.graph[task].group;
        match next {
            NextAction::Job => self.queue(task),
            NextAction::Land => self.queue_to_land(task),
            NextAction::WaitForPerson => {
                if self.progress(task).wait_reason == Some(WaitReason::Approval) {
                    self.scheduler.tally(group, true);
                }
                self.unanswered.insert(task);
                self.scheduler.hold(task);
            }
            NextAction::Decide => self.undecided.push_back(task),
            NextAction::Done => {
                self.scheduler.tally(group, true);
                self.finish(task, StateKind::Done);
            }
            NextAction::Failed => {
                // A task that failed before says nothing new about its group.
                if self.task_run(task).counts.is_first {
                    self.scheduler.tally(group, false);
                }
                self.give_up(task);
            }
            NextAction::Stopped if self.stop_reason.is_none() => self.give_up(task),
            NextAction::Stopped => self.scheduler.hold(task),
            NextAction::Paused(pause) => {
                self.pause(pause);
                self.scheduler.hold(task);
            }
        }
    }

    /// The task's dependents may go on.
    pub(super) fn finish(&mut self, task: TaskIx, state: StateKind) {
        if state != StateKind::Failed {
            self.facts.stale_inputs.remove(&self.graph[task].id);
        }
        self.dependencies.add(&self.graph, &self.facts, task, state);
        self.scheduler.finish(&self.graph, task);
    }

    /// The task will not finish in this run.
    pub(super) fn give_up(&mut self, task: TaskIx) {
        if self.graph.spec(task).optional {
            return self.finish(task, StateKind::Failed);
        }
        if self.settings.fail_fast {
            self.stop_reason.get_or_insert(StopReason::FailedFast);
        }
        self.scheduler.fail(&self.graph, task);
    }

    pub(super) fn fail_unstarted(&mut self, task: TaskIx, message: String) {
        self.drive(task, |machine| {
            machine.give_up(Failure::new(FailureKind::Setup, message))
        });
    }

    pub(super) fn block_dependent(&mut self, task: TaskIx, cause: TaskIx) {
        if self.request.covers(&self.graph, task) {
            let how = match self.state(cause) {
                StateKind::Failed => "failed".into(),
                state => format!("is {state}"),
            };
            self.block(
                task,
                format!("it needs `{}`, which {how}", self.graph[cause].id),
            );
        }
    }

    pub(super) fn hold_back(&mut self, task: TaskIx) {
        let group = &self.graph[self.graph[task].group].id;
        self.block(
            task,
            format!("held back, because the first tasks of `{group}` all failed"),
        );
        self.give_up(task);
    }

    fn block(&mut self, task: TaskIx, reason: String) {
        self.with_machine(task, |machine| {
            machine.give_up(Failure::new(FailureKind::Blocked, reason))
        });
    }
}
