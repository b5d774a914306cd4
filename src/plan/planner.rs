//! The whole plan: a decision for each task, in an order in which it could happen.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::removal::is_dropped;
use super::{
    Action, Decider, Decision, DependencyResults, Differ, Facts, Needs, PlanRequest, Reason,
    with_dependents,
};
use crate::graph::{ExpandError, Graph, GroupIx, Need, TaskIx};
use crate::model::{TaskId, TaskState};
use crate::workflow::{ForEach, Isolation};

pub struct Plan {
    /// With the run-time groups expanded whose items are known already.
    pub graph: Graph,
    pub dependencies: DependencyResults,
    /// Those that it needs come before each task, and dropped ones last.
    pub tasks: Vec<PlannedTask>,
    /// The unmerged work that comes off the branch before anything runs.
    pub removed: BTreeSet<TaskId>,
    /// The tasks that may come out different, and the groups that have one.
    moving: HashSet<Need>,
}

#[derive(Debug, Clone)]
pub struct PlannedTask {
    pub id: TaskId,
    /// `None` for a task that is no longer in the file.
    pub task: Option<TaskIx>,
    pub decision: Decision,
}

impl Plan {
    pub fn new(graph: &Graph, facts: &Facts, request: &PlanRequest, differ: &Differ) -> Self {
        // Running a reader for its answer unsettles its other dependents, which may want more.
        let mut wanted = HashSet::new();
        let mut plan = loop {
            let plan = Pass::new(graph, facts, request, differ, &wanted).run();
            let before = wanted.len();
            wanted.extend(plan.missing_answers(facts));
            if wanted.len() == before {
                break plan;
            }
        };
        let leaving = plan
            .tasks
            .iter()
            .filter(|it| facts.unmerged.contains(&it.id) && it.starts_over());
        plan.removed = with_dependents(&plan.graph, facts, leaving.map(|it| it.id.clone()));
        plan.removed.retain(|id| facts.unmerged.contains(id));

        let dropped: BTreeSet<&TaskId> = facts
            .unmerged
            .iter()
            .filter(|id| is_dropped(graph, id) || request.force.names_former_item(&plan.graph, id))
            .collect();
        for id in dropped {
            plan.removed.insert(id.clone());
            plan.tasks.push(PlannedTask {
                id: id.clone(),
                task: None,
                decision: Decision::new(Action::Drop, Reason::NotInFile),
            });
        }
        plan
    }

    pub fn has_work(&self) -> bool {
        self.tasks
            .iter()
            .any(|it| it.decision.action != Action::Keep)
    }

    /// The tasks that have something to do, with their place in the graph.
    pub fn active(&self) -> impl Iterator<Item = (TaskIx, Action)> {
        let tasks = self
            .tasks
            .iter()
            .filter_map(|it| Some((it.task?, it.decision.action)));
        tasks.filter(|(_, action)| !matches!(action, Action::Keep | Action::Drop))
    }

    /// The tasks of the file, by the length of the longest chain of needs that leads to each.
    pub fn waves(&self) -> Vec<Vec<&PlannedTask>> {
        let mut waves: BTreeMap<usize, Vec<&PlannedTask>> = BTreeMap::new();
        for (task, planned) in self.tasks.iter().filter_map(|it| Some((it.task?, it))) {
            waves
                .entry(self.graph[self.graph[task].group].wave)
                .or_default()
                .push(planned);
        }
        waves.into_values().collect()
    }

    /// Those of the active tasks that may put a commit on a branch.
    pub fn landing(&self) -> impl Iterator<Item = TaskIx> {
        let lands = |&task: &TaskIx| {
            self.graph.spec(task).is_writer() || self.graph.spec(task).save.is_some()
        };
        self.active().map(|(task, _)| task).filter(lands)
    }

    /// Whether any of the active tasks runs elsewhere than in the user's checkout.
    pub fn uses_worktrees(&self) -> bool {
        let mut specs = self.active().map(|(task, _)| self.graph.spec(task));
        specs.any(|spec| spec.isolation == Isolation::Worktree)
    }

