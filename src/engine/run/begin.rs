//! A task whose needs have finished: deciding what it is in for, and opening its record.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::launch::first_error;
use super::{Run, Tries};
use crate::engine::Result;
use crate::graph::{ExpandError, TaskIx};
use crate::model::{
    Answer, EventKind, Failure, FailureKind, Finished, Pause, Progress, Purpose, Receipt, Step,
    TaskId, TaskRecord, TaskState,
};
use crate::plan::{Action, Decision, Judge, Needs, Reason, with_dependents};

impl Run<'_> {
    /// The record of a task, which the caller is about to change.
    pub(super) fn record(&mut self, id: &TaskId) -> &mut TaskRecord {
        self.journal.touch(id);
        self.facts.records.entry(id.clone()).or_default()
    }

    pub(super) fn decide(&mut self, task: TaskIx) {
        let is_cancelled = self
            .facts
            .records
            .get(&self.graph[task].id)
            .is_some_and(|it| it.state == TaskState::Cancelled);
        if !self.request.covers(&self.graph, task) || self.heads.is_empty() {
            return self.scheduler.hold(task);
        }
        let judge = Judge {
            graph: &self.graph,
            facts: &self.facts,
            request: &self.request,
        };
        let planned = self.overrides.remove(&self.graph[task].id);
        let decision =
            planned.unwrap_or_else(|| judge.decide(&mut self.flow, task, Needs::Settled));
        if is_cancelled && decision.action != Action::Keep {
            return self.gave_up(task);
        }
        if let Err(error) = self.act_on(task, &decision) {
            self.obstructed(&error);
            self.scheduler.hold(task);
        }
    }

    fn act_on(&mut self, task: TaskIx, decision: &Decision) -> Result<()> {
        let id = self.graph[task].id.clone();
        let group = self.graph[task].group;
        if self.graph.is_placeholder(task)
            && !decision.has(&Reason::Skipped)
            && (decision.action != Action::Keep
                || self.flow.has_answers_for(&self.graph, &self.facts, group))
        {
            return self.expand(task);
        }
        if decision.action == Action::Keep {
            self.accept(task, decision);
            return Ok(());
        }
        if self.ending.is_some() && !self.may_land() {
            self.scheduler.hold(task);
            return Ok(());
        }
        let is_resumed = decision.action == Action::Resume
            && self.facts.records[&id]
                .progress
                .as_ref()
                .is_some_and(|it| it.receipt.key == self.graph[task].key);
        let comes_off =
            self.facts.unmerged.contains(&id) && decision.action != Action::Recheck && !is_resumed;
        let own_branch = self.graph[task].branch.clone();
        if comes_off || !self.heads.contains_key(&own_branch) {
            if self.jobs.is_landing() {
                self.postponed.push(task);
                self.overrides.insert(id, decision.clone());
                return Ok(());
            }
            let removed = if comes_off {
                with_dependents(&self.graph, &self.facts, [id.clone()])
            } else {
                BTreeSet::new()
            };
            self.rebuild(own_branch, removed)?;
        }
        if decision.action == Action::Drop {
            self.accept(task, decision);
        } else if let Err(findings) = self.graph.when(task, &self.flow.results) {
            self.fail_unstarted(task, first_error(&findings));
        } else {
            self.open_record(task, decision, is_resumed);
            let next = self.with_life(task, |life| life.advance());
            self.follow(task, next);
        }
        Ok(())
    }

    fn expand(&mut self, placeholder: TaskIx) -> Result<()> {
        let (group, id) = (
            self.graph[placeholder].group,
            self.graph[placeholder].id.clone(),
        );
        let expanded = self.graph.expand(group, &self.flow.results);
        self.project.files.check()?;
        match expanded {
            Ok(()) => {
                let members = &self.graph[group].members;
                self.inputs
                    .look(&self.graph, members.iter().copied(), &mut self.facts)?;
                let tasks = members
                    .iter()
                    .map(|&task| self.graph[task].id.clone())
                    .collect();
                self.journal.note(Some(&id), EventKind::Expanded { tasks });
                // The group's own record comes back when all of its items have finished.
                self.facts.records.remove(&id);
                self.journal.touch(&id);
                self.scheduler.expanded(&self.graph, placeholder);
            }
            Err(error @ ExpandError::TooMany { .. }) => {
                let help = "look at the items with `fleet show`; to run them all, raise `for_each.max` and run `fleet apply` again".into();
                self.pause(Pause::Obstacle {
                    message: error.to_string(),
                    help,
                });
                self.scheduler.hold(placeholder);
            }
            Err(error) => self.fail_unstarted(placeholder, error.to_string()),
        }
        Ok(())
    }

    pub(super) fn fail_unstarted(&mut self, task: TaskIx, message: String) {
        let next = self.with_life(task, |life| {
            life.give_up(Failure::new(FailureKind::Setup, message))
        });
        self.follow(task, next);
    }

    /// Takes a task as finished without running it.
    fn accept(&mut self, task: TaskIx, decision: &Decision) {
        let is_skipped = decision.has(&Reason::Skipped);
        let state = if is_skipped {
            TaskState::Skipped
        } else {
            TaskState::Done
        };
        if decision.has(&Reason::NotNeeded) {
            self.flow.note_lost(&self.graph, task);
        } else {
            let id = self.graph[task].id.clone();
            let before = self.facts.records.get(&id).cloned().unwrap_or_default();
            let after = TaskRecord {
                state,
                finished: Some(self.accepted(
                    task,
                    before.finished.clone(),
                    is_skipped,
                    decision.has(&Reason::Kept),
                )),
                progress: None,
                hold: None,
                error: None,
                forced: false,
                changed_inputs: Vec::new(),
                ..before.clone()
            };
            if self.announced.contains(&id) || (is_skipped && before.state != state) {
                self.journal.note(
                    Some(&id),
                    if is_skipped {
                        EventKind::Skipped
                    } else {
                        EventKind::Kept
                    },
                );
            }
            if after != before {
                *self.record(&id) = after;
            }
            self.facts.stale_inputs.remove(&id);
            self.flow.note(&self.graph, &self.facts, task, state);
        }
        self.scheduler.finish(&self.graph, task);
    }

    /// The result that a task has once it is taken as finished.
    pub(super) fn accepted(
        &mut self,
        task: TaskIx,
        old: Option<Finished>,
        is_skipped: bool,
        is_kept: bool,
    ) -> Finished {
        let needs = self
            .flow
            .needs_digest(&self.graph, &self.facts, self.graph[task].group);
        let is_current = |old: &Finished| {
            old.receipt.key == self.graph[task].key && old.receipt.checks == self.graph[task].checks
        };
        let old = old.filter(|old| old.is_skipped() == is_skipped);
        if let Some(old) = old.clone().filter(|old| {
            is_current(old) && needs.is_none_or(|needs| needs == old.receipt.needs) && !is_kept
        }) {
            return old;
        }
        let (now, by_need) = self.flow.receipt(&self.graph, &self.facts, task);
        let made = self.facts.made.get(&self.graph[task].id).copied();
        let said = (!is_skipped).then(|| Answer::default().digest());
        let old = old.unwrap_or_else(|| Finished::new(Receipt { made, said, ..now }));
        Finished {
            receipt: Receipt {
                inputs: old.receipt.inputs,
                made: old.receipt.made,
                said: old.receipt.said,
                ..now
            },
            asked: self.graph[task].asked.clone(),
            needs: by_need,
            // What the inputs are now is taken as what it saw.
            seen: if is_kept {
                Some(self.heads[&None].commit.clone())
            } else {
                old.seen.clone()
            },
            settled: old.settled && !is_kept,
            published: false,
            ..old
        }
    }

    fn open_record(&mut self, task: TaskIx, decision: &Decision, is_resumed: bool) {
        let id = self.graph[task].id.clone();
        let (receipt, needs) = self.flow.receipt(&self.graph, &self.facts, task);
        let (adds_to, is_off_branch) = (
            self.facts.made.get(&id).copied(),
            self.facts.is_off_branch(&id),
        );
        let (asked, branch) = (
            self.graph[task].asked.clone(),
            self.graph[task].branch.clone(),
        );
        self.tries.entry(task).or_insert(Tries {
            retries: 0,
            is_first: decision.action != Action::Resume,
        });
        let record = self.record(&id);
        record.branch = branch;
        if let Some(progress) = record.progress.as_mut().filter(|_| is_resumed) {
            // Work that passed other checks than today's has not passed.
            if progress.receipt.checks != receipt.checks && progress.next > Step::Check {
                progress.next = Step::Check;
                record.hold = None;
            }
            progress.receipt = Receipt {
                checks: receipt.checks,
                needs: receipt.needs,
                ..progress.receipt
            };
            return;
        }

        let last_line = record.progress.as_ref().map_or(0, |it| it.line);
        let mut progress = Progress {
            asked,
            needs,
            adds_to,
            changed: Reason::changed_inputs(&decision.reasons).into(),
            ..Progress::new(
                Timestamp::now().as_millisecond().max(last_line + 1),
                receipt,
            )
        };
        match (decision.action, record.finished.as_ref()) {
            (Action::Resume, Some(finished)) => {
                progress.work = finished.work.clone().filter(|_| is_off_branch);
                progress.session = finished.session.clone();
            }
            (Action::Recheck | Action::Restore, Some(finished)) => {
                let Receipt {
                    inputs, made, said, ..
                } = finished.receipt;
                progress.purpose = if is_off_branch {
                    Purpose::Restore
                } else {
                    Purpose::Recheck
                };
                progress.receipt = Receipt {
                    inputs,
                    made,
                    said,
                    ..receipt
                };
                progress.work = finished.work.clone().filter(|_| is_off_branch);
                progress.answer = Some(finished.answer.clone());
                progress.session = finished.session.clone();
                progress.next = Step::Check;
            }
            _ => {
                let TaskRecord {
                    finished,
                    branch,
                    steers,
                    changed_inputs,
                    ..
                } = std::mem::take(record);
                *record = TaskRecord {
                    finished,
                    branch,
                    steers,
                    changed_inputs,
                    ..TaskRecord::default()
                };
            }
        }
        record.progress = Some(progress);
        record.hold = None;
        record.forced = false;
    }
}
