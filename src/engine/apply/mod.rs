//! The driver of a run: it feeds the coordinator, and performs the effects that come back.
//!
//! Each turn handles the inputs that have arrived, commits the changed records with their events, shows
//! those events, and only then starts anything. So whatever a kill interrupts was written down first.
//! Jobs and git requests run on other threads.

mod checkpoint;
mod git_requests;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};
use std::{mem, thread};

use jiff::Timestamp;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::handler::JobHandler;
use super::preflight::REPOSITORY_VARIABLE;
use super::{Error, Preflight, PreparedPlan, Project, Result, RunLock};
use crate::agent;
use crate::job::{JobError, LocalWorker, Worker};
use crate::model::{Event, FailureKind, PauseReason, RunOutcome, TaskId, UserOrder};
use crate::process::Control;
use crate::run::{Coordinator, Effect, Input, JobId, JobWithRole, RunSettings};

pub(super) use checkpoint::CheckpointWriter;
use git_requests::GitRequests;

/// How often the database is asked for orders from other terminals.
const ORDER_POLL: Duration = Duration::from_millis(100);

/// Whoever follows a run. It is called on the run's own thread, so it must not block.
pub trait Observer {
    /// Called once the event is on disk. Its text is masked.
    fn event(&mut self, event: &Event);

    /// The `TRACEPARENT` for a task's children, or with `None` the gate's, when tracing.
    fn traceparent(&mut self, _task: Option<&TaskId>) -> Option<String> {
        None
    }
}

pub struct ApplyOptions {
    /// After a failure, start nothing more.
    pub fail_fast: bool,
    /// A person answers for waiting tasks through the [`RunHandle`]. The run then does not end while a
    /// waiting task has been neither answered nor deferred.
    pub is_attended: bool,
    /// Runs the jobs, in place of a [`LocalWorker`].
    pub worker: Option<Arc<dyn Worker>>,
    inbox: (Sender<Input>, Receiver<Input>),
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            fail_fast: false,
            is_attended: false,
            worker: None,
            inbox: channel(),
        }
    }
}

impl ApplyOptions {
    pub fn handle(&self) -> RunHandle {
        RunHandle(self.inbox.0.clone())
    }
}

/// Reaches a run from any thread. Each call says whether the run is still there to hear it.
#[derive(Clone)]
pub struct RunHandle(Sender<Input>);

impl RunHandle {
    /// Stops the jobs and saves their work. A second call does not wait for that.
    pub fn interrupt(&self) -> bool {
        self.0.send(Input::Interrupt).is_ok()
    }

    pub fn order(&self, order: UserOrder) -> bool {
        self.0.send(Input::Order(order)).is_ok()
    }
}

struct JobChannels {
    controls: UnboundedSender<Control>,
    acks: Sender<Result<(), JobError>>,
}

struct RunDriver<'a> {
    coordinator: Coordinator,
    checkpoint: CheckpointWriter<'a>,
    observer: &'a mut dyn Observer,
    project: Arc<Project>,
    worker: Arc<dyn Worker>,
    git: Arc<GitRequests>,
    /// Only its pool of threads is used.
    threads: &'a Runtime,
    inbox: Sender<Input>,
    jobs: HashMap<JobId, JobChannels>,
    /// The effects that wait for the next checkpoint.
    pending: Vec<Effect>,
}

