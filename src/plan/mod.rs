//! Pure: a graph and the facts in, what would happen out.
//!
//! [`decide`] is the only place that says whether a task runs. The [`Planner`] calls it for every task,
//! and a run calls it again for each as the tasks that it needs finish.

mod action;
mod decide;
mod dependency_results;
mod estimate;
mod facts;
mod planned;
mod planner;
mod query;
mod removal;
mod request;
#[cfg(test)]
mod tests;
mod waiting;

pub use action::{Action, Decision, Reason};
pub use decide::{Needs, decide};
pub use dependency_results::DependencyResults;
pub use estimate::Estimate;
pub use facts::{Facts, GitResult};
pub use planned::{Plan, PlannedTask};
pub use planner::Planner;
pub use query::{ExpandedGroup, ItemsAnswer, ItemsQuery, PlanQuery};
pub use removal::with_dependents;
pub use request::{PlanRequest, Selection};
pub use waiting::current_wait_reason;
