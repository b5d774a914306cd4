//! What must hold within one run, worked out the slow way from the workflow, the inputs and the effects.

use std::collections::{BTreeMap, BTreeSet};

use super::simulation::Happenings;
use crate::graph::{Graph, GroupIx, Need, TaskIx};
use crate::model::{
    EventKind, PauseReason, RunTimeline, Stage, StateKind, Step, TaskId, UserOrder,
};
use crate::run::scheduler::next_agent;
use crate::run::{
    Coordinator, Effect, GitAnswer, Input, JobId, JobResult, JobRole, JobWithRole, LandResult,
    RunSettings,
};
use crate::workflow::Schedule;

#[derive(Debug, Clone, PartialEq)]
enum Standing {
    /// Its job has ended, and the coordinator has yet to say what comes next.
    InHand,
    Queued(Wants),
    /// A batch's first task has its slot, and what it wants, for all.
    InJob(Option<(usize, Wants)>),
    /// It may still have its slot.
    ToLand(bool),
    Held,
    /// Its dependents may run.
    Passed,
    Lost,
}

/// What a job needs, besides its task's locks.
#[derive(Debug, Clone, PartialEq)]
struct Wants {
    agent: Option<(String, Option<usize>)>,
    claims: BTreeSet<String>,
}

pub struct Oracle {
    /// With the items that the run has made.
    pub graph: Graph,
    /// The agents whose CLIs are rate limited.
    pub closed: BTreeSet<String>,
    pub happenings: Happenings,
    settings: RunSettings,
    timeline: RunTimeline,
    /// A task that is not here has had no event in this run.
    tasks: BTreeMap<TaskIx, Standing>,
    job_tasks: BTreeMap<JobId, Vec<TaskIx>>,
    /// The shared files that the landing in flight changes.
    landing: BTreeSet<String>,
    landing_job: Option<JobId>,
    start_gate: Option<JobId>,
    /// Started and not stopped, each with the shared files that it has to itself.
    at_work: BTreeMap<TaskIx, BTreeSet<String>>,
    /// A task came back from waiting, perhaps after its wave.
    has_latecomer: bool,
    /// Results of earlier runs may come off the branch, or a task was cancelled before its turn.
    /// Either leaves tasks waiting with no event to show it.
    has_silent_waits: bool,
    awaits_git: bool,
    is_stopping: bool,
    is_live: bool,
}

pub fn tasks_of(assignment: &JobWithRole) -> Vec<TaskId> {
    match &assignment.role {
        JobRole::Attempt(rules) => rules
            .members
            .iter()
            .map(|it| it.work_ref.task.clone())
            .collect(),
        JobRole::Review(_) => vec![assignment.request.name.clone()],
        JobRole::Landing(landing) => landing
            .candidates
            .iter()
            .map(|it| it.task.clone())
            .collect(),
        JobRole::StartGate | JobRole::Prewarm => Vec::new(),
    }
}

impl Oracle {
    pub fn new(graph: &Graph, settings: &RunSettings) -> Self {
        Self {
            graph: graph.clone(),
            closed: BTreeSet::new(),
            happenings: Happenings::new(),
            settings: settings.clone(),
            timeline: RunTimeline::default(),
            tasks: BTreeMap::new(),
            job_tasks: BTreeMap::new(),
            landing: BTreeSet::new(),
            landing_job: None,
            start_gate: None,
            at_work: BTreeMap::new(),
            has_latecomer: false,
            has_silent_waits: false,
            awaits_git: false,
            is_stopping: false,
            is_live: false,
        }
    }

    pub fn real_tasks(&self) -> Vec<TaskId> {
        let tasks = self
            .graph
            .tasks()
            .filter(|&it| !self.graph.is_placeholder(it));
        tasks.map(|it| self.graph[it].id.clone()).collect()
    }

    fn state(&self, task: TaskIx, records: &Coordinator) -> StateKind {
        records
            .record(&self.graph[task].id)
            .map(|it| it.state())
            .unwrap_or_default()
    }

