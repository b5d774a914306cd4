//! Events and state in, text out: all that people see.
//!
//! Text is put on a [`Page`] and shown by the [`Console`], which masks secrets and defuses terminal
//! escapes. So nothing that a user or an agent wrote needs care anywhere else.

mod console;
pub mod dashboard;
mod diagnostics;
mod diff;
mod doctor;
mod event;
mod figures;
mod footer;
mod graph;
mod outline;
mod page;
mod plan;
mod progress;
pub mod report;
mod status;
mod summary;
mod table;
mod task;
mod text;
mod trace;

pub use console::Console;
pub use diff::patch_page;
pub use doctor::doctor_page;
pub use figures::{cost, size};
pub use outline::Outline;
pub use page::{Page, Tone};
pub use plan::{Detail, plan_page};
pub use progress::ProgressDisplay;
pub use status::{changes_page, status_page};
pub use summary::summary_page;
pub use task::{decision_page, task_page};
pub use trace::{Trace, TraceError};
