use std::path::Path;
use std::sync::Arc;

use clap::Args;
use tokio::sync::mpsc::unbounded_channel;

use super::plan::{self, PlanCommand};
use super::signals::on_stop_signal;
use super::{CliError, CliResult, Context, Exit};
use crate::agent::Driver;
use crate::author::{self, DraftError, DraftEvent, DraftOutcome, DraftRequest, NewFile, ROUNDS};
use crate::engine::{self, Control};
use crate::model::{counted, listing, shell_word};
use crate::view::{Console, Page, Tone, cost};
use crate::workflow::{Agent, Program, Protocol};

/// Have an agent write the workflow for a goal
///
/// A read-only agent studies the last commit, in a worktree of its own. fleet hands its errors back
/// until the workflow is valid, writes that as one new file and shows the plan. Nothing that was
/// drafted is run.
#[derive(Args)]
#[command(after_long_help = "Examples:
  fleet draft 'Move the tests from Jest to Vitest'
  fleet draft --cli codex -f errors.yaml 'Give every handler typed errors'")]
pub struct DraftCommand {
    /// What the workflow should achieve
    #[arg(required = true)]
    goal: Vec<String>,
    /// The model that drafts
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// In place of a CLI: a program that reads a brief on standard input and prints its answer
    #[arg(long, value_name = "COMMAND", value_parser = program)]
    command: Option<Program>,
}

fn program(command: &str) -> Result<Program, &'static str> {
    let argv = shlex::split(command).filter(|argv| !argv.is_empty());
    Ok(Program::Command {
        argv: argv.ok_or("write a program and its arguments, with any quotes closed")?,
        protocol: Protocol::Text,
    })
}

pub fn run(args: DraftCommand, context: &mut Context) -> CliResult {
    let goal = args.goal.join(" ");
    if goal.trim().is_empty() {
        let help = "say in a sentence what the workflow should achieve";
        return Err(CliError::new("the goal is empty", help));
    }
    let workflow = context.args()?;
    let file = NewFile::at(&workflow)?;
    let agent = Agent {
        program: args.command.unwrap_or(Program::Cli(None)),
        model: args.model,
        readonly: true,
        ..Agent::new("draft")
    };
    let driver = Driver::resolve(&agent, context.cli(), &file.root).map_err(engine::Error::from)?;
    let (console, name) = (context.console.clone(), driver.label());
    let (stop, controls) = unbounded_channel();
    on_stop_signal(move || stop.send(Control::Stop).is_ok())?;
    let request = DraftRequest {
        file: &file,
        base: workflow.base.as_deref(),
        goal: &goal,
        agent,
        default_cli: context.cli(),
    };
    let on_event = Arc::new(move |event: DraftEvent<'_>| show(&console, &name, event));
    let drafted = author::draft(request, controls, on_event)?;

    let path = file.path.strip_prefix(&workflow.cwd).unwrap_or(&file.path);
    let exit = report(context, drafted, path);
    if exit != Exit::Done {
        return Ok(exit);
    }
    plan::run(PlanCommand::default(), context)?;
    let advice = format!(
        "\nNothing has run. A workflow is code: read {}, then start it with `{} apply`.",
        path.display(),
        context.fleet()
    );
    context.console.note(Tone::Plain, advice);
    Ok(Exit::Done)
}

fn show(console: &Console, agent: &str, event: DraftEvent<'_>) {
    let (tone, note) = match event {
        DraftEvent::Asking { round: 1 } => (
            Tone::Active,
            format!("`{agent}` is studying the repository."),
        ),
        DraftEvent::Asking { round } => (
            Tone::Active,
            format!("`{agent}` is mending its draft (answer {round} of at most {ROUNDS})."),
        ),
        // Punctuation alone, such as the fence that ends the answer, says nothing.
        DraftEvent::Doing(what) if !what.contains(char::is_alphanumeric) => return,
        DraftEvent::Doing(what) => (Tone::Faint, format!("  {what}")),
        DraftEvent::RateLimited(wait) => {
            let wait = wait.as_secs();
            (Tone::Caution, format!("Waiting {wait}s for a rate limit."))
        }
        DraftEvent::Undone(paths) => {
            let paths = listing(paths);
            let note = format!("It edited {paths} in its worktree, which was undone.");
            (Tone::Caution, note)
        }
        DraftEvent::Invalid(findings) => {
            console.findings(findings);
            let errors = counted(findings.errors().count(), "error");
            (Tone::Caution, format!("Its draft has {errors}."))
        }
    };
    console.note(tone, note);
}

fn report(context: &Context, drafted: DraftOutcome, path: &Path) -> Exit {
    let mut page = Page::default();
    if !drafted.changed_meanwhile.is_empty() {
        let files = listing(&drafted.changed_meanwhile);
        let note = format!(
            "Meanwhile {files} changed in your checkout. \
             If that was not you, it was the agent; nothing was reverted."
        );
        page.line(Tone::Caution, note);
    }
    let (exit, text) = match drafted.failure {
        None => (Exit::Done, format!("Wrote {}.", path.display())),
        Some(DraftError::Invalid) => (
            Exit::Failed,
            format!("None of its {ROUNDS} answers was valid."),
        ),
        Some(DraftError::Agent(why)) => (Exit::Failed, format!("The agent failed: {why}")),
        Some(DraftError::Limit(why)) => (Exit::Paused, format!("The agent cannot go on: {why}")),
        Some(DraftError::Interrupted) => (Exit::Interrupted, "Interrupted.".into()),
        Some(DraftError::Fleet(error)) => {
            context.console.error(&error);
            (Exit::Failed, "The workflow was not written.".into())
        }
    };
    let is_done = exit == Exit::Done;
    page.line(if is_done { Tone::Good } else { Tone::Bad }, text);
    let spent = cost(drafted.spent);
    if !spent.is_empty() {
        page.line(Tone::Plain, format_args!("Drafting took {spent}."));
    }
    if !is_done {
        let log = drafted.log.display();
        page.line(Tone::Plain, format!("All that it said is in {log}."));
        if let Some(kept) = drafted.kept {
            let (kept, path) = (shell_word(kept.display()), shell_word(path.display()));
            let help = format!("Its last draft is kept. To go on by hand: `cp -i {kept} {path}`");
            page.line(Tone::Plain, help);
        }
    }
    context.console.remark(page.end());
    exit
}
