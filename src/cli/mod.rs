//! A file for each command: arguments in, exit code out.

mod apply;
mod attendant;
mod clean;
mod context;
mod demo;
mod detach;
mod diff;
mod exit;
mod logs;
mod merge;
mod orders;
mod plan;
mod prompt;
mod revert;
mod schema;
mod show;
mod status;
mod validate;
mod wait;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use context::{Context, Globals};
use exit::{Exit, Outcome};

/// Make for coding agents
///
/// A checked-in fleet.yaml says what work there is, which files each task owns and what it waits for.
/// fleet proves that the tasks cannot collide, runs them in git worktrees, checks their work and
/// lands it on one branch.
#[derive(Parser)]
#[command(name = "fleet", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Validate(validate::Validate),
    Plan(plan::Plan),
    Apply(apply::Apply),
    Status(status::Status),
    Show(show::Show),
    Logs(logs::Logs),
    Diff(diff::Diff),
    Wait(wait::Wait),
    Steer(orders::Steer),
    Cancel(orders::Cancel),
    Approve(orders::Approve),
    Reject(orders::Reject),
    Merge(merge::Merge),
    Revert(revert::Revert),
    Clean(clean::Clean),
    Schema(schema::Schema),
}

impl Command {
    fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Demo(command) => command.run(context),
            Self::Validate(command) => command.run(context),
            Self::Plan(command) => command.run(context),
            Self::Apply(command) => command.run(context),
            Self::Status(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Logs(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Wait(command) => command.run(context),
            Self::Steer(command) => command.run(context),
            Self::Cancel(command) => command.run(context),
            Self::Approve(command) => command.run(context),
            Self::Reject(command) => command.run(context),
            Self::Merge(command) => command.run(context),
            Self::Revert(command) => command.run(context),
            Self::Clean(command) => command.run(context),
            Self::Schema(command) => command.run(context),
        }
    }
}

pub fn main() -> ExitCode {
    run(env::args_os()).into()
}

fn run(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Exit {
    let matches = Arguments::command().get_matches_from(words);
    let Arguments {
        command,
        mut globals,
    } = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    globals.is_cli_typed = matches.value_source("cli") == Some(ValueSource::CommandLine);
    let mut context = Context::new(globals);
    command
        .run(&mut context)
        .unwrap_or_else(|trouble| trouble.report(&context))
}
