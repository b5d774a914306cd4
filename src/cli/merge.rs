use clap::Args;

use super::prompt::{Consent, ask};
use super::{CliError, CliResult, Context, Exit};
use crate::branch::MergeOutcome;
use crate::engine::json::CommandEvent;
use crate::engine::{MergePreview, Project, RememberedArgs, RunLock};
use crate::model::{TaskId, counted, listing};
use crate::view::{Page, Tone, patch_page};

/// Bring finished work into the checked-out branch
///
/// This is the only command that changes your files. It overwrites none that is uncommitted,
/// untracked or ignored, and on a conflict it stops for you to resolve it.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet merge\n  fleet merge api --yes")]
pub struct MergeCommand {
    /// Only these tasks, with what they need [default: the whole result branch]
    #[arg(value_name = "TASK")]
    targets: Vec<String>,
    /// Do not ask; needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
}

pub fn run(args: MergeCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let (lock, consent) = (project.lock()?, Consent::new(context, args.yes)?);
    merge(context, &project, &lock, &args.targets, consent).map(|ended| ended.show(context))
}

/// The choice at the end of an interactive `apply`.
pub fn offer(
    context: &Context,
    project: &Project,
    lock: &RunLock,
    targets: &[String],
) -> CliResult {
    if project.status_holding(lock)?.tip.is_none() {
        return Ok(Exit::Done);
    }
    let question = "[m]erge it now, see the [d]iff, or [K]eep the branch?";
    while let Some(answer) = ask(&context.console, question, || false) {
        match answer.to_lowercase().as_str() {
            "m" | "merge" | "y" | "yes" => {
                return merge(context, project, lock, targets, Consent::Given)
                    .map(|it| it.show(context));
            }
            "d" | "diff" => context.console.remark(&patch_page(&project.whole_diff()?)),
            "" | "k" | "keep" | "n" | "no" => break,
            _ => {}
        }
    }
    Ok(Exit::Done)
}

pub fn merge(
    context: &Context,
    project: &Project,
    lock: &RunLock,
    targets: &[String],
    consent: Consent,
) -> Result<EndedMerge, CliError> {
    let console = &context.console;
    let mut what = String::new();
    let confirm = |preview: &MergePreview| {
        let warn = |tasks: &[TaskId], how| {
            if !tasks.is_empty() {
                let note = format!("The work of {} {}.", listing(tasks), console.advice(how));
                console.note(Tone::Caution, note);
            }
        };
        let outdated = "is out of date; `fleet apply` would do it again";
        let unwanted = "is no longer wanted by the workflow; `fleet apply` would take it off";
        warn(&preview.outdated, outdated);
        warn(&preview.unwanted, unwanted);
        if let Some(remote) = &preview.diverged {
            let note = format!("`{remote}` has other work, which this merge leaves out.");
            console.note(Tone::Caution, note);
        }
        let into = preview.into.as_ref().map_or("HEAD", |it| it.as_str());
        let changes = match &preview.conflicts[..] {
            [] => counted(preview.files.len(), "file"),
            conflicts => format!("with conflicts in {}", listing(conflicts)),
        };
        // Work that a person wrote or squashed belongs to no task.
        let work = match preview.tasks.len() {
            0 => "the work".into(),
            tasks => counted(tasks, "task"),
        };
        let from = &project.branch.name;
        what = format!("{work} ({changes}) from {from} into {into}");
        consent.confirm(console, &format!("Merge {what}?"))
    };
    let merged = project.merge(lock, targets, confirm)?;
    Ok(EndedMerge { merged, what })
}

pub struct EndedMerge {
    /// `None` if the person declined.
    merged: Option<MergeOutcome>,
    what: String,
}

impl EndedMerge {
    pub fn show(self, context: &Context) -> Exit {
        let Self { merged, what } = self;
        let (exit, outcome) = match merged {
            None => (Exit::Refused, "declined"),
            Some(MergeOutcome::UpToDate) => (Exit::Done, "up_to_date"),
            Some(MergeOutcome::Merged) => (Exit::Done, "merged"),
            Some(MergeOutcome::Conflict(_)) => (Exit::Paused, "conflict"),
        };
        let mut page = Page::default();
        context.announce(match merged {
            None => page.line(Tone::Plain, "Nothing was merged."),
            Some(MergeOutcome::UpToDate) => page.line(Tone::Plain, "There is nothing to merge."),
            Some(MergeOutcome::Merged) => page.line(Tone::Good, format!("Merged {what}.")),
            Some(MergeOutcome::Conflict(files)) => {
                let stopped = format!("The merge stopped at a conflict in {}.", listing(files));
                let help = "Resolve it, `git add` the files and `git commit`; \
                        or undo it with `git merge --abort`.";
                page.line(Tone::Caution, stopped).line(Tone::Plain, help)
            }
        });
        if context.globals.json {
            context.console.data(&CommandEvent::Merge { outcome }.now());
        }
        exit
    }
}
