//! A task whose needs have finished: deciding whether it runs, and setting it going.
//!
//! Where a step needs git, it returns a request before it has changed anything. The task is decided on
//! again once that is answered.

use super::launch::describe_error;
use super::{Awaited, Coordinator};
use crate::graph::{GraphError, GroupIx, MissingTexts, TaskIx};
use crate::model::{EventKind, PauseReason, StateKind, TaskId, Transition};
use crate::plan::{
    Action, Decision, ItemsAnswer, ItemsQuery, Needs, PlanQuery, Reason, decide, with_dependents,
};
use crate::run::GitRequest;
use crate::run::record_builder::RecordBuilder;

impl From<MissingTexts> for GitRequest {
    fn from(missing: MissingTexts) -> Self {
        Self::Plan(missing.into())
    }
}

impl Coordinator {
    pub(super) fn decide(&mut self, task: TaskIx) {
        if !self.request.covers(&self.graph, task) || self.heads.is_empty() {
            return self.scheduler.hold(task);
        }
        match self.try_decide(task) {
            Ok(()) => {}
            Err(request @ GitRequest::Plan(PlanQuery::Texts(_))) => {
                self.undecided.push_front(task);
                self.request_git(request, Awaited::Texts(vec![task]));
            }
            Err(request @ GitRequest::ChangedSince { .. }) => {
                self.request_git(request, Awaited::Changes(task, self.tip().clone()));
            }
            Err(request) => self.request_git(request, Awaited::Decision(task)),
        }
    }

    fn try_decide(&mut self, task: TaskIx) -> Result<(), GitRequest> {
        let Self {
            graph,
            facts,
            request,
            dependencies,
            ..
        } = self;
        let decision = decide(graph, facts, request, dependencies, task, Needs::Final)?;
        let reasons = decision.reasons.iter().map(ToString::to_string);
        tracing::debug!(task = %graph[task].id, "decided: {:?}, {}", decision.action, Vec::from_iter(reasons).join("; "));
        if self.state(task) == StateKind::Cancelled && decision.action != Action::Keep {
            self.give_up(task);
        } else if self.is_due_to_expand(task, &decision) {
            // The group gets a result of its own at the end of the run, which reads the same texts.
            self.record_builder(task).receipt()?;
            let query = ItemsQuery::new(
                &self.graph,
                self.graph[task].group,
                &self.dependencies.results,
                &self.facts,
            );
            return Err(PlanQuery::Items(query).into());
        } else if decision.action == Action::Keep {
            self.keep(task, &decision)?;
        } else if !self.may_land() {
            self.scheduler.hold(task);
        } else if !self.is_branch_ready(task, &decision)? || self.is_out_of_turn(task, &decision)? {
            self.postponed.push(task);
        } else if decision.action == Action::Drop {
            self.keep(task, &decision)?;
        } else {
            self.open(task, &decision)?;
        }
        Ok(())
    }

    fn is_due_to_expand(&mut self, task: TaskIx, decision: &Decision) -> bool {
        let (graph, group) = (&self.graph, self.graph[task].group);
        graph.is_placeholder(task)
            && !decision.has(&Reason::Skipped)
            && (decision.action != Action::Keep
                || self.dependencies.has_answers_for(graph, &self.facts, group))
    }

    /// The task's branch must be known, and lack the task's earlier work. It cannot be rebuilt while
    /// a landing is under way, and then this gives `false`.
    fn is_branch_ready(&mut self, task: TaskIx, decision: &Decision) -> Result<bool, GitRequest> {
        let (id, branch) = (self.graph[task].id.clone(), self.graph[task].branch.clone());
        let comes_off = self.facts.unmerged.contains(&id)
            && decision.action != Action::Recheck
            && !self.record_builder(task).is_resumed(decision);
        if self.task_run(task).is_branch_ready || (!comes_off && self.heads.contains_key(&branch)) {
            return Ok(true);
        }
        if self.is_landing() {
            return Ok(false);
        }
        // Planning has looked at the branches of all but the tasks that were made during the run.
        let is_unchecked =
            !self.planned.contains(&id) && self.facts.is_new_on_branch(&self.graph[task]);
        let removed = with_dependents(&self.graph, &self.facts, comes_off.then(|| id.clone()));
        Err(self.rebuild_request(branch, removed, is_unchecked.then_some(id)))
    }

