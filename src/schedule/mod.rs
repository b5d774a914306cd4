//! Pure: which task may go next, and what becomes of a task when a job ends.

mod batches;
mod demand;
mod landings;
mod life;
mod opening;
mod pacing;
mod places;
mod queue;
mod readiness;
mod scheduler;
#[cfg(test)]
mod tests;

pub use demand::{Batch, Demand, Resource, next_agent};
pub use landings::Parcel;
pub use life::{Life, Next, Refusal, Tries};
pub use opening::Opening;
pub use pacing::{BackOff, Pacing};
pub use scheduler::{Leave, Move, Scheduler, Settings};
