//! Whether one task runs.

use std::collections::{BTreeMap, BTreeSet};

use super::waiting::{current_wait_reason, next_stage};
use super::{Action, Decision, DependencyResults, Facts, PlanRequest, Reason};
use crate::graph::{Graph, MissingTexts, TaskIx};
use crate::model::{Digest, Receipt, TaskId, TaskProgress, TaskRecord, TaskResult};

type Result<T> = std::result::Result<T, MissingTexts>;

/// How the tasks that a task needs stand.
#[derive(Debug, Clone, Copy)]
pub enum Needs<'a> {
    /// Their results are final, and are in the [`DependencyResults`].
    Final,
    /// These may come out different.
    WillRun(&'a [TaskId]),
}

pub fn decide(
    graph: &Graph,
    facts: &Facts,
    request: &PlanRequest,
    dependencies: &mut DependencyResults,
    task: TaskIx,
    needs: Needs,
) -> Result<Decision> {
    let (id, blank) = (&graph[task].id, TaskRecord::default());
    let record = facts.records.get(id).unwrap_or(&blank);
    let decider = Decider {
        graph,
        facts,
        request,
        dependencies,
        task,
        id,
        record,
        needs,
    };
    let decision = decider.decide()?;
    if request.answers.contains(id) {
        if matches!(decision.action, Action::Keep | Action::Maybe) {
            return Ok(Decision::new(Action::Run, Reason::AnswerMissing));
        }
    } else if decision.has(&Reason::NeverDone) && has_run_elsewhere(graph, facts, task) {
        return Ok(Decision::new(Action::Keep, Reason::NotNeeded));
    }
    Ok(decision)
}

/// Whether a reader with no result here must have run on another machine. Commits do not record
/// readers, so that is assumed when all its dependents are finished and known only by their commits.
fn has_run_elsewhere(graph: &Graph, facts: &Facts, task: TaskIx) -> bool {
    let dependents = graph.dependents(graph[task].group);
    let is_bare_commit = |task: &TaskIx| {
        let finished = facts.finished(&graph[*task].id);
        finished.is_some_and(|it| !it.in_lock_file && it.key_text.is_empty())
    };
    !graph.spec(task).is_writer()
        && !dependents.is_empty()
        && dependents.iter().all(|&group| {
            !graph[group].members.is_empty() && graph[group].members.iter().all(is_bare_commit)
        })
}

/// The inputs of the decision about one task.
struct Decider<'a> {
    graph: &'a Graph,
    facts: &'a Facts,
    request: &'a PlanRequest,
    dependencies: &'a mut DependencyResults,
    task: TaskIx,
    id: &'a TaskId,
    record: &'a TaskRecord,
    needs: Needs<'a>,
}

impl<'a> Decider<'a> {
    fn decide(mut self) -> Result<Decision> {
        if self.is_skipped()? {
            let is_on_branch = self.facts.unmerged.contains(self.id);
            let action = if is_on_branch {
                Action::Drop
            } else {
                Action::Keep
            };
            return Ok(Decision::new(action, Reason::Skipped));
        }
        if let Some(decision) = self.decide_requested() {
            return Ok(decision);
        }
        if let Some(progress) = self.record.progress()
            && let Some(decision) = self.decide_unfinished(progress)?
        {
            return Ok(decision);
        }
        match self.result() {
            Some(finished) => self.decide_finished(finished),
            None => Ok(self.decide_new()),
        }
    }

