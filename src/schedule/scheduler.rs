//! The order of a run. It is told what happened and asked what to do; it has no clock and does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};
use std::mem;

use super::readiness::Readiness;
use super::resources::{Resource, Resources, Ticket};
use crate::graph::{Graph, GroupIx, TaskIx};
use crate::model::Digest;
use crate::workflow::Schedule;

/// When this many of a group have failed and none has passed, its brief is the likely fault.
const FAILURES_THAT_HOLD_BACK: usize = 3;

pub struct Settings {
    pub concurrency: usize,
    pub schedule: Schedule,
}

/// What the engine should do next.
#[derive(Debug, Clone, PartialEq)]
pub enum Move {
    /// All that it needs has finished. Answer with `queue`, `finish`, `fail` or `hold`.
    Decide(TaskIx),
    /// Start a job, and call `job_ended`. There are several tasks only in a batch.
    Launch { tasks: Vec<TaskIx>, slot: usize },
    /// Land these together, and call `landing_ended`.
    Land(Vec<TaskIx>),
    /// It cannot start until `behind` is free.
    Park { task: TaskIx, behind: Resource },
    /// It will not run, because `cause` did not finish.
    Block { task: TaskIx, cause: TaskIx },
    /// It will not run, because the first of its group all failed. Answer as for a failure.
    HoldBack(TaskIx),
}

/// What a task's next job needs.
#[derive(Debug, Clone, Default)]
pub struct Demand {
    pub remaining_path: u64,
    /// Held while the job runs.
    pub resources: Vec<Resource>,
    /// Shared files that it must have to itself until it lands.
    pub claims: Vec<String>,
    pub batch: Option<Batch>,
}

/// Queued tasks of one group with the same `likeness` can share an agent.
#[derive(Debug, Clone, Copy)]
pub struct Batch {
    pub likeness: Digest,
    pub most: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Unready,
    /// The engine has been told of it, and has yet to say what comes next.
    InHand,
    Queued,
    Running,
    ToLand,
    Landing,
    /// Waiting for a person.
    Held,
    Over,
}

#[derive(Default)]
struct Entry {
    phase: Phase,
    demand: Demand,
    started: bool,
    slot: Option<usize>,
    for_job: Vec<Resource>,
    /// Held across jobs, until its work has landed or stopped.
    for_work: Vec<Resource>,
    woken_by: Vec<Resource>,
    /// While it waits to land: the branch that it lands on, and the shared files that it changed.
    lands: (Option<String>, Vec<String>),
}

#[derive(Default)]
struct Tally {
    passed: bool,
    failed: usize,
}

pub struct Scheduler {
    schedule: Schedule,
    entries: Vec<Entry>,
    readiness: Readiness,
    resources: Resources,
    moves: VecDeque<Move>,
    queue: BinaryHeap<Ticket>,
    batchable: HashMap<(GroupIx, Digest), BTreeSet<TaskIx>>,
    /// The numbers of the places that have been used and are free again, and the next new one.
    free_slots: BTreeSet<usize>,
    new_slots: std::ops::Range<usize>,
    /// Started tasks that overlap some other task.
    contending: Vec<TaskIx>,
    to_land: Vec<TaskIx>,
    is_landing: bool,
    /// Ready groups of later waves, and how many tasks of this one are under way.
    later: BTreeMap<usize, Vec<GroupIx>>,
    wave: usize,
    busy: usize,
    tallies: HashMap<GroupIx, Tally>,
}

impl Scheduler {
    pub fn new(graph: &Graph, settings: &Settings) -> Self {
        let (readiness, roots) = Readiness::new(graph);
        let mut scheduler = Self {
            schedule: settings.schedule,
            entries: Vec::new(),
            readiness,
            resources: Resources::default(),
            moves: VecDeque::new(),
            queue: BinaryHeap::new(),
            batchable: HashMap::new(),
            free_slots: BTreeSet::new(),
            new_slots: 0..settings.concurrency,
            contending: Vec::new(),
            to_land: Vec::new(),
            is_landing: false,
            later: BTreeMap::new(),
            wave: 0,
            busy: 0,
            tallies: HashMap::new(),
        };
        scheduler
            .entries
            .resize_with(graph.task_count(), Entry::default);
        scheduler.open(graph, roots);
        scheduler
    }

