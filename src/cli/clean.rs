use clap::Args;
use serde_json::{Value, json};

use super::Context;
use super::exit::{CliResult, Exit};
use crate::engine::{self, CleanedWorktree, Error, KeptBecause};
use crate::git::Repo;
use crate::model::counted;
use crate::view::{Page, Tone, size};

/// Remove the worktrees that fleet made for this repository
///
/// Each is captured in a ref first. Those of live and unfinished tasks stay, as do branches, refs,
/// logs and the record of what has been done.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet clean\n  fleet clean --all")]
pub struct Clean {
    /// Remove unfinished tasks' worktrees too; they resume from their refs
    #[arg(long)]
    all: bool,
    /// Accepted for scripts' sake: `clean` loses nothing, so it never asks
    #[arg(short, long, hide = true)]
    yes: bool,
}

impl Clean {
    pub fn run(self, context: &mut Context) -> CliResult {
        let repo = Repo::discover(&context.args()?.cwd).map_err(Error::from)?;
        let worktrees = engine::clean(&repo, self.all)?;
        if context.globals.json {
            let worktrees: Value = worktrees.iter().map(entry).collect();
            context.console.data(&json!({ "worktrees": worktrees }));
        } else {
            context.console.show(&page(&worktrees));
        }
        Ok(Exit::Done)
    }
}

fn entry(CleanedWorktree { path, bytes, kept }: &CleanedWorktree) -> Value {
    json!({ "path": path.to_string_lossy(), "bytes": bytes, "kept": kept.as_ref().map(reason) })
}

fn page(worktrees: &[CleanedWorktree]) -> Page {
    let removed = || worktrees.iter().filter(|it| it.kept.is_none());
    let count = counted(removed().count(), "worktree");
    let freed = size(removed().map(|it| it.bytes).sum());
    let mut page = Page::of(Tone::Plain, format!("Removed {count}, {freed}."));
    for CleanedWorktree { path, bytes, kept } in worktrees {
        if let Some(kept) = kept {
            let line = format!("{} ({}): {}", path.display(), size(*bytes), reason(kept));
            page.put(Tone::Caution, "Kept ").line(Tone::Plain, line);
        }
    }
    page
}

fn reason(kept: &KeptBecause) -> String {
    match kept {
        KeptBecause::InUse => "a live run is using it".into(),
        KeptBecause::Unfinished(task) => {
            format!("it has the unfinished work of `{task}`; `--all` removes it too")
        }
        KeptBecause::CannotCapture => String::from(
            "it holds something that a ref cannot, such as a nested repository; \
             save that, and delete the folder",
        ),
    }
}
