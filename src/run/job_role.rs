//! A job as the coordinator hands it to the engine: the worker's request, and what only the
//! coordinator's side may know or do.

use std::sync::Arc;

use crate::branch::{BranchHead, Candidate};
use crate::graph::Scope;
use crate::job::{JobError, JobRequest};
use crate::model::{Answer, CapturedWork, CommitId, Failure, Verdict, WorkPurpose, WorkRef};
use crate::workflow::TaskSpec;

pub struct JobWithRole {
    /// The engine fills in what takes git to know, such as the tree with the task's saved work.
    pub request: JobRequest,
    pub role: JobRole,
}

pub enum JobRole {
    Attempt(AttemptRules),
    Review(ReviewSubject),
    /// The request is the gate, which runs on each tree that is staged.
    Landing(Landing),
    /// The gate on the tree that the run starts from, so that a later failure is the work's.
    StartGate,
    Prewarm,
}

/// How an attempt's work is saved and judged.
pub struct AttemptRules {
    /// There are several only in a batch, which the first one leads.
    pub members: Vec<AttemptTask>,
    pub spec: Arc<TaskSpec>,
    pub purpose: WorkPurpose,
    /// The revision that a reader looks at, in place of the branch.
    pub at: Option<String>,
    /// With an answer, the work is done and only the checks are left.
    pub answer: Option<Answer>,
    /// It must change a file, or give a reason after `NO-CHANGE:`.
    pub must_change: bool,
    pub is_final_review: bool,
}

/// One of the tasks of an attempt.
#[derive(Clone)]
pub struct AttemptTask {
    pub work_ref: WorkRef,
    pub scope: Scope,
    /// The work that its record has. It is what to start from while the ref has no capture.
    pub recorded_work: Option<CapturedWork>,
}

/// What a reviewer is shown, besides the task's brief.
pub struct ReviewSubject {
    pub summary: String,
    pub work: Option<CapturedWork>,
    pub at: Option<String>,
    /// The workflow's own words for the reviewer.
    pub instructions: Option<String>,
}

pub struct Landing {
    /// A task's own, or `None` for the result branch.
    pub branch: Option<String>,
    pub head: BranchHead,
    pub candidates: Vec<Candidate>,
}

/// How a job reached its goal.
pub enum JobResult {
    Passed {
        answer: Answer,
        /// Each member's work, or why that member alone is not finished.
        members: Vec<Result<Option<CapturedWork>, Failure>>,
        /// The commit that it worked on, unless that was the user's checkout.
        seen: Option<CommitId>,
    },
    Reviewed(Verdict),
    Landed {
        head: BranchHead,
        /// In the candidates' order. There are fewer when `error` cut the landing short.
        results: Vec<LandResult>,
        error: Option<JobError>,
    },
    /// Why the gate fails on the start, if it does.
    StartChecked(Option<Failure>),
    Prewarmed,
}

#[derive(Debug, Clone)]
pub enum LandResult {
    Landed(CommitId),
    /// A file that the work changed has changed on the branch since the work started.
    Stale,
    /// The gate fails with the work, and passes without it.
    FailedGate(Failure),
}
