//! Whether one task runs.

use super::{Action, Decision, Facts, Flow, Reason, Request};
use crate::graph::{Graph, TaskIx};
use crate::model::{Finished, Receipt, TaskId, TaskRecord};
use crate::workflow::{Doer, Isolation};

/// How the tasks that a task needs stand.
#[derive(Debug, Clone, Copy)]
pub enum Needs<'a> {
    /// Their results are final, and are in the [`Flow`].
    Settled,
    /// These may come out different.
    WillRun(&'a [TaskId]),
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub graph: &'a Graph,
    pub facts: &'a Facts,
    pub request: &'a Request,
}

impl Judge<'_> {
    pub fn decide(self, flow: &mut Flow, task: TaskIx, needs: Needs) -> Decision {
        let Self {
            graph,
            facts,
            request,
        } = self;
        let id = &graph[task].id;
        let blank = TaskRecord::default();
        let record = facts.records.get(id).unwrap_or(&blank);
        let finished = record.finished.as_ref().filter(|it| !it.is_skipped());
        let afresh = if finished.is_some() {
            Action::Redo
        } else {
            Action::Run
        };

        if self.is_skipped(flow, task, record, needs) {
            let action = if facts.unmerged.contains(id) {
                Action::Drop
            } else {
                Action::Keep
            };
            return Decision::new(action, Reason::Skipped);
        }
        if request.force.contains(graph, task) {
            return Decision::new(afresh, Reason::Forced);
        }
        if request.keep.contains(graph, task) {
            let action = if facts.is_off_branch(id) {
                Action::Restore
            } else {
                Action::Keep
            };
            return Decision::new(action, Reason::Kept);
        }
        if record.forced {
            return Decision::new(afresh, Reason::Forced);
        }
        if let Some(progress) = &record.progress {
            let changes = self.changes(
                flow,
                task,
                &progress.receipt,
                (&progress.asked, &progress.needs),
                needs,
            );
            if changes.is_empty() {
                let (state, next, hold) = (record.state, progress.next, record.hold.clone());
                let reason = if record.steers.is_empty() {
                    Reason::Unfinished { state, next, hold }
                } else {
                    Reason::Steered
                };
                return Self::unless_needs_change(Decision::new(Action::Resume, reason), needs);
            }
            if finished.is_none() {
                return Decision {
                    action: Action::Run,
                    reasons: changes,
                };
            }
        }
        match (finished, &record.finished, needs) {
            (Some(finished), ..) => self.decide_finished(flow, task, record, finished, needs),
            (None, Some(_), Needs::WillRun(_)) if graph.when_uses_needs(task) => {
                Self::unless_needs_change(
                    Decision::new(Action::Maybe, Reason::NoLongerSkipped),
                    needs,
                )
            }
            (None, Some(_), _) => Decision::new(Action::Run, Reason::NoLongerSkipped),
            (None, None, _) => Decision::new(Action::Run, Reason::NeverDone),
        }
    }

    fn decide_finished(
        self,
        flow: &mut Flow,
        task: TaskIx,
        record: &TaskRecord,
        finished: &Finished,
        needs: Needs,
    ) -> Decision {
        let Self { graph, facts, .. } = self;
        let (id, spec) = (&graph[task].id, graph.spec(task));
        let mut reasons = self.changes(
            flow,
            task,
            &finished.receipt,
            (&finished.asked, &finished.needs),
            needs,
        );
        if !record.changed_inputs.is_empty() {
            reasons.push(Reason::InputsChanged(record.changed_inputs.clone()));
        } else if let Some(files) = facts.stale_inputs.get(id) {
            reasons.push(Reason::InputsChanged(files.clone()));
        }
        if spec.always {
            reasons.push(Reason::Always);
        } else if spec.isolation == Isolation::Shared && matches!(spec.doer, Doer::Command { .. }) {
            reasons.push(Reason::ReadsCheckout);
        }
        if !reasons.is_empty() {
            return Decision {
                action: Action::Redo,
                reasons,
            };
        }
        if !record.steers.is_empty() {
            return Self::unless_needs_change(
                Decision::new(Action::Resume, Reason::Steered),
                needs,
            );
        }

        let checks = graph[task].checks;
        let mut decision = Decision {
            action: Action::Keep,
            reasons,
        };
        if checks.is_some() && checks != finished.receipt.checks {
            decision.action = Action::Recheck;
            decision.reasons.push(Reason::ChecksChanged);
        }
        if facts.is_off_branch(id) {
            decision.action = Action::Restore;
            decision.reasons.push(Reason::OffBranch);
        }
        if matches!(needs, Needs::WillRun(_)) {
            return Self::unless_needs_change(
                Decision {
                    action: Action::Maybe,
                    ..decision
                },
                needs,
            );
        }
        if decision.action == Action::Keep {
            let is_merged = finished
                .receipt
                .made
                .is_some_and(|made| facts.merged.get(id) == Some(&made));
            decision.reasons.push(if is_merged {
                Reason::Merged
            } else {
                Reason::UpToDate
            });
        }
        decision
    }

    fn unless_needs_change(mut decision: Decision, needs: Needs) -> Decision {
        if let Needs::WillRun(tasks) = needs {
            decision
                .reasons
                .insert(0, Reason::NeedsWillRun(tasks.to_vec()));
        }
        decision
    }

    fn is_skipped(self, flow: &mut Flow, task: TaskIx, record: &TaskRecord, needs: Needs) -> bool {
        let Self { graph, facts, .. } = self;
        if graph.spec(task).when.is_none() {
            return false;
        }
        if graph.when_uses_needs(task) {
            let Needs::Settled = needs else { return false };
            let intake = flow.intake(graph, facts, graph[task].group);
            if !intake.is_known {
                return record
                    .finished
                    .as_ref()
                    .is_some_and(|it| it.is_skipped() && it.receipt.needs == intake.digest);
            }
        }
        // A `when` that cannot be worked out fails the task when it starts.
        graph.when(task, &flow.results).is_ok_and(|holds| !holds)
    }

    /// How what the task would be given now differs from what `receipt` is for.
    fn changes(
        self,
        flow: &mut Flow,
        task: TaskIx,
        receipt: &Receipt,
        (asked, given): (&str, &Given),
        needs: Needs,
    ) -> Vec<Reason> {
        let Self { graph, facts, .. } = self;
        if receipt.key != graph[task].key {
            let before = (!asked.is_empty()).then(|| asked.into());
            return vec![Reason::KeyChanged {
                before,
                after: graph[task].asked.clone(),
            }];
        }
        let Needs::Settled = needs else {
            return Vec::new();
        };
        let intake = flow.intake(graph, facts, graph[task].group);
        if intake.digest == receipt.needs
            || intake.is_lost
            || flow.took(graph, &intake, task) == receipt.took
        {
            return Vec::new();
        }
        let differs = |need: &&String| given.get(*need) != intake.by_need.get(*need);
        let mut changed: Vec<String> = intake
            .by_need
            .keys()
            .chain(given.keys())
            .filter(differs)
            .cloned()
            .collect();
        changed.sort();
        changed.dedup();
        vec![Reason::NeedsChanged(if asked.is_empty() {
            Vec::new()
        } else {
            changed
        })]
    }
}

type Given = std::collections::BTreeMap<String, crate::model::Digest>;
