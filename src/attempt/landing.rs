//! Landing the results that wait, through the gate.

use super::bench::Bench;
use super::{Errand, Halt, Link, News, Site};
use crate::branch::{Branch, Candidate, Head};
use crate::model::{CommitId, Failure, FailureKind, TaskId};

pub struct Landing {
    pub branch: Branch,
    pub head: Head,
    pub candidates: Vec<Candidate>,
    pub gate: Vec<String>,
    pub errand: Errand,
}

#[derive(Debug, Clone)]
pub enum Fate {
    Landed(CommitId),
    /// A file that it changed has changed on the branch since it started.
    Stale,
    /// The gate fails with it and passes without.
    Broke(Failure),
}

pub struct LandingReport {
    pub head: Head,
    /// In the candidates' order. There are fewer when the job was halted.
    pub fates: Vec<Fate>,
    pub halt: Option<Halt>,
}

impl Landing {
    pub async fn run(self, site: &Site, link: Link) -> LandingReport {
        let mut bench = Bench {
            site,
            errand: &self.errand,
            link,
        };
        let mut report = LandingReport {
            head: self.head.clone(),
            fates: Vec::new(),
            halt: None,
        };
        report.halt = self.land_all(&mut bench, &mut report).await.err();
        report
    }

    /// All together, and if the gate fails, one at a time to find out which is at fault.
    async fn land_all(
        &self,
        bench: &mut Bench<'_>,
        report: &mut LandingReport,
    ) -> Result<(), Halt> {
        let all: Vec<&Candidate> = self.candidates.iter().collect();
        match self.land(bench, &mut report.head, &all).await? {
            Ok(fates) => report.fates = fates,
            Err(failure) if all.len() == 1 => report.fates.push(Fate::Broke(failure)),
            Err(_) => {
                for candidate in all {
                    let landed = self.land(bench, &mut report.head, &[candidate]).await?;
                    report
                        .fates
                        .extend(landed.unwrap_or_else(|failure| vec![Fate::Broke(failure)]));
                }
            }
        }
        Ok(())
    }

    async fn land(
        &self,
        bench: &mut Bench<'_>,
        head: &mut Head,
        candidates: &[&Candidate],
    ) -> Result<Result<Vec<Fate>, Failure>, Halt> {
        loop {
            *head = self.branch.catch_up(head)?;
            let staged = self.branch.stage(&head.commit, candidates)?;
            let fates = staged
                .commits
                .iter()
                .map(|commit| commit.clone().map_or(Fate::Stale, Fate::Landed))
                .collect();
            if staged.tip == head.commit {
                return Ok(Ok(fates));
            }
            let tasks = candidates
                .iter()
                .zip(&staged.commits)
                .filter(|(_, commit)| commit.is_some());
            let tasks = tasks.map(|(candidate, _)| candidate.task.clone()).collect();
            if let Some(failure) = bench.gate(&self.gate, &staged.tip, tasks).await? {
                return Ok(Err(failure));
            }
            // If a person has just committed, the tree that passed is not the one that would land.
            if let Some(advanced) = self.branch.advance(head, staged.tip)? {
                *head = advanced;
                return Ok(Ok(fates));
            }
        }
    }
}

/// Runs the gate where work will start, so that a later failure can be blamed on the work.
pub async fn check_start(
    site: &Site,
    link: Link,
    errand: &Errand,
    gate: &[String],
    start: &CommitId,
) -> Result<Option<Failure>, Halt> {
    Bench { site, errand, link }
        .gate(gate, start, Vec::new())
        .await
}

impl Bench<'_> {
    async fn gate(
        &mut self,
        commands: &[String],
        commit: &CommitId,
        tasks: Vec<TaskId>,
    ) -> Result<Option<Failure>, Halt> {
        if commands.is_empty() {
            return Ok(None);
        }
        let tree = self.site.repo.tree_of(commit)?;
        let mut worktree = self.lease(None, &tree)?;
        let judged = async {
            self.prepare(&mut worktree, None, commit, &tree).await?;
            self.verify_in(&mut worktree, FailureKind::Gate, commands)
                .await
        };
        let failure = match judged.await {
            Ok(()) => None,
            // Setup passed on the start, so its failure here is the work's doing too.
            Err(Halt::Failed(failure)) if failure.kind != FailureKind::System => {
                Some(Failure::new(FailureKind::Gate, failure.message))
            }
            Err(other) => return Err(other),
        };
        self.tell(News::Gated {
            tasks,
            passed: failure.is_none(),
        });
        Ok(failure)
    }
}