    pub fn before(&mut self, input: &Input, records: &Coordinator) {
        match input {
            Input::Begin(plan, _) => {
                self.is_live = true;
                let has_result = |id| records.record(id).is_some_and(|it| it.finished.is_some());
                self.has_silent_waits = plan.active().any(|(task, _)| {
                    plan.graph.is_placeholder(task) && self.tasks_done_before(records)
                        || has_result(&plan.graph[task].id)
                });
            }
            Input::Git(answer) => {
                self.awaits_git = false;
                if let Ok(GitAnswer::Items(Ok(expanded))) = answer {
                    self.graph = expanded.graph.clone();
                }
            }
            Input::Interrupt | Input::Order(UserOrder::CancelRun) => self.is_stopping = true,
            Input::JobEnded(job, ended) => {
                self.start_gate.take_if(|it| it == job);
                if self.landing_job.take_if(|it| it == job).is_some() {
                    self.landing.clear();
                }
                let landed = match ended {
                    Ok(JobResult::Landed { results, .. }) => &results[..],
                    _ => &[],
                };
                for (place, task) in self.job_tasks.remove(job).unwrap().into_iter().enumerate() {
                    self.tasks.insert(task, Standing::InHand);
                    let has_landed = matches!(landed.get(place), Some(LandResult::Landed(_)));
                    if self.state(task, records) == StateKind::Cancelled && !has_landed {
                        self.give_up(task);
                    }
                }
            }
            _ => {}
        }
    }

    fn tasks_done_before(&self, records: &Coordinator) -> bool {
        self.graph
            .tasks()
            .any(|task| self.state(task, records).is_finished())
    }

    pub fn check(&mut self, effect: &Effect, records: &Coordinator) {
        if let Effect::Emit(event) = effect {
            self.timeline.apply(event);
        }
        match effect {
            Effect::SaveRecord(_) | Effect::Emit(_) if !self.is_live => {}
            _ if !self.is_live => panic!("a coordinator with no live run only stores"),
            Effect::Emit(event) => match (
                event.task.as_ref().and_then(|id| self.graph.task_named(id)),
                &event.kind,
            ) {
                (_, EventKind::Expanded { .. }) => drop(self.happenings.insert("expanded")),
                (Some(task), kind) => self.on_event(task, kind, records),
                (None, EventKind::Paused { pause }) => {
                    self.is_stopping = true;
                    self.happenings
                        .insert(if matches!(pause, PauseReason::Budget { .. }) {
                            "over budget"
                        } else {
                            "paused"
                        });
                }
                _ => {}
            },
            Effect::Start(job, assignment) => self.on_start(*job, assignment, records),
            Effect::Git(_) => self.awaits_git = true,
            Effect::ReopenAfter { cli, .. } => assert!(self.closed.insert(cli.clone())),
            Effect::End(_) => {
                assert!(
                    self.job_tasks.is_empty(),
                    "the run ends with jobs under way"
                );
                assert!(
                    self.may_be_stopping() || self.busy().next().is_none(),
                    "the run ends with tasks in line"
                );
                self.check_timeline(records);
                let is_waiting = self.tasks.values().any(|it| *it == Standing::Held);
                self.happenings.extend(is_waiting.then_some("left waiting"));
                self.is_stopping = true;
            }
            _ => {}
        }
    }

    /// The fold of the run's events leaves each task as its record has it.
    fn check_timeline(&self, records: &Coordinator) {
        let settled = |state| {
            Some(state).filter(|it| {
                !matches!(
                    it,
                    StateKind::Pending | StateKind::Running | StateKind::Interrupted
                )
            })
        };
        for &task in self.tasks.keys() {
            let (id, recorded) = (&self.graph[task].id, self.state(task, records));
            assert_eq!(
                settled(self.timeline.tasks[id].state),
                settled(recorded),
                "`{id}`"
            );
        }
    }

