//! A task's record once the decision on it is carried out.

use std::collections::BTreeMap;

use crate::graph::{Graph, MissingTexts, Task, TaskIx};
use crate::model::{
    Answer, CommitId, Digest, Receipt, Stage, TaskHistory, TaskProgress, TaskRecord, TaskResult,
    Transition, WaitReason, WorkPurpose,
};
use crate::plan::{Action, Decision, DependencyResults, Facts, Reason, current_wait_reason};

pub struct RecordBuilder<'a> {
    pub graph: &'a Graph,
    pub facts: &'a Facts,
    pub dependencies: &'a mut DependencyResults,
    pub task: TaskIx,
}

impl<'a> RecordBuilder<'a> {
    fn node(&self) -> &'a Task {
        &self.graph[self.task]
    }

    fn record(&self) -> TaskRecord {
        self.facts
            .records
            .get(&self.node().id)
            .cloned()
            .unwrap_or_default()
    }

    pub fn receipt(&mut self) -> Result<(Receipt, BTreeMap<String, Digest>), MissingTexts> {
        self.dependencies.receipt(self.graph, self.facts, self.task)
    }

    /// Whether the task goes on with the unfinished work that it has.
    pub fn is_resumed(&self, decision: &Decision) -> bool {
        let progress = self
            .facts
            .records
            .get(&self.node().id)
            .and_then(TaskRecord::progress);
        decision.action == Action::Resume
            && progress.is_some_and(|it| it.receipt.key == self.node().key)
    }

    /// The record of a task that has work to do. `now_ms` numbers the ref of new work.
    pub fn opened(mut self, decision: &Decision, now_ms: i64) -> Result<TaskRecord, MissingTexts> {
        let ((receipt, needs), mut record) = (self.receipt()?, self.record());
        let progress = match record.progress().cloned() {
            Some(progress) if self.is_resumed(decision) => self.resumed(progress, receipt),
            earlier => {
                let ref_number = now_ms.max(earlier.map_or(0, |it| it.ref_number) + 1);
                let progress = TaskProgress {
                    needs,
                    ..TaskProgress::new(ref_number, receipt)
                };
                self.begun(progress, decision, &mut record)
            }
        };
        record.branch = self.node().branch.clone();
        record.transition(Transition::Open(Box::new(progress)));
        Ok(record)
    }

    fn resumed(&self, mut progress: TaskProgress, now: Receipt) -> TaskProgress {
        // Whether a conflict still stands is found out by trying.
        progress.wait_reason = current_wait_reason(&self.graph[self.node().group], &progress)
            .filter(|reason| !matches!(reason, WaitReason::Conflict { .. }));
        // Work that passed other checks than today's has not passed.
        if progress.receipt.checks != now.checks {
            progress.check_again();
        }
        (progress.receipt.checks, progress.receipt.needs) = (now.checks, now.needs);
        progress
    }

    fn begun(
        &self,
        mut progress: TaskProgress,
        decision: &Decision,
        record: &mut TaskRecord,
    ) -> TaskProgress {
        let task = self.node();
        progress.key_text = task.key_text.clone();
        progress.earlier_diff = self.facts.diff.get(&task.id).copied();
        progress.changed = Reason::changed_inputs(&decision.reasons).into();
        record.forced = false;
        let builds_on_result = matches!(
            decision.action,
            Action::Resume | Action::Recheck | Action::Restore
        );
        let Some(finished) = record.finished.as_ref().filter(|_| builds_on_result) else {
            // Of a task that starts from clean, only the messages that it has yet to get are kept.
            (record.history, record.busy_ms) = (TaskHistory::default(), 0);
            record.history.messages.clone_from(&record.steers);
            return progress;
        };
        let is_off_branch = self.facts.is_off_branch(&task.id);
        progress.work = finished.work.clone().filter(|_| is_off_branch);
        progress.session = finished.session.clone();
        progress.reassigned = finished.reassigned;
        // The result goes through today's checks, with no agent.
        if decision.action != Action::Resume {
            progress.purpose = if is_off_branch {
                WorkPurpose::Restore
            } else {
                WorkPurpose::Recheck
            };
            progress.receipt = with_result(progress.receipt, &finished.receipt);
            progress.answer = Some(finished.answer.clone());
            progress.next = Stage::Check;
        }
        progress
    }

    /// The record of a task that is taken as finished without running, ready for [`Transition::Keep`].
    /// `tip` is the result branch's.
    pub fn kept(mut self, decision: &Decision, tip: &CommitId) -> Result<TaskRecord, MissingTexts> {
        let (mut record, is_skipped) = (self.record(), decision.has(&Reason::Skipped));
        let earlier = if decision.has(&Reason::BackToMerged) {
            self.facts
                .merged
                .get(&self.node().id)
                .map(|receipt| TaskResult::new(*receipt))
        } else {
            record
                .finished
                .take()
                .filter(|it| it.is_skipped() == is_skipped)
        };
        record.finished = Some(match earlier {
            // `--keep` takes the task's inputs as they are now for the ones that it saw.
            earlier if decision.has(&Reason::Kept) => {
                record.steers.clear();
                TaskResult {
                    seen: Some(tip.clone()),
                    inputs_recorded: false,
                    ..self.renewed(earlier, is_skipped)?
                }
            }
            Some(earlier) if self.is_current(&earlier.receipt) => earlier,
            earlier => self.renewed(earlier, is_skipped)?,
        });
        record.forced = false;
        record.changed_inputs.clear();
        Ok(record)
    }

    fn is_current(&mut self, receipt: &Receipt) -> bool {
        let task = self.node();
        (receipt.key, receipt.checks) == (task.key, task.checks)
            && !self
                .dependencies
                .has_other_needs(self.graph, self.facts, task.group, receipt)
    }

    /// `old`, or else an empty result, with the receipt for what the task is asked today.
    pub fn renewed(
        &mut self,
        old: Option<TaskResult>,
        is_skipped: bool,
    ) -> Result<TaskResult, MissingTexts> {
        let ((now, needs), task) = (self.receipt()?, self.node());
        let old = old.unwrap_or_else(|| {
            let diff = self.facts.diff.get(&task.id).copied();
            let answer = (!is_skipped).then(|| Answer::default().digest());
            TaskResult::new(Receipt {
                diff,
                answer,
                ..now
            })
        });
        let mut receipt = with_result(now, &old.receipt);
        if self.graph.is_placeholder(self.task) {
            receipt.answer = receipt.answer.and(Some(self.facts.items_digest(&task.id)));
        }
        Ok(TaskResult {
            receipt,
            key_text: task.key_text.clone(),
            needs,
            in_lock_file: false,
            ..old
        })
    }
}

/// `request`, with the digests of `result` that tell what came of the work.
fn with_result(request: Receipt, result: &Receipt) -> Receipt {
    Receipt {
        inputs: result.inputs,
        diff: result.diff,
        answer: result.answer,
        ..request
    }
}
