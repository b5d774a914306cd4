//! A task's record once the plan's decision on it is carried out.

use std::collections::BTreeMap;

use crate::graph::{Graph, TaskIx};
use crate::model::{
    Answer, CommitId, Digest, Finished, Progress, Purpose, Receipt, Step, TaskRecord, TaskState,
};
use crate::plan::{Action, Decision, Facts, Flow, Reason, standing_hold};

pub struct Opening<'a> {
    pub graph: &'a Graph,
    pub facts: &'a Facts,
    pub flow: &'a mut Flow,
    pub task: TaskIx,
}

impl Opening<'_> {
    fn record(&self) -> Option<&TaskRecord> {
        self.facts.records.get(&self.graph[self.task].id)
    }

    fn receipt(&mut self) -> (Receipt, BTreeMap<String, Digest>) {
        self.flow.receipt(self.graph, self.facts, self.task)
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
        let mut progress = Progress {
            asked: task.asked.clone(),
            needs,
            adds_to: self.facts.made.get(&task.id).copied(),
            changed: Reason::changed_inputs(&decision.reasons).into(),
            ..Progress::new(now_ms.max(last_line + 1), receipt)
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
            merged.map(|receipt| Finished::new(*receipt))
        } else {
            old.finished.filter(|it| it.is_skipped() == is_skipped)
        };
        let finished = match standing {
            // What its inputs are now is taken as what it saw.
            standing if decision.has(&Reason::Kept) => Finished {
                seen: Some(tip.clone()),
                settled: false,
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
    pub fn group_result(mut self) -> Finished {
        self.renewed(None, false)
    }

    fn is_current(&mut self, receipt: &Receipt) -> bool {
        let task = &self.graph[self.task];
        (receipt.key, receipt.checks) == (task.key, task.checks)
            && !(self.flow).has_other_needs(self.graph, self.facts, task.group, receipt)
    }

    /// `old`, or else an empty result, as the answer to what is asked today.
    fn renewed(&mut self, old: Option<Finished>, is_skipped: bool) -> Finished {
        let (now, needs) = self.receipt();
        let task = &self.graph[self.task];
        let old = old.unwrap_or_else(|| {
            Finished::new(Receipt {
                made: self.facts.made.get(&task.id).copied(),
                said: (!is_skipped).then(|| Answer::default().digest()),
                ..now
            })
        });
        let mut receipt = with_result(now, &old.receipt);
        if self.graph.is_placeholder(self.task) {
            receipt.said = receipt.said.and(Some(self.facts.roll_call(&task.id)));
        }
        Finished {
            receipt,
            asked: task.asked.clone(),
            needs,
            published: false,
            ..old
        }
    }
}

/// Sets `progress` to put a finished result through today's checks, with no agent.
fn check_again(progress: &mut Progress, finished: &Finished, is_off_branch: bool) {
    progress.purpose = if is_off_branch {
        Purpose::Restore
    } else {
        Purpose::Recheck
    };
    progress.receipt = with_result(progress.receipt, &finished.receipt);
    progress.answer = Some(finished.answer.clone());
    progress.next = Step::Check;
}

/// What `asked` says was asked, with what `result` says came of it.
fn with_result(asked: Receipt, result: &Receipt) -> Receipt {
    Receipt {
        inputs: result.inputs,
        made: result.made,
        said: result.said,
        ..asked
    }
}
