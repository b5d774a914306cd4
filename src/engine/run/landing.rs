//! Work's way onto a branch.

use std::collections::BTreeSet;

use super::jobs::Job;
use super::{Run, StopReason};
use crate::branch::Candidate;
use crate::graph::TaskIx;
use crate::job::{JobError, LandResult, Landing, LandingReport};
use crate::model::{EventKind, Failure, FailureKind, PauseReason, RepoPath, Stage, Step};
use crate::plan::with_dependents;
use crate::schedule::LandRequest;

impl Run<'_> {
    /// The gate has run on the start.
    pub(super) fn start_checked(&mut self, ended: Result<Option<Failure>, JobError>) {
        self.is_start_unproven = false;
        match ended {
            Ok(Some(Failure { message, .. })) => {
                let branch = &self.project.branch.name;
                let situation = if self.has_work_on_branch() {
                    format!(
                        "the gate fails on `{branch}`, with the base and the work that has landed; \
                         mend that in a commit on either, or `fleet steer` the task at fault"
                    )
                } else {
                    "the gate fails before any task has run, so it could judge no work".into()
                };
                let failure = Failure::new(FailureKind::Gate, format!("{situation}: {message}"));
                self.journal.note(None, EventKind::Failed { failure });
                self.ending.get_or_insert(StopReason::Refused);
            }
            Err(JobError::Paused(pause)) => self.pause(pause),
            Err(JobError::Failed(failure)) => {
                self.pause(JobError::passing_obstacle(failure.message))
            }
            _ => {}
        }
    }

    /// Work that has been paid for still lands while a run winds down, unless that takes long or
    /// is what stopped the run.
    pub(super) fn may_land(&self) -> bool {
        match &self.ending {
            Some(StopReason::Paused(PauseReason::Obstacle { .. }) | StopReason::Refused) => false,
            Some(StopReason::Interrupted) => self.project.workflow().gate.is_empty(),
            _ => true,
        }
    }

    pub(super) fn shared_files(&self, task: TaskIx) -> Vec<String> {
        if self.graph[task].shares.is_empty() {
            return Vec::new();
        }
        let scope = self.graph.scope(task);
        let files = self.progress(task).work.iter().flat_map(|work| &work.files);
        files
            .filter(|file| scope.is_shared(&RepoPath::new(file)))
            .cloned()
            .collect()
    }

    pub(super) fn queue_to_land(&mut self, task: TaskIx) {
        let node = &self.graph[task];
        let step = Step::Land;
        self.journal.note_live(&node.id, Some(step), None);
        self.journal.note(Some(&node.id), EventKind::Step { step });
        let is_quick = self.project.workflow().gate.is_empty();
        let has_dependents = !self.graph.dependents(node.group).is_empty();
        let request = LandRequest {
            task,
            branch: node.branch.clone(),
            shared: self.shared_files(task),
        };
        // A task that started now, from the old tip, would lose its race for a shared file.
        let is_awaited = has_dependents || !request.shared.is_empty();
        self.scheduler
            .ready_to_land(request, is_quick && is_awaited);
    }

    pub(super) fn land(&mut self, tasks: Vec<TaskIx>) {
        for &task in &tasks {
            let id = &self.graph[task].id;
            self.journal.note_live(id, Some(Step::Land), None);
        }
        let own = &self.graph[tasks[0]].branch;
        let landing = Landing {
            branch: self.project.branch_named(own.as_deref()),
            head: self.heads[own].clone(),
            candidates: tasks.iter().map(|&task| self.candidate(task)).collect(),
            gate: self.project.workflow().gate.clone(),
            settings: self.gate_settings(),
        };
        self.jobs
            .add(Job::Landing(Box::new(landing)), tasks, Stage::Land, None);
    }

    fn candidate(&self, task: TaskIx) -> Candidate {
        let progress = self.progress(task);
        let subject = self.graph.subject(task, &self.dependencies.results);
        Candidate {
            task: self.graph[task].id.clone(),
            subject: self.project.masker.mask(&subject).into(),
            ticket: self.graph[task].ticket.clone(),
            receipt: progress.final_receipt(),
            work: progress.work.clone().expect("only work lands"),
        }
    }

    pub(super) fn landing_ended(
        &mut self,
        tasks: &[TaskIx],
        ended: Result<LandingReport, JobError>,
    ) {
        self.scheduler.landing_ended(tasks);
        let (land_results, job_error) = match ended {
            Ok(LandingReport {
                head,
                land_results,
                job_error,
            }) => {
                self.heads.insert(self.graph[tasks[0]].branch.clone(), head);
                (land_results, job_error)
            }
            Err(job_error) => (Vec::new(), Some(job_error)),
        };
        let (job_error, mut land_results) = (
            job_error.unwrap_or(JobError::Stopped),
            land_results.into_iter(),
        );
        // One of its tasks was cancelled or steered, and the others go on without that one.
        let is_called_off = matches!(job_error, JobError::Stopped) && self.ending.is_none();
        for &task in tasks {
            let land_result = land_results.next();
            if let Some(LandResult::Landed(_)) = land_result {
                self.note_landed(task);
            }
            let next = self.with_machine(task, |machine| match land_result {
                Some(land_result) => machine.landing_ended(land_result),
                None if is_called_off && !machine.is_cancelled() => machine.advance(),
                None => machine.halted(job_error.clone(), Stage::Land, Vec::new()),
            });
            self.follow(task, next);
        }
        for task in std::mem::take(&mut self.postponed) {
            self.decide(task);
        }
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
            self.unsettle_readers(task, &files);
        }
    }

    /// A finished task is stale when one that it needs, however indirectly, changes what it reads.
    fn unsettle_readers(&mut self, writer: TaskIx, files: &BTreeSet<String>) {
        let writer = self.graph[writer].id.clone();
        for id in with_dependents(&self.graph, &self.facts, [writer.clone()]) {
            let inputs = self
                .graph
                .task_named(&id)
                .filter(|_| id != writer && self.facts.finished(&id).is_some())
                .and_then(|reader| self.graph[reader].inputs.clone());
            let Some(inputs) = inputs else { continue };
            for file in files.iter().filter(|it| inputs.matches(&RepoPath::new(it))) {
                let changed = &mut self.record(&id).changed_inputs;
                changed.extend((!changed.contains(file)).then(|| file.clone()));
            }
        }
    }
}
