//! Whether one task runs.

use std::collections::{BTreeMap, BTreeSet};

use super::waiting::{next_step, standing_hold};
use super::{Action, Decision, DependencyResults, Facts, PlanRequest, Reason};
use crate::graph::{Graph, TaskIx};
use crate::model::{Digest, Receipt, TaskId, TaskProgress, TaskRecord, TaskResult};

/// How the tasks that a task needs stand.
#[derive(Debug, Clone, Copy)]
pub enum Needs<'a> {
    /// Their results are final, and are in the [`DependencyResults`].
    Settled,
    /// These may come out different.
    WillRun(&'a [TaskId]),
}

#[derive(Clone, Copy)]
pub struct Decider<'a> {
    pub graph: &'a Graph,
    pub facts: &'a Facts,
    pub request: &'a PlanRequest,
}

impl Decider<'_> {
    pub fn decide(
        self,
        dependencies: &mut DependencyResults,
        task: TaskIx,
        needs: Needs,
    ) -> Decision {
        let Self {
            graph,
            facts,
            request,
        } = self;
        let (id, blank) = (&graph[task].id, TaskRecord::default());
        let record = facts.records.get(id).unwrap_or(&blank);
        Case {
            graph,
            facts,
            request,
            dependencies,
            task,
            id,
            record,
            needs,
        }
        .decide()
    }
}

/// One task, with all that bears on it.
struct Case<'a> {
    graph: &'a Graph,
    facts: &'a Facts,
    request: &'a PlanRequest,
    dependencies: &'a mut DependencyResults,
    task: TaskIx,
    id: &'a TaskId,
    record: &'a TaskRecord,
    needs: Needs<'a>,
}

/// What some work, finished or not, was started with.
struct Terms<'a> {
    receipt: &'a Receipt,
    /// Empty for work that another machine did.
    key_text: &'a str,
    given: &'a BTreeMap<String, Digest>,
}

impl<'a> Case<'a> {
    fn decide(mut self) -> Decision {
        if self.is_skipped() {
            let is_on_branch = self.facts.unmerged.contains(self.id);
            let action = if is_on_branch {
                Action::Drop
            } else {
                Action::Keep
            };
            return Decision::new(action, Reason::Skipped);
        }
        let progress = self.record.progress.as_ref();
        self.as_ordered()
            .or_else(|| self.as_unfinished(progress?))
            .or_else(|| Some(self.as_finished(self.result()?)))
            .unwrap_or_else(|| self.as_new())
    }

