use clap::Args;

use super::Context;
use super::exit::{Exit, Outcome};
use crate::engine::Memory;
use crate::view::{json, status_page};

/// Show where each task stands, and why it waits
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet status\n  fleet status --json")]
pub struct Status {}

impl Status {
    pub fn run(self, context: &mut Context) -> Outcome {
        let status = context.project(Memory::LastRun)?.status()?;
        if context.globals.json {
            context.console.data(&json::status(&status));
        } else {
            context
                .console
                .show(&status_page(&status, context.console.width()));
        }
        Ok(Exit::Done)
    }
}
