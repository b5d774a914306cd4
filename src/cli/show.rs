use clap::Args;

use super::Context;
use super::exit::{CliResult, Exit};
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

impl ShowCommand {
    pub fn run(self, context: &mut Context) -> CliResult {
        let project = context.project(RememberedArgs::LastRun)?;
        let status = project.status()?;
        for (number, task) in project.select(&status, &self.task)?.into_iter().enumerate() {
            if context.globals.json {
                context.console.data(&TaskDetailJson::of(task));
                continue;
            }
            if number > 0 {
                context.console.show(Page::default().end());
            }
            context.console.show(&task_page(task));
        }
        Ok(Exit::Done)
    }
}
