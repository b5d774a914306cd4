//! The order of a run. It is told what happened and asked what to do; it has no clock and does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::mem;

use super::batches::Batches;
use super::landings::Landings;
use super::queue::{Holder, Queue, QueueEntry};
use super::readiness::Readiness;
use super::slots::Slots;
use super::{Batch, JobNeeds, LandRequest, Resource};
use crate::graph::{Graph, GroupIx, TaskIx};
use crate::workflow::Schedule;

/// When this many of a group have failed and none has passed, its brief is the likely fault.
const FAILURES_THAT_HOLD_BACK: usize = 3;

pub struct SchedulerSettings {
    pub concurrency: usize,
    pub schedule: Schedule,
}

/// How far the engine lets the scheduler go. Each allows those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Allowed {
    Decide,
    Land,
    Launch,
}

/// What the engine should do next.
#[derive(Debug, Clone, PartialEq)]
pub enum SchedulerStep {
    /// All that it needs has finished. Answer with `queue`, `finish`, `fail` or `hold`.
    Decide(TaskIx),
    /// Start a job, and call `job_ended`. There are several tasks only in a batch.
    Launch { tasks: Vec<TaskIx>, slot: usize },
    /// Land these together, and call `landing_ended`.
    Land(Vec<TaskIx>),
    /// It cannot start, or land, until `behind` is free.
    Park { task: TaskIx, behind: Resource },
    /// It will not run, because `cause` did not finish.
    Block { task: TaskIx, cause: TaskIx },
    /// It will not run, because the first of its group all failed. Answer as for a failure.
    HoldBack(TaskIx),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Unready,
    /// The engine has been told of it, and has yet to say what comes next.
    InHand,
    Queued,
    ToLand,
    /// In a job or a landing.
    Running,
    /// Waiting for a person.
    Held,
    Over,
}

impl Phase {
    fn is_busy(self) -> bool {
        !matches!(self, Self::Unready | Self::Held | Self::Over)
    }
}

#[derive(Default)]
struct TaskEntry {
    phase: Phase,
    demand: JobNeeds,
    started: bool,
}

#[derive(Default)]
struct GroupTally {
    passed: bool,
    failed: usize,
}

pub struct Scheduler {
    schedule: Schedule,
    entries: Vec<TaskEntry>,
    readiness: Readiness,
    queue: Queue,
    places: Slots,
    batches: Batches,
    landings: Landings,
    moves: VecDeque<SchedulerStep>,
    /// Tasks that have started, and have neither landed nor stopped. Any of them may come to
    /// overlap a task that is made at run time.
    at_work: BTreeSet<TaskIx>,
    /// Ready groups of later waves.
    later: BTreeMap<usize, Vec<GroupIx>>,
    wave: usize,
    /// How many tasks are in a busy phase.
    busy: usize,
    tallies: HashMap<GroupIx, GroupTally>,
}

/// What the engine asks.
impl Scheduler {
    pub fn new(graph: &Graph, settings: &SchedulerSettings) -> Self {
        let (readiness, roots) = Readiness::new(graph);
        let mut scheduler = Self {
            schedule: settings.schedule,
            entries: Vec::new(),
            readiness,
            queue: Queue::default(),
            places: Slots::new(settings.concurrency),
            batches: Batches::default(),
            landings: Landings::default(),
            moves: VecDeque::new(),
            at_work: BTreeSet::new(),
            later: BTreeMap::new(),
            wave: 0,
            busy: 0,
            tallies: HashMap::new(),
        };
        scheduler.open(graph, roots);
        scheduler
    }

    pub fn next(&mut self, graph: &Graph, leave: Allowed) -> Option<SchedulerStep> {
        while self.moves.is_empty() && !self.is_busy() {
            let (wave, groups) = self.later.pop_first()?;
            self.wave = wave;
            self.open(graph, groups);
        }
        (self.moves.pop_front())
            .or_else(|| (leave >= Allowed::Land).then(|| self.next_landing())?)
            .or_else(|| (leave >= Allowed::Launch).then(|| self.next_launch(graph))?)
    }

    /// Whether it is in line for a job or for a landing.
    pub fn is_in_line(&self, task: TaskIx) -> bool {
        matches!(self.entry(task).phase, Phase::Queued | Phase::ToLand)
    }

    pub fn is_held(&self, task: TaskIx) -> bool {
        self.entry(task).phase == Phase::Held
    }

    pub fn is_over(&self, task: TaskIx) -> bool {
        self.entry(task).phase == Phase::Over
    }

