use clap::Args;

use super::{CliResult, Context, Exit, watch};
use crate::engine::RememberedArgs;
use crate::engine::json::StatusJson;
use crate::view::status_page;

/// Show where each task stands, and why it waits
#[derive(Args)]
#[command(
    after_long_help = "Examples:\n  fleet status\n  fleet status --watch\n  fleet status --json"
)]
pub struct StatusCommand {
    /// Open a dashboard with logs, diffs and keys; without a terminal, print changes until the run ends
    #[arg(short, long)]
    watch: bool,
}

pub fn run(args: StatusCommand, context: &mut Context) -> CliResult {
    if args.watch {
        return watch::watch(context);
    }
    let status = context.project(RememberedArgs::LastRun)?.status()?;
    let page = || status_page(&status, context.console.width());
    context.output(&StatusJson::of(&status), page);
    Ok(Exit::Done)
}
