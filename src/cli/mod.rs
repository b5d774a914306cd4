//! A file for each command: arguments in, exit code out.

mod apply;
mod approval_prompt;
mod clean;
mod completions;
mod context;
mod demo;
mod detach;
mod diff;
mod doctor;
mod draft;
mod exit;
mod graph;
mod init;
mod logs;
mod man;
mod merge;
mod orders;
mod plan;
mod printer;
mod prompt;
mod report;
mod revert;
mod schema;
mod show;
mod signals;
mod status;
mod validate;
mod verbose;
mod wait;
mod watch;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use context::{Context, GlobalArgs};
use exit::{CliError, CliResult, Exit};

const AFTER_SHORT_HELP: &str =
    "New here? Try `fleet demo`. `fleet --help` has examples and the exit codes.";

const AFTER_LONG_HELP: &str = "Examples:
  fleet demo                           # watch a run, with nothing to set up
  fleet init --from TODO.md            # make a workflow of a task list
  fleet draft 'Add types to src/api'   # or have an agent write one
  fleet plan                           # see what would run, and why
  fleet apply                          # run it; run it again to resume
  fleet diff && fleet merge            # read the result, and bring it in

Exit codes:
  0    done
  1    a task failed or was blocked, or `plan --check` found work
  2    bad usage, an invalid workflow, or a refusal before anything ran
  3    paused for an approval, the budget, a quota, a login or a conflict; `apply` resumes
  130  interrupted; `apply` resumes";

/// Make for coding agents
///
/// A checked-in fleet.yaml says what work there is, which files each task owns and what it waits for.
/// fleet proves that the tasks cannot collide, runs them in git worktrees, checks their work and
/// lands it on one branch.
#[derive(Parser)]
#[command(name = "fleet", version, max_term_width = 100)]
#[command(after_help = AFTER_SHORT_HELP, after_long_help = AFTER_LONG_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::DemoCommand),
    Init(init::InitCommand),
    Draft(draft::DraftCommand),
    Validate(validate::ValidateCommand),
    Plan(plan::PlanCommand),
    Apply(apply::ApplyCommand),
    Status(status::StatusCommand),
    Show(show::ShowCommand),
    Logs(logs::LogsCommand),
    Diff(diff::DiffCommand),
    Wait(wait::WaitCommand),
    Report(report::ReportCommand),
    Graph(graph::GraphCommand),
    Steer(orders::SteerCommand),
    Cancel(orders::CancelCommand),
    Approve(orders::ApproveCommand),
    Reject(orders::RejectCommand),
    Merge(merge::MergeCommand),
    Revert(revert::RevertCommand),
    Clean(clean::CleanCommand),
    Doctor(doctor::DoctorCommand),
    Schema(schema::SchemaCommand),
    Completions(completions::CompletionsCommand),
    Man(man::ManCommand),
}

impl Command {
    fn run(self, context: &mut Context) -> CliResult {
        match self {
            Self::Demo(args) => demo::run(args, context),
            Self::Init(args) => init::run(args, context),
            Self::Draft(args) => draft::run(args, context),
            Self::Validate(_) => validate::run(context),
            Self::Plan(args) => plan::run(args, context),
            Self::Apply(args) => apply::run(args, context),
            Self::Status(args) => status::run(args, context),
            Self::Show(args) => show::run(args, context),
            Self::Logs(args) => logs::run(args, context),
            Self::Diff(args) => diff::run(args, context),
            Self::Wait(_) => wait::run(context),
            Self::Report(args) => report::run(args, context),
            Self::Graph(args) => graph::run(args, context),
            Self::Steer(args) => orders::steer(args, context),
            Self::Cancel(args) => orders::cancel(args, context),
            Self::Approve(args) => orders::approve(args, context),
            Self::Reject(args) => orders::reject(args, context),
            Self::Merge(args) => merge::run(args, context),
            Self::Revert(args) => revert::run(args, context),
            Self::Clean(args) => clean::run(args, context),
            Self::Doctor(_) => doctor::run(context),
            Self::Schema(_) => schema::run(context),
            Self::Completions(args) => completions::run(args, context),
            Self::Man(_) => man::run(context),
        }
    }
}

/// The grammar of the command line.
pub fn command() -> clap::Command {
    Arguments::command()
}

pub fn main() -> ExitCode {
    run(env::args_os()).into()
}

fn run(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Exit {
    let matches = command().try_get_matches_from(words);
    let matches = matches.unwrap_or_else(|error| with_apply_suggested(error).exit());
    let mut args = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    args.globals.is_cli_typed = matches.value_source("cli") == Some(ValueSource::CommandLine);
    let mut context = Context::new(args.globals);
    let exit = verbose::start(&context)
        .and_then(|()| args.command.run(&mut context))
        .unwrap_or_else(|error| error.report(&context));
    verbose::finish(exit == Exit::Interrupted);
    exit
}

/// Suggests `apply` for `run`. By itself, clap suggests only commands that are spelt alike.
fn with_apply_suggested(mut error: clap::Error) -> clap::Error {
    let name = |name: &str| ContextValue::String(name.into());
    if error.get(ContextKind::InvalidSubcommand) == Some(&name("run")) {
        error.insert(ContextKind::SuggestedSubcommand, name("apply"));
    }
    error
}
