use std::thread::sleep;
use std::time::Duration;

use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::RememberedArgs;
use crate::engine::json::StatusJson;
use crate::model::RunOutcome;
use crate::view::{Tone, summary_page};

const POLL: Duration = Duration::from_millis(50);

/// Wait for the live run to end, and exit as it did
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet apply --yes --detach && fleet wait")]
pub struct WaitCommand {}

pub fn run(context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    while project.is_live() {
        sleep(POLL);
    }
    // The run may have merged, and so moved the base.
    let status = context.project(RememberedArgs::LastRun)?.status()?;
    let end = (status.last_run()).map(|run| run.outcome.unwrap_or(RunOutcome::Interrupted));
    let console = &context.console;
    if context.globals.json {
        console.data(&StatusJson::of(&status));
    } else if let Some(end) = end {
        let summary = summary_page(&status, end, &context.fleet(), console.width());
        console.show(&summary);
    } else {
        console.note(Tone::Plain, "This workflow has not been run here.");
    }
    Ok(end.map_or(Exit::Done, Exit::from))
}
