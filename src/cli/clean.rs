use clap::Args;
use serde_json::json;

use super::Context;
use super::exit::{Exit, Outcome};
use crate::engine::{self, Cleaned, Error, Kept};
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
    pub fn run(self, context: &mut Context) -> Outcome {
        let repo = Repo::discover(&context.place()?.cwd).map_err(Error::from)?;
        let worktrees = engine::clean(&repo, self.all)?;
        if context.globals.json {
            let entry = |it: &Cleaned| json!({ "path": it.path.to_string_lossy(), "bytes": it.bytes, "kept": it.kept.as_ref().map(reason) });
            context
                .console
                .data(&json!({ "worktrees": worktrees.iter().map(entry).collect::<Vec<_>>() }));
            return Ok(Exit::Done);
        }
        let removed: Vec<u64> = worktrees
            .iter()
            .filter(|it| it.kept.is_none())
            .map(|it| it.bytes)
            .collect();
        let mut page = Page::of(
            Tone::Plain,
            format_args!(
                "Removed {}, {}.",
                counted(removed.len(), "worktree"),
                size(removed.iter().sum())
            ),
        );
        for (it, kept) in worktrees
            .iter()
            .filter_map(|it| Some((it, it.kept.as_ref()?)))
        {
            page.put(Tone::Caution, "Kept ").line(
                Tone::Plain,
                format_args!(
                    "{} ({}): {}",
                    it.path.display(),
                    size(it.bytes),
                    reason(kept)
                ),
            );
        }
        context.console.show(&page);
        Ok(Exit::Done)
    }
}

fn reason(kept: &Kept) -> String {
    match kept {
        Kept::InUse => "a live run is using it".into(),
        Kept::Unfinished(task) => format!("it has the unfinished work of `{task}`; `--all` removes it too"),
        Kept::CannotCapture => "it holds something that a ref cannot, such as a nested repository; save that, and delete the folder".into(),
    }
}
