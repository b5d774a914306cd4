//! Creating a first workflow: a demo, a starter, a task list or an agent's draft.

mod demo;
mod draft;
mod error;
mod list;
mod new_file;
mod paths;
mod starter;
mod tasks;
#[cfg(test)]
mod tests;
mod tickets;
mod toolchain;

pub use demo::make_demo;
pub use draft::{
    DraftError, DraftEvent, DraftObserver, DraftOutcome, DraftRequest, ROUNDS, draft, workflow_in,
};
pub use error::{Error, Result};
pub use list::{Item, TaskList};
pub use new_file::NewFile;
pub use starter::starter;
pub use tasks::{Task, tasks};
pub use tickets::read_ticket;
pub use toolchain::Toolchain;
