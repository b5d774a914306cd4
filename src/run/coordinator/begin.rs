//! The start of a run: saving what the last one left, and bringing the branch up to date.

use std::collections::{BTreeMap, BTreeSet};

use super::jobs::JobPurpose;
use super::{Awaited, Coordinator, RunPhase, StopReason};
use crate::branch::BranchHead;
use crate::graph::{Graph, TaskIx};
use crate::job::{JobError, JobKind};
use crate::model::{
    EventKind, Failure, FailureKind, PauseReason, Stage, StateKind, TaskId, Transition,
};
use crate::plan::{Action, Estimate, Plan, PlannedTask, Reason};
use crate::run::{GitRequest, JobResult, JobRole, UnfinishedWork};
use crate::workflow::Isolation;

impl Coordinator {
    pub(super) fn begin(&mut self, plan: Box<Plan>, estimate: Estimate) {
        let graph = &plan.graph;
        let started = EventKind::RunStarted {
            name: graph.workflow().name.clone(),
            branch: self.settings.branch.clone(),
            tasks: plan
                .active()
                .map(|(task, _)| graph[task].id.clone())
                .collect(),
            estimate_ms: estimate.duration.map(|time| time.as_millis() as u64),
            needs: graph.needs_by_id(),
        };
        self.emit(None, started);
        (self.phase, self.request, self.estimate) =
            (RunPhase::Starting, plan.request.clone(), estimate);
        self.has_finished_readers = graph
            .tasks()
            .any(|it| graph[it].inputs.is_some() && self.facts.finished(&graph[it].id).is_some());
        // The worktrees of unfinished tasks are captured before any is leased to another task.
        let tasks = self
            .facts
            .records
            .keys()
            .filter_map(|id| graph.task_named(id));
        let unfinished = tasks
            .filter_map(|task| self.unfinished_work(graph, task))
            .collect();
        self.request_git(GitRequest::Recover(unfinished), Awaited::Recovery(plan));
    }

    pub(super) fn unfinished_work(&self, graph: &Graph, task: TaskIx) -> Option<UnfinishedWork> {
        let id = &graph[task].id;
        let (record, progress) = (self.record(id)?, self.record(id)?.progress()?);
        // A batch that was cut short has all of its items' work in the leader's worktree.
        let batch = progress
            .batch
            .iter()
            .filter(|_| progress.is_undivided || record.state() == StateKind::Running);
        let in_worktree = graph.spec(task).isolation == Isolation::Worktree;
        Some(UnfinishedWork {
            work_ref: self.work_ref(id, progress),
            is_checked: progress.next > Stage::Check,
            recorded: progress.work.as_ref().map(|work| work.commit.clone()),
            in_worktree,
            batch: batch
                .filter_map(|id| self.attempt_task(graph, graph.task_named(id)?))
                .collect(),
        })
    }

    pub(super) fn on_recovered(
        &mut self,
        plan: Box<Plan>,
        intact: &BTreeSet<TaskId>,
        edited: &BTreeSet<TaskId>,
    ) {
        let unfinished = self
            .facts
            .records
            .iter()
            .filter(|(id, it)| it.progress().is_some() && plan.graph.task_named(id).is_some());
        for id in Vec::from_iter(unfinished.map(|(id, _)| id.clone())) {
            let record = self.record_mut(&id);
            if record.state() == StateKind::Running {
                record.transition(Transition::Interrupt);
            }
            record
                .progress_mut()
                .into_iter()
                .for_each(|it| it.is_undivided = false);
            match record.progress_mut() {
                Some(it) if it.next == Stage::Capture && intact.contains(&id) => {
                    it.next = Stage::Check
                }
                Some(it) if it.next == Stage::Capture => it.next = Stage::Work,
                Some(it) if edited.contains(&id) => it.check_again(),
                _ => {}
            }
            if record.state() == StateKind::Waiting && record.wait_reason().is_none() {
                record.transition(Transition::Reset);
            }
        }
        for PlannedTask { id, decision, .. } in &plan.tasks {
            if decision.action != Action::Keep {
                self.planned.insert(id.clone());
                let record = self.record_mut(id);
                record.transition(Transition::Reset);
                record.forced |= decision.has(&Reason::Forced);
            }
        }
        let request = self.rebuild_request(None, plan.removed.clone(), None);
        self.request_git(request, Awaited::FirstRebuild(plan));
    }

