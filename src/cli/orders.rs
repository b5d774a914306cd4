//! `steer`, `cancel`, `approve` and `reject`, which differ only in the order that they give.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::Context;
use super::exit::{CliResult, Exit};
use crate::engine::{Delivery, Project, RememberedArgs, TaskStatus};
use crate::model::{TaskId, TaskState, UserOrder, listing};
use crate::view::Tone;

/// Tell a task's agent something
///
/// A running agent gets it now. For a task that has ended or asked a question, it starts a follow-up
/// on the task's saved work.
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet steer api 'Keep the old endpoint working too'")]
pub struct Steer {
    /// A task, or a group for all of its items
    task: String,
    /// What to tell its agent
    #[arg(required = true, value_parser = NonEmptyStringValueParser::new())]
    message: Vec<String>,
}

/// Stop one task, or the whole run
///
/// The work so far is saved, and the next `apply` goes on from it.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet cancel api\n  fleet cancel")]
pub struct Cancel {
    /// A task or a group [default: the whole run]
    task: Option<String>,
}

/// Let a waiting task's work land
///
/// Approval is of the work as it is: if that changes, it needs approval again.
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet diff api && fleet approve api")]
pub struct Approve {
    /// A task, or a group for all of its items
    task: String,
}

/// Send a waiting task's work back to its agent
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet reject api 'This drops the error code'")]
pub struct Reject {
    /// A task, or a group for all of its items
    task: String,
    /// What its agent must change
    #[arg(required = true, value_parser = NonEmptyStringValueParser::new())]
    message: Vec<String>,
}

impl Steer {
    pub fn run(self, context: &mut Context) -> CliResult {
        order(context, &self.task, |task| UserOrder::Steer {
            task,
            message: self.message.join(" "),
        })
    }
}

impl Approve {
    pub fn run(self, context: &mut Context) -> CliResult {
        order(context, &self.task, |task| UserOrder::Approve { task })
    }
}

impl Reject {
    pub fn run(self, context: &mut Context) -> CliResult {
        order(context, &self.task, |task| UserOrder::Reject {
            task,
            message: self.message.join(" "),
        })
    }
}

impl Cancel {
    pub fn run(self, context: &mut Context) -> CliResult {
        let cancel = |task| UserOrder::Cancel { task };
        if let Some(name) = &self.task {
            return order(context, name, cancel);
        }
        let stopped = |context: &Context, delivery| {
            let said = receipt(&context.fleet(), &UserOrder::CancelRun, &[], delivery);
            Ok(report(context, &said, &[], delivery))
        };
        let project = match context.project(RememberedArgs::LastRun) {
            Ok(project) => project,
            Err(error) => {
                let delivery = context.args()?.cancel_run_unread()?;
                return stopped(context, delivery.ok_or(error)?);
            }
        };
        if project.is_live() {
            return stopped(context, project.cancel_run()?);
        }
        let status = project.status()?;
        let unfinished = status.tasks.iter().filter(|task| {
            matches!(
                task.record.state,
                TaskState::Waiting | TaskState::Interrupted
            )
        });
        give(context, &project, &unfinished.collect::<Vec<_>>(), cancel)
    }
}

fn order(context: &mut Context, name: &str, make: impl Fn(TaskId) -> UserOrder) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let status = project.status()?;
    give(context, &project, &project.select(&status, name)?, make)
}

/// Gives the order to each task that can take it. If none can, says why the first cannot.
fn give(
    context: &Context,
    project: &Project,
    tasks: &[&TaskStatus],
    make: impl Fn(TaskId) -> UserOrder,
) -> CliResult {
    let (mut taking, mut refusal) = (Vec::new(), None);
    for &task in tasks {
        match project.check_order(task, &make(task.id.clone())) {
            Ok(()) => taking.push(task),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    let orders: Vec<UserOrder> = taking.iter().map(|task| make(task.id.clone())).collect();
    if orders.is_empty() {
        let said = "No task is running or waiting.";
        return match refusal {
            Some(error) => Err(error.into()),
            None => Ok(report(context, said, &[], Delivery::Live)),
        };
    }
    let delivery = project.give(&orders)?;
    let said = receipt(&context.fleet(), &orders[0], &taking, delivery);
    let ids: Vec<&TaskId> = taking.iter().map(|task| &task.id).collect();
    Ok(report(context, &said, &ids, delivery))
}

/// What came of giving `order`, or one like it, to each of `tasks`.
pub(super) fn receipt(
    fleet: &str,
    order: &UserOrder,
    tasks: &[&TaskStatus],
    delivery: Delivery,
) -> String {
    let are_over = !tasks.iter().any(|task| task.record.state.is_open());
    let (verb, has_sequel) = match order {
        UserOrder::Steer { .. } => ("Steered", true),
        UserOrder::Approve { .. } => ("Approved", true),
        UserOrder::Reject { .. } => ("Rejected", true),
        UserOrder::Defer { .. } => ("Deferred", false),
        UserOrder::Cancel { .. } | UserOrder::CancelRun => ("Cancelled", false),
    };
    let whom = match order.task() {
        Some(_) => listing(tasks.iter().map(|task| &task.id)),
        None => "the run".into(),
    };
    let when = if delivery == Delivery::Queued {
        " The live run has yet to take the order.".into()
    } else if has_sequel && (delivery == Delivery::Recorded || are_over) {
        format!(" It takes effect at the next `{fleet} apply`.")
    } else {
        String::new()
    };
    format!("{verb} {whom}.{when}")
}

fn report(context: &Context, message: &str, tasks: &[&TaskId], delivery: Delivery) -> Exit {
    if context.globals.json {
        context
            .console
            .data(&serde_json::json!({ "tasks": tasks, "delivery": delivery }));
    } else {
        context.console.say(Tone::Plain, message);
    }
    Exit::Done
}
