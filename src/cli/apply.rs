use std::sync::Arc;

use clap::Args;
use jiff::Timestamp;

use super::approval_prompt::ApprovalPrompt;
use super::plan::PlanArgs;
use super::printer::{Backlog, Printer};
use super::prompt::Consent;
use super::signals::on_stop_signal;
use super::{CliError, CliResult, Context, Exit, detach, merge};
use crate::engine::{
    ApplyOptions, Observer, Preflight, PreparedPlan, Project, RememberedArgs, RunLock,
};
use crate::model::{Event, EventKind, RunOutcome, TaskId, Usage};
use crate::view::{
    Console, Detail, Page, ProgressDisplay, Tone, Trace, TraceError, plan_page, summary_page,
};

/// Show the plan, ask, and carry it out
///
/// Running it again resumes: after a failure, a pause, Ctrl-C or a crash, no finished task is repeated.
/// Your checkout is not touched; the work lands on the result branch.
#[derive(Args)]
#[command(
    after_long_help = "Examples:\n  fleet apply\n  fleet apply api --force api\n  fleet apply --yes --json -j 8\n  fleet apply --yes --detach && fleet wait"
)]
pub struct ApplyCommand {
    #[command(flatten)]
    selection: PlanArgs,
    /// Do not ask; needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    /// Start no more tasks after one fails
    #[arg(long)]
    fail_fast: bool,
    /// When all is done, merge it into the checked-out branch
    #[arg(long)]
    merge: bool,
    /// Run in the background, and return at once
    #[arg(long)]
    detach: bool,
}

pub fn run(args: ApplyCommand, context: &mut Context) -> CliResult {
    let is_detached = detach::leave_terminal();
    let project = Arc::new(context.project(RememberedArgs::UnfinishedRun)?);
    let (lock, mut planned) = project.plan_to_apply(&args.selection.options(context))?;
    let (console, json) = (&context.console, context.globals.json);
    console.findings(&planned.warnings);
    let detail = if console.has_screen() {
        Detail::Overview
    } else {
        Detail::Reasons
    };
    let plan = plan_page(&project, &planned, detail, console.width());
    if !json {
        console.show(&plan);
    } else if !args.yes {
        console.remark(&plan);
    }

    let (end, backlog) = if planned.is_at_rest() {
        if json {
            let (outcome, usage) = (RunOutcome::Done, Usage::default());
            let kind = EventKind::RunEnded { outcome, usage };
            let (time, task) = (Timestamp::now(), None);
            console.data(&Event { time, kind, task });
        }
        (RunOutcome::Done, None)
    } else {
        let preflight = project.preflight(&mut planned)?;
        let is_agreed = args.yes || is_detached || !planned.plan.has_work();
        if !Consent::new(context, is_agreed)?.confirm(console, "Apply this plan?") {
            console.note(Tone::Plain, "Nothing was done.");
            return Ok(Exit::Refused);
        }
        if args.detach && !is_detached {
            return detach::start(context, &project, lock);
        }
        if !is_agreed {
            project.look_at_checkout_again(&mut planned)?;
        }
        let (ended, backlog) = execute(&args, context, &project, &lock, planned, preflight)?;
        (ended, Some(backlog))
    };
    // All that needs the lock is done before any wait for a reader of the output.
    let status = (backlog.is_some() && !json).then(|| project.status_holding(&lock));
    let (targets, is_done) = (&args.selection.targets, end == RunOutcome::Done);
    let merged = (is_done && args.merge)
        .then(|| merge::merge(context, &project, &lock, targets, Consent::Given));
    let offers_merge = is_done && !(args.merge || args.yes || json) && console.is_interactive();
    let lock = offers_merge.then_some(lock);

    backlog
        .into_iter()
        .for_each(|it| it.wait(end == RunOutcome::Interrupted));
    if let Some(Ok(status)) = status {
        console.show(&summary_page(
            &status,
            end,
            &context.fleet(),
            console.width(),
        ));
    }
    match (merged, lock) {
        (Some(merged), _) => Ok(merged?.show(context)),
        (None, Some(lock)) => merge::offer(context, &project, &lock, targets),
        (None, None) => Ok(end.into()),
    }
}

fn execute(
    args: &ApplyCommand,
    context: &Context,
    project: &Arc<Project>,
    lock: &RunLock,
    planned: PreparedPlan,
    preflight: Preflight,
) -> Result<(RunOutcome, Backlog), CliError> {
    let console = &context.console;
    let mut options = ApplyOptions::default();
    let run = options.handle();
    on_stop_signal(move || run.interrupt())?;
    let progress = (!context.globals.json).then(|| ProgressDisplay::new(console.clone()));
    options.fail_fast = args.fail_fast;
    options.is_attended = progress.is_some() && !args.yes && console.is_interactive();
    let prompt = match &progress {
        Some(progress) if options.is_attended => Some(ApprovalPrompt::start(
            project,
            console,
            progress,
            options.handle(),
        )),
        _ => None,
    };
    let warn = |error: TraceError| console.note(Tone::Caution, format_args!("warning: {error}"));
    let trace = Trace::start(project.name().as_str());
    let trace = trace.map_err(warn).unwrap_or_default();
    if progress.is_some() {
        console.show(Page::default().end());
    }

    let printer = event_printer(console.clone(), progress, prompt);
    let mut observers = Observers { printer, trace };
    let ended = project.apply(lock, planned, preflight, options, &mut observers);
    let backlog = observers.printer.close();
    observers
        .trace
        .map_or(Ok(()), Trace::finish)
        .unwrap_or_else(warn);
    match ended {
        Ok(outcome) => Ok((outcome, backlog)),
        Err(error) => {
            // The footer must be gone before the error is shown.
            backlog.wait(false);
            Err(error.into())
        }
    }
}

/// Prints JSON where there is no `progress`.
fn event_printer(
    console: Console,
    progress: Option<ProgressDisplay>,
    prompt: Option<ApprovalPrompt>,
) -> Printer<Event> {
    Printer::<Event>::start(move |events| {
        for event in events {
            match &progress {
                Some(progress) => progress.event(&event),
                None if matches!(event.kind, EventKind::Queued { .. }) => {}
                None => drop(console.data(&event)),
            }
            prompt.iter().for_each(|prompt| prompt.event(&event));
        }
        prompt.into_iter().for_each(ApprovalPrompt::finish);
        progress.iter().for_each(ProgressDisplay::finish);
    })
}

struct Observers {
    printer: Printer<Event>,
    trace: Option<Trace>,
}

impl Observer for Observers {
    fn event(&mut self, event: &Event) {
        self.printer.print(event.clone());
        if let Some(trace) = &mut self.trace {
            trace.event(event);
        }
    }

    fn traceparent(&mut self, task: Option<&TaskId>) -> Option<String> {
        self.trace.as_ref()?.traceparent(task)
    }
}
