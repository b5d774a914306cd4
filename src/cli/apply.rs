use std::sync::Arc;

use clap::Args;

use super::attendant::Attendant;
use super::exit::{Exit, Outcome, Trouble, exit_on_signals};
use super::plan::Selection;
use super::prompt::Consent;
use super::{Context, detach, merge};
use crate::engine::{Memory, Observer, Options, Planned, Preflight, Project, RunLock};
use crate::model::{Event, EventKind, RunEnd, TaskId, Usage};
use crate::view::{
    Console, Detail, Page, Progress, Tone, Trace, TraceError, plan_page, summary_page,
};

/// Show the plan, ask, and carry it out
///
/// Running it again resumes: after a failure, a pause, Ctrl-C or a crash, no finished task is repeated.
/// Your checkout is not touched; the work lands on the result branch.
#[derive(Args)]
#[command(
    after_long_help = "Examples:\n  fleet apply\n  fleet apply api --force api\n  fleet apply --yes --json -j 8\n  fleet apply --yes --detach && fleet wait"
)]
pub struct Apply {
    #[command(flatten)]
    selection: Selection,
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

impl Apply {
    pub fn run(self, context: &mut Context) -> Outcome {
        let is_detached = detach::leave_terminal();
        let project = Arc::new(context.project(Memory::UnfinishedRun)?);
        project.require_outside_task()?;
        let lock = project.lock()?;
        project.take_orders(&lock)?;
        let mut planned = project.plan(&self.selection.choice(context))?;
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
        } else if !self.yes {
            console.remark(&plan);
        }

        let end = if planned.is_at_rest() {
            if json {
                let (outcome, usage) = (RunEnd::Done, Usage::default());
                console.data(&Event::now(None, EventKind::RunEnded { outcome, usage }));
            }
            RunEnd::Done
        } else {
            let preflight = project.preflight(&mut planned)?;
            let is_agreed = self.yes || is_detached || !planned.plan.has_work();
            if !Consent::new(context, is_agreed)?.confirm(console, "Apply this plan?") {
                console.note(Tone::Plain, "Nothing was done.");
                return Ok(Exit::Refused);
            }
            if self.detach && !is_detached {
                return detach::start(context, &project, lock);
            }
            self.carry_out(context, &project, &lock, planned, preflight)?
        };
        if end != RunEnd::Done {
            return Ok(end.into());
        }
        self.offer_merge(context, &project, &lock)
    }

    fn carry_out(
        &self,
        context: &Context,
        project: &Arc<Project>,
        lock: &RunLock,
        planned: Planned,
        preflight: Preflight,
    ) -> Result<RunEnd, Trouble> {
        let console = &context.console;
        let progress = (!context.globals.json).then(|| Progress::new(console.clone()));
        let is_attended = !self.yes && console.is_interactive();
        let attendant = progress
            .as_ref()
            .filter(|_| is_attended)
            .map(|progress| Attendant::start(project, console, progress));
        let (attendant, orders) = attendant.unzip();
        let warn =
            |trouble: TraceError| console.note(Tone::Caution, format_args!("warning: {trouble}"));
        let trace = Trace::start(project.name().as_str()).map_err(warn);
        let mut audience = Audience {
            trace: trace.unwrap_or_default(),
            console,
            progress,
            attendant,
        };
        if audience.progress.is_some() {
            console.show(Page::default().end());
        }

        let options = Options {
            fail_fast: self.fail_fast,
            attendant: orders,
        };
        let ended = project.apply(lock, planned, preflight, options, &mut audience);
        exit_on_signals();
        drop(audience.attendant);
        if let Some(progress) = audience.progress {
            progress.finish();
            if let (Ok(end), Ok(status)) = (&ended, project.status_holding(lock)) {
                let summary = summary_page(&status, *end, &context.fleet(), console.width());
                console.show(&summary);
            }
        }
        if let Some(Err(trouble)) = audience.trace.map(Trace::finish) {
            warn(trouble);
        }
        Ok(ended?)
    }

    fn offer_merge(&self, context: &Context, project: &Project, lock: &RunLock) -> Outcome {
        let targets = &self.selection.targets;
        if self.merge {
            return merge::merge(context, project, lock, targets, Consent::Given);
        }
        if self.yes || context.globals.json || !context.console.is_interactive() {
            return Ok(Exit::Done);
        }
        merge::offer(context, project, lock, targets)
    }
}

/// All who follow a run.
struct Audience<'a> {
    console: &'a Console,
    /// `None` with `--json`.
    progress: Option<Progress>,
    attendant: Option<Attendant>,
    trace: Option<Trace>,
}

impl Observer for Audience<'_> {
    fn event(&mut self, event: &Event) {
        if let Some(progress) = &self.progress {
            progress.event(event);
        } else {
            self.console.data(event);
        }
        if let Some(attendant) = &self.attendant {
            attendant.event(event);
        }
        if let Some(trace) = &mut self.trace {
            trace.event(event);
        }
    }

    fn traceparent(&mut self, task: Option<&TaskId>) -> Option<String> {
        self.trace.as_ref()?.traceparent(task)
    }
}
