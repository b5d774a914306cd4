use std::path::Path;

use clap::Args;

use super::Context;
use super::exit::{Exit, Outcome, Trouble};
use super::plan::Plan;
use crate::agent::Driver;
use crate::author::{self, Drafted, Failure, NewFile, News, ROUNDS};
use crate::engine;
use crate::model::{counted, listing, shell_word};
use crate::view::{Page, Tone, cost};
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
pub struct Draft {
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

impl Draft {
    pub fn run(self, context: &mut Context) -> Outcome {
        let goal = self.goal.join(" ");
        if goal.trim().is_empty() {
            return Err(Trouble::new(
                "the goal is empty",
                "say in a sentence what the workflow should achieve",
            ));
        }
        let place = context.place()?;
        let file = NewFile::at(&place)?;
        let agent = Agent {
            program: self.command.unwrap_or(Program::Cli(None)),
            model: self.model,
            readonly: true,
            ..Agent::new("draft")
        };
        let driver =
            Driver::resolve(&agent, context.cli(), &file.root).map_err(engine::Error::from)?;
        let name = driver.label();
        let mut tell = |news: News<'_>| show(context, &name, news);
        let drafted = author::draft(&file, place.base.as_deref(), &goal, driver, &mut tell)?;

        let path = file.path.strip_prefix(&place.cwd).unwrap_or(&file.path);
        let exit = report(context, drafted, path);
        if exit != Exit::Done {
            return Ok(exit);
        }
        Plan::default().run(context)?;
        let advice = format!(
            "\nNothing has run. A workflow is code: read {}, then start it with `{} apply`.",
            path.display(),
            context.fleet()
        );
        context.console.remark(&Page::of(Tone::Plain, advice));
        Ok(Exit::Done)
    }
}

fn show(context: &Context, agent: &str, news: News<'_>) {
    let (tone, text) = match news {
        News::Asking { round: 1 } => (
            Tone::Active,
            format!("`{agent}` is studying the repository."),
        ),
        News::Asking { round } => (
            Tone::Active,
            format!("`{agent}` is mending its draft (answer {round} of at most {ROUNDS})."),
        ),
        // Such as the fence that ends its answer.
        News::Doing(what) if !what.contains(char::is_alphanumeric) => return,
        News::Doing(what) => (Tone::Faint, format!("  {what}")),
        News::RateLimited(wait) => (
            Tone::Caution,
            format!("Waiting {}s for a rate limit.", wait.as_secs()),
        ),
        News::Undone(paths) => (
            Tone::Caution,
            format!(
                "It edited {} in its worktree, which was undone.",
                listing(paths)
            ),
        ),
        News::Invalid(findings) => {
            context.console.findings(findings);
            let errors = findings.iter().filter(|finding| finding.is_error());
            (
                Tone::Caution,
                format!("Its draft has {}.", counted(errors.count(), "error")),
            )
        }
    };
    context.console.remark(&Page::of(tone, text));
}

fn report(context: &Context, drafted: Drafted, path: &Path) -> Exit {
    let mut page = Page::default();
    if !drafted.changed_meanwhile.is_empty() {
        let files = listing(&drafted.changed_meanwhile);
        page.line(Tone::Caution, format_args!("Meanwhile {files} changed in your checkout. If that was not you, it was the agent; nothing was reverted."));
    }
    let (exit, text) = match drafted.failure {
        None => (Exit::Done, format!("Wrote {}.", path.display())),
        Some(Failure::Invalid) => (
            Exit::Failed,
            format!("None of its {ROUNDS} answers was valid."),
        ),
        Some(Failure::Agent(why)) => (Exit::Failed, format!("The agent failed: {why}")),
        Some(Failure::Limit(why)) => (Exit::Paused, format!("The agent cannot go on: {why}")),
        Some(Failure::Interrupted) => (Exit::Interrupted, "Interrupted.".into()),
        Some(Failure::Fleet(error)) => {
            context.console.error(&error);
            (Exit::Failed, "The workflow was not written.".into())
        }
    };
    page.line(
        if exit == Exit::Done {
            Tone::Good
        } else {
            Tone::Bad
        },
        text,
    );
    let spent = cost(drafted.spent);
    if !spent.is_empty() {
        page.line(Tone::Plain, format_args!("Drafting took {spent}."));
    }
    if exit != Exit::Done {
        page.line(
            Tone::Plain,
            format_args!("All that it said is in {}.", drafted.log.display()),
        );
        if let Some(kept) = drafted.kept {
            let (kept, path) = (shell_word(kept.display()), shell_word(path.display()));
            page.line(
                Tone::Plain,
                format_args!("Its last draft is kept. To go on by hand: `cp -i {kept} {path}`"),
            );
        }
    }
    context.console.remark(page.end());
    exit
}
