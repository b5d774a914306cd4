use std::fs;
use std::path::PathBuf;

use clap::Args;

use super::{CliError, CliResult, Context, Exit};
use crate::engine::json::SingleField;
use crate::engine::{Project, RememberedArgs, RunSummary};
use crate::view::{Tone, report};

/// Write up the work as Markdown for a pull request, or as one HTML page
///
/// It covers every task's present result, whichever runs made it. With `--run` it covers one run,
/// as that went at the time.
#[derive(Args)]
#[command(
    after_long_help = "Examples:\n  fleet report | gh pr create --head fleet/work --title 'Add types' --body-file -\n  fleet report --html report.html\n  fleet report --list\n  fleet report --run 2"
)]
pub struct ReportCommand {
    /// Write a page with the graph, a timeline and every diff to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Report on this run alone
    #[arg(long, value_name = "NUMBER")]
    run: Option<usize>,
    /// List the runs, with their numbers
    #[arg(long, conflicts_with_all = ["html", "run"])]
    list: bool,
}

pub fn run(args: ReportCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let console = &context.console;
    if args.list {
        let runs = project.run_summaries()?;
        let page = || report::runs_page(&runs, console.width());
        context.output(&SingleField::Runs(&runs), page);
        return Ok(Exit::Done);
    }

    let report = match args.run {
        Some(number) => project.report_of(find_run(context, &project, number)?)?,
        None => project.report()?,
    };
    if let Some(path) = &args.html {
        let page = report::html(&report, |changes| project.diff_of(changes))?;
        fs::write(path, page).map_err(|error| {
            let help = "give `--html` a file in a folder that exists and that you may write to";
            CliError::new(format!("cannot write `{}`: {error}", path.display()), help)
        })?;
        console.note(Tone::Plain, format!("Wrote {}.", path.display()));
    }
    if context.globals.json {
        console.data(&report);
    } else if args.html.is_none() {
        console.say(Tone::Plain, report::markdown(&report).trim_end());
    }
    Ok(Exit::Done)
}

fn find_run(context: &Context, project: &Project, number: usize) -> Result<RunSummary, CliError> {
    let runs = project.run_summaries()?;
    let fleet = context.fleet();
    let help = match runs.len() {
        0 => format!("it has not been run in this clone; start a run with `{fleet} apply`"),
        last => format!("the last is run {last}; `{fleet} report --list` shows them all"),
    };
    let run = runs.into_iter().find(|run| run.number == number);
    run.ok_or_else(|| CliError::new(format!("`{}` has no run {number}", project.name()), help))
}