    fn on_event(&mut self, task: TaskIx, event: &EventKind, records: &Coordinator) {
        let happening = match event {
            EventKind::Queued {
                reason: Some(reason),
            } => Some(self.on_parked(task, reason)),
            EventKind::Requeued { reason } if reason.contains("apart") => Some("singled out"),
            EventKind::Approved => Some("approved"),
            EventKind::Rejected { .. } => Some("rejected"),
            EventKind::Steered { .. } => Some("steered"),
            EventKind::Cancelled => Some("cancelled"),
            _ => None,
        };
        self.happenings.extend(happening);
        let (group, before) = (self.graph[task].group, self.tasks.get(&task).cloned());
        let goes_on = matches!(
            event,
            EventKind::Queued { reason: None }
                | EventKind::Step { step: Step::Land }
                | EventKind::Waiting { .. }
        );
        match before {
            None if goes_on => self.check_decision(task, records),
            Some(Standing::Held) if goes_on => self.has_latecomer = true,
            Some(Standing::Passed | Standing::Lost) => assert!(!goes_on, "it has ended"),
            _ => {}
        }
        match event {
            EventKind::Queued { reason: None } => self.queue(task, records),
            EventKind::Step { step: Step::Land } => {
                drop(self.tasks.insert(task, Standing::ToLand(true)))
            }
            EventKind::Waiting { .. } => self.stop(task, Standing::Held),
            EventKind::Done { .. } | EventKind::Kept => {
                self.has_latecomer |= before == Some(Standing::Held);
                self.stop(task, Standing::Passed);
            }
            EventKind::Blocked { reason } if reason.starts_with("it needs") => {
                self.happenings.insert("blocked");
                assert!(self.is_doomed(group, records));
                assert_eq!(self.tasks.insert(task, Standing::Lost), None);
            }
            EventKind::Blocked { reason } if reason.starts_with("held back") => {
                self.happenings.insert("held back");
                let members = self.graph[group].members.iter();
                assert!(
                    members
                        .filter(|&&it| it != task && self.state(it, records).is_given_up())
                        .count()
                        >= 3
                );
                self.give_up(task);
            }
            EventKind::Failed { .. } | EventKind::Blocked { .. } if !self.has_ended(task) => {
                self.give_up(task)
            }
            EventKind::Cancelled if before.is_none() => self.has_silent_waits = true,
            EventKind::Cancelled
                if !self.has_ended(task)
                    && !self.job_tasks.values().any(|it| it.contains(&task)) =>
            {
                self.give_up(task)
            }
            _ => {}
        }
    }

