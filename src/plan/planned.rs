//! The whole plan: a decision for each task, in an order in which it could happen.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Action, Decision, DependencyResults, PlanRequest};
use crate::graph::{Graph, GroupIx, Need, TaskIx};
use crate::model::TaskId;
use crate::workflow::{ForEach, Isolation};

pub struct Plan {
    /// With the run-time groups expanded whose items are known already.
    pub graph: Graph,
    pub request: PlanRequest,
    pub dependencies: DependencyResults,
    /// Each task comes after those that it needs, and dropped tasks come last.
    pub tasks: Vec<PlannedTask>,
    /// The unmerged work that comes off the branch before anything runs.
    pub removed: BTreeSet<TaskId>,
    /// The tasks that may come out different, and the groups that have one.
    pub(super) may_change: HashSet<Need>,
}

#[derive(Debug, Clone)]
pub struct PlannedTask {
    pub id: TaskId,
    /// `None` for a task that is no longer in the file.
    pub task: Option<TaskIx>,
    pub decision: Decision,
}

impl Plan {
    pub(super) fn empty(graph: &Graph, request: PlanRequest) -> Self {
        Self {
            graph: graph.clone(),
            request,
            dependencies: DependencyResults::default(),
            tasks: Vec::new(),
            removed: BTreeSet::new(),
            may_change: HashSet::new(),
        }
    }

    /// The planned tasks that are still in the file, with their place in the graph.
    pub fn declared(&self) -> impl Iterator<Item = (TaskIx, &PlannedTask)> {
        self.tasks.iter().filter_map(|it| Some((it.task?, it)))
    }

    pub fn has_work(&self) -> bool {
        let mut actions = self.tasks.iter().map(|it| it.decision.action);
        actions.any(|action| action != Action::Keep)
    }

    /// The tasks that have something to do, with their place in the graph.
    pub fn active(&self) -> impl Iterator<Item = (TaskIx, Action)> {
        let tasks = self.declared().map(|(task, it)| (task, it.decision.action));
        tasks.filter(|(_, action)| !matches!(action, Action::Keep | Action::Drop))
    }

    /// The tasks of the file, by the length of the longest chain of needs that leads to each.
    pub fn waves(&self) -> Vec<Vec<&PlannedTask>> {
        let mut waves: BTreeMap<usize, Vec<&PlannedTask>> = BTreeMap::new();
        for (task, planned) in self.declared() {
            let wave = self.graph[self.graph[task].group].wave;
            waves.entry(wave).or_default().push(planned);
        }
        waves.into_values().collect()
    }

    /// Those of the active tasks that may put a commit on a branch.
    pub fn landing(&self) -> impl Iterator<Item = TaskIx> {
        let lands = |&task: &TaskIx| self.graph.spec(task).may_land();
        self.active().map(|(task, _)| task).filter(lands)
    }

    /// Whether any of the active tasks runs elsewhere than in the user's checkout.
    pub fn uses_worktrees(&self) -> bool {
        let mut specs = self.active().map(|(task, _)| self.graph.spec(task));
        specs.any(|spec| spec.isolation == Isolation::Worktree)
    }

    /// Whether something that `group` needs may come out different.
    pub fn needs_may_change(&self, group: GroupIx) -> bool {
        let needs = &self.graph[group].needs;
        needs.iter().any(|need| self.may_change.contains(need))
    }

    /// The most agent launches that the run could cost, waits for rate limits and steering aside.
    pub fn most_launches(&self) -> usize {
        let launches = |(task, action): (TaskIx, Action)| {
            let spec = self.graph.spec(task);
            let rounds = spec.review.as_ref().map_or(0, |it| it.rounds as usize);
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
}
