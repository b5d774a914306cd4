//! The workflow file: from bytes on disk to a [`Workflow`] that is valid by construction.

mod agent;
mod diagnostic;
mod load;
mod output;
mod span;
mod suggest;
mod task;
mod template;
mod top;

pub use agent::{Agent, Allow, Cli, Program, Protocol, UnknownCli};
pub use diagnostic::{Diagnostic, Diagnostics, Label, Severity};
pub use load::{find, schema};
pub use output::OutputSchema;
pub use span::{Span, Spanned};
pub use suggest::nearest;
pub use task::{Doer, ForEach, Isolation, ReviewSpec, TaskSpec};
pub use template::{Expression, FileReader, Renderer, Scope, Template, Uses, Value, to_value};
pub use top::{Budget, OnOverlap, Schedule, SetupStep, Vars, Workflow, Workspace};
