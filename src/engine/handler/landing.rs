//! A landing: stage the commits here, have a job run the gate on them, and move the branch here.

use std::slice;
use std::sync::Arc;

use super::{JobHandler, Result};
use crate::branch::{Branch, BranchHead, Candidate};
use crate::job::{Ack, JobError, JobRequest};
use crate::model::{Failure, FailureKind, TaskId};
use crate::process::Controls;
use crate::run::{JobResult, JobUpdate, LandResult, Landing};

struct Lander<'a> {
    handler: &'a Arc<JobHandler>,
    gate: &'a JobRequest,
    controls: &'a mut Controls,
    branch: Branch,
    head: BranchHead,
    results: Vec<LandResult>,
}

impl JobHandler {
    pub(super) fn land(
        self: &Arc<Self>,
        gate: &JobRequest,
        mut landing: Landing,
        controls: &mut Controls,
    ) -> JobResult {
        for candidate in &mut landing.candidates {
            candidate.subject = self.project.masker.mask(&candidate.subject).into();
        }
        let branch = self.project.branch_named(landing.branch.as_deref());
        let mut lander = Lander {
            handler: self,
            gate,
            controls,
            branch,
            head: landing.head,
            results: Vec::new(),
        };
        let error = lander.land(&landing.candidates).err();
        JobResult::Landed {
            head: lander.head,
            results: lander.results,
            error,
        }
    }

    /// Gives the gate's failure, if it fails. `tasks` are those whose work it judges.
    pub(super) fn gate(
        self: &Arc<Self>,
        request: JobRequest,
        tasks: Vec<TaskId>,
        controls: &mut Controls,
    ) -> Result<Option<Failure>> {
        if self.project.workflow().gate.is_empty() {
            return Ok(None);
        }
        let failure = match self.run_job(request, controls, |_| Ok(Ack::default())) {
            Ok(()) => None,
            // Setup passed on the start, so its failure here is the work's doing too.
            Err(JobError::Failed(failure)) if failure.kind != FailureKind::System => {
                Some(Failure::new(FailureKind::Gate, failure.message))
            }
            Err(other) => return Err(other),
        };
        self.update(JobUpdate::Gated {
            tasks,
            passed: failure.is_none(),
        });
        Ok(failure)
    }
}

impl Lander<'_> {
    /// Lands all together, and if the gate fails, one at a time to find out which is at fault.
    fn land(&mut self, candidates: &[Candidate]) -> Result<()> {
        match (self.land_together(candidates)?, candidates) {
            (None, _) => {}
            (Some(failure), [_]) => self.results.push(LandResult::FailedGate(failure)),
            (Some(_), _) => candidates
                .iter()
                .try_for_each(|it| self.land(slice::from_ref(it)))?,
        }
        Ok(())
    }

    /// Gives the gate's failure, and then nothing has landed.
    fn land_together(&mut self, candidates: &[Candidate]) -> Result<Option<Failure>> {
        loop {
            self.head = self.branch.catch_up(&self.head)?;
            let staged = self.branch.stage(&self.head.commit, candidates)?;
            if staged.tip != self.head.commit {
                let landing = candidates
                    .iter()
                    .zip(&staged.commits)
                    .filter(|(_, commit)| commit.is_some());
                let tasks = landing.map(|(it, _)| it.task.clone()).collect();
                let mut request = self.gate.clone();
                request.checkout.start = staged.tip.clone();
                if let Some(failure) = self.handler.gate(request, tasks, self.controls)? {
                    return Ok(Some(failure));
                }
                // If a person has just committed, the tree that passed is not the one that would land.
                let Some(advanced) = self.branch.advance(&self.head, staged.tip)? else {
                    continue;
                };
                self.head = advanced;
            }
            let results = staged.commits.into_iter();
            self.results
                .extend(results.map(|it| it.map_or(LandResult::Stale, LandResult::Landed)));
            return Ok(None);
        }
    }
}
