//! Work's way onto a branch.

use std::collections::BTreeSet;

use super::jobs::JobPurpose;
use super::{Coordinator, StopReason};
use crate::branch::Candidate;
use crate::graph::TaskIx;
use crate::job::JobError;
use crate::model::{EventKind, PauseReason, RepoPath, Stage, Step};
use crate::plan::with_dependents;
use crate::run::scheduler::LandRequest;
use crate::run::{JobResult, JobRole, LandResult, Landing};

impl Coordinator {
    /// Work that has been paid for still lands while a run winds down, unless that takes long or
    /// is what stopped the run.
    pub(super) fn may_land(&self) -> bool {
        match &self.stop_reason {
            Some(StopReason::Paused(PauseReason::Obstacle { .. }) | StopReason::Refused) => false,
            Some(StopReason::Interrupted(_)) => self.graph.workflow().gate.is_empty(),
            _ => true,
        }
    }

    pub(super) fn is_landing(&self) -> bool {
        self.jobs
            .values()
            .any(|job| job.purpose == JobPurpose::Task(Stage::Land))
    }

    pub(super) fn shared_files(&self, task: TaskIx) -> Vec<String> {
        let scope = self.graph.scope(task);
        let files = self.progress(task).work.iter().flat_map(|work| &work.files);
        files
            .filter(|file| scope.is_shared(&RepoPath::new(file)))
            .cloned()
            .collect()
    }

    fn show_as_landing(&mut self, task: TaskIx) {
        self.task_run(task).is_parked = false;
        self.with_machine(task, |machine| {
            machine.emit(EventKind::Step { step: Step::Land })
        });
    }

    pub(super) fn queue_to_land(&mut self, task: TaskIx) {
        self.show_as_landing(task);
        let (node, shared) = (&self.graph[task], self.shared_files(task));
        // A task that started now, from the old tip, would lose its race for a shared file.
        let is_awaited = !self.graph.dependents(node.group).is_empty() || !shared.is_empty();
        let is_quick = self.graph.workflow().gate.is_empty();
        let branch = node.branch.clone();
        self.scheduler.ready_to_land(
            LandRequest {
                task,
                branch,
                shared,
            },
            is_quick && is_awaited,
        );
    }

    pub(super) fn land(&mut self, tasks: Vec<TaskIx>) {
        for &task in &tasks {
            if self.task_run(task).is_parked {
                self.show_as_landing(task);
            }
        }
        let branch = self.graph[tasks[0]].branch.clone();
        let head = self.heads[&branch].clone();
        let request = self.gate_request(head.commit.clone());
        let candidates = tasks.iter().map(|&task| self.candidate(task)).collect();
        let role = JobRole::Landing(Landing {
            branch,
            head,
            candidates,
        });
        self.start_job(request, role, tasks);
    }

    fn candidate(&self, task: TaskIx) -> Candidate {
        let progress = self.progress(task);
        Candidate {
            task: self.graph[task].id.clone(),
            subject: self.tasks[&task].subject.clone(),
            ticket: self.graph[task].ticket.clone(),
            receipt: progress.final_receipt(),
            work: progress.work.clone().expect("only work lands"),
        }
    }

    pub(super) fn on_landing_end(&mut self, tasks: &[TaskIx], ended: Result<JobResult, JobError>) {
        self.scheduler.landing_ended(tasks);
        let (results, error) = match ended {
            Ok(JobResult::Landed {
                head,
                results,
                error,
            }) => {
                self.heads.insert(self.graph[tasks[0]].branch.clone(), head);
                (results, error)
            }
            other => (Vec::new(), other.err()),
        };
        let (error, mut results) = (error.unwrap_or(JobError::Stopped), results.into_iter());
        // One of its tasks was cancelled or steered, and the others go on without that one.
        let is_called_off = matches!(error, JobError::Stopped) && self.stop_reason.is_none();
        for &task in tasks {
            let result = results.next();
            if let Some(LandResult::Landed(_)) = result {
                self.note_landed(task);
            }
            self.drive(task, |machine| match result {
                Some(result) => machine.landing_ended(result),
                None if is_called_off && !machine.is_cancelled() => machine.advance(),
                None => machine.job_failed(error.clone(), Stage::Land, Vec::new()),
            });
        }
        self.undecided.extend(self.postponed.drain(..));
    }

    fn note_landed(&mut self, task: TaskIx) {
        let id = self.graph[task].id.clone();
        let diff = self.progress(task).final_receipt().diff;
        self.facts.note_landed(&id, diff);
        let earlier = self.facts.finished(&id);
        if self.has_finished_readers && earlier.and_then(|it| it.receipt.diff) != diff {
            let before = earlier.and_then(|it| it.work.as_ref());
            let works = before.into_iter().chain(&self.progress(task).work);
            let files = works.flat_map(|work| work.files.clone()).collect();
            self.mark_readers_stale(task, &files);
        }
    }

    /// A finished task is stale when one that it needs, however indirectly, changes what it reads.
    fn mark_readers_stale(&mut self, writer: TaskIx, files: &BTreeSet<String>) {
        let writer = self.graph[writer].id.clone();
        for id in with_dependents(&self.graph, &self.facts, [writer.clone()]) {
            let reader = self
                .graph
                .task_named(&id)
                .filter(|_| id != writer && self.facts.finished(&id).is_some());
            let inputs = reader
                .and_then(|it| self.graph[it].inputs.clone())
                .unwrap_or_default();
            for file in files.iter().filter(|it| inputs.matches(&RepoPath::new(it))) {
                let changed = &mut self.record_mut(&id).changed_inputs;
                changed.extend((!changed.contains(file)).then(|| file.clone()));
            }
        }
    }
}
