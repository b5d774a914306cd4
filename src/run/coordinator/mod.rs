//! The coordinator: the one owner of every task's record while a workflow's lock is held.

mod assign;
mod begin;
mod decide;
mod end;
mod jobs;
mod landing;
mod launch;
mod orders;
mod requests;
mod restore_order;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::mem;

use jiff::{SignedDuration, Timestamp};

use super::machine::{AttemptCounts, NextAction, TaskMachine};
use super::scheduler::{Allowed, Scheduler, SchedulerStep};
use super::{Effect, Input, JobId, RateLimits};
use crate::branch::BranchHead;
use crate::graph::{Graph, TaskIx};
use crate::model::{
    CommitId, Event, EventKind, PauseReason, StateKind, TaskId, TaskProgress, TaskRecord, Usage,
    UserOrder,
};
use crate::plan::{DependencyResults, Estimate, Facts, PlanRequest};
use crate::workflow::Cli;

use jobs::RunningJob;
use requests::Awaited;

/// One Ctrl-C can arrive twice, from the terminal and from a wrapper that passes it on.
const SAME_INTERRUPT: SignedDuration = SignedDuration::from_millis(300);

/// What a run needs to know besides the workflow and the plan.
#[derive(Debug, Clone, Default)]
pub struct RunSettings {
    /// The result branch.
    pub branch: String,
    pub concurrency: usize,
    /// After a failure, start nothing more.
    pub fail_fast: bool,
    /// A person is at the terminal, so the run does not end while a waiting task has had no answer.
    pub is_attended: bool,
    /// For agents that name none.
    pub default_cli: Option<Cli>,
    /// By agent, the program that it runs. Agents on one program share their rate limits.
    pub programs: HashMap<String, String>,
    /// Given to every job.
    pub env: BTreeMap<String, String>,
    /// What counts against the budget already, if the last run left the workflow unfinished.
    pub spent_earlier: Option<Usage>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum RunPhase {
    NotBegun,
    /// What the last run left is being saved, and the branch brought up to date.
    Starting,
    Running,
    Closing,
    Ended,
}

/// Why a run starts nothing more.
#[derive(Debug, Clone, PartialEq)]
enum StopReason {
    FailedFast,
    Paused(PauseReason),
    /// The gate fails before any work.
    Refused,
    Interrupted(Timestamp),
}

/// What is known about a task for one run only.
#[derive(Default)]
struct TaskRun {
    counts: AttemptCounts,
    /// The first line of its commit.
    subject: String,
    /// Its branch has been rebuilt for the decision that is being carried out.
    is_branch_ready: bool,
    /// It has waited in vain for another task to land first, and waits no more.
    skips_its_turn: bool,
    /// The shared files of its saved result that differ at this tip.
    changed_shared: Option<(CommitId, Vec<String>)>,
    /// It waits to land behind a shared file.
    is_parked: bool,
}

pub struct Coordinator {
    graph: Graph,
    facts: Facts,
    settings: RunSettings,
    request: PlanRequest,
    estimate: Estimate,
    dependencies: DependencyResults,
    scheduler: Scheduler,
    rate_limits: RateLimits,
    phase: RunPhase,
    stop_reason: Option<StopReason>,
    /// By a task's own branch, and under `None` the result branch.
    heads: HashMap<Option<String>, BranchHead>,
    tasks: HashMap<TaskIx, TaskRun>,
    jobs: BTreeMap<JobId, RunningJob>,
    jobs_started: u64,
    /// What the [`Effect::Git`] that has yet to be answered is for.
    awaited: Option<Awaited>,
    /// Orders that came while the run started.
    early_orders: VecDeque<UserOrder>,
    /// Tasks to decide on again, before the scheduler's next step.
    undecided: VecDeque<TaskIx>,
    /// Waiting tasks that a person has answered for.
    answered: VecDeque<TaskIx>,
    /// Waiting tasks that the person at the terminal has yet to answer for.
    unanswered: HashSet<TaskIx>,
    /// Tasks that are decided on again after the next landing.
    postponed: Vec<TaskIx>,
    /// The tasks that the plan said may run.
    planned: HashSet<TaskId>,
    /// Some task with `inputs` had a result when the run began, which the run may make stale.
    has_finished_readers: bool,
    spent: Usage,
    /// When the input that is being handled came.
    now: Timestamp,
    effects: Vec<Effect>,
}

impl Coordinator {
    pub fn new(graph: Graph, facts: Facts, settings: RunSettings) -> Self {
        Self {
            scheduler: Scheduler::new(&graph, settings.concurrency),
            graph,
            facts,
            settings,
            request: PlanRequest::default(),
            estimate: Estimate::default(),
            dependencies: DependencyResults::default(),
            rate_limits: RateLimits::default(),
            phase: RunPhase::NotBegun,
            stop_reason: None,
            heads: HashMap::new(),
            tasks: HashMap::new(),
            jobs: BTreeMap::new(),
            jobs_started: 0,
            awaited: None,
            early_orders: VecDeque::new(),
            undecided: VecDeque::new(),
            answered: VecDeque::new(),
            unanswered: HashSet::new(),
            postponed: Vec::new(),
            planned: HashSet::new(),
            has_finished_readers: false,
            spent: Usage::default(),
            now: Timestamp::UNIX_EPOCH,
            effects: Vec::new(),
        }
    }

