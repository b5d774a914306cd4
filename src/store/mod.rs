//! What fleet remembers: a SQLite database for this machine, and a lock file for everyone.

mod database;
mod error;
mod lockfile;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use database::Store;
pub use error::{Result, StoreError};
pub use lockfile::{LockError, LockFile, Receipts};
pub use read::{RunId, RunRow, WorkflowRow};