    /// Work that comes off a branch is restored from its record, so that is stored first.
    pub(super) fn rebuild_request(
        &mut self,
        branch: Option<String>,
        mut removed: BTreeSet<TaskId>,
        new_owner: Option<TaskId>,
    ) -> GitRequest {
        removed.retain(|id| self.facts.unmerged.contains(id));
        for id in &removed {
            self.record_mut(id);
        }
        GitRequest::Rebuild {
            branch,
            removed,
            new_owner,
        }
    }

    pub(super) fn on_first_rebuild(&mut self, plan: &Plan, head: BranchHead, is_changed: bool) {
        self.heads.insert(None, head);
        self.phase = RunPhase::Running;
        for dropped in plan.tasks.iter().filter(|it| it.task.is_none()) {
            self.facts.note_taken_off(&dropped.id);
            self.record_mut(&dropped.id).transition(Transition::Discard);
        }
        if self.stop_reason.is_some() {
            return;
        }
        // A rebuild makes a tree that the gate has not seen, and a run may end before it has passed.
        let is_unproven =
            (is_changed || self.settings.spent_earlier.is_some()) && self.has_work_on_branch();
        if !self.graph.workflow().gate.is_empty()
            && (is_unproven || plan.landing().next().is_some())
        {
            let request = self.gate_request(self.tip().clone());
            self.start_job(request, JobRole::StartGate, Vec::new());
        }
        self.start_prewarm(plan);
    }

    /// Where a later wave is wider than the first, its worktrees are made while the first runs.
    fn start_prewarm(&mut self, plan: &Plan) {
        let mut widths: BTreeMap<usize, usize> = BTreeMap::new();
        for (task, action) in plan.active() {
            let group = &plan.graph[plan.graph[task].group];
            let is_sure = action != Action::Maybe
                && group.spec.isolation == Isolation::Worktree
                && group.spec.batch.is_none();
            *widths.entry(group.wave).or_default() += usize::from(is_sure);
        }
        let mut widths = widths
            .into_values()
            .map(|width| width.min(self.scheduler.slots()));
        let first = widths.next().unwrap_or(0);
        if let Some(worktrees) = widths.max().filter(|&widest| widest > first) {
            let kind = JobKind::Prewarm { worktrees };
            let request = self.run_request("setup", 1, self.tip().clone(), kind);
            self.start_job(request, JobRole::Prewarm, Vec::new());
        }
    }

    pub(super) fn is_checking_start(&self) -> bool {
        // It is the run's first job, if there is one.
        self.jobs
            .values()
            .next()
            .is_some_and(|job| job.purpose == JobPurpose::StartGate)
    }

    pub(super) fn on_start_checked(&mut self, ended: Result<JobResult, JobError>) {
        match ended {
            Ok(JobResult::StartChecked(Some(Failure { message, .. }))) => {
                let branch = &self.settings.branch;
                let situation = if self.has_work_on_branch() {
                    format!(
                        "the gate fails on `{branch}`, with the base and the work that has landed; \
                         mend that in a commit on either, or `fleet steer` the task at fault"
                    )
                } else {
                    "the gate fails before any task has run, so it could judge no work".into()
                };
                let failure = Failure::new(FailureKind::Gate, format!("{situation}: {message}"));
                self.emit(None, EventKind::Failed { failure });
                self.stop_reason.get_or_insert(StopReason::Refused);
            }
            Err(JobError::Paused(pause)) => self.pause(pause),
            Err(JobError::Failed(failure)) => {
                self.pause(PauseReason::obstacle(failure.message, None))
            }
            _ => {}
        }
    }

    fn has_work_on_branch(&self) -> bool {
        let mut unmerged = self.facts.unmerged.iter();
        unmerged.any(|id| self.record(id).is_none_or(|it| it.branch.is_none()))
    }
}