    /// The next move, if any. With `may_launch` false it still lands and decides.
    pub fn next(&mut self, graph: &Graph, may_launch: bool) -> Option<Move> {
        while self.moves.is_empty() && self.busy == 0 {
            let (wave, groups) = self.later.pop_first()?;
            self.wave = wave;
            self.open(graph, groups);
        }
        let next = self.moves.pop_front().or_else(|| self.next_landing());
        next.or_else(|| may_launch.then(|| self.next_launch(graph)).flatten())
    }

    fn open(&mut self, graph: &Graph, groups: Vec<GroupIx>) {
        let mut groups = VecDeque::from(groups);
        while let Some(group) = groups.pop_front() {
            if self.schedule == Schedule::Waves && graph[group].wave > self.wave {
                self.later.entry(graph[group].wave).or_default().push(group);
                continue;
            }
            groups.extend(self.readiness.open(graph, group));
            for &task in &graph[group].members {
                self.set(task, Phase::InHand);
                self.moves.push_back(Move::Decide(task));
            }
        }
    }

    /// The placeholder of `group`, which was being decided, has given way to real members.
    pub fn expanded(&mut self, graph: &Graph, placeholder: TaskIx) {
        self.entries.resize_with(graph.task_count(), Entry::default);
        self.open(graph, vec![graph[placeholder].group]);
        self.set(placeholder, Phase::Over);
    }

    pub fn queue(&mut self, graph: &Graph, task: TaskIx, demand: Demand) {
        self.give_up_slot(task);
        if let Some(batch) = demand.batch {
            self.batchable
                .entry((graph[task].group, batch.likeness))
                .or_default()
                .insert(task);
        }
        self.entries[task.index()].demand = demand;
        self.set(task, Phase::Queued);
        self.queue.push(self.ticket(task));
    }

    fn ticket(&self, task: TaskIx) -> Ticket {
        let Entry {
            started, demand, ..
        } = &self.entries[task.index()];
        Ticket {
            started: *started,
            remaining_path: demand.remaining_path,
            task: Reverse(task),
        }
    }

    fn next_launch(&mut self, graph: &Graph) -> Option<Move> {
        while !(self.free_slots.is_empty() && self.new_slots.is_empty()) {
            let Reverse(task) = self.queue.pop()?.task;
            let next = (self.entries[task.index()].phase == Phase::Queued)
                .then(|| self.try_launch(graph, task));
            // If it did not take what it was woken for, the next in line may.
            for resource in mem::take(&mut self.entries[task.index()].woken_by) {
                self.wake(&resource);
            }
            if next.is_some() {
                return next;
            }
        }
        None
    }

