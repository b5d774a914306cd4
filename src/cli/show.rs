use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::RememberedArgs;
use crate::engine::json::TaskDetailJson;
use crate::view::{Page, task_page};

/// Show a task's state, files, checks, decisions, summary and brief
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet show api\n  fleet show types:src/user.ts --json")]
pub struct ShowCommand {
    /// A task, or a group for all of its items
    task: String,
}

pub fn run(args: ShowCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let status = project.status()?;
    for (number, task) in project.select(&status, &args.task)?.into_iter().enumerate() {
        if number > 0 && !context.globals.json {
            context.console.show(Page::default().end());
        }
        context.output(&TaskDetailJson::of(task), || task_page(task));
    }
    Ok(Exit::Done)
}
