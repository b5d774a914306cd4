//! Events and state in, text out: all that people see.
//!
//! Text is put on a [`Page`] and shown by the [`Console`], which masks secrets and defuses terminal
//! escapes. So nothing that a user or an agent wrote needs care anywhere else.

mod console;
mod diagnostics;
mod diff;
mod event;
mod figures;
pub mod json;
mod page;
mod plan;
mod progress;
mod status;
mod summary;
mod table;
mod task;

pub use console::Console;
pub use diff::patch_page;
pub use figures::{cost, size};
pub use page::{Page, Tone};
pub use plan::{Detail, plan_page};
pub use progress::Progress;
pub use status::status_page;
pub use summary::summary_page;
pub use task::{decision_page, task_page};
