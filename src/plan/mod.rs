//! Pure: a graph and the facts in, what would happen out.
//!
//! [`Judge::decide`] is the only place that says whether a task runs. `plan` asks it about every
//! task, and a run asks it again about each as the tasks that it needs finish.

mod action;
mod decide;
mod facts;
mod flow;
mod forecast;
mod hold;
mod planner;
mod removal;
mod request;

pub use action::{Action, Decision, Reason};
pub use decide::{Judge, Needs};
pub use facts::{Facts, Sighting};
pub use flow::{Differ, Flow};
pub use forecast::Forecast;
pub use hold::standing_hold;
pub use planner::{Plan, PlannedTask};
pub use removal::with_dependents;
pub use request::{Request, Selection};
