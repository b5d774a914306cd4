//! Jobs: an attempt at a task, a review, a landing.
//!
//! A job takes controls in, sends [`News`] out and ends with a report. It touches neither the store
//! nor the terminal. It has a thread of its own, and may block on git.

mod bench;
mod carry;
mod checks;
mod completion;
mod document;
mod landing;
mod report;
mod review;
mod run;
mod spares;
mod work;

pub use bench::{Errand, Link, Site};
pub use carry::{Member, split};
pub use landing::{Fate, Landing, LandingReport, check_start};
pub use report::{Halt, News, Passed};
pub use review::Review;
pub use run::{Attempt, Emptiness};
pub use spares::Spares;
