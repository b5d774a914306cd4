use std::env;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{CliError, CliResult, Context, Exit};
use crate::agent::{install_command, installed};
use crate::author::{self, make_demo};
use crate::engine;
use crate::git::Repo;
use crate::model::shell_word;
use crate::view::{Page, Tone};
use crate::workflow::Cli;

const THINGS_TO_TRY: [(&str, &str); 5] = [
    (
        "fleet logs format:roman",
        "what its agent and its check said",
    ),
    ("fleet diff", "all that the agents wrote"),
    ("fleet merge", "bring it into main"),
    ("sh say.sh 1994", "run it"),
    (
        "fleet plan",
        "nothing is left to do, until you edit fleet.yaml",
    ),
];

/// Watch a workflow run on a small project of its own
///
/// It needs only git and sh: the agents are scripted, and the rest is real. With `--cli`, that agent
/// does the same briefs, on your account. FLEET_CLI alone does not call one.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet demo\n  fleet demo ~/try-fleet --cli claude")]
pub struct DemoCommand {
    /// A new or empty folder [default: ./fleet-demo, or from inside a repository a temporary one]
    dir: Option<PathBuf>,
}

pub fn run(args: DemoCommand, context: &mut Context) -> CliResult {
    let cli = context.cli().filter(|_| context.globals.is_cli_typed);
    if let Some(cli) = cli
        && !installed().iter().any(|(found, _)| *found == cli)
    {
        let install = install_command(cli);
        let help = format!("install it with `{install}`, or leave out `--cli` for scripted agents");
        return Err(CliError::new(format!("`{cli}` is not on `PATH`"), help));
    }
    let cwd = context.args()?.cwd;
    let folder = make_demo(&cwd, args.dir.as_deref(), cli)?;
    let shown = match folder.strip_prefix(&cwd) {
        Ok(below) => Path::new(".").join(below),
        Err(_) => folder.clone(),
    };

    context.announce(&intro_page(&shown, cli));
    let off_path = own_folder_if_off_path();
    env::set_current_dir(&folder).map_err(author::Error::writing(&folder))?;
    let apply = ["fleet", "apply", "--yes"];
    let json = context.globals.json.then_some("--json");
    let exit = super::run(apply.into_iter().chain(json));
    // The worktrees are outside the demo's folder, so deleting that would leave them behind.
    let repo = Repo::discover(&folder).map_err(engine::Error::from)?;
    engine::clean(&repo, false)?;
    context.announce(&next_steps_page(&shown, off_path.as_deref(), exit));
    Ok(exit)
}

fn intro_page(folder: &Path, cli: Option<Cli>) -> Page {
    let mut page = Page::default();
    page.put(Tone::Plain, "Made a small project in ")
        .put(Tone::Strong, folder.display())
        .line(Tone::Plain, ", and now running its fleet.yaml.");
    let agents = match cli {
        Some(cli) => format!("The agents are `{cli}`, on your account."),
        None => {
            "The agents are scripted: no model is called, and one makes a mistake on purpose.\n\
                 The worktrees, checks and commits are real."
                .into()
        }
    };
    page.block(Tone::Plain, "", &agents).end();
    page
}

fn next_steps_page(folder: &Path, off_path: Option<&Path>, exit: Exit) -> Page {
    let mut page = Page::default();
    page.end().line(Tone::Strong, "Try next");
    if let Some(own) = off_path {
        let own = shell_word(own.display());
        page.line(Tone::Active, format_args!("  export PATH={own}:\"$PATH\""));
    }
    let folder = shell_word(folder.display());
    page.line(Tone::Active, format_args!("  cd {folder}"));
    if exit != Exit::Done {
        page.line(Tone::Active, "  fleet apply");
        return page;
    }
    // No `#` before the notes: zsh would take it for an argument.
    for (command, note) in THINGS_TO_TRY {
        page.put(Tone::Active, format_args!("  {command:<26}"))
            .line(Tone::Faint, note);
    }
    page.end().line(
        Tone::Plain,
        "In a repository of your own, start with `fleet init`. The demo's folder is yours to delete.",
    );
    page
}

/// Where this program is, if typing `fleet` would not start it.
fn own_folder_if_off_path() -> Option<PathBuf> {
    let own = env::current_exe().ok()?.canonicalize().ok()?;
    let typed = which::which("fleet").ok();
    let is_on_path = typed.is_some_and(|typed| typed.canonicalize().is_ok_and(|it| it == own));
    own.parent().filter(|_| !is_on_path).map(Path::to_owned)
}
