//! One attempt, from the lease to the last check.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::bench::Bench;
use super::carry::{Strays, carry, share_out};
use super::checks::check_output;
use super::work::{Said, with_denials};
use super::{Errand, Halt, Link, Member, News, Passed, Site};
use crate::agent::Driver;
use crate::git::{Capture, IgnoredFiles, Worktree};
use crate::graph::Instructions;
use crate::model::{Activity, Answer, CommitId, Failure, FailureKind, Purpose, Session, Work};
use crate::workflow::{Isolation, TaskSpec};

pub struct Attempt {
    pub members: Vec<Member>,
    pub spec: Arc<TaskSpec>,
    pub instructions: Instructions,
    pub errand: Errand,
    pub purpose: Purpose,
    /// The commit to work on.
    pub onto: CommitId,
    /// With an answer, the work has been done and only the checks are left.
    pub answer: Option<Answer>,
    pub driver: Option<Driver>,
    pub model: Option<String>,
    pub session: Option<Session>,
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
    pub async fn run(self, site: &Site, link: Link) -> Result<Passed, Halt> {
        let mut bench = Bench {
            site,
            errand: &self.errand,
            link,
        };
        if self.spec.isolation == Isolation::Shared {
            return self.in_checkout(&mut bench).await;
        }
        let mut worktree =
            bench.lease(Some(&self.members[0].line), &site.repo.tree_of(&self.onto)?)?;
        let passed = self.in_worktree(&mut bench, &mut worktree).await?;
        let may_come_back =
            self.spec.review.is_some() || self.spec.approve || passed.members[0].is_err();
        if !may_come_back {
            worktree.release();
        }
        Ok(passed)
    }

    async fn in_checkout(&self, bench: &mut Bench<'_>) -> Result<Passed, Halt> {
        let root = bench.site.repo.root();
        let mut answer = match self.answer.clone() {
            Some(answer) => answer,
            None => bench.work(self, root, Vec::new()).await?.answer,
        };
        if !self.instructions.verify.is_empty() {
            bench.checkpoint(&answer).await?;
        }
        self.read_output(&mut answer)?;
        bench
            .verify(
                FailureKind::Verify,
                &self.instructions.verify,
                &bench.working_folder(root)?,
            )
            .await?;
        let works = if self.spec.save.is_some() {
            let tree = bench.site.repo.tree_of(&self.onto)?;
            self.add_document(bench, &tree, &answer)?.1
        } else {
            vec![None; self.members.len()]
        };
        let shortfalls = self.shortfalls(&[], &answer, self.errand.log.masker());
        Ok(Passed {
            answer,
            members: unless_short(works, shortfalls),
            seen: None,
        })
    }

    async fn in_worktree(
        &self,
        bench: &mut Bench<'_>,
        worktree: &mut Worktree,
    ) -> Result<Passed, Halt> {
        let repo = &bench.site.repo;
        let strays = if self.answer.is_some() {
            Strays::Keep
        } else {
            Strays::Undo
        };
        let edited = self.edited_document(repo)?;
        if let Some(answer) = &edited {
            bench.checkpoint(answer).await?;
        }
        let carried = carry(repo, &self.members, &self.onto, strays)?;
        if self.answer.is_some() {
            carried.require_whole()?;
        }
        bench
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
            None => match bench.work(self, worktree.path(), carried.notes()).await {
                Ok(said) => bench.checkpoint(&said.answer).await.map(|()| said),
                halted => halted,
            },
        };
        // However it ended, what it wrote is saved first.
        bench.tell(News::Step(Activity::Capture));
        let capture = worktree.capture()?;
        let works = share_out(repo, &self.members, &self.onto, &capture.tree)?;
        bench.tell(News::Captured(works.clone()));
        let Said { answer, denied } = said?;
        let checked = self
            .check(
                bench,
                worktree,
                Done {
                    answer,
                    capture,
                    works,
                    ignored,
                },
            )
            .await;
        checked.map_err(|halt| match halt {
            Halt::Failed(Failure { kind, message }) => {
                Halt::failed(kind, with_denials(message, &denied))
            }
            other => other,
        })
    }

    async fn check(
        &self,
        bench: &mut Bench<'_>,
        worktree: &mut Worktree,
        done: Done,
    ) -> Result<Passed, Halt> {
        let Done {
            mut answer,
            capture,
            mut works,
            ignored,
        } = done;
        let repo = &bench.site.repo;
        let changes = repo.diff(&repo.tree_of(&self.onto)?, &capture.tree)?;
        bench.check_scope(&self.members, &capture, &changes)?;
        bench.check_ignored(self, worktree, &ignored)?;
        let shortfalls = self.shortfalls(&changes, &answer, self.errand.log.masker());
        if let Some(failure) = &shortfalls[0]
            && shortfalls.iter().all(|it| it.as_ref() == Some(failure))
        {
            return Err(Halt::Failed(failure.clone()));
        }
        self.read_output(&mut answer)?;
        if self.writes_document() {
            let whole;
            (whole, works) = self.add_document(bench, &capture.tree, &answer)?;
            bench.tell(News::Captured(works.clone()));
            worktree.replace_files(&whole)?;
        }
        bench
            .verify_in(worktree, FailureKind::Verify, &self.instructions.verify)
            .await?;
        Ok(Passed {
            answer,
            members: unless_short(works, shortfalls),
            seen: Some(self.onto.clone()),
        })
    }

    /// A result that is only checked or landed again keeps the output that it had.
    fn read_output(&self, answer: &mut Answer) -> Result<(), Halt> {
        if self.purpose == Purpose::Work {
            check_output(self, answer)
        } else {
            Ok(())
        }
    }
}

fn unless_short(
    works: Vec<Option<Work>>,
    shortfalls: Vec<Option<Failure>>,
) -> Vec<Result<Option<Work>, Failure>> {
    (shortfalls.into_iter().zip(works))
        .map(|(shortfall, work)| shortfall.map_or(Ok(work), Err))
        .collect()
}

/// Work that has been done and captured.
struct Done {
    answer: Answer,
    capture: Capture,
    works: Vec<Option<Work>>,
    /// For each member, the ignored files that it owned before the work.
    ignored: Vec<IgnoredFiles>,
}

impl Bench<'_> {
    async fn checkpoint(&self, answer: &Answer) -> Result<(), Halt> {
        let (saved, wait) = oneshot::channel();
        self.tell(News::Answered(answer.clone(), saved));
        wait.await.map_err(|_| Halt::Stopped)
    }
}