impl Project {
    /// Carries out a plan that was made while `lock` was held.
    pub fn apply(
        &self,
        _lock: &RunLock,
        planned: PreparedPlan,
        _: Preflight,
        options: ApplyOptions,
        observer: &mut dyn Observer,
    ) -> Result<RunOutcome> {
        let settings = self.run_settings(&planned, &options);
        let lock_file = RunLock::path(&self.repo, self.name(), "children");
        let pool_root = self.workflow().workspace.root.as_deref();
        let worker = match options.worker {
            Some(worker) => worker,
            None => Arc::new(LocalWorker::start(
                &self.repo,
                pool_root,
                planned.concurrency,
                self.masker.clone(),
                &lock_file,
            )?),
        };
        let (checkpoint, warning) = CheckpointWriter::for_run(self, settings.spent_earlier)?;
        // A job has a thread for as long as it runs, and landings and git requests a few more.
        let threads = Builder::new_current_thread()
            .max_blocking_threads(planned.concurrency + 16)
            .build()
            .map_err(Error::io(&lock_file))?;
        let (project, (inbox, inputs)) = (Arc::new(self.clone()), options.inbox);
        let git = GitRequests {
            project: Arc::clone(&project),
            worker: Arc::clone(&worker),
            inputs: planned.inputs.into(),
            checkout: planned.checkout_snapshot,
            inbox: inbox.clone(),
        };
        let mut driver = RunDriver {
            coordinator: Coordinator::new(self.graph.clone(), planned.facts, settings),
            checkpoint,
            observer,
            project,
            worker,
            git: Arc::new(git),
            threads: &threads,
            inbox,
            jobs: HashMap::new(),
            pending: Vec::new(),
        };
        driver.handle(Input::Begin(Box::new(planned.plan), planned.estimate));
        warning
            .into_iter()
            .for_each(|it| driver.handle(Input::Warning(it)));
        let outcome = driver.run(&inputs);
        // After a second interrupt, jobs are not waited for.
        threads.shutdown_background();
        Ok(outcome)
    }

    fn run_settings(&self, planned: &PreparedPlan, options: &ApplyOptions) -> RunSettings {
        let agents = self.workflow().agents.values();
        RunSettings {
            branch: self.branch.name.to_string(),
            concurrency: planned.concurrency,
            fail_fast: options.fail_fast,
            is_attended: options.is_attended,
            default_cli: planned.cli,
            programs: agents
                .map(|it| (it.name.clone(), agent::label(it, planned.cli)))
                .collect(),
            env: [(REPOSITORY_VARIABLE.into(), self.repository_mark())].into(),
            spent_earlier: planned
                .row
                .as_ref()
                .filter(|row| !row.finished)
                .map(|row| row.spent),
        }
    }
}

