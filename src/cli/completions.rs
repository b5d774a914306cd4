use clap::Args;
use clap_complete::Shell;

use super::{CliResult, Context, Exit};
use crate::view::{Page, Tone};

/// Print the script that completes fleet's commands in a shell
#[derive(Args)]
#[command(after_long_help = "Examples:
  fleet completions bash > ~/.local/share/bash-completion/completions/fleet
  fleet completions zsh > ~/.zfunc/_fleet    # a folder in your fpath
  fleet completions fish > ~/.config/fish/completions/fleet.fish")]
pub struct CompletionsCommand {
    /// The shell that will load it
    shell: Shell,
}

pub fn run(args: CompletionsCommand, context: &mut Context) -> CliResult {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "fleet", &mut script);
    let script = String::from_utf8_lossy(&script);
    let console = &context.console;
    console.show(Page::default().put(Tone::Plain, script));
    Ok(Exit::Done)
}
