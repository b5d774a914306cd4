//! The loop of a run.
//!
//! Signals, timers, orders and jobs all become one kind of message. Each turn handles those that have
//! arrived, asks the scheduler what to do, commits the records with their events, shows the events,
//! and only then starts jobs. Whatever a kill interrupts has therefore been written down first.

mod assemble;
mod begin;
mod end;
mod job_events;
mod jobs;
mod journal;
mod landing;
mod launch;
mod orders;
mod outcome;
mod records;
mod recover;
mod sharing;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{MissedTickBehavior, interval};

use super::staleness::StaleInputs;
use super::{Error, Preflight, PreparedPlan, Project, Result, RunLock};
use crate::agent::Driver;
use crate::branch::BranchHead;
use crate::git::CheckoutSnapshot;
use crate::graph::{Graph, TaskIx};
use crate::job::{JobError, JobEvent, RunResources};
use crate::model::{CommitId, Event, EventKind, PauseReason, RunOutcome, TaskId, UserOrder};
use crate::plan::{Decision, DependencyResults, Estimate, Facts, PlanRequest};
use crate::process::{Supervisor, forward_stop_signals};
use crate::schedule::{
    Allowed, AttemptCounts, RateLimits, Scheduler, SchedulerSettings, SchedulerStep,
};
use crate::workflow::Cli;
use crate::worktree::Pool;

use jobs::{JobId, JobResult, Jobs};
use journal::Journal;

/// How often the database is asked for orders from other terminals.
const ORDER_POLL: Duration = Duration::from_millis(100);

/// Whoever shows a run.
pub trait Observer {
    /// Called once the event is on disk. Its text is masked.
    fn event(&mut self, event: &Event);

    /// The `TRACEPARENT` for a task's children, or with `None` the gate's, when tracing.
    fn traceparent(&mut self, _task: Option<&TaskId>) -> Option<String> {
        None
    }
}

#[derive(Default)]
pub struct ApplyOptions {
    /// After a failure, start nothing more.
    pub fail_fast: bool,
    /// Orders from a person at the terminal. While this is open, the run does not end with a task
    /// waiting that the person has neither answered nor deferred.
    pub prompt_orders: Option<UnboundedReceiver<UserOrder>>,
}

type Sender = UnboundedSender<Message>;

enum Message {
    News(JobId, JobEvent),
    Report(JobId, JobResult),
    /// A CLI's rate limit has passed.
    Reopen(String),
    Signal,
    Order(UserOrder),
    AttendantLeft,
}

/// Why a run starts nothing more.
#[derive(Debug, Clone, PartialEq)]
enum StopReason {
    FailedFast,
    Paused(PauseReason),
    /// The gate fails before any work.
    Refused,
    Interrupted,
}

struct Run<'a> {
    project: &'a Project,
    graph: Graph,
    facts: Facts,
    dependencies: DependencyResults,
    request: PlanRequest,
    estimate: Estimate,
    inputs: StaleInputs,
    /// What the plan said of the readers that it runs, or leaves, for their dependents' sake.
    overrides: HashMap<TaskId, Decision>,
    scheduler: Scheduler,
    journal: Journal<'a>,
    jobs: Jobs,
    resources: Arc<RunResources>,
    drivers: HashMap<String, Driver>,
    /// For agents that name none.
    cli: Option<Cli>,
    /// By a task's own branch, and under `None` the result branch.
    heads: HashMap<Option<String>, BranchHead>,
    tries: HashMap<TaskIx, AttemptCounts>,
    rate_limits: RateLimits,
    /// Decisions that wait for a landing: they must change a branch, or are out of turn.
    postponed: Vec<TaskIx>,
    /// Waiting tasks that the person at the terminal has yet to speak on.
    unanswered: HashSet<TaskIx>,
    /// The tasks that the plan said may run.
    announced: HashSet<TaskId>,
    /// Some task with `inputs` had a result when the run began, which the run may make stale.
    has_finished_readers: bool,
    is_attended: bool,
    /// The gate has yet to pass on the start.
    is_start_unproven: bool,
    fail_fast: bool,
    ending: Option<StopReason>,
    checkout_snapshot: Option<CheckoutSnapshot>,
    sender: Sender,
}

impl Project {
    /// Carries out a plan that was made while `lock` was held.
    pub fn apply(
        &self,
        _lock: &RunLock,
        planned: PreparedPlan,
        preflight: Preflight,
        options: ApplyOptions,
        observer: &mut dyn Observer,
    ) -> Result<RunOutcome> {
        let guard = RunLock::path(&self.repo, self.name(), "children");
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            // A job has a thread for as long as it runs, and a landing or the gate one more.
            .max_blocking_threads(planned.concurrency + 16)
            .build()
            .map_err(Error::io(&guard))?;
        let ended = runtime.block_on(async {
            let (sender, receiver) = unbounded_channel();
            listen(&sender, options.prompt_orders).map_err(Error::io(&guard))?;
            let resources = RunResources {
                repo: self.repo.clone(),
                pool: Pool::open(
                    &self.repo,
                    self.workflow().workspace.root.as_deref(),
                    planned.concurrency,
                )?,
                supervisor: Supervisor::start(&guard).map_err(Error::io(&guard))?,
                workspace: Arc::new(self.workflow().workspace.clone()),
                saver: super::clean::saver(&self.repo),
            };
            let mut run = Run::new(self, planned, preflight, resources, observer, sender)?;
            run.fail_fast = options.fail_fast;
            Ok(run.carry_on(receiver).await)
        });
        // After a second Ctrl-C, jobs are not waited for.
        runtime.shutdown_background();
        ended
    }
}

