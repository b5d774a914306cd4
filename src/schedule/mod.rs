//! Pure: which task may go next, and what becomes of a task when a job ends.

pub mod life;
mod readiness;
mod resources;
mod scheduler;
#[cfg(test)]
mod tests;

pub use resources::Resource;
pub use scheduler::{Batch, Demand, Move, Scheduler, Settings};
