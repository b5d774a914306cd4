//! A task whose needs have finished: deciding what it is in for, and setting it going.

use jiff::Timestamp;

use super::Run;
use super::launch::first_error;
use crate::engine::{Error, Result};
use crate::graph::{ExpandError, GroupIx, TaskIx};
use crate::model::{EventKind, PauseReason, TaskId, TaskState};
use crate::plan::{Action, Decider, Decision, Needs, Reason, with_dependents};
use crate::schedule::RecordStart;

impl Run<'_> {
    pub(super) fn decide(&mut self, task: TaskIx) {
        if !self.request.covers(&self.graph, task) || self.heads.is_empty() {
            return self.scheduler.hold(task);
        }
        let judge = Decider {
            graph: &self.graph,
            facts: &self.facts,
            request: &self.request,
        };
        let planned = self.overrides.remove(&self.graph[task].id);
        let decision =
            planned.unwrap_or_else(|| judge.decide(&mut self.dependencies, task, Needs::Settled));
        if let Err(error) = self.act_on(task, decision) {
            self.obstructed(&error);
            self.scheduler.hold(task);
        }
    }

    fn act_on(&mut self, task: TaskIx, decision: Decision) -> Result<()> {
        if self.state(task) == TaskState::Cancelled && decision.action != Action::Keep {
            self.gave_up(task);
        } else if self.is_due_to_expand(task, &decision) {
            self.expand(task)?;
        } else if decision.action == Action::Keep {
            self.accept(task, &decision);
        } else if !self.may_land() {
            self.scheduler.hold(task);
        } else if let Some(fault) = self.branch_fault(task)? {
            self.fail_unstarted(task, fault);
        } else if !self.make_way(task, &decision)? || self.is_out_of_turn(task, &decision)? {
            self.postponed.push(task);
            self.overrides.insert(self.graph[task].id.clone(), decision);
        } else if decision.action == Action::Drop {
            self.accept(task, &decision);
        } else {
            self.open(task, &decision);
        }
        Ok(())
    }

    /// The branch of a task that was made during the run has not been looked at yet.
    fn branch_fault(&self, task: TaskIx) -> Result<Option<String>> {
        if self.announced.contains(&self.graph[task].id) {
            return Ok(None);
        }
        match (self.project).require_own_branch(&self.graph[task], &self.facts) {
            Err(error @ Error::BranchNotOwn { .. }) => Ok(Some(error.to_string())),
            other => other.map(|()| None),
        }
    }

    fn is_due_to_expand(&mut self, task: TaskIx, decision: &Decision) -> bool {
        let (graph, group) = (&self.graph, self.graph[task].group);
        graph.is_placeholder(task)
            && !decision.has(&Reason::Skipped)
            && (decision.action != Action::Keep
                || self.dependencies.has_answers_for(graph, &self.facts, group))
    }

    /// Readies the task's branch, without the task's earlier work. A landing in flight must end
    /// before a branch can change, and then this gives `false`.
    fn make_way(&mut self, task: TaskIx, decision: &Decision) -> Result<bool> {
        let (id, own_branch) = (self.graph[task].id.clone(), self.graph[task].branch.clone());
        let comes_off = self.facts.unmerged.contains(&id)
            && decision.action != Action::Recheck
            && !self.opening(task).is_resumed(decision);
        if !comes_off && self.heads.contains_key(&own_branch) {
            return Ok(true);
        }
        if self.jobs.is_landing() {
            return Ok(false);
        }
        let removed = with_dependents(&self.graph, &self.facts, comes_off.then_some(id));
        self.rebuild(own_branch, removed)?;
        Ok(true)
    }

    fn expand(&mut self, placeholder: TaskIx) -> Result<()> {
        let group = self.graph[placeholder].group;
        let id = self.graph[placeholder].id.clone();
        let expanded = self.graph.expand(group, &self.dependencies.results);
        self.project.files.check()?;
        match expanded {
            Ok(()) => {
                let members = self.graph[group].members.iter().copied();
                (self.inputs).look(&self.graph, members.clone(), &mut self.facts)?;
                let tasks = members.map(|task| self.graph[task].id.clone()).collect();
                self.journal.note(Some(&id), EventKind::Expanded { tasks });
                // The group's own record comes back when all of its items have finished.
                let steers = self.facts.records.remove(&id).unwrap_or_default().steers;
                self.journal.touch(&id);
                for steer in steers {
                    for task in self.graph[group].members.clone() {
                        self.with_machine(task, |machine| {
                            machine.record.steers.push(steer.clone())
                        });
                    }
                }
                self.scheduler.expanded(&self.graph, placeholder);
            }
            Err(error @ ExpandError::TooMany { .. }) => {
                let help = "look at the items with `fleet show`; \
                            to run them all, raise `for_each.max` and run `fleet apply` again";
                let (message, help) = (error.to_string(), help.into());
                self.pause(PauseReason::Obstacle { message, help });
                self.scheduler.hold(placeholder);
            }
            Err(error) => {
                let mut message = error.to_string();
                if let Some(id) = self.lister(group) {
                    message += &format!("\nto ask for other items, run `fleet steer {id} MESSAGE`");
                }
                self.fail_unstarted(placeholder, message);
            }
        }
        Ok(())
    }

    /// The agent task that a group's items must have come from.
    fn lister(&self, group: GroupIx) -> Option<&TaskId> {
        let needs = self.graph[group].needs.iter();
        let needs = needs.map(|&need| &self.graph[self.graph.group_of(need)]);
        let listers: Vec<_> = needs.filter(|need| need.spec.output.is_some()).collect();
        match listers[..] {
            [only] => only.spec.agent().map(|_| &only.id),
            _ => None,
        }
    }

    pub(super) fn opening(&mut self, task: TaskIx) -> RecordStart<'_> {
        RecordStart {
            graph: &self.graph,
            facts: &self.facts,
            dependencies: &mut self.dependencies,
            task,
        }
    }

    pub(super) fn open(&mut self, task: TaskIx, decision: &Decision) {
        if let Err(findings) = self.graph.when(task, &self.dependencies.results) {
            return self.fail_unstarted(task, first_error(&findings));
        }
        let opening = self.opening(task);
        let record = if opening.is_resumed(decision) {
            opening.resumed()
        } else {
            opening.begun(decision, Timestamp::now().as_millisecond())
        };
        self.tries.entry(task).or_default().is_first = record.started.is_none();
        *self.record(&self.graph[task].id.clone()) = record;
        self.advance(task);
    }

    /// Takes a task as finished without running it.
    fn accept(&mut self, task: TaskIx, decision: &Decision) {
        if decision.has(&Reason::NotNeeded) {
            self.dependencies.note_lost(&self.graph, task);
            return self.scheduler.finish(&self.graph, task);
        }
        let (id, tip) = (self.graph[task].id.clone(), self.tip().clone());
        let record = self.opening(task).accepted(decision, &tip);
        let (state, is_announced) = (record.state, self.announced.contains(&id));
        if state == TaskState::Skipped && (is_announced || self.state(task) != state) {
            self.journal.note(Some(&id), EventKind::Skipped);
        } else if is_announced {
            self.journal.note(Some(&id), EventKind::Kept);
        }
        if self.facts.records.get(&id) != Some(&record) {
            *self.record(&id) = record;
        }
        self.finished(task, state);
    }
}
