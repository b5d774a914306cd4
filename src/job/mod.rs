//! Jobs: an attempt at a task, a review, a landing.
//!
//! A job takes controls in, sends [`JobEvent`] out and ends with a report. It touches neither the store
//! nor the terminal. It has a thread of its own, and may block on git.

mod carry;
mod checks;
mod completion;
mod context;
mod document;
mod events;
mod landing;
mod prewarm;
mod review;
mod run;
mod work;

pub use carry::{Member, split};
pub use context::{CommandSettings, JobChannel, RunResources};
pub use events::{JobError, JobEvent, Passed};
pub use landing::{LandResult, Landing, LandingReport, check_start};
pub use prewarm::Prewarm;
pub use review::Review;
pub use run::{Attempt, Emptiness};