    fn try_launch(&mut self, graph: &Graph, task: TaskIx) -> Move {
        let group = graph[task].group;
        let is_failing = self
            .tallies
            .get(&group)
            .is_some_and(|it| !it.passed && it.failed >= FAILURES_THAT_HOLD_BACK);
        if is_failing && !self.entries[task.index()].started {
            self.set(task, Phase::InHand);
            return Move::HoldBack(task);
        }
        if let Some(behind) = self.obstacle(graph, task) {
            self.resources.park(behind.clone(), self.ticket(task));
            return Move::Park { task, behind };
        }
        let slot = self
            .free_slots
            .pop_first()
            .or_else(|| self.new_slots.next())
            .expect("a place is free");
        let entry = &mut self.entries[task.index()];
        entry.slot = Some(slot);
        entry.for_job = entry
            .demand
            .resources
            .iter()
            .filter(|it| !matches!(it, Resource::Cli(_)))
            .cloned()
            .collect();
        entry
            .for_job
            .iter()
            .for_each(|resource| self.resources.take(resource.clone()));
        let batch = entry.demand.batch;
        self.start(graph, task);

        let mut tasks = vec![task];
        if let Some(Batch { likeness, most }) = batch {
            let mut alike = self
                .batchable
                .remove(&(group, likeness))
                .unwrap_or_default();
            let mut passed_over = Vec::new();
            while tasks.len() < most && passed_over.len() < most {
                let Some(other) = alike.pop_first() else {
                    break;
                };
                let entry = &self.entries[other.index()];
                if entry.phase != Phase::Queued
                    || entry.demand.batch.is_none_or(|it| it.likeness != likeness)
                {
                    continue;
                }
                if self.rival(graph, other).is_some() {
                    passed_over.push(other);
                } else {
                    self.start(graph, other);
                    tasks.push(other);
                }
            }
            alike.extend(passed_over);
            self.batchable.insert((group, likeness), alike);
        }
        Move::Launch { tasks, slot }
    }

    fn obstacle(&self, graph: &Graph, task: TaskIx) -> Option<Resource> {
        let mut wanted = self.entries[task.index()]
            .demand
            .resources
            .iter()
            .cloned()
            .chain(self.unheld_claims(task));
        wanted
            .find(|resource| !self.resources.has_room(resource))
            .or_else(|| self.rival(graph, task).map(Resource::PathsOf))
    }

    fn unheld_claims(&self, task: TaskIx) -> impl Iterator<Item = Resource> {
        let entry = &self.entries[task.index()];
        entry
            .demand
            .claims
            .iter()
            .cloned()
            .map(Resource::File)
            .filter(|claim| !entry.for_work.contains(claim))
    }

    fn rival(&self, graph: &Graph, task: TaskIx) -> Option<TaskIx> {
        let is_new = graph[task].contended && !self.contending.contains(&task);
        self.contending
            .iter()
            .copied()
            .find(|&other| is_new && graph.overlap(task, other))
    }

    fn start(&mut self, graph: &Graph, task: TaskIx) {
        let mut taken: Vec<Resource> = self.unheld_claims(task).collect();
        if graph[task].contended && !self.contending.contains(&task) {
            self.contending.push(task);
            taken.push(Resource::PathsOf(task));
        }
        taken
            .iter()
            .for_each(|resource| self.resources.take(resource.clone()));
        let entry = &mut self.entries[task.index()];
        entry.for_work.extend(taken);
        entry.started = true;
        self.set(task, Phase::Running);
    }

    /// Each task of the job is in the engine's hand again. It keeps its place until told more.
    pub fn job_ended(&mut self, tasks: &[TaskIx]) {
        for &task in tasks {
            self.end_job(task);
            self.set(task, Phase::InHand);
        }
    }

    fn end_job(&mut self, task: TaskIx) {
        let held = mem::take(&mut self.entries[task.index()].for_job);
        self.release(held);
    }

    /// Queues a task's work for landing on `branch`. With `keep_place`, its place stays free for a
    /// moment, for a dependent that matters more than anything queued now.
    pub fn ready_to_land(
        &mut self,
        task: TaskIx,
        branch: Option<String>,
        shared: Vec<String>,
        keep_place: bool,
    ) {
        if !keep_place || !shared.is_empty() {
            self.give_up_slot(task);
        }
        self.entries[task.index()].lands = (branch, shared);
        self.set(task, Phase::ToLand);
        self.to_land.push(task);
    }

