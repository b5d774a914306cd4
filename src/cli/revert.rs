use clap::Args;

use super::prompt::Consent;
use super::{CliResult, Context, Exit};
use crate::engine::{RememberedArgs, RevertPreview};
use crate::model::listing;
use crate::view::{Page, Tone};

/// Take a task's unmerged work, and its dependents', off the result branch
///
/// They are then pending. Their work stays in the branch's history.
#[derive(Args)]
#[command(after_long_help = "Example:\n  fleet revert api")]
pub struct RevertCommand {
    /// Tasks or groups; `*` is a wildcard
    #[arg(value_name = "TASK", required = true)]
    targets: Vec<String>,
    /// Do not ask on a terminal
    #[arg(short, long)]
    yes: bool,
}

pub fn run(args: RevertCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let console = &context.console;
    // A revert loses nothing and touches no file of the user's, so a script need not say `--yes`.
    let consent = Consent::new(context, args.yes || !console.is_interactive())?;
    let describe = |preview: &RevertPreview| {
        let named = listing(&preview.named);
        match &[&preview.dependents[..], &preview.lifted].concat()[..] {
            [] => named,
            others => format!("{named}, and with that {},", listing(others)),
        }
    };
    let branch = &project.branch.name;
    let confirm = |preview: &RevertPreview| {
        let question = format!("Take {} off {branch}?", describe(preview));
        consent.confirm(console, &question)
    };
    let Some(reverted) = project.revert(&project.lock()?, &args.targets, confirm)? else {
        console.note(Tone::Plain, "Nothing was reverted.");
        return Ok(Exit::Refused);
    };
    let text = format!("Took {} off {branch}.", describe(&reverted));
    context.output(&reverted, || Page::of(Tone::Plain, text));
    Ok(Exit::Done)
}