    fn on_parked(&mut self, task: TaskIx, reason: &str) -> &'static str {
        if let Some(Standing::ToLand(has_slot)) = self.tasks.get_mut(&task) {
            *has_slot = false;
            return "behind claim";
        }
        let kinds = [
            ("the lock", "behind lock"),
            ("at once", "behind agent"),
            ("rate limited", "behind cli"),
            ("to itself", "behind file"),
            ("overlap", "behind paths"),
        ];
        kinds
            .into_iter()
            .find(|(words, _)| reason.contains(words))
            .unwrap()
            .1
    }

    fn may_be_stopping(&self) -> bool {
        self.is_stopping || (self.settings.fail_fast && self.has_silent_waits)
    }

    fn has_ended(&self, task: TaskIx) -> bool {
        matches!(
            self.tasks.get(&task),
            Some(Standing::Passed | Standing::Lost)
        )
    }

    fn stop(&mut self, task: TaskIx, standing: Standing) {
        assert!(!self.has_ended(task), "it ends once");
        self.at_work.remove(&task);
        self.tasks.insert(task, standing);
    }

    fn give_up(&mut self, task: TaskIx) {
        let is_optional = self.graph.spec(task).optional;
        self.has_latecomer |= self.tasks.get(&task) == Some(&Standing::Held);
        self.is_stopping |= self.settings.fail_fast && !is_optional;
        self.stop(
            task,
            if is_optional {
                Standing::Passed
            } else {
                Standing::Lost
            },
        );
    }

    fn queue(&mut self, task: TaskIx, records: &Coordinator) {
        let (node, spec) = (&self.graph[task], self.graph.spec(task));
        let progress = records.record(&node.id).unwrap().progress().unwrap();
        let claims_all = spec.batch.is_some() && progress.next == Stage::Work;
        let shared = node.shares.texts().filter(|_| claims_all).map(String::from);
        let wants = Wants {
            agent: next_agent(spec, progress)
                .map(|it| (it.name.clone(), it.concurrency.map(usize::from))),
            claims: progress.claims.iter().cloned().chain(shared).collect(),
        };
        if let Some(held) = self
            .at_work
            .get_mut(&task)
            .filter(|it| !wants.claims.is_subset(it))
        {
            held.clear();
        }
        self.tasks.insert(task, Standing::Queued(wants));
    }

    fn check_decision(&self, task: TaskIx, records: &Coordinator) {
        let (graph, group) = (&self.graph, self.graph[task].group);
        assert!(
            self.has_needs(group, records),
            "`{}` is early",
            graph[task].id
        );
        if graph.workflow().schedule == Schedule::Waves
            && !self.has_latecomer
            && !self.may_be_stopping()
        {
            let is_earlier = |other: TaskIx| graph[graph[other].group].wave < graph[group].wave;
            assert!(!self.busy().any(is_earlier), "a wave is cut short");
        }
    }

    fn on_start(&mut self, job: JobId, assignment: &JobWithRole, records: &Coordinator) {
        let tasks = Vec::from_iter(
            tasks_of(assignment)
                .iter()
                .map(|id| self.graph.task_named(id).unwrap()),
        );
        assert!(
            !self.awaits_git,
            "a job starts while the branch may be moving"
        );
        match assignment.role {
            JobRole::StartGate => self.start_gate = Some(job),
            JobRole::Prewarm => {}
            JobRole::Landing(_) => {
                assert_eq!(self.landing_job.replace(job), None);
                self.check_landing(&tasks, records);
            }
            _ => self.check_launch(
                &tasks,
                assignment.request.env["FLEET_SLOT"].parse().unwrap(),
            ),
        }
        assert!(tasks.is_empty() || self.start_gate.is_none());
        self.job_tasks.insert(job, tasks);
    }

    fn check_launch(&mut self, tasks: &[TaskIx], slot: usize) {
        let Standing::Queued(wants) = self.tasks[&tasks[0]].clone() else {
            panic!("it was not queued");
        };
        self.happenings.extend((tasks.len() > 1).then_some("batch"));
        assert!(!self.is_stopping, "a run that is stopping starts a job");
        assert_eq!(self.obstacle(tasks[0], &wants), None);
        assert!(slot < self.settings.concurrency);
        assert!(self.jobs().all(|(_, other, _)| other != slot));
        assert!(tasks.len() <= self.graph.spec(tasks[0]).batch.map_or(1, usize::from));
        for &task in tasks {
            assert_eq!(self.graph[task].group, self.graph[tasks[0]].group);
            assert!(!self.has_rival(task), "two tasks own one path");
            let before = self.tasks.insert(task, Standing::InJob(None));
            assert_eq!(before, Some(Standing::Queued(wants.clone())));
            self.at_work.entry(task).or_default();
        }
        self.at_work
            .entry(tasks[0])
            .or_default()
            .extend(wants.claims.clone());
        self.tasks
            .insert(tasks[0], Standing::InJob(Some((slot, wants))));
    }

    fn check_landing(&mut self, tasks: &[TaskIx], records: &Coordinator) {
        self.happenings
            .extend((tasks.len() > 1).then_some("landed together"));
        for &task in tasks {
            assert!(matches!(self.tasks[&task], Standing::ToLand(_)));
            let progress = records
                .record(&self.graph[task].id)
                .unwrap()
                .progress()
                .unwrap();
            let shared = &progress.work.as_ref().unwrap().files;
            let is_free = |file: &&String| self.at_work.values().all(|held| !held.contains(*file));
            if self.at_work.get(&task).is_none_or(BTreeSet::is_empty) && !self.may_be_stopping() {
                assert!(
                    shared.iter().all(|it| is_free(&it)),
                    "it lands on a claimed file"
                );
            }
            self.landing.extend(shared.iter().filter(is_free).cloned());
        }
    }

    /// The coordinator has handled an input: nothing that could start is left waiting.
    pub fn check_rest(&self, records: &Coordinator) {
        if !self.is_live || self.may_be_stopping() || self.awaits_git || self.start_gate.is_some() {
            return;
        }
        let is_awaited =
            |task| self.settings.is_attended && self.state(task, records) == StateKind::Waiting;
        assert!(
            !self.job_tasks.is_empty()
                || !self.closed.is_empty()
                || self.graph.tasks().any(is_awaited),
            "a deadlock"
        );
        let kept = self
            .tasks
            .values()
            .filter(|it| **it == Standing::ToLand(true));
        let is_full = self.jobs().count() + kept.count() >= self.settings.concurrency;
        let is_due =
            self.graph.workflow().schedule == Schedule::Eager || self.busy().next().is_none();
        for task in self.graph.tasks() {
            let (id, group) = (&self.graph[task].id, self.graph[task].group);
            match self.standing(task, records) {
                Some(Standing::InHand) => panic!("`{id}` is forgotten"),
                Some(Standing::Queued(wants)) if !is_full => {
                    assert!(self.obstacle(task, &wants).is_some(), "`{id}` could start");
                }
                None if is_due && !self.has_silent_waits => {
                    assert!(!self.has_needs(group, records), "`{id}` is ready");
                    assert!(!self.is_doomed(group, records), "`{id}` is blocked");
                }
                _ => {}
            }
        }
    }

    /// A task that is up to date, or was cancelled before its turn, ends with no event.
    fn standing(&self, task: TaskIx, records: &Coordinator) -> Option<Standing> {
        self.tasks
            .get(&task)
            .cloned()
            .or_else(|| match self.state(task, records) {
                StateKind::Cancelled if !self.graph.spec(task).optional => Some(Standing::Lost),
                StateKind::Done | StateKind::Cancelled => Some(Standing::Passed),
                _ => None,
            })
    }

    fn busy(&self) -> impl Iterator<Item = TaskIx> {
        let is_idle =
            |it: &Standing| matches!(it, Standing::Held | Standing::Passed | Standing::Lost);
        self.tasks
            .iter()
            .filter(move |(_, it)| !is_idle(it))
            .map(|(task, _)| *task)
    }

    fn jobs(&self) -> impl Iterator<Item = (TaskIx, usize, &Wants)> {
        self.tasks
            .iter()
            .filter_map(|(&task, standing)| match standing {
                Standing::InJob(Some((slot, wants))) => Some((task, *slot, wants)),
                _ => None,
            })
    }

    fn obstacle(&self, task: TaskIx, wants: &Wants) -> Option<&'static str> {
        let locks = &self.graph.spec(task).locks;
        let mut others_locks = self
            .jobs()
            .flat_map(|(other, ..)| &self.graph.spec(other).locks);
        let is_anothers = |file: &String| {
            let mut holders = self.at_work.iter().filter(|(_, held)| held.contains(file));
            match holders.next() {
                Some((holder, _)) => *holder != task,
                None => self.landing.contains(file),
            }
        };
        let (agent, most) = wants.agent.clone().unwrap_or_default();
        let alike = self.jobs().filter(|(.., other)| other.agent == wants.agent);
        let obstacles = [
            ("lock", others_locks.any(|lock| locks.contains(lock))),
            ("agent", most.is_some_and(|most| alike.count() >= most)),
            ("cli", self.closed.contains(&agent)),
            ("file", wants.claims.iter().any(is_anothers)),
            ("paths", self.has_rival(task)),
        ];
        obstacles
            .into_iter()
            .find_map(|(name, holds)| holds.then_some(name))
    }

    fn has_rival(&self, task: TaskIx) -> bool {
        let path = |task: TaskIx| self.graph[task].owns.texts().next();
        let mut others = self.at_work.keys().filter(|&&other| other != task);
        path(task).is_some() && others.any(|&other| path(other) == path(task))
    }

    fn has_needs(&self, group: GroupIx, records: &Coordinator) -> bool {
        self.graph[group].needs.iter().all(|&need| {
            let mut members = self.graph.members(need).iter();
            members.all(|task| self.standing(*task, records) == Some(Standing::Passed))
                && self.has_needs(self.graph.group_of(need), records)
        })
    }

    /// Whether something that it needs, however indirectly, will not finish.
    fn is_doomed(&self, group: GroupIx, records: &Coordinator) -> bool {
        let is_lost = |need: Need| {
            let mut members = self.graph.members(need).iter();
            members.any(|task| self.standing(*task, records) == Some(Standing::Lost))
        };
        let mut needs = self.graph[group].needs.iter();
        needs.any(|&need| is_lost(need) || self.is_doomed(self.graph.group_of(need), records))
    }
}
