//! Pure: which task may go next, and what becomes of a task when a job ends.

mod batches;
mod job_needs;
mod landings;
mod machine;
mod queue;
mod rate_limits;
mod readiness;
mod scheduler;
mod slots;
mod start_record;
#[cfg(test)]
mod tests;

pub use job_needs::{Batch, JobNeeds, Resource, next_agent};
pub use landings::LandRequest;
pub use machine::{AttemptCounts, NextAction, OrderRefusal, TaskMachine};
pub use rate_limits::{BackOff, RateLimits};
pub use scheduler::{Allowed, Scheduler, SchedulerSettings, SchedulerStep};
pub use start_record::RecordStart;
