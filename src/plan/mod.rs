//! Pure: a graph and the facts in, what would happen out.
//!
//! [`Decider::decide`] is the only place that says whether a task runs. `plan` asks it about every
//! task, and a run asks it again about each as the tasks that it needs finish.

mod action;
mod decide;
mod dependency_results;
mod estimate;
mod facts;
mod planner;
mod removal;
mod request;
mod waiting;

pub use action::{Action, Decision, Reason};
pub use decide::{Decider, Needs};
pub use dependency_results::{DependencyResults, Differ};
pub use estimate::Estimate;
pub use facts::{Facts, GitResult};
pub use planner::{Plan, PlannedTask};
pub use removal::with_dependents;
pub use request::{PlanRequest, Selection};
pub use waiting::standing_hold;
