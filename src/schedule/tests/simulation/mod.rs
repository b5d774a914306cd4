//! An engine with dice in place of agents, git and people. It drives the real scheduler and lives.

mod engine;
mod world;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;

use super::oracle::{Oracle, Stands};
use crate::graph::{Graph, TaskIx};
use crate::model::{Digest, Stage, TaskProgress, TaskRecord};
use crate::schedule::{
    Allowed, AttemptCounts, NextAction, Scheduler, SchedulerSettings, TaskMachine,
};

/// Far more than any of these runs needs.
const MOST_TURNS: usize = 5_000;

/// What the world knows of a task. Like its record, this outlives a kill.
#[derive(Default)]
struct Truth {
    /// Its agent has answered, and nothing has been asked of it since.
    is_paid_for: bool,
    /// For each shared file that it changed, the version that it started from.
    based_on: BTreeMap<String, usize>,
    reviewed: Option<Digest>,
    approved: Option<Digest>,
    is_rejected: bool,
}

struct Job {
    tasks: Vec<TaskIx>,
    step: Stage,
    agent: Option<String>,
    /// The shared files' versions when it began.
    versions: BTreeMap<String, usize>,
}

pub struct Simulation {
    graph: Graph,
    rng: Rng,
    /// How many jobs in a hundred go wrong.
    trouble: u8,
    scheduler: Scheduler,
    oracle: Oracle,
    records: HashMap<TaskIx, TaskRecord>,
    tries: HashMap<TaskIx, AttemptCounts>,
    truths: HashMap<TaskIx, Truth>,
    jobs: Vec<Job>,
    versions: BTreeMap<String, usize>,
    happenings: BTreeSet<&'static str>,
}

fn scheduler(graph: &Graph) -> Scheduler {
    let settings = SchedulerSettings {
        concurrency: graph.workflow().concurrency.get(),
        schedule: graph.workflow().schedule,
    };
    Scheduler::new(graph, &settings)
}

impl Simulation {
    pub fn new(graph: Graph, mut rng: Rng) -> Self {
        Self {
            trouble: [0, 10, 30, 70][rng.usize(..4)],
            scheduler: scheduler(&graph),
            oracle: Oracle::default(),
            records: HashMap::new(),
            tries: HashMap::new(),
            truths: HashMap::new(),
            jobs: Vec::new(),
            versions: [("index".into(), 0), ("lockfile".into(), 0)].into(),
            happenings: BTreeSet::new(),
            graph,
            rng,
        }
    }

    /// Gives the kinds of thing that happened, to show that the dice reach them all.
    pub fn run(mut self) -> BTreeSet<&'static str> {
        for _ in 0..MOST_TURNS {
            while let Some(next) = self.scheduler.next(&self.graph, Allowed::Launch) {
                self.make(next);
            }
            self.oracle.check_rest(&self.graph);
            let is_quiet = self.jobs.is_empty() && self.oracle.closed.is_empty();
            if is_quiet {
                assert_eq!(self.oracle.busy().next(), None, "a deadlock");
                assert!(!self.scheduler.is_busy());
                if self.pick(|it| *it == Stands::Held).is_none() {
                    return self.happenings;
                } else if self.chance(10) {
                    self.happenings.insert("left waiting");
                    return self.happenings;
                }
            }
            match self.rng.u8(..200) {
                0 => self.kill(),
                1..5 => self.interfere(),
                5..40 => self.answer(),
                40..70 => self.reopen(),
                // Several may end in one turn.
                _ => (0..self.rng.u8(1..3)).for_each(|_| self.end_job()),
            }
        }
        panic!("the run does not end");
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick(&mut self, fits: impl Fn(&Stands) -> bool) -> Option<TaskIx> {
        let tasks = self.oracle.tasks.iter().filter(|(_, stands)| fits(stands));
        self.rng
            .choice(Vec::from_iter(tasks.map(|(task, _)| *task)))
    }

    fn machine<T>(&mut self, task: TaskIx, change: impl FnOnce(&mut TaskMachine) -> T) -> T {
        change(&mut TaskMachine::new(
            self.records.entry(task).or_default(),
            &self.graph[self.graph[task].group],
            self.tries.entry(task).or_default(),
        ))
    }

    fn step(&mut self, task: TaskIx, change: impl FnOnce(&mut TaskMachine) -> NextAction) {
        let next = self.machine(task, change);
        self.follow(task, &next);
    }

    fn progress(&self, task: TaskIx) -> &TaskProgress {
        self.records[&task].in_progress()
    }

    fn truth(&mut self, task: TaskIx) -> &mut Truth {
        self.truths.entry(task).or_default()
    }

    fn shared(&mut self, task: TaskIx) -> Vec<String> {
        self.truth(task).based_on.keys().cloned().collect()
    }

    fn is_stale(&mut self, task: TaskIx) -> bool {
        let mut based_on = self.truth(task).based_on.clone().into_iter();
        based_on.any(|(file, version)| self.versions[&file] != version)
    }
}
