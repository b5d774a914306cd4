//! The coordinator's side of a job. It completes the request, answers the job's events, judges what
//! the job reports, and has refs moved.

mod attempt;
mod document;
mod judge;
mod landing;
mod review;
mod saved_work;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use parking_lot::Mutex;

use super::Project;
use crate::branch::work_refs;
use crate::git::Repo;
use crate::job::{Ack, EventHandler, JobError, JobEvent, JobRequest, Worker};
use crate::model::{Answer, CommitId, FailureKind};
use crate::process::{Controls, LogFile};
use crate::run::{Input, JobId, JobResult, JobRole, JobUpdate, JobWithRole};

pub(super) use saved_work::split_batch;

type Result<T> = std::result::Result<T, JobError>;

pub(super) struct JobHandler {
    pub job: JobId,
    pub project: Arc<Project>,
    pub worker: Arc<dyn Worker>,
    pub inbox: Sender<Input>,
    /// Says whether the checkpoint with an answer was written.
    pub acks: Mutex<Receiver<Result<()>>>,
}

/// A handler that writes a job's log and saves what it reports as unsaved. `rest` gets all other events.
pub(crate) fn saving_handler(
    repo: &Repo,
    log: PathBuf,
    rest: impl Fn(JobEvent) -> Result<Ack> + Send + Sync + 'static,
) -> EventHandler {
    let (repo, log) = (repo.clone(), LogFile::new(log));
    Arc::new(move |event| {
        match event {
            JobEvent::Log(kind, bytes) => log.append(kind, &bytes)?,
            JobEvent::Unsaved(unsaved) => work_refs::save(&repo, &unsaved)?,
            other => return rest(other),
        }
        Ok(Ack::default())
    })
}

impl JobHandler {
    pub fn run(
        self: Arc<Self>,
        JobWithRole { request, role }: JobWithRole,
        controls: &mut Controls,
    ) -> Result<JobResult> {
        match role {
            JobRole::Attempt(rules) => self.attempt(request, rules, controls),
            JobRole::Review(subject) => self.review(request, subject, controls),
            JobRole::Landing(landing) => Ok(self.land(&request, landing, controls)),
            JobRole::StartGate => self
                .gate(request, Vec::new(), controls)
                .map(JobResult::StartChecked),
            JobRole::Prewarm => self
                .run_job(request, controls, |_| Ok(Ack::default()))
                .map(|()| JobResult::Prewarmed),
        }
    }

    /// Has the worker run `request`. `rest` gets the events that are particular to its kind.
    fn run_job(
        self: &Arc<Self>,
        request: JobRequest,
        controls: &mut Controls,
        rest: impl Fn(JobEvent) -> Result<Ack> + Send + Sync + 'static,
    ) -> Result<()> {
        let (handler, task) = (
            Arc::clone(self),
            request.checkout.holder.as_ref().map(|it| &it.task),
        );
        let on_event = saving_handler(
            &self.project.repo,
            self.project.log_path(task),
            move |event| {
                match event {
                    JobEvent::Progress(progress) => handler.update(JobUpdate::Progress(progress)),
                    JobEvent::Answered(answer) => handler.checkpoint(answer)?,
                    other => return rest(other),
                }
                Ok(Ack::default())
            },
        );
        self.worker.run(request, controls, on_event)
    }

    fn update(&self, update: JobUpdate) {
        // It fails only if the run has been abandoned.
        let _ = self.inbox.send(Input::Job(self.job, update));
    }

    /// Returns once the answer is on record.
    fn checkpoint(&self, answer: Answer) -> Result<()> {
        self.update(JobUpdate::Answered(answer));
        self.acks.lock().recv().unwrap_or(Err(JobError::Stopped))
    }

    /// The commit that a reader's `at` names, or with none the `tip` of its branch.
    fn resolve_start(&self, at: Option<&str>, tip: &CommitId) -> Result<CommitId> {
        let Some(revision) = at else {
            return Ok(tip.clone());
        };
        let unknown = format!(
            "`at` names `{revision}`, which is no commit in this repository; fetch it first"
        );
        self.project
            .repo
            .resolve(revision)?
            .ok_or_else(|| JobError::failed(FailureKind::Setup, unknown))
    }
}
