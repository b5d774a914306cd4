use clap::{Args, ValueEnum};

use super::{CliResult, Context, Exit};
use crate::engine::RememberedArgs;
use crate::view::{Outline, Page, Tone};

/// Draw the tasks and what each needs
///
/// A task with `for_each` is one node, however many items it has.
#[derive(Args)]
#[command(
    after_long_help = "Examples:\n  fleet graph\n  fleet graph --format mermaid\n  fleet graph --format dot | dot -Tsvg > graph.svg"
)]
pub struct GraphCommand {
    /// What to draw it in
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Mermaid,
    Dot,
}

pub fn run(args: GraphCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let outline = Outline::of(&project.graph, &project.masker);
    context.output(&outline.json(), || match args.format {
        Format::Text => outline.text(),
        Format::Mermaid => Page::of(Tone::Plain, outline.mermaid().trim_end()),
        Format::Dot => Page::of(Tone::Plain, outline.dot().trim_end()),
    });
    Ok(Exit::Done)
}