    pub fn handle(&mut self, now: Timestamp, input: Input) -> Vec<Effect> {
        self.now = now;
        match input {
            Input::Begin(plan, estimate) => self.begin(plan, estimate),
            Input::Job(job, update) => self.on_job_update(job, update),
            Input::JobEnded(job, ended) => self.on_job_end(job, ended),
            Input::Git(answer) => self.on_git_answer(answer),
            Input::Order(order) if self.phase == RunPhase::Starting => {
                self.early_orders.push_back(order)
            }
            Input::Order(order) => self.on_order(&order),
            Input::Reopen(cli) => {
                self.rate_limits.reopen(&cli);
                self.scheduler.reopen(&cli);
            }
            Input::Interrupt => self.interrupt(),
            Input::StoreFailed(reason) => self.on_store_failure(reason),
            Input::Pause(reason) => self.pause(reason),
            Input::Warning(message) => self.emit(None, EventKind::Warning { message }),
        }
        self.schedule();
        mem::take(&mut self.effects)
    }

    /// `None` for a task that is to be forgotten.
    pub fn record(&self, id: &TaskId) -> Option<&TaskRecord> {
        self.facts.records.get(id)
    }

    /// Whether an order would be carried out at once, so that it can leave the database. The start of a
    /// run resets the state of each task that it will run.
    pub fn takes_orders(&self) -> bool {
        matches!(self.phase, RunPhase::NotBegun | RunPhase::Running)
    }

    /// Does all that can be done without another input.
    fn schedule(&mut self) {
        while self.phase == RunPhase::Running && self.awaited.is_none() {
            if let Some(order) = self.early_orders.pop_front() {
                self.on_order(&order);
            } else if let Some(task) = self.answered.pop_front() {
                self.look_for_edits(task);
            } else if let Some(task) = self.undecided.pop_front() {
                self.decide(task);
            } else if let Some(step) = self.scheduler.next(&self.graph, self.allowed()) {
                self.take_step(step);
            } else if !self.release_postponed() {
                return self.end_if_idle();
            }
        }
    }

    fn take_step(&mut self, step: SchedulerStep) {
        match step {
            SchedulerStep::Decide(task) => self.decide(task),
            SchedulerStep::Launch { tasks, slot } => self.launch(tasks, slot),
            SchedulerStep::Land(tasks) => self.land(tasks),
            SchedulerStep::Park { task, behind } => {
                self.task_run(task).is_parked = true;
                self.emit_queued(task, Some(behind.explain(&self.graph)));
            }
            SchedulerStep::Block { task, cause } => self.block_dependent(task, cause),
            SchedulerStep::HoldBack(task) => self.hold_back(task),
        }
    }

