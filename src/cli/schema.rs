use clap::Args;

use super::Context;
use super::exit::{CliResult, Exit};
use crate::view::Tone;
use crate::workflow;

/// Print the JSON Schema of workflow files, for editors
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet schema > fleet.schema.json")]
pub struct SchemaCommand {}

impl SchemaCommand {
    pub fn run(self, context: &mut Context) -> CliResult {
        context
            .console
            .say(Tone::Plain, format_args!("{:#}", workflow::schema()));
        Ok(Exit::Done)
    }
}
