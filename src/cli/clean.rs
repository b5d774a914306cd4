use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::json::SingleField;
use crate::engine::{self, CleanedWorktree, Error};
use crate::git::Repo;
use crate::model::counted;
use crate::view::{Page, Tone, size};

/// Remove the worktrees that fleet made for this repository
///
/// Each is captured in a ref first. Those of live and unfinished tasks stay, as do branches, refs,
/// logs and the record of what has been done.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet clean\n  fleet clean --all")]
pub struct CleanCommand {
    /// Remove unfinished tasks' worktrees too; they resume from their refs
    #[arg(long)]
    all: bool,
    /// Accepted for scripts' sake: `clean` loses nothing, so it never asks
    #[arg(short, long, hide = true)]
    yes: bool,
}

pub fn run(args: CleanCommand, context: &mut Context) -> CliResult {
    let repo = Repo::discover(&context.args()?.cwd).map_err(Error::from)?;
    let worktrees = engine::clean(&repo, args.all)?;
    context.output(&SingleField::Worktrees(&worktrees), || page(&worktrees));
    Ok(Exit::Done)
}

fn page(worktrees: &[CleanedWorktree]) -> Page {
    let removed = || worktrees.iter().filter(|it| it.kept.is_none());
    let count = counted(removed().count(), "worktree");
    let freed = size(removed().map(|it| it.bytes).sum());
    let mut page = Page::of(Tone::Plain, format!("Removed {count}, {freed}."));
    for CleanedWorktree { path, bytes, kept } in worktrees {
        if let Some(kept) = kept {
            let line = format!("{} ({}): {kept}", path.display(), size(*bytes));
            page.put(Tone::Caution, "Kept ").line(Tone::Plain, line);
        }
    }
    page
}
