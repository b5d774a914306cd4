use clap::Args;

use super::exit::{CliResult, Exit};
use super::{Context, watch};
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

impl StatusCommand {
    pub fn run(self, context: &mut Context) -> CliResult {
        if self.watch {
            return watch::watch(context);
        }
        let status = context.project(RememberedArgs::LastRun)?.status()?;
        if context.globals.json {
            context.console.data(&StatusJson::of(&status));
        } else {
            context
                .console
                .show(&status_page(&status, context.console.width()));
        }
        Ok(Exit::Done)
    }
}