/// Turns signals and the attendant's orders into messages.
fn listen(
    sender: &Sender,
    prompt_orders: Option<UnboundedReceiver<UserOrder>>,
) -> std::io::Result<()> {
    forward_stop_signals(sender, || Message::Signal)?;
    let sender = sender.clone();
    tokio::spawn(async move {
        if let Some(mut orders) = prompt_orders {
            while let Some(order) = orders.recv().await {
                let _ = sender.send(Message::Order(order));
            }
        }
        let _ = sender.send(Message::AttendantLeft);
    });
    Ok(())
}

impl<'a> Run<'a> {
    fn new(
        project: &'a Project,
        planned: PreparedPlan,
        preflight: Preflight,
        resources: RunResources,
        observer: &'a mut dyn Observer,
        sender: Sender,
    ) -> Result<Self> {
        let PreparedPlan {
            plan,
            estimate,
            facts,
            concurrency,
            cli,
            request,
            row,
            inputs,
            checkout_snapshot,
            ..
        } = planned;
        let settings = SchedulerSettings {
            concurrency,
            schedule: project.workflow().schedule,
        };
        let mut run = Self {
            project,
            graph: project.graph.clone(),
            facts,
            dependencies: DependencyResults::new(project.differ()),
            request,
            estimate,
            inputs,
            overrides: plan.overrides(),
            scheduler: Scheduler::new(&project.graph, &settings),
            journal: Journal::open(project, row, observer)?,
            jobs: Jobs::default(),
            resources: Arc::new(resources),
            drivers: preflight.drivers,
            cli,
            heads: HashMap::new(),
            tries: HashMap::new(),
            rate_limits: RateLimits::default(),
            postponed: Vec::new(),
            unanswered: HashSet::new(),
            announced: HashSet::new(),
            has_finished_readers: false,
            is_attended: true,
            is_start_unproven: false,
            fail_fast: false,
            ending: None,
            checkout_snapshot,
            sender,
        };
        if let Err(error) = run.recover(&plan) {
            run.obstructed(&error);
        }
        Ok(run)
    }

    async fn carry_on(mut self, mut messages: UnboundedReceiver<Message>) -> RunOutcome {
        let mut poll = interval(ORDER_POLL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.take_turn();
            if self.is_over() {
                return self.end();
            }
            let mut message = tokio::select! {
                message = messages.recv() => message,
                _ = poll.tick() => {
                    self.poll_orders();
                    None
                }
            };
            while let Some(next) = message {
                if matches!(next, Message::Signal) && self.is_stopping() {
                    return RunOutcome::Interrupted;
                }
                self.handle(next);
                message = messages.try_recv().ok();
            }
        }
    }

    fn make_moves(&mut self) {
        while let Some(next) = self.scheduler.next(&self.graph, self.leave()) {
            match next {
                SchedulerStep::Decide(task) => self.decide(task),
                SchedulerStep::Launch { tasks, slot } => self.launch(tasks, slot),
                SchedulerStep::Land(tasks) => self.land(tasks),
                SchedulerStep::Park { task, behind } => {
                    let (id, why) = (&self.graph[task].id, behind.explain(&self.graph));
                    self.journal.note_live(id, None, Some(why));
                }
                SchedulerStep::Block { task, cause } => self.blocked(task, cause),
                SchedulerStep::HoldBack(task) => self.held_back(task),
            }
        }
    }

    fn take_turn(&mut self) {
        self.make_moves();
        while self.release_postponed() {
            self.make_moves();
        }
        match self.journal.commit(&self.facts) {
            Ok(()) => self
                .jobs
                .start(&self.resources, &self.sender, self.journal.observer),
            // Work that cannot be written down must not go on.
            Err(error) => {
                self.obstructed(&error);
                self.jobs.abandon_unstarted(&self.sender);
                self.jobs.stop_all();
            }
        }
    }

    /// The result branch's.
    fn tip(&self) -> &CommitId {
        &self.heads[&None].commit
    }

    fn leave(&self) -> Allowed {
        if self.is_start_unproven || !self.may_land() {
            Allowed::Decide
        } else if self.ending.is_some() {
            Allowed::Land
        } else {
            Allowed::Launch
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::News(job, news) => self.on_job_event(job, news),
            Message::Report(job, report) => self.job_ended(job, report),
            Message::Reopen(cli) => self.reopen(&cli),
            Message::Signal => self.interrupt(),
            Message::Order(order) => self.on_order(&order),
            Message::AttendantLeft => self.is_attended = false,
        }
    }

    fn is_over(&self) -> bool {
        let waits_for_cli = self.rate_limits.is_any_closed() && self.scheduler.is_busy();
        let waits_for_person = self.is_attended && !self.unanswered.is_empty();
        self.jobs.is_empty() && (self.ending.is_some() || !(waits_for_cli || waits_for_person))
    }

    /// Whether another signal would be a second one, which ends the run at once.
    fn is_stopping(&self) -> bool {
        self.ending == Some(StopReason::Interrupted) && self.jobs.has_been_stopping()
    }

    fn interrupt(&mut self) {
        self.ending = Some(StopReason::Interrupted);
        self.jobs.stop_all();
    }

    /// Starts nothing more. Jobs under way go on: they have been paid for.
    fn pause(&mut self, pause: PauseReason) {
        if matches!(self.ending, None | Some(StopReason::FailedFast)) {
            self.ending = Some(StopReason::Paused(pause.clone()));
            self.journal.note(None, EventKind::Paused { pause });
        }
    }

    fn obstructed(&mut self, error: &Error) {
        self.pause(JobError::obstacle(error));
    }
}