impl RunDriver<'_> {
    fn run(mut self, inputs: &Receiver<Input>) -> RunOutcome {
        let mut polled = Instant::now();
        loop {
            if let Some(outcome) = self.commit_and_perform() {
                return outcome;
            }
            let wait = if self.pending.is_empty() {
                ORDER_POLL.saturating_sub(polled.elapsed())
            } else {
                Duration::ZERO
            };
            let first = inputs.recv_timeout(wait).ok();
            first
                .into_iter()
                .chain(inputs.try_iter())
                .for_each(|input| self.handle(input));
            if polled.elapsed() >= ORDER_POLL {
                polled = Instant::now();
                self.poll_orders();
            }
        }
    }

    fn handle(&mut self, input: Input) {
        if let Input::JobEnded(job, _) = &input {
            self.jobs.remove(job);
        }
        for effect in self.coordinator.handle(Timestamp::now(), input) {
            self.pending.extend(self.checkpoint.take(effect));
        }
    }

    fn poll_orders(&mut self) {
        if self.coordinator.takes_orders() {
            match self.checkpoint.take_orders() {
                Ok(orders) => orders
                    .into_iter()
                    .for_each(|it| self.handle(Input::Order(it))),
                Err(error) => self.handle(Input::Pause(PauseReason::of(&error))),
            }
        }
    }

    /// Gives the run's outcome once it has ended.
    fn commit_and_perform(&mut self) -> Option<RunOutcome> {
        let (effects, failure) = (mem::take(&mut self.pending), self.commit().err());
        for effect in effects {
            match (effect, &failure) {
                (Effect::Abandon, _) => return Some(RunOutcome::Interrupted),
                (Effect::End(end), None) => return Some(end.outcome),
                (Effect::End(end), Some(_)) if end.outcome != RunOutcome::Done => {
                    self.checkpoint
                        .unsaved_ending()
                        .for_each(|event| self.observer.event(&event));
                    return Some(end.outcome);
                }
                (effect, None) => self.perform(effect),
                (effect, Some(reason)) => self.refuse(effect, reason),
            }
        }
        if let Some(reason) = failure {
            self.handle(Input::StoreFailed(reason));
        }
        None
    }

    fn commit(&mut self) -> Result<(), PauseReason> {
        let events = self
            .checkpoint
            .commit(&self.coordinator)
            .map_err(|error| PauseReason::of(&error))?;
        events.iter().for_each(|event| self.observer.event(event));
        Ok(())
    }

    /// A send fails only where the job or the run has ended, and then nobody needs it.
    fn perform(&mut self, effect: Effect) {
        let inbox = self.inbox.clone();
        match effect {
            Effect::Start(job, work) => self.start(job, *work),
            Effect::Control(job, control) => {
                drop(self.jobs.get(&job).map(|it| it.controls.send(control)))
            }
            Effect::Acknowledge(job) => drop(self.jobs.get(&job).map(|it| it.acks.send(Ok(())))),
            Effect::Git(request) => {
                let git = Arc::clone(&self.git);
                let answer = move || git.answer(request).map_err(|error| PauseReason::of(&error));
                self.spawn(
                    answer,
                    |message| Err(PauseReason::obstacle(message, None)),
                    Input::Git,
                );
            }
            Effect::ReopenAfter { cli, delay } => drop(thread::spawn(move || {
                thread::sleep(delay);
                drop(inbox.send(Input::Reopen(cli)));
            })),
            Effect::SaveRecord(_) | Effect::Emit(_) | Effect::End(_) | Effect::Abandon => {}
        }
    }

    /// Answers in place of an effect whose checkpoint could not be written.
    fn refuse(&mut self, effect: Effect, reason: &PauseReason) {
        match effect {
            Effect::Start(job, _) => drop(
                self.inbox
                    .send(Input::JobEnded(job, Err(JobError::Stopped))),
            ),
            Effect::Acknowledge(job) => drop(
                self.jobs
                    .get(&job)
                    .map(|it| it.acks.send(Err(JobError::Stopped))),
            ),
            Effect::Git(_) => drop(self.inbox.send(Input::Git(Err(reason.clone())))),
            other => self.perform(other),
        }
    }

    fn start(&mut self, job: JobId, mut work: JobWithRole) {
        let task = work.request.checkout.holder.as_ref().map(|it| &it.task);
        let parent = self.observer.traceparent(task);
        work.request
            .env
            .extend(parent.map(|it| ("TRACEPARENT".into(), it)));
        let ((to_control, mut controls), (to_acknowledge, acks)) = (unbounded_channel(), channel());
        self.jobs.insert(
            job,
            JobChannels {
                controls: to_control,
                acks: to_acknowledge,
            },
        );
        let handler = JobHandler {
            job,
            project: Arc::clone(&self.project),
            worker: Arc::clone(&self.worker),
            inbox: self.inbox.clone(),
            acks: acks.into(),
        };
        let run = move || Arc::new(handler).run(work, &mut controls);
        let on_panic = |message| Err(JobError::failed(FailureKind::System, message));
        self.spawn(run, on_panic, move |ended| Input::JobEnded(job, ended));
    }

    /// Runs `work` on a thread. Its result reaches the coordinator even if it panics.
    fn spawn<T: 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        on_panic: fn(String) -> T,
        input: impl FnOnce(T) -> Input + Send + 'static,
    ) {
        let inbox = self.inbox.clone();
        self.threads.spawn_blocking(move || {
            let result = catch_unwind(AssertUnwindSafe(work));
            drop(inbox.send(input(result.unwrap_or_else(|_| {
                on_panic("fleet itself failed: a thread panicked".into())
            }))));
        });
    }
}