    fn allowed(&self) -> Allowed {
        if self.is_checking_start() || !self.may_land() {
            Allowed::Decide
        } else if self.stop_reason.is_some() {
            Allowed::Land
        } else {
            Allowed::Launch
        }
    }

    fn interrupt(&mut self) {
        match self.stop_reason {
            Some(StopReason::Interrupted(at)) if self.now.duration_since(at) > SAME_INTERRUPT => {
                self.effects.push(Effect::Abandon)
            }
            _ => self.stop_run(),
        }
    }

    fn stop_run(&mut self) {
        if !matches!(self.stop_reason, Some(StopReason::Interrupted(_))) {
            self.stop_reason = Some(StopReason::Interrupted(self.now));
        }
        self.stop_jobs();
    }

    /// Starts nothing more. Jobs under way go on: they have been paid for.
    fn pause(&mut self, pause: PauseReason) {
        if matches!(self.stop_reason, None | Some(StopReason::FailedFast)) {
            self.stop_reason = Some(StopReason::Paused(pause.clone()));
            self.emit(None, EventKind::Paused { pause });
        }
    }

    fn emit(&mut self, task: Option<TaskId>, kind: EventKind) {
        self.effects.push(Effect::Emit(Event {
            time: self.now,
            kind,
            task,
        }));
    }

    fn emit_queued(&mut self, task: TaskIx, reason: Option<String>) {
        self.emit(
            Some(self.graph[task].id.clone()),
            EventKind::Queued { reason },
        );
    }

    /// The record of a task, which the caller is about to change.
    fn record_mut(&mut self, id: &TaskId) -> &mut TaskRecord {
        self.effects.push(Effect::SaveRecord(id.clone()));
        self.facts.records.entry(id.clone()).or_default()
    }

    fn with_machine<T>(&mut self, task: TaskIx, change: impl FnOnce(&mut TaskMachine) -> T) -> T {
        self.with_machine_of(self.graph[task].id.clone(), task, change)
    }

    /// `task` is the task of `id`, or for an item that the graph lacks, its group's placeholder.
    fn with_machine_of<T>(
        &mut self,
        id: TaskId,
        task: TaskIx,
        change: impl FnOnce(&mut TaskMachine) -> T,
    ) -> T {
        let mut machine = TaskMachine {
            record: self.facts.records.entry(id.clone()).or_default(),
            group: &self.graph[self.graph[task].group],
            counts: &mut self.tasks.entry(task).or_default().counts,
            now: self.now,
            events: Vec::new(),
        };
        let result = change(&mut machine);
        let events = machine.events;
        // Steps and activity change too often to store the record for each.
        if events.is_empty() || !events.iter().all(EventKind::is_progress) {
            self.effects.push(Effect::SaveRecord(id.clone()));
        }
        for event in events {
            self.emit(Some(id.clone()), event);
        }
        result
    }

    /// Changes a task through its state machine, and gives it what it then needs.
    fn drive(&mut self, task: TaskIx, change: impl FnOnce(&mut TaskMachine) -> NextAction) {
        let next = self.with_machine(task, change);
        self.follow(task, next);
    }

    fn task_run(&mut self, task: TaskIx) -> &mut TaskRun {
        self.tasks.entry(task).or_default()
    }

    fn state(&self, task: TaskIx) -> StateKind {
        self.record(&self.graph[task].id)
            .map(TaskRecord::state)
            .unwrap_or_default()
    }

    fn progress(&self, task: TaskIx) -> &TaskProgress {
        let progress = self
            .record(&self.graph[task].id)
            .and_then(TaskRecord::progress);
        progress.expect("an opened task has unfinished work")
    }

    /// The result branch's.
    fn tip(&self) -> &CommitId {
        &self.heads[&None].commit
    }
}