    fn next_landing(&mut self) -> Option<Move> {
        if self.is_landing {
            return None;
        }
        let mut batch: Vec<TaskIx> = Vec::new();
        for task in mem::take(&mut self.to_land) {
            let entry = &self.entries[task.index()];
            if entry.phase != Phase::ToLand {
                continue;
            }
            let files = entry.lands.1.iter().cloned().map(Resource::File);
            let (free, claimed): (Vec<_>, Vec<_>) = files
                .filter(|file| !entry.for_work.contains(file))
                .partition(|file| self.resources.has_room(file));
            // One that holds a claim never waits for another, so two cannot wait for each other.
            let must_wait = !claimed.is_empty()
                && !entry
                    .for_work
                    .iter()
                    .any(|held| matches!(held, Resource::File(_)));
            if must_wait
                || batch
                    .first()
                    .is_some_and(|first| self.entries[first.index()].lands.0 != entry.lands.0)
            {
                self.to_land.push(task);
                continue;
            }
            // No claimant may start from a tip that is about to change under it.
            free.iter()
                .for_each(|file| self.resources.take(file.clone()));
            self.entries[task.index()].for_job = free;
            self.set(task, Phase::Landing);
            batch.push(task);
        }
        self.is_landing = !batch.is_empty();
        self.is_landing.then_some(Move::Land(batch))
    }

    pub fn landing_ended(&mut self, tasks: &[TaskIx]) {
        self.is_landing = false;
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
                self.moves.push_back(Move::Block { task, cause });
            }
        }
    }

    /// Counts a task that was tried for the first time, towards holding its group back.
    pub fn tally(&mut self, group: GroupIx, passed: bool) {
        let tally = self.tallies.entry(group).or_default();
        tally.passed |= passed;
        tally.failed += usize::from(!passed);
    }

    /// It goes no further for now, and keeps nothing from others. It may be queued again.
    pub fn hold(&mut self, task: TaskIx) {
        self.stop(task, Phase::Held);
    }

    /// Whether it has been decided and is neither over nor in a job.
    pub fn is_idle(&self, task: TaskIx) -> bool {
        matches!(
            self.entries[task.index()].phase,
            Phase::Queued | Phase::ToLand | Phase::Held
        )
    }

    /// Whether any task is queued, in a job or about to land.
    pub fn is_busy(&self) -> bool {
        self.busy > 0
    }

    /// How many places there are. They are numbered from zero.
    pub fn slots(&self) -> usize {
        self.new_slots.end
    }

    pub fn is_over(&self, task: TaskIx) -> bool {
        self.entries[task.index()].phase == Phase::Over
    }

    /// No job that uses `cli` starts until [`Self::reopen`].
    pub fn close(&mut self, cli: &str) {
        self.resources.take(Resource::Cli(cli.into()));
    }

    pub fn reopen(&mut self, cli: &str) {
        self.release(vec![Resource::Cli(cli.into())]);
    }

    fn stop(&mut self, task: TaskIx, phase: Phase) {
        self.give_up_slot(task);
        self.contending.retain(|other| *other != task);
        let held = mem::take(&mut self.entries[task.index()].for_work);
        self.release(held);
        self.set(task, phase);
    }

    fn give_up_slot(&mut self, task: TaskIx) {
        self.free_slots
            .extend(self.entries[task.index()].slot.take());
    }

    fn release(&mut self, resources: Vec<Resource>) {
        for resource in resources {
            self.resources.give_back(&resource);
            self.wake(&resource);
        }
    }

    fn wake(&mut self, resource: &Resource) {
        if let Some(ticket) = self.resources.wake(resource) {
            self.entries[ticket.task.0.index()]
                .woken_by
                .push(resource.clone());
            self.queue.push(ticket);
        }
    }

    /// Every change of phase goes through here.
    fn set(&mut self, task: TaskIx, phase: Phase) {
        let is_busy =
            |phase| usize::from(!matches!(phase, Phase::Unready | Phase::Held | Phase::Over));
        let before = mem::replace(&mut self.entries[task.index()].phase, phase);
        self.busy = self.busy + is_busy(phase) - is_busy(before);
    }
}
