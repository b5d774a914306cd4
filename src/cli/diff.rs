use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::RememberedArgs;
use crate::engine::json::SingleField;
use crate::view::{Tone, patch_page};

/// Show what the result branch, or one task, has changed
///
/// For a task that is not finished, it shows the work as last captured.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet diff\n  fleet diff api")]
pub struct DiffCommand {
    /// A task, or a group for all of its items
    task: Option<String>,
}

pub fn run(args: DiffCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let patch = match &args.task {
        None => project.whole_diff()?,
        Some(name) => {
            let status = project.status()?;
            match &project.select(&status, name)?[..] {
                [task] => project.diff_to_judge(task)?,
                tasks => project.tasks_diff(tasks)?,
            }
        }
    };
    if patch.is_empty() && !context.globals.json {
        context.console.note(Tone::Faint, "No changes.");
    } else {
        context.output(&SingleField::Diff(&patch), || patch_page(&patch));
    }
    Ok(Exit::Done)
}