    /// Its result, unless that came off the branch together with earlier work that it added to.
    fn result(&self) -> Option<&'a TaskResult> {
        let finished = self
            .record
            .finished
            .as_ref()
            .filter(|it| !it.is_skipped())?;
        let can_go_back = finished.earlier_diff.as_ref() == self.facts.diff.get(self.id);
        (can_go_back || !self.facts.is_off_branch(self.id)).then_some(finished)
    }

    /// What `--force` and `--keep` say. An earlier run's `--force` holds until the task has started.
    fn as_ordered(&self) -> Option<Decision> {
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

    /// `None` if the work is out of date, and an earlier result may not be.
    fn as_unfinished(&mut self, progress: &TaskProgress) -> Option<Decision> {
        // It was only ever in line.
        if self.record.started.is_none() && self.record.finished.is_none() {
            return None;
        }
        let terms = Terms {
            receipt: &progress.receipt,
            key_text: &progress.key_text,
            given: &progress.needs,
        };
        if let Some(change) = self.change_since(&terms) {
            return self
                .result()
                .is_none()
                .then(|| Decision::new(Action::Run, change));
        }
        let group = &self.graph[self.graph[self.task].group];
        let reason = if self.record.steers.is_empty() {
            Reason::Unfinished {
                state: self.record.state,
                next: next_step(group, progress),
                hold: standing_hold(group, self.record),
            }
        } else {
            Reason::Steered
        };
        Some(self.unless_needs_change(Action::Resume, vec![reason]))
    }

    fn as_finished(&mut self, finished: &TaskResult) -> Decision {
        let reasons = self.reasons_to_redo(finished);
        let is_asked_otherwise =
            |it: &Reason| matches!(it, Reason::KeyChanged { .. } | Reason::NeedsChanged(_));
        if !reasons.is_empty() {
            if reasons.iter().all(is_asked_otherwise) && self.can_go_back_from(finished) {
                return Decision::new(Action::Drop, Reason::BackToMerged);
            }
            return Decision {
                action: Action::Redo,
                reasons,
            };
        }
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
            Needs::Settled if is_off_branch => Action::Restore,
            Needs::Settled if has_new_checks => Action::Recheck,
            Needs::Settled => return self.as_up_to_date(finished),
        };
        let chores = [
            has_new_checks.then_some(Reason::ChecksChanged),
            is_off_branch.then_some(Reason::OffBranch),
        ];
        self.unless_needs_change(action, chores.into_iter().flatten().collect())
    }

    /// Whether the base's earlier result would be up to date. Its answer is gone, so that is no
    /// way for a task whose output others read.
    fn can_go_back_from(&mut self, finished: &TaskResult) -> bool {
        let (Some(merged), Needs::Settled) = (self.facts.merged.get(self.id), self.needs) else {
            return false;
        };
        let terms = Terms {
            receipt: merged,
            key_text: "",
            given: &BTreeMap::new(),
        };
        merged.diff.is_some()
            && merged.diff != finished.receipt.diff
            && (merged.checks, merged.inputs)
                == (self.graph[self.task].checks, finished.receipt.inputs)
            && self.graph.spec(self.task).output.is_none()
            && self.record.steers.is_empty()
            && self.change_since(&terms).is_none()
    }

    fn as_up_to_date(&self, finished: &TaskResult) -> Decision {
        let diff = finished.receipt.diff;
        let is_merged = diff.is_some() && diff == self.facts.diff_in_base(self.id);
        Decision::new(
            Action::Keep,
            if is_merged {
                Reason::Merged
            } else {
                Reason::UpToDate
            },
        )
    }

    fn as_new(&self) -> Decision {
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

    fn is_skipped(&mut self) -> bool {
        let (graph, task) = (self.graph, self.task);
        if graph.spec(task).when.is_none() {
            return false;
        }
        if graph.when_uses_needs(task) {
            let Needs::Settled = self.needs else {
                return false;
            };
            let input_digest = self
                .dependencies
                .input_digest(graph, self.facts, graph[task].group);
            if !input_digest.is_known {
                let earlier = self.record.finished.as_ref();
                return earlier
                    .is_some_and(|it| it.is_skipped() && it.receipt.needs == input_digest.digest);
            }
        }
        // A `when` that cannot be worked out fails the task when it starts.
        graph
            .when(task, &self.dependencies.results)
            .is_ok_and(|holds| !holds)
    }

    fn reasons_to_redo(&mut self, finished: &TaskResult) -> Vec<Reason> {
        let terms = Terms {
            receipt: &finished.receipt,
            key_text: &finished.key_text,
            given: &finished.needs,
        };
        let inputs = Some(&self.record.changed_inputs).filter(|files| !files.is_empty());
        let inputs = inputs.or(self.facts.stale_inputs.get(self.id)).cloned();
        let spec = self.graph.spec(self.task);
        let standing = match spec.always {
            true => Some(Reason::Always),
            false => spec.reads_checkout().then_some(Reason::ReadsCheckout),
        };
        [
            self.change_since(&terms),
            inputs.map(Reason::InputsChanged),
            standing,
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Whether it stands for a group whose items cannot be listed here, and some item has work to do.
    fn has_open_items(&self, finished: &TaskResult) -> bool {
        let is_steered = |(_, record): (_, &TaskRecord)| !record.steers.is_empty();
        self.graph.is_placeholder(self.task)
            && (finished.receipt.answer != Some(self.facts.items_digest(self.id))
                || self.request.force.reaches(self.graph, self.task)
                || self.facts.family(self.id).any(is_steered))
    }

    /// How what the task would be given now differs from `terms`.
    fn change_since(&mut self, terms: &Terms) -> Option<Reason> {
        let task = &self.graph[self.task];
        let is_own = !terms.key_text.is_empty();
        if terms.receipt.key != task.key {
            let before = is_own.then(|| terms.key_text.into());
            return Some(Reason::KeyChanged {
                before,
                after: task.key_text.clone(),
            });
        }
        let Needs::Settled = self.needs else {
            return None;
        };
        let input_digest = self
            .dependencies
            .input_digest(self.graph, self.facts, task.group);
        let is_same = input_digest.is_lost
            || input_digest.digest == terms.receipt.needs
            || self
                .dependencies
                .consumed(self.graph, &input_digest, self.task)
                == terms.receipt.consumed;
        let names = || {
            if is_own {
                differing(terms.given, &input_digest.by_need)
            } else {
                Vec::new()
            }
        };
        (!is_same).then(|| Reason::NeedsChanged(names()))
    }
}

/// The keys that the two do not have alike.
fn differing(a: &BTreeMap<String, Digest>, b: &BTreeMap<String, Digest>) -> Vec<String> {
    let keys: BTreeSet<&String> = a.keys().chain(b.keys()).collect();
    keys.into_iter()
        .filter(|key| a.get(*key) != b.get(*key))
        .cloned()
        .collect()
}
