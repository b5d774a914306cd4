//! A second agent's judgement of one tree.

use super::context::JobContext;
use super::work::Call;
use super::{CommandSettings, JobChannel, JobError, JobEvent, RunResources};
use crate::agent::{self, Driver};
use crate::graph::review_brief;
use crate::model::WorkRef;
use crate::model::{CapturedWork, CommitId, FailureKind, Step, Verdict, listing};

pub struct Review {
    pub line: WorkRef,
    pub settings: CommandSettings,
    pub driver: Driver,
    /// What the implementer was asked, and what it said.
    pub brief: String,
    pub summary: String,
    /// The workflow's own words for the reviewer.
    pub guidance: Option<String>,
    /// What went wrong when a reviewer was last asked.
    pub no_verdict: Option<String>,
    pub work: Option<CapturedWork>,
    /// What to look at when the task changed nothing.
    pub tip: CommitId,
}

impl Review {
    /// A reviewer that crashes, rambles or edits gives a failure, and never a verdict.
    pub async fn run(
        self,
        resources: &RunResources,
        channel: JobChannel,
    ) -> Result<Verdict, JobError> {
        let mut context = JobContext {
            resources,
            settings: &self.settings,
            channel,
        };
        let (start, commit) = self
            .work
            .as_ref()
            .map_or((&self.tip, &self.tip), |work| (&work.start, &work.commit));
        let tree = resources.repo.tree_of(commit)?;
        let diff = resources.repo.patch(start.as_str(), commit.as_str())?;
        let mut worktree = context.lease(Some(&self.line), &tree)?;
        context
            .prepare(&mut worktree, Some(&self.line), start, &tree)
            .await?;

        context.emit(JobEvent::Step(Step::Review));
        let brief = review_brief(&self.brief, self.guidance.as_deref(), &self.summary, &diff);
        let call = Call {
            driver: &self.driver,
            brief: &brief,
            feedback: Vec::from_iter(
                self.no_verdict
                    .iter()
                    .map(|why| format!("This work has been put to review before, and {why}")),
            ),
            resume: None,
            model: None,
            allowed: &[],
            readonly: true,
        };
        worktree.begin_checks()?;
        let root = worktree.path();
        let said = context.call(call, root, root, context.deadline()).await;
        let edits = worktree.undo_checks()?;
        let no_verdict = |why: String| {
            JobError::failed(
                FailureKind::Review,
                format!("the reviewer gave no verdict: {why}"),
            )
        };
        let said = said.map_err(|job_error| match job_error {
            JobError::Failed(failure) => no_verdict(failure.message),
            other => other,
        })?;
        if !edits.is_empty() {
            return Err(no_verdict(format!(
                "it edited {}, which was undone",
                listing(edits.iter().map(|edit| &edit.path))
            )));
        }
        // Some programs echo their brief, in which the workflow may show a verdict as an example.
        let own_words = said.answer.summary.replace(brief.trim_end(), "");
        let verdict = agent::verdict(&own_words).map_err(no_verdict)?;
        if verdict.passes() {
            worktree.release();
        }
        Ok(verdict)
    }
}
