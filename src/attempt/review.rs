//! A second agent's judgement of one tree.

use super::bench::Bench;
use super::work::Call;
use super::{Errand, Halt, Link, News, Site};
use crate::agent::{self, Driver};
use crate::git::Line;
use crate::graph::review_brief;
use crate::model::{Activity, CommitId, FailureKind, Verdict, Work, listing};

pub struct Review {
    pub line: Line,
    pub errand: Errand,
    pub driver: Driver,
    /// What the implementer was asked, and what it said.
    pub brief: String,
    pub summary: String,
    /// The workflow's own words for the reviewer.
    pub guidance: Option<String>,
    /// What went wrong when a reviewer was last asked.
    pub no_verdict: Option<String>,
    pub work: Option<Work>,
    /// What to look at when the task changed nothing.
    pub tip: CommitId,
}

impl Review {
    /// A reviewer that crashes, rambles or edits gives a failure, and never a verdict.
    pub async fn run(self, site: &Site, link: Link) -> Result<Verdict, Halt> {
        let mut bench = Bench {
            site,
            errand: &self.errand,
            link,
        };
        let (start, commit) = self
            .work
            .as_ref()
            .map_or((&self.tip, &self.tip), |work| (&work.start, &work.commit));
        let tree = site.repo.tree_of(commit)?;
        let diff = site.repo.patch(start.as_str(), commit.as_str())?;
        let mut worktree = bench.lease(Some(&self.line), &tree)?;
        bench
            .prepare(&mut worktree, Some(&self.line), start, &tree)
            .await?;

        bench.tell(News::Step(Activity::Review));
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
        let said = bench.call(call, root, root, bench.deadline()).await;
        let edits = worktree.undo_checks()?;
        let no_verdict = |why: String| {
            Halt::failed(
                FailureKind::Review,
                format!("the reviewer gave no verdict: {why}"),
            )
        };
        let said = said.map_err(|halt| match halt {
            Halt::Failed(failure) => no_verdict(failure.message),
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
