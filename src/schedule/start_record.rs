//! A task's record once the plan's decision on it is carried out.

use std::collections::BTreeMap;

use crate::graph::{Graph, TaskIx};
use crate::model::{
    Answer, CommitId, Digest, Receipt, Stage, TaskProgress, TaskRecord, TaskResult, TaskState,
    WorkPurpose,
};
use crate::plan::{Action, Decision, DependencyResults, Facts, Reason, standing_hold};

pub struct RecordStart<'a> {
    pub graph: &'a Graph,
    pub facts: &'a Facts,
    pub dependencies: &'a mut DependencyResults,
    pub task: TaskIx,
}

impl RecordStart<'_> {
    fn record(&self) -> Option<&TaskRecord> {
        self.facts.records.get(&self.graph[self.task].id)
    }

    fn receipt(&mut self) -> (Receipt, BTreeMap<String, Digest>) {
        self.dependencies.receipt(self.graph, self.facts, self.task)
    }

    /// Whether it goes on with the work that it has in progress.
    pub fn is_resumed(&self, decision: &Decision) -> bool {
        let progress = self.record().and_then(|record| record.progress.as_ref());
        decision.action == Action::Resume
            && progress.is_some_and(|it| it.receipt.key == self.graph[self.task].key)
    }

    /// The record with which its work goes on from where it was.
    pub fn resumed(mut self) -> TaskRecord {
        let (now, _) = self.receipt();
        let mut record = self.record().cloned().unwrap_or_default();
        record.branch = self.graph[self.task].branch.clone();
        record.hold = standing_hold(&self.graph[self.graph[self.task].group], &record);
        // Work that passed other checks than today's has not passed.
        if record.in_progress().receipt.checks != now.checks {
            record.check_again();
        }
        if let Some(progress) = &mut record.progress {
            progress.receipt.checks = now.checks;
            progress.receipt.needs = now.needs;
        }
        record
    }

    /// The record with which new work begins. `now_ms` names its line.
    pub fn begun(mut self, decision: &Decision, now_ms: i64) -> TaskRecord {
        let (receipt, needs) = self.receipt();
        let task = &self.graph[self.task];
        let old = self.record().cloned().unwrap_or_default();
        let last_line = old.progress.as_ref().map_or(0, |it| it.line);
        let mut progress = TaskProgress {
            key_text: task.key_text.clone(),
            needs,
            earlier_diff: self.facts.diff.get(&task.id).copied(),
            changed: Reason::changed_inputs(&decision.reasons).into(),
            ..TaskProgress::new(now_ms.max(last_line + 1), receipt)
        };
        let is_off_branch = self.facts.is_off_branch(&task.id);
        let builds_on_result = matches!(
            decision.action,
            Action::Resume | Action::Recheck | Action::Restore
        );
        let kept = match &old.finished {
            Some(finished) if builds_on_result => {
                progress.work = finished.work.clone().filter(|_| is_off_branch);
                progress.session = finished.session.clone();
                progress.reassigned = finished.reassigned;
                if decision.action != Action::Resume {
                    check_again(&mut progress, finished, is_off_branch);
                }
                old
            }
            _ => TaskRecord {
                finished: old.finished,
                steers: old.steers,
                changed_inputs: old.changed_inputs,
                ..TaskRecord::default()
            },
        };
        TaskRecord {
            progress: Some(progress),
            branch: task.branch.clone(),
            hold: None,
            forced: false,
            ..kept
        }
    }

    /// The record of a task that is taken as finished without running. `tip` is the result branch's.
    pub fn accepted(mut self, decision: &Decision, tip: &CommitId) -> TaskRecord {
        let mut old = self.record().cloned().unwrap_or_default();
        if decision.has(&Reason::Kept) {
            old.steers.clear();
        }
        let is_skipped = decision.has(&Reason::Skipped);
        let standing = if decision.has(&Reason::BackToMerged) {
            let merged = self.facts.merged.get(&self.graph[self.task].id);
            merged.map(|receipt| TaskResult::new(*receipt))
        } else {
            old.finished.filter(|it| it.is_skipped() == is_skipped)
        };
        let finished = match standing {
            // What its inputs are now is taken as what it saw.
            standing if decision.has(&Reason::Kept) => TaskResult {
                seen: Some(tip.clone()),
                inputs_recorded: false,
                ..self.renewed(standing, is_skipped)
            },
            Some(standing) if self.is_current(&standing.receipt) => standing,
            standing => self.renewed(standing, is_skipped),
        };
        TaskRecord {
            state: if is_skipped {
                TaskState::Skipped
            } else {
                TaskState::Done
            },
            finished: Some(finished),
            progress: None,
            hold: None,
            error: None,
            forced: false,
            changed_inputs: Vec::new(),
            ..old
        }
    }

    /// The result of a run-time group whose items have all finished.
    pub fn group_result(mut self) -> TaskResult {
        self.renewed(None, false)
    }

    fn is_current(&mut self, receipt: &Receipt) -> bool {
        let task = &self.graph[self.task];
        (receipt.key, receipt.checks) == (task.key, task.checks)
            && !(self.dependencies).has_other_needs(self.graph, self.facts, task.group, receipt)
    }

    /// `old`, or else an empty result, as the answer to what is asked today.
    fn renewed(&mut self, old: Option<TaskResult>, is_skipped: bool) -> TaskResult {
        let (now, needs) = self.receipt();
        let task = &self.graph[self.task];
        let old = old.unwrap_or_else(|| {
            TaskResult::new(Receipt {
                diff: self.facts.diff.get(&task.id).copied(),
                answer: (!is_skipped).then(|| Answer::default().digest()),
                ..now
            })
        });
        let mut receipt = with_result(now, &old.receipt);
        if self.graph.is_placeholder(self.task) {
            receipt.answer = receipt.answer.and(Some(self.facts.items_digest(&task.id)));
        }
        TaskResult {
            receipt,
            key_text: task.key_text.clone(),
            needs,
            in_lock_file: false,
            ..old
        }
    }
}

/// Sets `progress` to put a finished result through today's checks, with no agent.
fn check_again(progress: &mut TaskProgress, finished: &TaskResult, is_off_branch: bool) {
    progress.purpose = if is_off_branch {
        WorkPurpose::Restore
    } else {
        WorkPurpose::Recheck
    };
    progress.receipt = with_result(progress.receipt, &finished.receipt);
    progress.answer = Some(finished.answer.clone());
    progress.next = Stage::Check;
}

/// What `asked` says was asked, with what `result` says came of it.
fn with_result(key_text: Receipt, result: &Receipt) -> Receipt {
    Receipt {
        inputs: result.inputs,
        diff: result.diff,
        answer: result.answer,
        ..key_text
    }
}
