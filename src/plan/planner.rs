//! Making a plan: a walk through the graph that stops wherever it needs the repository.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::mem;

use super::removal::is_dropped;
use super::{
    Action, Decision, Facts, ItemsAnswer, ItemsQuery, Needs, Plan, PlanQuery, PlanRequest,
    PlannedTask, Reason, decide, with_dependents,
};
use crate::graph::{Graph, GroupIx, MissingTexts, Need, TaskIx};
use crate::model::{StateKind, TaskId};

pub struct Planner {
    /// Before any run-time group was expanded.
    graph: Graph,
    plan: Plan,
    /// The groups that this walk has yet to finish.
    groups: VecDeque<GroupIx>,
    /// How many members of the first of them it has decided on.
    decided: usize,
    /// Why the items of that group cannot be used, which leaves its placeholder.
    bad_items: Option<String>,
}

impl Planner {
    pub fn new(graph: &Graph, request: PlanRequest) -> Self {
        Self {
            graph: graph.clone(),
            plan: Plan::empty(graph, request),
            groups: graph.groups().collect(),
            decided: 0,
            bad_items: None,
        }
    }

    /// Goes on from where it stopped. After a query has been answered, call it again.
    pub fn advance(&mut self, facts: &Facts) -> Result<Plan, PlanQuery> {
        loop {
            while let Some(&group) = self.groups.front() {
                self.plan_group(facts, group)?;
                self.groups.pop_front();
                (self.decided, self.bad_items) = (0, None);
            }
            // Running a reader for its answer affects its other dependents, which may want more.
            let mut request = self.plan.request.clone();
            request.answers.extend(self.plan.missing_answers(facts));
            let is_complete = request.answers == self.plan.request.answers;
            let walked = mem::replace(self, Self::new(&self.graph, request));
            if is_complete {
                return Ok(walked.with_removals(facts));
            }
        }
    }

    /// Answers [`PlanQuery::Items`].
    pub fn set_items(&mut self, facts: &mut Facts, items: ItemsAnswer) {
        match items {
            Ok(expanded) => {
                self.plan.graph = expanded.graph;
                facts.stale_inputs.extend(expanded.stale_inputs);
            }
            Err(fault) => self.bad_items = Some(fault.to_string()),
        }
    }

    fn plan_group(&mut self, facts: &Facts, group: GroupIx) -> Result<(), PlanQuery> {
        let plan = &mut self.plan;
        let (graph, needs) = (&plan.graph, &plan.graph[group].needs);
        let changing = needs.iter().filter(|need| plan.may_change.contains(need));
        let changing: Vec<TaskId> = changing.map(|&need| graph.id(need).clone()).collect();
        if graph.awaits_items(group)
            && self.bad_items.is_none()
            && changing.is_empty()
            && plan.dependencies.has_answers_for(graph, facts, group)
        {
            let query = ItemsQuery::new(graph, group, &plan.dependencies.results, facts);
            return Err(PlanQuery::Items(query));
        }
        let needs = match &changing[..] {
            [] => Needs::Final,
            tasks => Needs::WillRun(tasks),
        };
        while let Some(&task) = self.plan.graph[group].members.get(self.decided) {
            if self.plan.request.covers(&self.plan.graph, task) {
                self.plan_task(facts, task, needs)?;
            }
            self.decided += 1;
        }
        Ok(())
    }

    fn plan_task(&mut self, facts: &Facts, task: TaskIx, needs: Needs) -> Result<(), MissingTexts> {
        let plan = &mut self.plan;
        let (graph, dependencies) = (&plan.graph, &mut plan.dependencies);
        let id = graph[task].id.clone();
        let mut decision = decide(graph, facts, &plan.request, dependencies, task, needs)?;
        let is_skipped = decision.has(&Reason::Skipped);
        if graph.is_placeholder(task) {
            let fault = self.bad_items.clone().filter(|_| !is_skipped);
            let reason = fault.map_or(Reason::ItemsUnknown, Reason::BadItems);
            decision.reasons.push(reason);
        }
        if decision.has(&Reason::NotNeeded) {
            dependencies.add_unknown_reader(graph, task);
        }
        let is_new = decision.has(&Reason::Kept) && facts.finished(&id).is_none();
        if decision.action.may_change_result() || is_new {
            let group = graph[task].group;
            plan.may_change
                .extend([Need::Task(task), Need::Group(group)]);
        } else if is_skipped {
            dependencies.add(graph, facts, task, StateKind::Skipped);
        } else {
            dependencies.add(graph, facts, task, StateKind::Done);
        }
        let task = Some(task);
        plan.tasks.push(PlannedTask { id, task, decision });
        Ok(())
    }

    /// The plan, with the work that must come off the branch.
    fn with_removals(self, facts: &Facts) -> Plan {
        let mut plan = self.plan;
        let redone = plan.tasks.iter().filter(|it| it.starts_over());
        let redone = redone.filter(|it| facts.unmerged.contains(&it.id));
        plan.removed = with_dependents(&plan.graph, facts, redone.map(|it| it.id.clone()));
        plan.removed.retain(|id| facts.unmerged.contains(id));

        let is_unwanted = |id: &&TaskId| {
            is_dropped(&self.graph, id) || plan.request.force.names_former_item(&plan.graph, id)
        };
        let dropped: BTreeSet<&TaskId> = facts.unmerged.iter().filter(is_unwanted).collect();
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
}

impl Plan {
    /// The finished tasks whose answer is not here, and is needed by one that will run.
    fn missing_answers(&self, facts: &Facts) -> Vec<TaskId> {
        let graph = &self.graph;
        let missing = self.tasks.iter().filter(|it| it.lacks_answer(facts));
        let missing: HashSet<TaskIx> = missing.filter_map(|it| it.task).collect();
        if missing.is_empty() {
            return Vec::new();
        }
        let runs = self.active().filter(|(_, it)| it.may_change_result());
        let mut running: HashSet<GroupIx> = runs.map(|(task, _)| graph[task].group).collect();
        let mut wanted = Vec::new();
        for group in graph.groups().rev() {
            if !running.contains(&group) {
                continue;
            }
            let needs = graph[group].needs.iter();
            let read = needs.filter(|&&need| graph.reads_answer(group, need));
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

/// Whether `task` runs again just to give `dependent` its answer. A writer with no `output` does
/// not, since a brief can do without its summary. A run-time group of writers is still expanded
/// again if the dependent's template refers to it.
fn is_worth_running_for(graph: &Graph, task: TaskIx, dependent: GroupIx) -> bool {
    let spec = graph.spec(task);
    !spec.is_writer()
        || spec.output.is_some()
        || (graph.is_placeholder(task)
            && graph.refers_to(dependent, Need::Group(graph[task].group)))
}

impl PlannedTask {
    /// Whether the task may be kept although this machine lacks its answer.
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
