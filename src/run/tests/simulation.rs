//! The coordinator's surroundings: a database, a branch and a process, any of which may fail.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::Path;

use fastrand::Rng;
use jiff::Timestamp;

use super::jobs::FakeJob;
use super::oracle::Oracle;
use super::promises::Promises;
use super::workflows;
use crate::branch::BranchHead;
use crate::graph::{DiskFiles, Graph};
use crate::job::JobError;
use crate::model::{CommitId, Event, PauseReason, RunOutcome, TaskId, TaskRecord};
use crate::plan::{Estimate, ExpandedGroup, Facts, GitResult, PlanQuery, PlanRequest, Planner};
use crate::run::{Coordinator, Effect, GitAnswer, GitRequest, Input, JobId, RunSettings};

/// Far more than any of these runs needs.
const MOST_TURNS: usize = 20_000;
const TROUBLED_RUNS: usize = 3;

/// The kinds of thing that happened, to show that the dice reach them all.
pub type Happenings = BTreeSet<&'static str>;

/// All that outlives a kill.
pub struct Simulation {
    pub graph: Graph,
    pub rng: Rng,
    /// How many jobs in a hundred go wrong.
    pub trouble: u8,
    /// Whether anything but jobs may go wrong.
    pub is_disrupted: bool,
    pub scouted_items: Vec<&'static str>,
    pub database: BTreeMap<TaskId, TaskRecord>,
    pub landed: BTreeMap<TaskId, GitResult>,
    /// How often each shared file has changed on the branch.
    pub versions: BTreeMap<String, usize>,
    pub promises: Promises,
    pub happenings: Happenings,
}

/// All that a kill takes.
pub struct Process {
    pub coordinator: Coordinator,
    pub oracle: Oracle,
    pub jobs: BTreeMap<JobId, FakeJob>,
    git_request: Option<GitRequest>,
    /// The effects that wait for the next checkpoint.
    pending: Vec<Effect>,
    unsaved_records: BTreeSet<TaskId>,
    unsaved_events: Vec<Event>,
}

pub fn commit() -> CommitId {
    CommitId::new("0".repeat(40))
}

pub fn head() -> BranchHead {
    BranchHead {
        reference: None,
        commit: commit(),
    }
}

fn obstacle() -> PauseReason {
    PauseReason::obstacle("the disk is full".into(), None)
}

impl Process {
    pub fn new(graph: &Graph, facts: Facts, settings: RunSettings) -> Self {
        Self {
            oracle: Oracle::new(graph, &settings),
            coordinator: Coordinator::new(graph.clone(), facts, settings),
            jobs: BTreeMap::new(),
            git_request: None,
            pending: Vec::new(),
            unsaved_records: BTreeSet::new(),
            unsaved_events: Vec::new(),
        }
    }

    pub fn handle(&mut self, input: Input) {
        self.oracle.before(&input, &self.coordinator);
        for effect in self.coordinator.handle(Timestamp::UNIX_EPOCH, input) {
            self.oracle.check(&effect, &self.coordinator);
            match effect {
                Effect::SaveRecord(task) => drop(self.unsaved_records.insert(task)),
                Effect::Emit(event) => self.unsaved_events.push(event),
                other => self.pending.push(other),
            }
        }
        self.oracle.check_rest(&self.coordinator);
    }

    pub fn end_job(&mut self, job: JobId, error: JobError) {
        self.jobs.remove(&job);
        self.handle(Input::JobEnded(job, Err(error)));
    }
}

impl Simulation {
    pub fn new(graph: Graph, mut rng: Rng) -> Self {
        Self {
            trouble: [0, 10, 30, 70][rng.usize(..4)],
            is_disrupted: true,
            scouted_items: workflows::items(&mut rng),
            database: BTreeMap::new(),
            landed: BTreeMap::new(),
            versions: [("index".into(), 0), ("lockfile".into(), 0)].into(),
            promises: Promises::default(),
            happenings: Happenings::new(),
            graph,
            rng,
        }
    }

