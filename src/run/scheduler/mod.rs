//! Which task goes next. The scheduler knows each task's place in line, and nothing of its record.

mod batches;
mod job_needs;
mod landings;
mod queue;
mod readiness;
mod slots;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::mem;

use batches::Batches;
use job_needs::Batch;
pub use job_needs::{JobNeeds, Resource, next_agent};
pub use landings::LandRequest;
use landings::Landings;
use queue::{Holder, Queue, QueueEntry};
use readiness::Readiness;
use slots::Slots;

use crate::graph::{Graph, GroupIx, TaskIx};
use crate::workflow::Schedule;

/// When this many of a group have failed and none has passed, its brief is the likely fault.
const FAILURES_THAT_HOLD_BACK: usize = 3;

/// How far the coordinator lets the scheduler go. Each allows those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Allowed {
    Decide,
    Land,
    Launch,
}

/// What the coordinator should do next.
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
enum QueuePosition {
    #[default]
    Unready,
    /// The coordinator has been told of it, and has yet to say what comes next.
    WithCoordinator,
    Queued,
    QueuedToLand,
    /// In a job or a landing.
    Running,
    /// Waiting for a person, or left for a later run.
    Held,
    Ended,
}

impl QueuePosition {
    fn is_busy(self) -> bool {
        !matches!(self, Self::Unready | Self::Held | Self::Ended)
    }
}

#[derive(Default)]
struct TaskEntry {
    position: QueuePosition,
    needs: JobNeeds,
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
    slots: Slots,
    batches: Batches,
    landings: Landings,
    steps: VecDeque<SchedulerStep>,
    /// Tasks that have started, and have neither landed nor stopped. Any of them may come to
    /// overlap a task that is made at run time.
    at_work: BTreeSet<TaskIx>,
    /// Ready groups of later waves.
    later: BTreeMap<usize, Vec<GroupIx>>,
    wave: usize,
    /// How many tasks are queued, in a job or being decided on.
    busy: usize,
    tallies: HashMap<GroupIx, GroupTally>,
}

/// What the coordinator asks.
impl Scheduler {
    pub fn new(graph: &Graph, concurrency: usize) -> Self {
        let (readiness, roots) = Readiness::new(graph);
        let mut scheduler = Self {
            schedule: graph.workflow().schedule,
            entries: Vec::new(),
            readiness,
            queue: Queue::default(),
            slots: Slots::new(concurrency),
            batches: Batches::default(),
            landings: Landings::default(),
            steps: VecDeque::new(),
            at_work: BTreeSet::new(),
            later: BTreeMap::new(),
            wave: 0,
            busy: 0,
            tallies: HashMap::new(),
        };
        scheduler.open(graph, roots);
        scheduler
    }

    pub fn next(&mut self, graph: &Graph, allowed: Allowed) -> Option<SchedulerStep> {
        while self.steps.is_empty() && !self.is_busy() {
            let (wave, groups) = self.later.pop_first()?;
            self.wave = wave;
            self.open(graph, groups);
        }
        (self.steps.pop_front())
            .or_else(|| (allowed >= Allowed::Land).then(|| self.next_landing())?)
            .or_else(|| (allowed >= Allowed::Launch).then(|| self.next_launch(graph))?)
    }

    /// Whether it is in line for a job or for a landing.
    pub fn is_queued(&self, task: TaskIx) -> bool {
        matches!(
            self.entry(task).position,
            QueuePosition::Queued | QueuePosition::QueuedToLand
        )
    }

    pub fn is_held(&self, task: TaskIx) -> bool {
        self.entry(task).position == QueuePosition::Held
    }

    pub fn has_ended(&self, task: TaskIx) -> bool {
        self.entry(task).position == QueuePosition::Ended
    }

    /// Whether any task is queued, in a job or about to land.
    pub fn is_busy(&self) -> bool {
        self.busy > 0
    }

    /// How many slots there are. They are numbered from zero.
    pub fn slots(&self) -> usize {
        self.slots.count()
    }
}

/// What the coordinator tells.
impl Scheduler {
    /// The placeholder, which was being decided, has given way to real members.
    pub fn expanded(&mut self, graph: &Graph, placeholder: TaskIx) {
        self.open(graph, vec![graph[placeholder].group]);
        self.set(placeholder, QueuePosition::Ended);
    }

    pub fn queue(&mut self, graph: &Graph, task: TaskIx, needs: JobNeeds) {
        self.slots.vacate(task);
        self.set(task, QueuePosition::Queued);
        // Claims are taken all at once, or two tasks could each wait with what the other needs.
        let claims = Holder::Claims(task);
        let held = self.queue.held_by(&claims);
        if !needs.claims.iter().all(|file| held.contains(file)) {
            self.queue.release(&claims);
        }
        if let Some(batch) = needs.batch {
            self.batches
                .add(task, (graph[task].group, batch.kind_digest));
        }
        self.entries[task.index()].needs = needs;
        self.queue.push(self.queue_entry(task));
    }

    /// The job's tasks keep their slots until the coordinator says what comes next for them.
    pub fn job_ended(&mut self, tasks: &[TaskIx]) {
        for &task in tasks {
            self.queue.release(&Holder::Job(task));
            self.set(task, QueuePosition::WithCoordinator);
        }
    }

    /// With `keep_slot`, the task holds its slot until it has landed, so that the next task starts
    /// from the new tip. It gives the slot up if it has to wait for a shared file.
    pub fn ready_to_land(&mut self, request: LandRequest, keep_slot: bool) {
        if !keep_slot {
            self.slots.vacate(request.task);
        }
        self.set(request.task, QueuePosition::QueuedToLand);
        self.landings.add(request);
    }