    /// Whether any task is queued, in a job or about to land.
    pub fn is_busy(&self) -> bool {
        self.busy > 0
    }

    /// How many places there are. They are numbered from zero.
    pub fn slots(&self) -> usize {
        self.places.count()
    }
}

/// What the engine tells.
impl Scheduler {
    /// The placeholder, which was being decided, has given way to real members.
    pub fn expanded(&mut self, graph: &Graph, placeholder: TaskIx) {
        self.open(graph, vec![graph[placeholder].group]);
        self.set(placeholder, Phase::Over);
    }

    pub fn queue(&mut self, graph: &Graph, task: TaskIx, demand: JobNeeds) {
        self.places.vacate(task);
        self.set(task, Phase::Queued);
        // Claims are taken all at once, or two tasks could each wait with what the other needs.
        let claims = Holder::Claims(task);
        let held = self.queue.held_by(&claims);
        if !demand.claims.iter().all(|file| held.contains(file)) {
            self.queue.release(&claims);
        }
        if let Some(batch) = demand.batch {
            self.batches.add(task, (graph[task].group, batch.likeness));
        }
        self.entries[task.index()].demand = demand;
        self.queue.push(self.ticket(task));
    }

    /// Each task of the job is in the engine's hand again. It keeps its place until told more.
    pub fn job_ended(&mut self, tasks: &[TaskIx]) {
        for &task in tasks {
            self.queue.release(&Holder::Job(task));
            self.set(task, Phase::InHand);
        }
    }

    /// With `keep_place`, its place stays free for a moment, for a task that is better started
    /// once it has landed. It gives the place up if it has to wait for a shared file.
    pub fn ready_to_land(&mut self, request: LandRequest, keep_place: bool) {
        if !keep_place {
            self.places.vacate(request.task);
        }
        self.set(request.task, Phase::ToLand);
        self.landings.add(request);
    }

    pub fn landing_ended(&mut self, tasks: &[TaskIx]) {
        self.landings.end();
        self.job_ended(tasks);
    }

    /// Its dependents may go on.
    pub fn finish(&mut self, graph: &Graph, task: TaskIx) {
        self.stop(task, Phase::Over);
        let ready = self.readiness.finish(graph, task);
        self.open(graph, ready);
    }

    /// Its dependents are blocked.
    pub fn fail(&mut self, graph: &Graph, cause: TaskIx) {
        self.stop(cause, Phase::Over);
        for group in self.readiness.fail(graph, cause) {
            for &task in &graph[group].members {
                self.set(task, Phase::Over);
                self.moves.push_back(SchedulerStep::Block { task, cause });
            }
        }
    }

    /// It goes no further for now, and keeps nothing from others. It may be queued again.
    pub fn hold(&mut self, task: TaskIx) {
        self.stop(task, Phase::Held);
    }

    /// Counts a task's end, towards holding its group back.
    pub fn tally(&mut self, group: GroupIx, passed: bool) {
        let tally = self.tallies.entry(group).or_default();
        tally.passed |= passed;
        tally.failed += usize::from(!passed);
    }

    /// No job that uses `cli` starts until [`Self::reopen`].
    pub fn close(&mut self, cli: &str) {
        let holder = Holder::RateLimit(cli.into());
        self.queue.take(holder, [Resource::Cli(cli.into())]);
    }

    pub fn reopen(&mut self, cli: &str) {
        self.queue.release(&Holder::RateLimit(cli.into()));
    }
}

impl Scheduler {
    fn open(&mut self, graph: &Graph, groups: Vec<GroupIx>) {
        self.entries
            .resize_with(graph.task_count(), TaskEntry::default);
        let mut groups = VecDeque::from(groups);
        while let Some(group) = groups.pop_front() {
            if self.schedule == Schedule::Waves && graph[group].wave > self.wave {
                self.later.entry(graph[group].wave).or_default().push(group);
                continue;
            }
            groups.extend(self.readiness.open(graph, group));
            for &task in &graph[group].members {
                self.set(task, Phase::InHand);
                self.moves.push_back(SchedulerStep::Decide(task));
            }
        }
    }

    fn next_landing(&mut self) -> Option<SchedulerStep> {
        let mut parked = Vec::new();
        let tasks = self.landings.begin(&mut self.queue, &mut parked);
        for (task, behind) in parked {
            self.places.vacate(task);
            self.moves.push_back(SchedulerStep::Park { task, behind });
        }
        let Some(tasks) = tasks else {
            return self.moves.pop_front();
        };
        for &task in &tasks {
            self.set(task, Phase::Running);
        }
        Some(SchedulerStep::Land(tasks))
    }