    /// The decisions that [`Decider::decide`] would not come to for a task by itself.
    pub fn overrides(&self) -> HashMap<TaskId, Decision> {
        let is_for_others = |it: &&PlannedTask| {
            it.decision.has(&Reason::AnswerMissing) || it.decision.has(&Reason::NotNeeded)
        };
        self.tasks
            .iter()
            .filter(is_for_others)
            .map(|it| (it.id.clone(), it.decision.clone()))
            .collect()
    }

    /// Whether something that `group` needs may come out different.
    pub fn waits(&self, group: GroupIx) -> bool {
        self.graph[group]
            .needs
            .iter()
            .any(|need| self.moving.contains(need))
    }

    /// The most agent launches that the run could cost, waits for rate limits and steering aside.
    pub fn most_launches(&self) -> usize {
        let launches = |(task, action): (TaskIx, Action)| {
            let spec = self.graph.spec(task);
            let rounds = spec
                .review
                .as_ref()
                .map_or(0, |review| review.rounds as usize);
            let turns =
                spec.retries as usize + rounds.max(1) + usize::from(!spec.shares.is_empty());
            let items = match spec.for_each.as_deref() {
                Some(ForEach::From { max, .. }) if self.graph.is_placeholder(task) => *max,
                _ => 1,
            };
            if action == Action::Restore && spec.shares.is_empty() {
                0
            } else {
                items.saturating_mul(rounds + spec.agent().map_or(0, |_| turns))
            }
        };
        self.active().map(launches).fold(0, usize::saturating_add)
    }

    /// The finished tasks whose answer is not here, and is needed by one that will run.
    fn missing_answers(&self, facts: &Facts) -> Vec<TaskId> {
        let graph = &self.graph;
        let missing = self.tasks.iter().filter(|it| it.lacks_answer(facts));
        let missing: HashSet<TaskIx> = missing.filter_map(|it| it.task).collect();
        if missing.is_empty() {
            return Vec::new();
        }
        let runs = self
            .active()
            .filter(|(_, action)| action.may_change_result());
        let mut running: HashSet<GroupIx> = runs.map(|(task, _)| graph[task].group).collect();
        let mut wanted = Vec::new();
        for group in graph.groups().rev() {
            if !running.contains(&group) {
                continue;
            }
            let read = graph[group]
                .needs
                .iter()
                .filter(|&&need| graph.reads_answer(group, need));
            for &task in read.flat_map(|&need| graph.members(need)) {
                if missing.contains(&task) && is_worth_running_for(graph, task, group) {
                    running.insert(graph[task].group);
                    wanted.push(graph[task].id.clone());
                }
            }
        }
        wanted
    }
}

/// Whether `task` runs again just to give `dependent` its answer. A writer does not for a summary
/// that a brief can do without, but a group of them is listed again for a template that goes through it.
fn is_worth_running_for(graph: &Graph, task: TaskIx, dependent: GroupIx) -> bool {
    let spec = graph.spec(task);
    !spec.is_writer()
        || spec.output.is_some()
        || (graph.is_placeholder(task)
            && graph.refers_to(dependent, Need::Group(graph[task].group)))
}

impl PlannedTask {
    /// Whether it may not run, although this machine does not know what it said.
    fn lacks_answer(&self, facts: &Facts) -> bool {
        let is_missing = match facts.finished(&self.id) {
            Some(finished) => !finished.has_answer(),
            None => self.decision.has(&Reason::NotNeeded),
        };
        is_missing
            && matches!(self.decision.action, Action::Keep | Action::Maybe)
            && !self.decision.has(&Reason::Kept)
    }

    /// Whether its earlier work cannot stay on the branch.
    fn starts_over(&self) -> bool {
        matches!(
            self.decision.action,
            Action::Run | Action::Redo | Action::Drop
        ) || self.decision.has(&Reason::Steered)
    }
}

/// One walk through the graph.
struct Pass<'a> {
    plan: Plan,
    facts: &'a Facts,
    request: &'a PlanRequest,
    wanted: &'a HashSet<TaskId>,
}

