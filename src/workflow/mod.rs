//! Reads a workflow file into a [`Workflow`], with a [`Diagnostic`] for each problem.
//! [`Workflow::read`] can return a workflow that has errors, so that later checks can report theirs
//! in the same pass. The fully checked type is `graph::Graph`.

mod agent;
mod branch_name;
mod diagnostic;
mod file;
mod forms;
mod load;
mod output;
mod schema;
mod source;
mod span;
mod suggest;
mod task;
mod template;
#[cfg(test)]
mod tests;
mod top;
mod typos;
mod yaml;

pub use agent::{Agent, Allow, Cli, Program, Protocol, UnknownCli};
pub use branch_name::{BRANCH_RULES, is_branch};
pub use diagnostic::{Diagnostic, Diagnostics, Label, Severity};
pub use load::{find, is_letter};
pub use output::OutputSchema;
pub use schema::schema;
pub use source::{ReadError, read_text};
pub use span::{Span, Spanned};
pub use suggest::nearest;
pub use task::{Executor, ForEach, Isolation, ReviewSpec, TaskSpec};
pub use template::{
    Expression, FileReader, Renderer, Template, TemplateValues, Uses, Value, to_value,
};
pub use top::{
    Budget, MAX_TASKS, OnOverlap, Schedule, SetupStep, Vars, Workflow, Workspace, too_many_tasks,
};
