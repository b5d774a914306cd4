//! Gathers the facts, holds the run lock and carries out what the pure layers decide.

mod clean;
mod diffs;
mod doctor;
mod error;
mod gather;
mod lock;
mod merge;
mod orders;
mod planned;
mod preflight;
mod project;
mod record_inputs;
mod report;
mod revert;
mod run;
mod staleness;
mod status;
mod waits;
mod warnings;

pub(crate) use clean::saver;
pub use clean::{CleanedWorktree, KeptBecause, clean};
pub use doctor::{DoctorFinding, Health, examine};
pub use error::{Error, Result};
pub use lock::RunLock;
pub use merge::MergePreview;
pub use orders::Delivery;
pub use planned::{PlanOptions, PreparedPlan};
pub use preflight::Preflight;
pub use project::{Project, RememberedArgs, WorkflowArgs, find_base};
pub use report::{Changes, Report, RunSummary, TaskOutcome, TaskReport};
pub use revert::RevertPreview;
pub use run::{ApplyOptions, Observer};
pub use status::{Status, TaskStatus};
