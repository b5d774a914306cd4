//! The library's public face. Open a [`Project`], and plan, apply, steer, read or merge its work.
//!
//! The engine gathers the facts, holds the run lock, and performs what the pure layers decide. It
//! never prints, and takes over no signal and no async runtime of its caller's. Its calls block.

mod apply;
mod clean;
mod diffs;
mod doctor;
mod error;
mod gather;
mod handler;
pub mod json;
mod lock;
mod logs;
mod merge;
mod orders;
mod planned;
mod preflight;
mod project;
mod record_inputs;
mod report;
mod revert;
mod staleness;
mod status;
mod waits;
mod warnings;

pub use crate::branch::MergeOutcome;
pub use crate::git::Repo;
pub use crate::job::{
    Ack, EventHandler, JobError, JobEvent, JobKind, JobRequest, LocalWorker, Worker,
};
pub use crate::plan::Action;
pub use crate::process::{Control, Controls};
pub use apply::{ApplyOptions, Observer, RunHandle};
pub use clean::{CleanedWorktree, KeptBecause, clean};
pub use doctor::{DoctorFinding, Health, examine};
pub use error::{Error, Result};
pub(crate) use handler::saving_handler;
pub use lock::RunLock;
pub use logs::LogReader;
pub use merge::MergePreview;
pub use orders::{Delivery, OrderOutcome};
pub use planned::{PlanOptions, PreparedPlan, TaskInstructions};
pub use preflight::Preflight;
pub use project::{Project, RememberedArgs, WorkflowArgs, find_base};
pub use report::{Report, RunSummary, TaskOutcome, TaskReport};
pub use revert::RevertPreview;
pub use status::{Status, TaskStatus};
