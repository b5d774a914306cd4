//! A review: a second agent's verdict on one tree.

use std::sync::{Arc, OnceLock};

use super::{JobHandler, Result};
use crate::agent;
use crate::graph::review_brief;
use crate::job::{Ack, JobError, JobEvent, JobKind, JobRequest};
use crate::model::{FailureKind, Verdict, listing};
use crate::process::Controls;
use crate::run::{JobResult, ReviewSubject};

impl JobHandler {
    /// A reviewer that crashes, rambles or edits gives a failure, and never a verdict.
    pub(super) fn review(
        self: Arc<Self>,
        mut request: JobRequest,
        subject: ReviewSubject,
        controls: &mut Controls,
    ) -> Result<JobResult> {
        let (repo, checkout) = (&self.project.repo, &mut request.checkout);
        let tip = self.resolve_start(subject.at.as_deref(), &checkout.start)?;
        let (start, commit) = subject
            .work
            .map_or((tip.clone(), tip), |it| (it.start, it.commit));
        let diff = repo.patch(start.as_str(), commit.as_str())?;
        (checkout.start, checkout.tree) = (start, Some(repo.tree_of(&commit)?));
        let JobKind::Review(call) = &mut request.kind else {
            unreachable!("the coordinator assigns a review's request with its subject");
        };
        call.brief = review_brief(
            &call.brief,
            subject.instructions.as_deref(),
            &subject.summary,
            &diff,
        );

        let (brief, verdict) = (call.brief.clone(), Arc::new(OnceLock::new()));
        let found = Arc::clone(&verdict);
        let ended = self.run_job(request, controls, move |event| {
            let JobEvent::Reviewed { message, edited } = event else {
                return Ok(Ack::default());
            };
            let verdict = found.get_or_init(|| match &edited[..] {
                // Some programs echo their brief, in which the workflow may show a verdict as an example.
                [] => agent::verdict(&message.replace(brief.trim_end(), "")),
                files => Err(format!("it edited {}, which was undone", listing(files))),
            });
            Ok(Ack {
                tree: None,
                releases_worktree: verdict.as_ref().is_ok_and(Verdict::passes),
            })
        });
        let why = match (ended, verdict.get().cloned()) {
            (Ok(()), Some(Ok(verdict))) => return Ok(JobResult::Reviewed(verdict)),
            (Ok(()), Some(Err(why))) => why,
            (Err(JobError::Failed(failure)), Some(_)) => failure.message,
            (Err(error), _) => return Err(error),
            (Ok(()), None) => "the worker reported no answer".into(),
        };
        Err(JobError::failed(
            FailureKind::Review,
            format!("the reviewer gave no verdict: {why}"),
        ))
    }
}