    fn next_launch(&mut self, graph: &Graph) -> Option<SchedulerStep> {
        while !self.places.is_full() {
            let task = self.queue.pop()?;
            // A ticket outlives its task's wait when that is cancelled, or joins another's batch.
            let next = (self.entry(task).phase == Phase::Queued).then(|| self.turn_of(graph, task));
            self.queue.pass_on(task);
            if next.is_some() {
                return next;
            }
        }
        None
    }

    fn turn_of(&mut self, graph: &Graph, task: TaskIx) -> SchedulerStep {
        let tally = self.tallies.get(&graph[task].group);
        let is_failing = tally.is_some_and(|it| !it.passed && it.failed >= FAILURES_THAT_HOLD_BACK);
        if is_failing && !self.entry(task).started {
            self.set(task, Phase::InHand);
            return SchedulerStep::HoldBack(task);
        }
        if let Some(behind) = self.obstacle(graph, task) {
            self.queue.park(self.ticket(task), behind.clone());
            return SchedulerStep::Park { task, behind };
        }
        let demand = mem::take(&mut self.entries[task.index()].demand);
        self.queue.take(Holder::Job(task), demand.resources);
        self.queue.take(Holder::Claims(task), demand.claims);
        self.start(task);
        let tasks = match demand.batch {
            Some(batch) => self.fill(graph, task, batch),
            None => vec![task],
        };
        let slot = self.places.take(task);
        SchedulerStep::Launch { tasks, slot }
    }

    /// Starts the tasks that can join `leader`. Its place and its resources serve them all.
    fn fill(&mut self, graph: &Graph, leader: TaskIx, batch: Batch) -> Vec<TaskIx> {
        let alike = self.batches.of_kind((graph[leader].group, batch.likeness));
        // Looking no further keeps a large group whose items all overlap cheap.
        let nearest: Vec<TaskIx> = alike.take(batch.most.saturating_mul(2)).collect();
        let mut tasks = vec![leader];
        for task in nearest {
            if tasks.len() < batch.most && self.rival(graph, task).is_none() {
                self.start(task);
                tasks.push(task);
            }
        }
        tasks
    }

    fn obstacle(&self, graph: &Graph, task: TaskIx) -> Option<Resource> {
        let demand = &self.entry(task).demand;
        let held = self.queue.held_by(&Holder::Claims(task));
        let mut wanted = (demand.resources.iter().chain(&demand.cli))
            .chain(demand.claims.iter().filter(|file| !held.contains(file)));
        let taken = wanted.find(|resource| !self.queue.has_room(resource));
        taken
            .cloned()
            .or_else(|| self.rival(graph, task).map(Resource::PathsOf))
    }

    /// A started task whose paths overlap this one's.
    fn rival(&self, graph: &Graph, task: TaskIx) -> Option<TaskIx> {
        if !graph[task].contended || self.at_work.contains(&task) {
            return None;
        }
        let mut others = self.at_work.iter().copied();
        others.find(|&other| graph[other].contended && graph.overlap(task, other))
    }

    fn start(&mut self, task: TaskIx) {
        self.at_work.insert(task);
        self.queue
            .take(Holder::Paths(task), [Resource::PathsOf(task)]);
        self.entries[task.index()].started = true;
        self.set(task, Phase::Running);
    }

    fn stop(&mut self, task: TaskIx, phase: Phase) {
        self.places.vacate(task);
        self.at_work.remove(&task);
        self.queue.release(&Holder::Claims(task));
        self.queue.release(&Holder::Paths(task));
        self.set(task, phase);
    }

    fn entry(&self, task: TaskIx) -> &TaskEntry {
        &self.entries[task.index()]
    }

    fn ticket(&self, task: TaskIx) -> QueueEntry {
        QueueEntry {
            started: self.entry(task).started,
            remaining_path: self.entry(task).demand.remaining_path,
            task: Reverse(task),
        }
    }

    /// Every change of phase goes through here.
    fn set(&mut self, task: TaskIx, phase: Phase) {
        let before = mem::replace(&mut self.entries[task.index()].phase, phase);
        self.busy = self.busy + usize::from(phase.is_busy()) - usize::from(before.is_busy());
        match before {
            Phase::Queued => self.batches.remove(task),
            Phase::ToLand => self.landings.remove(task),
            _ => {}
        }
    }
}