    pub fn landing_ended(&mut self, tasks: &[TaskIx]) {
        self.landings.end();
        self.job_ended(tasks);
    }

    /// Its dependents may go on.
    pub fn finish(&mut self, graph: &Graph, task: TaskIx) {
        self.stop(task, QueuePosition::Ended);
        let ready = self.readiness.finish(graph, task);
        self.open(graph, ready);
    }

    /// Its dependents are blocked.
    pub fn fail(&mut self, graph: &Graph, cause: TaskIx) {
        self.stop(cause, QueuePosition::Ended);
        for group in self.readiness.fail(graph, cause) {
            for &task in &graph[group].members {
                self.set(task, QueuePosition::Ended);
                self.steps.push_back(SchedulerStep::Block { task, cause });
            }
        }
    }

    /// The task goes no further for now, and releases all that it holds. It may be queued again.
    pub fn hold(&mut self, task: TaskIx) {
        self.stop(task, QueuePosition::Held);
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
                self.set(task, QueuePosition::WithCoordinator);
                self.steps.push_back(SchedulerStep::Decide(task));
            }
        }
    }

    fn next_landing(&mut self) -> Option<SchedulerStep> {
        let mut parked = Vec::new();
        let tasks = self.landings.begin(&mut self.queue, &mut parked);
        for (task, behind) in parked {
            self.slots.vacate(task);
            self.steps.push_back(SchedulerStep::Park { task, behind });
        }
        let Some(tasks) = tasks else {
            return self.steps.pop_front();
        };
        for &task in &tasks {
            self.set(task, QueuePosition::Running);
        }
        Some(SchedulerStep::Land(tasks))
    }

    fn next_launch(&mut self, graph: &Graph) -> Option<SchedulerStep> {
        while !self.slots.is_full() {
            let task = self.queue.pop()?;
            // An entry stays in the queue after its task is cancelled or joins another's batch.
            let next = (self.entry(task).position == QueuePosition::Queued)
                .then(|| self.launch_or_park(graph, task));
            self.queue.pass_on(task);
            if next.is_some() {
                return next;
            }
        }
        None
    }

    fn launch_or_park(&mut self, graph: &Graph, task: TaskIx) -> SchedulerStep {
        let tally = self.tallies.get(&graph[task].group);
        let is_failing = tally.is_some_and(|it| !it.passed && it.failed >= FAILURES_THAT_HOLD_BACK);
        if is_failing && !self.entry(task).started {
            self.set(task, QueuePosition::WithCoordinator);
            return SchedulerStep::HoldBack(task);
        }
        if let Some(behind) = self.obstacle(graph, task) {
            self.queue.park(self.queue_entry(task), behind.clone());
            return SchedulerStep::Park { task, behind };
        }
        let needs = mem::take(&mut self.entries[task.index()].needs);
        self.queue.take(Holder::Job(task), needs.resources);
        self.queue.take(Holder::Claims(task), needs.claims);
        self.start(task);
        let tasks = match needs.batch {
            Some(batch) => self.fill(graph, task, batch),
            None => vec![task],
        };
        let slot = self.slots.take(task);
        SchedulerStep::Launch { tasks, slot }
    }

    /// Starts the tasks that can join `leader`. The leader's slot and resources serve them all.
    fn fill(&mut self, graph: &Graph, leader: TaskIx, batch: Batch) -> Vec<TaskIx> {
        let alike = self
            .batches
            .of_kind((graph[leader].group, batch.kind_digest));
        // Looking no further keeps a large group whose items all overlap cheap.
        let nearest: Vec<TaskIx> = alike.take(batch.most.saturating_mul(2)).collect();
        let mut tasks = vec![leader];
        for task in nearest {
            if tasks.len() < batch.most && self.overlapping(graph, task).is_none() {
                self.start(task);
                tasks.push(task);
            }
        }
        tasks
    }

    fn obstacle(&self, graph: &Graph, task: TaskIx) -> Option<Resource> {
        let needs = &self.entry(task).needs;
        let held = self.queue.held_by(&Holder::Claims(task));
        let mut wanted = (needs.resources.iter().chain(&needs.cli))
            .chain(needs.claims.iter().filter(|file| !held.contains(file)));
        let taken = wanted.find(|resource| !self.queue.has_room(resource));
        taken
            .cloned()
            .or_else(|| self.overlapping(graph, task).map(Resource::PathsOf))
    }

    /// A started task whose paths overlap this one's.
    fn overlapping(&self, graph: &Graph, task: TaskIx) -> Option<TaskIx> {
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
        self.set(task, QueuePosition::Running);
    }

    fn stop(&mut self, task: TaskIx, position: QueuePosition) {
        self.slots.vacate(task);
        self.at_work.remove(&task);
        self.queue.release(&Holder::Claims(task));
        self.queue.release(&Holder::Paths(task));
        self.set(task, position);
    }

    fn entry(&self, task: TaskIx) -> &TaskEntry {
        &self.entries[task.index()]
    }

    fn queue_entry(&self, task: TaskIx) -> QueueEntry {
        QueueEntry {
            started: self.entry(task).started,
            remaining_path: self.entry(task).needs.remaining_path,
            task: Reverse(task),
        }
    }

    /// Every change of position goes through here.
    fn set(&mut self, task: TaskIx, position: QueuePosition) {
        let before = mem::replace(&mut self.entries[task.index()].position, position);
        self.busy = self.busy + usize::from(position.is_busy()) - usize::from(before.is_busy());
        match before {
            QueuePosition::Queued => self.batches.remove(task),
            QueuePosition::QueuedToLand => self.landings.remove(task),
            _ => {}
        }
    }
}
