//! Pure: the coordinator of a run, its scheduler and each task's state machine.
//!
//! Nothing here reads a clock, git or the database, or prints. [`Coordinator::handle`] takes an
//! [`Input`] and gives the [`Effect`]s that follow from it, and the engine performs those.

mod coordinator;
mod effect;
mod job_role;
mod machine;
mod rate_limits;
mod record_builder;
mod scheduler;
#[cfg(test)]
mod tests;

pub use coordinator::{Coordinator, RunSettings};
pub use effect::{Effect, GitAnswer, GitRequest, Input, JobId, JobUpdate, RunEnd, UnfinishedWork};
pub use job_role::{
    AttemptRules, AttemptTask, JobResult, JobRole, JobWithRole, LandResult, Landing, ReviewSubject,
};
pub use machine::{OrderRefusal, check_order};
pub use rate_limits::{BackOff, RateLimits};
