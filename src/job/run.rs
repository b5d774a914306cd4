//! One attempt, from the lease to the last check.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::carry::{Strays, carry, share_out};
use super::checks::check_output;
use super::context::JobContext;
use super::work::{Said, with_denials};
use super::{CommandSettings, JobChannel, JobError, JobEvent, Member, Passed, RunResources};
use crate::agent::Driver;
use crate::graph::Instructions;
use crate::model::{
    AgentSession, Answer, CapturedWork, CommitId, Failure, FailureKind, Step, WorkPurpose,
};
use crate::workflow::{Isolation, TaskSpec};
use crate::worktree::{Capture, IgnoredFiles, Worktree};

pub struct Attempt {
    pub members: Vec<Member>,
    pub spec: Arc<TaskSpec>,
    pub instructions: Instructions,
    pub settings: CommandSettings,
    pub purpose: WorkPurpose,
    /// The commit to work on.
    pub onto: CommitId,
    /// With an answer, the work has been done and only the checks are left.
    pub answer: Option<Answer>,
    pub driver: Option<Driver>,
    pub model: Option<String>,
    pub session: Option<AgentSession>,
    pub feedback: Vec<String>,
    pub emptiness: Emptiness,
    pub is_final_review: bool,
}

/// Whether it may end without a change.
#[derive(Clone, Copy, PartialEq)]
pub enum Emptiness {
    Allowed,
    NeedsReason,
}

impl Attempt {
    pub async fn run(
        self,
        resources: &RunResources,
        channel: JobChannel,
    ) -> Result<Passed, JobError> {
        let mut context = JobContext {
            resources,
            settings: &self.settings,
            channel,
        };
        if self.spec.isolation == Isolation::Shared {
            return self.in_checkout(&mut context).await;
        }
        let mut worktree = context.lease(
            Some(&self.members[0].line),
            &resources.repo.tree_of(&self.onto)?,
        )?;
        let passed = self.in_worktree(&mut context, &mut worktree).await?;
        let may_come_back =
            self.spec.review.is_some() || self.spec.approve || passed.members[0].is_err();
        if !may_come_back {
            worktree.release();
        }
        Ok(passed)
    }

    async fn in_checkout(&self, context: &mut JobContext<'_>) -> Result<Passed, JobError> {
        let root = context.resources.repo.root();
        let mut answer = match self.answer.clone() {
            Some(answer) => answer,
            None => context.work(self, root, Vec::new()).await?.answer,
        };
        if !self.instructions.verify.is_empty() {
            context.checkpoint(&answer).await?;
        }
        self.read_output(&mut answer)?;
        context
            .verify(
                FailureKind::Verify,
                &self.instructions.verify,
                &context.working_folder(root)?,
            )
            .await?;
        let works = if self.spec.save.is_some() {
            let tree = context.resources.repo.tree_of(&self.onto)?;
            self.add_document(context, &tree, &answer)?.1
        } else {
            vec![None; self.members.len()]
        };
        let shortfalls = self.shortfalls(&[], &answer, self.settings.log.masker());
        Ok(Passed {
            answer,
            members: unless_short(works, shortfalls),
            seen: None,
        })
    }

    async fn in_worktree(
        &self,
        context: &mut JobContext<'_>,
        worktree: &mut Worktree,
    ) -> Result<Passed, JobError> {
        let repo = &context.resources.repo;
        let strays = if self.answer.is_some() {
            Strays::Keep
        } else {
            Strays::Undo
        };
        let edited = self.edited_document(repo)?;
        if let Some(answer) = &edited {
            context.checkpoint(answer).await?;
        }
        let carried = carry(repo, &self.members, &self.onto, strays)?;
        if self.answer.is_some() {
            carried.require_whole()?;
        }
        context
            .prepare(
                worktree,
                Some(&self.members[0].line),
                &self.onto,
                &carried.tree,
            )
            .await?;

        let owned = self
            .members
            .iter()
            .map(|it| worktree.ignored_files(it.scope.owns()));
        let ignored = owned.collect::<Result<Vec<_>, _>>()?;
        worktree.begin_work()?;
        let said = match edited.or_else(|| self.answer.clone()) {
            Some(answer) => Ok(Said {
                answer,
                denied: Vec::new(),
            }),
            None => match context.work(self, worktree.path(), carried.notes()).await {
                Ok(said) => context.checkpoint(&said.answer).await.map(|()| said),
                halted => halted,
            },
        };
        // However it ended, what it wrote is saved first.
        context.emit(JobEvent::Step(Step::Capture));
        let capture = worktree.capture()?;
        let works = share_out(repo, &self.members, &self.onto, &capture.tree)?;
        context.emit(JobEvent::Captured(works.clone()));
        let Said { answer, denied } = said?;
        let checked = self
            .check(
                context,
                worktree,
                Done {
                    answer,
                    capture,
                    works,
                    ignored,
                },
            )
            .await;
        checked.map_err(|job_error| match job_error {
            JobError::Failed(Failure { kind, message }) => {
                JobError::failed(kind, with_denials(message, &denied))
            }
            other => other,
        })
    }

    async fn check(
        &self,
        context: &mut JobContext<'_>,
        worktree: &mut Worktree,
        done: Done,
    ) -> Result<Passed, JobError> {
        let Done {
            mut answer,
            capture,
            mut works,
            ignored,
        } = done;
        let repo = &context.resources.repo;
        let changes = repo.diff(&repo.tree_of(&self.onto)?, &capture.tree)?;
        context.check_scope(&self.members, &capture, &changes)?;
        context.check_ignored(self, worktree, &ignored)?;
        let shortfalls = self.shortfalls(&changes, &answer, self.settings.log.masker());
        if let Some(failure) = &shortfalls[0]
            && shortfalls.iter().all(|it| it.as_ref() == Some(failure))
        {
            return Err(JobError::Failed(failure.clone()));
        }
        self.read_output(&mut answer)?;
        if self.writes_document() {
            let whole;
            (whole, works) = self.add_document(context, &capture.tree, &answer)?;
            context.emit(JobEvent::Captured(works.clone()));
            worktree.replace_files(&whole)?;
        }
        context
            .verify_in(worktree, FailureKind::Verify, &self.instructions.verify)
            .await?;
        Ok(Passed {
            answer,
            members: unless_short(works, shortfalls),
            seen: Some(self.onto.clone()),
        })
    }

    /// A result that is only checked or landed again keeps the output that it had.
    fn read_output(&self, answer: &mut Answer) -> Result<(), JobError> {
        if self.purpose == WorkPurpose::Work {
            check_output(self, answer)
        } else {
            Ok(())
        }
    }
}

fn unless_short(
    works: Vec<Option<CapturedWork>>,
    shortfalls: Vec<Option<Failure>>,
) -> Vec<Result<Option<CapturedWork>, Failure>> {
    (shortfalls.into_iter().zip(works))
        .map(|(shortfall, work)| shortfall.map_or(Ok(work), Err))
        .collect()
}

/// Work that has been done and captured.
struct Done {
    answer: Answer,
    capture: Capture,
    works: Vec<Option<CapturedWork>>,
    /// For each member, the ignored files that it owned before the work.
    ignored: Vec<IgnoredFiles>,
}

impl JobContext<'_> {
    async fn checkpoint(&self, answer: &Answer) -> Result<(), JobError> {
        let (saved, wait) = oneshot::channel();
        self.emit(JobEvent::Answered(answer.clone(), saved));
        wait.await.map_err(|_| JobError::Stopped)
    }
}