    /// The task's result, unless it is off the branch and the earlier work that it builds on is too.
    fn result(&self) -> Option<&'a TaskResult> {
        let finished = self.record.finished.as_ref();
        let finished = finished.filter(|it| !it.is_skipped())?;
        let can_go_back = finished.earlier_diff.as_ref() == self.facts.diff.get(self.id);
        (can_go_back || !self.facts.is_off_branch(self.id)).then_some(finished)
    }

    /// What `--force` and `--keep` say. An earlier run's `--force` holds until the task has started.
    fn decide_requested(&self) -> Option<Decision> {
        let (graph, task) = (self.graph, self.task);
        if self.request.keep.contains(graph, task) {
            let action = if self.facts.is_off_branch(self.id) {
                Action::Restore
            } else {
                Action::Keep
            };
            let mut decision = Decision::new(action, Reason::Kept);
            if self.result().is_none() && graph.spec(task).is_writer() {
                decision.reasons.push(Reason::NoResult);
            }
            return Some(decision);
        }
        let action = if self.result().is_some() {
            Action::Redo
        } else {
            Action::Run
        };
        let is_forced = self.record.forced || self.request.force.contains(graph, task);
        is_forced.then(|| Decision::new(action, Reason::Forced))
    }

    /// `None` if the unfinished work is stale or never began, which leaves the earlier result to decide.
    fn decide_unfinished(&mut self, progress: &TaskProgress) -> Result<Option<Decision>> {
        // The task was queued, and never started.
        if self.record.history.started.is_none() && self.record.finished.is_none() {
            return Ok(None);
        }
        let change = self.change_since(&progress.receipt, &progress.key_text, &progress.needs)?;
        if let Some(change) = change {
            let run = Decision::new(Action::Run, change);
            return Ok(self.result().is_none().then_some(run));
        }
        let group = &self.graph[self.graph[self.task].group];
        let reason = if self.record.steers.is_empty() {
            Reason::Unfinished {
                state: self.record.state(),
                next: next_stage(group, progress),
                waits: current_wait_reason(group, progress),
            }
        } else {
            Reason::Steered
        };
        Ok(Some(self.unless_needs_change(Action::Resume, vec![reason])))
    }

    fn decide_finished(&mut self, finished: &TaskResult) -> Result<Decision> {
        let reasons = self.reasons_to_redo(finished)?;
        let is_request_change =
            |it: &Reason| matches!(it, Reason::KeyChanged { .. } | Reason::NeedsChanged(_));
        if reasons.is_empty() {
            return Ok(self.decide_valid(finished));
        }
        if reasons.iter().all(is_request_change) && self.can_go_back_from(finished)? {
            return Ok(Decision::new(Action::Drop, Reason::BackToMerged));
        }
        let action = Action::Redo;
        Ok(Decision { action, reasons })
    }

    /// For a result that need not be redone.
    fn decide_valid(&self, finished: &TaskResult) -> Decision {
        if !self.record.steers.is_empty() {
            return self.unless_needs_change(Action::Resume, vec![Reason::Steered]);
        }
        if self.has_open_items(finished) {
            return Decision::new(Action::Resume, Reason::ItemsOpen);
        }
        let checks = self.graph[self.task].checks;
        let has_new_checks = checks.is_some() && checks != finished.receipt.checks;
        let is_off_branch = self.facts.is_off_branch(self.id);
        let action = match self.needs {
            Needs::WillRun(_) => Action::Maybe,
            Needs::Final if is_off_branch => Action::Restore,
            Needs::Final if has_new_checks => Action::Recheck,
            Needs::Final => return self.decide_up_to_date(finished),
        };
        let reasons = [
            has_new_checks.then_some(Reason::ChecksChanged),
            is_off_branch.then_some(Reason::OffBranch),
        ];
        self.unless_needs_change(action, reasons.into_iter().flatten().collect())
    }

    /// Whether the earlier result that the base has would be up to date. That result's answer is gone,
    /// so a task with `output` cannot go back to it.
    fn can_go_back_from(&mut self, finished: &TaskResult) -> Result<bool> {
        let (Some(merged), Needs::Final) = (self.facts.merged.get(self.id), self.needs) else {
            return Ok(false);
        };
        Ok(merged.diff.is_some()
            && merged.diff != finished.receipt.diff
            && (merged.checks, merged.inputs)
                == (self.graph[self.task].checks, finished.receipt.inputs)
            && self.graph.spec(self.task).output.is_none()
            && self.record.steers.is_empty()
            && self.change_since(merged, "", &BTreeMap::new())?.is_none())
    }

    fn decide_up_to_date(&self, finished: &TaskResult) -> Decision {
        let diff = finished.receipt.diff;
        if diff.is_some() && diff == self.facts.diff_in_base(self.id) {
            Decision::new(Action::Keep, Reason::Merged)
        } else {
            Decision::new(Action::Keep, Reason::UpToDate)
        }
    }

    fn decide_new(&self) -> Decision {
        let is_undecided =
            matches!(self.needs, Needs::WillRun(_)) && self.graph.when_uses_needs(self.task);
        match self.record.finished.as_ref().filter(|it| it.is_skipped()) {
            None => Decision::new(Action::Run, Reason::NeverDone),
            Some(_) if is_undecided => {
                self.unless_needs_change(Action::Maybe, vec![Reason::NoLongerSkipped])
            }
            Some(_) => Decision::new(Action::Run, Reason::NoLongerSkipped),
        }
    }

    fn unless_needs_change(&self, action: Action, mut reasons: Vec<Reason>) -> Decision {
        if let Needs::WillRun(tasks) = self.needs {
            reasons.insert(0, Reason::NeedsWillRun(tasks.to_vec()));
        }
        Decision { action, reasons }
    }

    fn is_skipped(&mut self) -> Result<bool> {
        let (graph, facts, task) = (self.graph, self.facts, self.task);
        if graph.when_uses_needs(task) {
            let Needs::Final = self.needs else {
                return Ok(false);
            };
            let group = graph[task].group;
            let needs = self.dependencies.needs_digest(graph, facts, group);
            if !needs.has_answers {
                let skipped = self.record.finished.as_ref().filter(|it| it.is_skipped());
                return Ok(skipped.is_some_and(|it| it.receipt.needs == needs.digest));
            }
        }
        // A `when` that cannot be worked out fails the task when it starts.
        let when = graph.when(task, &self.dependencies.results)?;
        Ok(when.is_ok_and(|holds| !holds))
    }

    fn reasons_to_redo(&mut self, finished: &TaskResult) -> Result<Vec<Reason>> {
        let inputs = Some(&self.record.changed_inputs).filter(|files| !files.is_empty());
        let inputs = inputs.or(self.facts.stale_inputs.get(self.id)).cloned();
        let spec = self.graph.spec(self.task);
        let never_kept = match spec.always {
            true => Some(Reason::Always),
            false => spec.reads_checkout().then_some(Reason::ReadsCheckout),
        };
        let reasons = [
            self.change_since(&finished.receipt, &finished.key_text, &finished.needs)?,
            inputs.map(Reason::InputsChanged),
            never_kept,
        ];
        Ok(reasons.into_iter().flatten().collect())
    }

    /// Whether the task is a group's placeholder, and some item of the group has work to do.
    fn has_open_items(&self, finished: &TaskResult) -> bool {
        let is_steered = |(_, record): (_, &TaskRecord)| !record.steers.is_empty();
        self.graph.is_placeholder(self.task)
            && (finished.receipt.answer != Some(self.facts.items_digest(self.id))
                || self.request.force.reaches(self.graph, self.task)
                || self.facts.family(self.id).any(is_steered))
    }

    /// How the task's key or the results of its needs have changed since work began with `receipt`.
    /// `key_text` is empty for work that another machine did.
    fn change_since(
        &mut self,
        receipt: &Receipt,
        key_text: &str,
        by_need: &BTreeMap<String, Digest>,
    ) -> Result<Option<Reason>> {
        let (graph, facts, task) = (self.graph, self.facts, &self.graph[self.task]);
        let is_own = !key_text.is_empty();
        if receipt.key != task.key {
            let (before, after) = (is_own.then(|| key_text.into()), task.key_text.clone());
            return Ok(Some(Reason::KeyChanged { before, after }));
        }
        let Needs::Final = self.needs else {
            return Ok(None);
        };
        let needs = self.dependencies.needs_digest(graph, facts, task.group);
        if needs.has_unknown_reader
            || needs.digest == receipt.needs
            || self.dependencies.consumed(graph, &needs, self.task)? == receipt.consumed
        {
            return Ok(None);
        }
        let names = is_own.then(|| differing(by_need, &needs.by_need));
        Ok(Some(Reason::NeedsChanged(names.unwrap_or_default())))
    }
}

/// The keys whose values differ, or that only one map has.
fn differing(a: &BTreeMap<String, Digest>, b: &BTreeMap<String, Digest>) -> Vec<String> {
    let keys: BTreeSet<&String> = a.keys().chain(b.keys()).collect();
    let differing = keys.into_iter().filter(|key| a.get(*key) != b.get(*key));
    differing.cloned().collect()
}
