//! `steer`, `cancel`, `approve` and `reject`, which differ only in the order that they give.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::{CliResult, Context, Exit};
use crate::engine::{Delivery, OrderOutcome, RememberedArgs};
use crate::model::{TaskId, UserOrder, listing};
use crate::view::{Page, Tone};

/// Tell a task's agent something
///
/// A running agent gets it now. For a task that has ended or asked a question, it starts a follow-up
/// on the task's saved work.
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet steer api 'Keep the old endpoint working too'")]
pub struct SteerCommand {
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
pub struct CancelCommand {
    /// A task or a group [default: the whole run]
    task: Option<String>,
}

/// Let a waiting task's work land
///
/// Approval is of the work as it is: if that changes, it needs approval again.
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet diff api && fleet approve api")]
pub struct ApproveCommand {
    /// A task, or a group for all of its items
    task: String,
}

/// Send a waiting task's work back to its agent
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet reject api 'This drops the error code'")]
pub struct RejectCommand {
    /// A task, or a group for all of its items
    task: String,
    /// What its agent must change
    #[arg(required = true, value_parser = NonEmptyStringValueParser::new())]
    message: Vec<String>,
}

pub fn steer(args: SteerCommand, context: &mut Context) -> CliResult {
    order(context, &args.task, |task| UserOrder::Steer {
        task,
        message: args.message.join(" "),
    })
}

pub fn approve(args: ApproveCommand, context: &mut Context) -> CliResult {
    order(context, &args.task, |task| UserOrder::Approve { task })
}

pub fn reject(args: RejectCommand, context: &mut Context) -> CliResult {
    order(context, &args.task, |task| UserOrder::Reject {
        task,
        message: args.message.join(" "),
    })
}

pub fn cancel(args: CancelCommand, context: &mut Context) -> CliResult {
    let cancel = |task| UserOrder::Cancel { task };
    if let Some(name) = &args.task {
        return order(context, name, cancel);
    }
    let outcome = match context.project(RememberedArgs::LastRun) {
        Ok(project) if project.is_live() => project.cancel_run()?,
        Ok(project) => return Ok(report(context, &project.cancel_unfinished()?, cancel)),
        Err(error) => context.args()?.cancel_run_unread()?.ok_or(error)?,
    };
    let text = outcome_text(&context.fleet(), &UserOrder::CancelRun, &outcome);
    context.output(&outcome, || Page::of(Tone::Plain, text));
    Ok(Exit::Done)
}

fn order(context: &mut Context, name: &str, make: impl Fn(TaskId) -> UserOrder) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let status = project.status()?;
    let outcome = project.order(&project.select(&status, name)?, &make)?;
    Ok(report(context, &outcome, make))
}

fn report(context: &Context, outcome: &OrderOutcome, make: impl Fn(TaskId) -> UserOrder) -> Exit {
    let text = match outcome.tasks.first() {
        Some(task) => outcome_text(&context.fleet(), &make(task.clone()), outcome),
        None => "No task is running or waiting.".into(),
    };
    context.output(outcome, || Page::of(Tone::Plain, text));
    Exit::Done
}

/// What came of giving `order`, or one like it to each of the outcome's tasks.
pub(super) fn outcome_text(fleet: &str, order: &UserOrder, outcome: &OrderOutcome) -> String {
    let (verb, starts_work) = match order {
        UserOrder::Steer { .. } => ("Steered", true),
        UserOrder::Approve { .. } => ("Approved", true),
        UserOrder::Reject { .. } => ("Rejected", true),
        UserOrder::Defer { .. } => ("Deferred", false),
        UserOrder::Cancel { .. } | UserOrder::CancelRun => ("Cancelled", false),
    };
    let whom = match order.task() {
        Some(_) => listing(&outcome.tasks),
        None => "the run".into(),
    };
    let when = if outcome.delivery == Delivery::Queued {
        " The live run has yet to take the order.".into()
    } else if starts_work && (outcome.delivery == Delivery::Recorded || !outcome.reached_open_task)
    {
        format!(" It takes effect at the next `{fleet} apply`.")
    } else {
        String::new()
    };
    format!("{verb} {whom}.{when}")
}