    pub(super) fn on_items(&mut self, placeholder: TaskIx, items: ItemsAnswer) {
        let (group, id) = (
            self.graph[placeholder].group,
            self.graph[placeholder].id.clone(),
        );
        match items {
            _ if self.state(placeholder) == StateKind::Cancelled => self.give_up(placeholder),
            Ok(expanded) => {
                self.graph = expanded.graph;
                self.facts.stale_inputs.extend(expanded.stale_inputs);
                let members = self.graph[group].members.iter();
                let tasks: Vec<TaskId> = members.map(|&task| self.graph[task].id.clone()).collect();
                // The group's own record comes back when all of its items have finished.
                let steers = std::mem::take(&mut self.record_mut(&id).steers);
                self.facts.records.remove(&id);
                for item in tasks.iter().filter(|_| !steers.is_empty()) {
                    self.record_mut(item).steers.extend_from_slice(&steers);
                }
                self.emit(Some(id), EventKind::Expanded { tasks });
                self.scheduler.expanded(&self.graph, placeholder);
            }
            Err(error @ GraphError::TooManyItems { .. }) => {
                let help = "look at the items with `fleet show`; \
                            to run them all, raise `for_each.max` and run `fleet apply` again";
                self.pause(PauseReason::obstacle(error.to_string(), Some(help.into())));
                self.scheduler.hold(placeholder);
            }
            Err(error) => {
                let mut message = error.to_string();
                if let Some(id) = self.source_of_items(group) {
                    message += &format!("\nto ask for other items, run `fleet steer {id} MESSAGE`");
                }
                self.fail_unstarted(placeholder, message);
            }
        }
    }

    /// The agent task that a group's items must have come from.
    fn source_of_items(&self, group: GroupIx) -> Option<&TaskId> {
        let needs = self.graph[group].needs.iter();
        let needs = needs.map(|&need| &self.graph[self.graph.group_of(need)]);
        match Vec::from_iter(needs.filter(|need| need.spec.output.is_some()))[..] {
            [only] => only.spec.agent().map(|_| &only.id),
            _ => None,
        }
    }

    pub(super) fn record_builder(&mut self, task: TaskIx) -> RecordBuilder<'_> {
        RecordBuilder {
            graph: &self.graph,
            facts: &self.facts,
            dependencies: &mut self.dependencies,
            task,
        }
    }

    fn open(&mut self, task: TaskIx, decision: &Decision) -> Result<(), MissingTexts> {
        let (results, now_ms) = (&self.dependencies.results, self.now.as_millisecond());
        if let Err(error) = self.graph.when(task, results)? {
            self.fail_unstarted(task, describe_error(&error));
            return Ok(());
        }
        let subject = self
            .graph
            .spec(task)
            .may_land()
            .then(|| self.graph.subject(task, results))
            .transpose()?;
        let record = self.record_builder(task).opened(decision, now_ms)?;
        let run = self.task_run(task);
        (run.subject, run.is_branch_ready) = (subject.unwrap_or_default(), false);
        run.counts.is_first = record.history.started.is_none();
        self.drive(task, |machine| {
            *machine.record = record;
            machine.advance()
        });
        Ok(())
    }

    /// Takes a task as finished without running it.
    fn keep(&mut self, task: TaskIx, decision: &Decision) -> Result<(), MissingTexts> {
        if decision.has(&Reason::NotNeeded) {
            self.dependencies.add_unknown_reader(&self.graph, task);
            self.scheduler.finish(&self.graph, task);
            return Ok(());
        }
        let (id, tip) = (self.graph[task].id.clone(), self.tip().clone());
        let mut record = self.record_builder(task).kept(decision, &tip)?;
        let (event, state) = (record.transition(Transition::Keep), record.state());
        let is_newly_skipped = state == StateKind::Skipped && self.state(task) != state;
        if let Some(event) = event.filter(|_| is_newly_skipped || self.planned.contains(&id)) {
            self.emit(Some(id.clone()), event);
        }
        if self.record(&id) != Some(&record) {
            *self.record_mut(&id) = record;
        }
        self.finish(task, state);
        Ok(())
    }
}
