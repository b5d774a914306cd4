//! Landing the results that wait, through the gate.

use super::context::JobContext;
use super::{CommandSettings, JobChannel, JobError, JobEvent, RunResources};
use crate::branch::{Branch, BranchHead, Candidate};
use crate::model::{CommitId, Failure, FailureKind, TaskId};

pub struct Landing {
    pub branch: Branch,
    pub head: BranchHead,
    pub candidates: Vec<Candidate>,
    pub gate: Vec<String>,
    pub settings: CommandSettings,
}

#[derive(Debug, Clone)]
pub enum LandResult {
    Landed(CommitId),
    /// A file that it changed has changed on the branch since it started.
    Stale,
    /// The gate fails with it and passes without.
    Broke(Failure),
}

pub struct LandingReport {
    pub head: BranchHead,
    /// In the candidates' order. There are fewer when the job was halted.
    pub land_results: Vec<LandResult>,
    pub job_error: Option<JobError>,
}

impl Landing {
    pub async fn run(self, resources: &RunResources, channel: JobChannel) -> LandingReport {
        let mut context = JobContext {
            resources,
            settings: &self.settings,
            channel,
        };
        let mut report = LandingReport {
            head: self.head.clone(),
            land_results: Vec::new(),
            job_error: None,
        };
        report.job_error = self.land_all(&mut context, &mut report).await.err();
        report
    }

    /// All together, and if the gate fails, one at a time to find out which is at fault.
    async fn land_all(
        &self,
        context: &mut JobContext<'_>,
        report: &mut LandingReport,
    ) -> Result<(), JobError> {
        let all: Vec<&Candidate> = self.candidates.iter().collect();
        match self.land(context, &mut report.head, &all).await? {
            Ok(land_results) => report.land_results = land_results,
            Err(failure) if all.len() == 1 => report.land_results.push(LandResult::Broke(failure)),
            Err(_) => {
                for candidate in all {
                    let landed = self.land(context, &mut report.head, &[candidate]).await?;
                    report
                        .land_results
                        .extend(landed.unwrap_or_else(|failure| vec![LandResult::Broke(failure)]));
                }
            }
        }
        Ok(())
    }

    async fn land(
        &self,
        context: &mut JobContext<'_>,
        head: &mut BranchHead,
        candidates: &[&Candidate],
    ) -> Result<Result<Vec<LandResult>, Failure>, JobError> {
        loop {
            *head = self.branch.catch_up(head)?;
            let staged = self.branch.stage(&head.commit, candidates)?;
            let land_results = staged
                .commits
                .iter()
                .map(|commit| commit.clone().map_or(LandResult::Stale, LandResult::Landed))
                .collect();
            if staged.tip == head.commit {
                return Ok(Ok(land_results));
            }
            let tasks = candidates
                .iter()
                .zip(&staged.commits)
                .filter(|(_, commit)| commit.is_some());
            let tasks = tasks.map(|(candidate, _)| candidate.task.clone()).collect();
            if let Some(failure) = context.gate(&self.gate, &staged.tip, tasks).await? {
                return Ok(Err(failure));
            }
            // If a person has just committed, the tree that passed is not the one that would land.
            if let Some(advanced) = self.branch.advance(head, staged.tip)? {
                *head = advanced;
                return Ok(Ok(land_results));
            }
        }
    }
}

/// Runs the gate where work will start, so that a later failure can be blamed on the work.
pub async fn check_start(
    resources: &RunResources,
    channel: JobChannel,
    settings: &CommandSettings,
    gate: &[String],
    start: &CommitId,
) -> Result<Option<Failure>, JobError> {
    JobContext {
        resources,
        settings,
        channel,
    }
    .gate(gate, start, Vec::new())
    .await
}

impl JobContext<'_> {
    async fn gate(
        &mut self,
        commands: &[String],
        commit: &CommitId,
        tasks: Vec<TaskId>,
    ) -> Result<Option<Failure>, JobError> {
        if commands.is_empty() {
            return Ok(None);
        }
        let tree = self.resources.repo.tree_of(commit)?;
        let mut worktree = self.lease(None, &tree)?;
        let judged = async {
            self.prepare(&mut worktree, None, commit, &tree).await?;
            self.verify_in(&mut worktree, FailureKind::Gate, commands)
                .await
        };
        let failure = match judged.await {
            Ok(()) => None,
            // Setup passed on the start, so its failure here is the work's doing too.
            Err(JobError::Failed(failure)) if failure.kind != FailureKind::System => {
                Some(Failure::new(FailureKind::Gate, failure.message))
            }
            Err(other) => return Err(other),
        };
        self.emit(JobEvent::Gated {
            tasks,
            passed: failure.is_none(),
        });
        Ok(failure)
    }
}