impl<'a> Pass<'a> {
    fn new(
        graph: &Graph,
        facts: &'a Facts,
        request: &'a PlanRequest,
        differ: &Differ,
        wanted: &'a HashSet<TaskId>,
    ) -> Self {
        let plan = Plan {
            graph: graph.clone(),
            dependencies: DependencyResults::new(differ.clone()),
            tasks: Vec::new(),
            removed: BTreeSet::new(),
            moving: HashSet::new(),
        };
        Self {
            plan,
            facts,
            request,
            wanted,
        }
    }

    fn run(mut self) -> Plan {
        for group in self.plan.graph.groups().collect::<Vec<_>>() {
            let (graph, dependencies) = (&mut self.plan.graph, &mut self.plan.dependencies);
            let needs = graph[group].needs.iter();
            let moving = needs.filter(|need| self.plan.moving.contains(need));
            let moving: Vec<TaskId> = moving.map(|&need| graph.id(need).clone()).collect();
            let has_items = graph[group].placeholder.is_some()
                && moving.is_empty()
                && dependencies.has_answers_for(graph, self.facts, group);
            // Items that are wrong leave the placeholder.
            let fault = has_items
                .then(|| graph.expand(group, &dependencies.results).err())
                .flatten();
            let needs = if moving.is_empty() {
                Needs::Settled
            } else {
                Needs::WillRun(&moving)
            };
            for task in graph[group].members.clone() {
                if self.request.covers(&self.plan.graph, task) {
                    self.plan_task(task, needs, fault.as_ref());
                }
            }
        }
        self.plan
    }

    fn plan_task(&mut self, task: TaskIx, needs: Needs, fault: Option<&ExpandError>) {
        let (facts, wanted) = (self.facts, self.wanted);
        let (graph, dependencies) = (&self.plan.graph, &mut self.plan.dependencies);
        let id = &graph[task].id;
        let judge = Decider {
            graph,
            facts,
            request: self.request,
        };
        let mut decision = judge.decide(dependencies, task, needs);
        if wanted.contains(id) && matches!(decision.action, Action::Keep | Action::Maybe) {
            decision = Decision::new(Action::Run, Reason::AnswerMissing);
        } else if decision.has(&Reason::NeverDone)
            && !wanted.contains(id)
            && is_only_lost(graph, facts, task)
        {
            decision = Decision::new(Action::Keep, Reason::NotNeeded);
            dependencies.note_lost(graph, task);
        }
        if graph.is_placeholder(task) {
            let fault = fault.filter(|_| !decision.has(&Reason::Skipped));
            let reason = fault.map_or(Reason::ItemsUnknown, |it| Reason::BadItems(it.to_string()));
            decision.reasons.push(reason);
        }
        let is_new = decision.has(&Reason::Kept) && facts.finished(id).is_none();
        if decision.action.may_change_result() || is_new {
            let needs = [Need::Task(task), Need::Group(graph[task].group)];
            self.plan.moving.extend(needs);
        } else {
            let state = if decision.has(&Reason::Skipped) {
                TaskState::Skipped
            } else {
                TaskState::Done
            };
            dependencies.note(graph, facts, task, state);
        }
        self.plan.tasks.push(PlannedTask {
            id: id.clone(),
            task: Some(task),
            decision,
        });
    }
}

/// Whether a reader with no result must have had one: all that need it have finished, and are known
/// only by their commits, which say nothing of readers.
fn is_only_lost(graph: &Graph, facts: &Facts, task: TaskIx) -> bool {
    let dependents = graph.dependents(graph[task].group);
    let is_bare_commit = |task: &TaskIx| {
        facts
            .finished(&graph[*task].id)
            .is_some_and(|it| !it.in_lock_file && it.key_text.is_empty())
    };
    !graph.spec(task).is_writer()
        && !dependents.is_empty()
        && dependents.iter().all(|&group| {
            !graph[group].members.is_empty() && graph[group].members.iter().all(is_bare_commit)
        })
}
