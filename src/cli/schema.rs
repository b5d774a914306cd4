use clap::Args;

use super::{CliResult, Context, Exit};
use crate::view::Tone;
use crate::workflow;

/// Print the JSON Schema of workflow files, for editors
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet schema > fleet.schema.json")]
pub struct SchemaCommand {}

pub fn run(context: &mut Context) -> CliResult {
    let schema = workflow::schema();
    context.console.say(Tone::Plain, format_args!("{schema:#}"));
    Ok(Exit::Done)
}
