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
mod report;
mod revert;
mod run;
mod settle;
mod staleness;
mod status;
mod waits;
mod warnings;

pub use clean::{Cleaned, Kept, clean};
pub use doctor::{Finding, Health, examine};
pub use error::{Error, Result};
pub use lock::RunLock;
pub use merge::MergePreview;
pub use orders::Delivery;
pub use planned::{Choice, Planned};
pub use preflight::Preflight;
pub use project::{Memory, Place, Project, find_base};
pub use report::{Account, Changes, Report, RunSummary, TaskReport};
pub use revert::RevertPreview;
pub use run::{Observer, Options};
pub use status::{Status, TaskStatus};
