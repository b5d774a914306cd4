//! An attempt: from the task's saved work to a request, and from the job's events to a result.

use std::sync::Arc;

use parking_lot::Mutex;

use super::saved_work::{Carried, divide_among};
use super::{JobHandler, Result, saving_handler};
use crate::job::{Ack, JobError, JobEvent, JobKind, JobRequest};
use crate::model::{Answer, CapturedWork, CommitId, FailureKind, RepoPath, WorkPurpose};
use crate::process::Controls;
use crate::run::{AttemptRules, JobResult, JobUpdate};
use crate::workflow::Isolation;
use crate::worktree::Capture;

pub(super) struct AttemptHandler {
    pub handler: Arc<JobHandler>,
    pub rules: AttemptRules,
    /// The commit that the work starts from.
    pub start: CommitId,
    /// The job's files, and each member's work in them.
    captured: Option<(Capture, Vec<Option<CapturedWork>>)>,
    /// The result, if the checks pass.
    passed: Option<JobResult>,
}

impl JobHandler {
    pub(super) fn attempt(
        self: Arc<Self>,
        mut request: JobRequest,
        rules: AttemptRules,
        controls: &mut Controls,
    ) -> Result<JobResult> {
        let start = self.resolve_start(rules.at.as_deref(), &request.checkout.start)?;
        request.checkout.start = start.clone();
        let mut attempt = AttemptHandler {
            handler: Arc::clone(&self),
            rules,
            start,
            captured: None,
            passed: None,
        };
        if attempt.rules.spec.isolation == Isolation::Worktree {
            attempt.carry_saved_work(&mut request)?;
        }
        let attempt = Arc::new(Mutex::new(attempt));
        let shared = Arc::clone(&attempt);
        self.run_job(request, controls, move |event| {
            shared.lock().on_event(event)
        })?;
        let passed = attempt.lock().passed.take();
        passed.ok_or_else(|| JobError::failed(FailureKind::System, "the worker reported no work"))
    }
}

impl AttemptHandler {
    /// Gives the request the tree with the members' saved work on today's start.
    fn carry_saved_work(&mut self, request: &mut JobRequest) -> Result<()> {
        let (project, leader) = (&self.handler.project, &self.rules.members[0].work_ref);
        // A person may have edited the task's worktree since its last job.
        let log = project.log_path(Some(&leader.task));
        self.handler.worker.recover(
            leader,
            saving_handler(&project.repo, log, |_| Ok(Ack::default())),
        )?;
        if let Some(edited) = self.edited_document()? {
            self.handler.checkpoint(edited.clone())?;
            self.rules.answer = Some(edited);
        }
        let has_answer = self.rules.answer.is_some();
        let carried = Carried::onto(project, &self.rules.members, &self.start, has_answer)?;
        if has_answer {
            carried.require_whole()?;
        }
        if let JobKind::Attempt(attempt) = &mut request.kind
            && let Some(work) = &mut attempt.work
        {
            work.notes = carried.notes();
        }
        request.checkout.tree = Some(carried.tree);
        Ok(())
    }

    fn on_event(&mut self, event: JobEvent) -> Result<Ack> {
        match event {
            JobEvent::Captured(capture) => {
                let works = divide_among(
                    &self.handler.project,
                    &self.rules.members,
                    &self.start,
                    &capture.tree,
                )?;
                self.handler.update(JobUpdate::WorkSaved(works.clone()));
                self.captured = Some((capture, works));
                Ok(Ack::default())
            }
            JobEvent::ReadyToVerify { answer, ignored } => {
                let answer = answer.or_else(|| self.rules.answer.clone());
                self.judge(answer.unwrap_or_default(), &ignored)
            }
            _ => Ok(Ack::default()),
        }
    }

    /// Decides whether the work is fit to be verified.
    fn judge(&mut self, mut answer: Answer, ignored: &[RepoPath]) -> Result<Ack> {
        let (repo, rules) = (&self.handler.project.repo, &self.rules);
        let (capture, works) = self.captured.take().unzip();
        let mut works = works.unwrap_or_else(|| vec![None; rules.members.len()]);
        let mut changes = Vec::new();
        if let Some(capture) = &capture {
            changes = repo.diff(&repo.tree_of(&self.start)?, &capture.tree)?;
            self.check_scope(capture, &changes)?;
            self.check_ignored(ignored)?;
        }
        let shortfalls = self.shortfalls(&changes, &answer);
        if let Some(failure) = &shortfalls[0]
            && shortfalls.iter().all(|it| it.as_ref() == Some(failure))
        {
            return Err(JobError::Failed(failure.clone()));
        }
        // A result that is only checked or landed again keeps the output that it had.
        if rules.purpose == WorkPurpose::Work {
            self.read_output(&mut answer)?;
        }
        let mut tree = None;
        // In the user's checkout no saved work is carried, so the document is written each time.
        if self.writes_document() || (capture.is_none() && rules.spec.save.is_some()) {
            let without = capture
                .as_ref()
                .map_or_else(|| repo.tree_of(&self.start), |it| Ok(it.tree.clone()))?;
            let whole = tree.insert(self.with_document(&without, &answer)?);
            works = divide_among(&self.handler.project, &rules.members, &self.start, whole)?;
            self.handler.update(JobUpdate::WorkSaved(works.clone()));
        }
        let may_come_back =
            rules.spec.review.is_some() || rules.spec.approve || shortfalls[0].is_some();
        let members = shortfalls
            .into_iter()
            .zip(works)
            .map(|(shortfall, work)| shortfall.map_or(Ok(work), Err));
        let seen = capture.map(|_| self.start.clone());
        self.passed = Some(JobResult::Passed {
            answer,
            members: members.collect(),
            seen,
        });
        Ok(Ack {
            tree,
            releases_worktree: !may_come_back,
        })
    }
}