    pub fn apply_until_done(mut self) -> Happenings {
        for _ in 0..TROUBLED_RUNS {
            if self.apply() == Some(RunOutcome::Done) {
                return self.happenings;
            }
            self.order_with_no_run();
        }
        (self.trouble, self.is_disrupted) = (0, false);
        assert_eq!(self.apply(), Some(RunOutcome::Done));
        self.happenings
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn disrupts(&mut self, one_in: u32, how: &'static str) -> bool {
        let does = self.is_disrupted && self.rng.u32(..one_in) == 0;
        self.happenings.extend(does.then_some(how));
        does
    }

    pub fn facts(&self) -> Facts {
        let stored = serde_json::to_string(&self.database).unwrap();
        Facts::reconcile(
            serde_json::from_str(&stored).unwrap(),
            &self.landed,
            BTreeMap::new(),
            |_| None,
        )
    }

    /// `None` if the run was killed.
    fn apply(&mut self) -> Option<RunOutcome> {
        let (mut facts, mut planner) = (
            self.facts(),
            Planner::new(&self.graph, PlanRequest::default()),
        );
        let plan = loop {
            match planner
                .advance(&facts)
                .map_err(|query| self.answer_query(query))
            {
                Ok(plan) => break plan,
                Err(GitAnswer::Items(items)) => planner.set_items(&mut facts, items),
                Err(_) => {}
            }
        };
        let settings = RunSettings {
            concurrency: self.graph.workflow().concurrency.get(),
            fail_fast: self.is_disrupted && self.chance(10),
            is_attended: !self.is_disrupted || self.chance(70),
            ..RunSettings::default()
        };
        let estimate = Estimate::new(&plan, &facts, settings.concurrency);
        let mut process = Process::new(&self.graph, facts, settings);
        process.handle(Input::Begin(Box::new(plan), estimate));
        let outcome = self.run(&mut process);
        if outcome == Some(RunOutcome::Done) {
            self.promises
                .check_all_done(&process.oracle.graph, &self.facts());
        }
        self.happenings.append(&mut process.oracle.happenings);
        outcome
    }

    fn run(&mut self, process: &mut Process) -> Option<RunOutcome> {
        for _ in 0..MOST_TURNS {
            if let Some(outcome) = self.commit_and_perform(process) {
                return Some(outcome);
            }
            if self.disrupts(300, "killed") {
                self.land_unreported(process);
                return None;
            }
            // Several inputs may come in one turn.
            for _ in 0..self.rng.u8(1..3) {
                self.next_input(process);
            }
        }
        panic!("the run does not end");
    }

    fn next_input(&mut self, process: &mut Process) {
        if self.disrupts(1000, "interrupted") {
            return process.handle(Input::Interrupt);
        }
        match self.rng.u8(..100) {
            0..2 if self.is_disrupted => self.interfere(process),
            2..15 => self.answer_waiting(process),
            15..25 if let Some(cli) = process.oracle.closed.pop_first() => {
                process.handle(Input::Reopen(cli))
            }
            25..60 if let Some(request) = process.git_request.take() => {
                let answer = match self.disrupts(100, "git failed") {
                    true => Err(obstacle()),
                    false => Ok(self.answer_git(request)),
                };
                process.handle(Input::Git(answer));
            }
            _ => self.advance_a_job(process),
        }
    }

    pub fn checkpoint(&mut self, process: &mut Process) {
        for task in mem::take(&mut process.unsaved_records) {
            self.database.remove(&task);
            let record = process.coordinator.record(&task).cloned();
            self.database.extend(record.map(|record| (task, record)));
        }
        for event in process.unsaved_events.drain(..) {
            self.promises.on_event(&process.oracle.graph, event);
        }
    }

    fn commit_and_perform(&mut self, process: &mut Process) -> Option<RunOutcome> {
        let effects = mem::take(&mut process.pending);
        let has_failed = !process.unsaved_records.is_empty() && self.disrupts(300, "store failed");
        if has_failed {
            process.handle(Input::StoreFailed(obstacle()));
        } else {
            self.checkpoint(process);
        }
        for effect in effects {
            match effect {
                Effect::End(end) if has_failed && end.outcome == RunOutcome::Done => {}
                Effect::End(end) => return Some(end.outcome),
                Effect::Start(job, _) | Effect::Acknowledge(job) if has_failed => {
                    process.end_job(job, JobError::Stopped)
                }
                Effect::Git(_) if has_failed => process.handle(Input::Git(Err(obstacle()))),
                Effect::Git(request) => assert!(process.git_request.replace(request).is_none()),
                Effect::Start(job, assignment) => self.start_job(process, job, *assignment),
                Effect::Acknowledge(job) => self.acknowledge(process.jobs.get_mut(&job).unwrap()),
                Effect::Control(job, control) => process
                    .jobs
                    .get_mut(&job)
                    .into_iter()
                    .for_each(|it| it.controls.push(control.clone())),
                _ => {}
            }
        }
        None
    }

    fn answer_query(&self, query: PlanQuery) -> GitAnswer {
        match query {
            PlanQuery::Texts(missing) => {
                missing
                    .0
                    .into_iter()
                    .for_each(|source| self.graph.supply(source, Some(String::new())));
                GitAnswer::TextsSupplied
            }
            PlanQuery::Items(mut query) => {
                let no_files = DiskFiles::new(Path::new("/nonexistent"));
                query
                    .graph
                    .expand(query.group, &query.results, &no_files)
                    .unwrap();
                GitAnswer::Items(Ok(ExpandedGroup {
                    graph: query.graph,
                    stale_inputs: [].into(),
                }))
            }
        }
    }

    fn answer_git(&mut self, request: GitRequest) -> GitAnswer {
        match request {
            GitRequest::Plan(query) => self.answer_query(query),
            GitRequest::Recover(unfinished) => GitAnswer::Recovered {
                intact: unfinished.into_iter().map(|it| it.work_ref.task).collect(),
                edited: BTreeSet::new(),
            },
            GitRequest::Rebuild { removed, .. } => {
                self.landed.retain(|task, _| !removed.contains(task));
                GitAnswer::Rebuilt {
                    head: head(),
                    removed: Some(removed).filter(|it| !it.is_empty()),
                }
            }
            GitRequest::ChangedSince { .. } => GitAnswer::Changed(Vec::new()),
            GitRequest::Close { .. } => GitAnswer::Closed(Vec::new()),
        }
    }
}
