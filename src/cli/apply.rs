use std::sync::Arc;

use clap::Args;

use super::approval_prompt::ApprovalPrompt;
use super::exit::{CliError, CliResult, Exit, exit_on_signals};
use super::plan::PlanArgs;
use super::prompt::Consent;
use super::{Context, detach, merge};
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
pub struct Apply {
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

impl Apply {
    pub fn run(self, context: &mut Context) -> CliResult {
        let is_detached = detach::leave_terminal();
        let project = Arc::new(context.project(RememberedArgs::UnfinishedRun)?);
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
                let (outcome, usage) = (RunOutcome::Done, Usage::default());
                console.data(&Event::now(None, EventKind::RunEnded { outcome, usage }));
            }
            RunOutcome::Done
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
        if end != RunOutcome::Done {
            return Ok(end.into());
        }
        self.offer_merge(context, &project, &lock)
    }

    fn carry_out(
        &self,
        context: &Context,
        project: &Arc<Project>,
        lock: &RunLock,
        planned: PreparedPlan,
        preflight: Preflight,
    ) -> Result<RunOutcome, CliError> {
        let console = &context.console;
        let progress = (!context.globals.json).then(|| ProgressDisplay::new(console.clone()));
        let is_attended = !self.yes && console.is_interactive();
        let prompt = progress
            .as_ref()
            .filter(|_| is_attended)
            .map(|progress| ApprovalPrompt::start(project, console, progress));
        let (prompt, orders) = prompt.unzip();
        let warn =
            |error: TraceError| console.note(Tone::Caution, format_args!("warning: {error}"));
        let trace = Trace::start(project.name().as_str()).map_err(warn);
        let mut reporters = Reporters {
            trace: trace.unwrap_or_default(),
            console,
            progress,
            prompt,
        };
        if reporters.progress.is_some() {
            console.show(Page::default().end());
        }

        let options = ApplyOptions {
            fail_fast: self.fail_fast,
            prompt_orders: orders,
        };
        let ended = project.apply(lock, planned, preflight, options, &mut reporters);
        exit_on_signals();
        drop(reporters.prompt);
        if let Some(progress) = reporters.progress {
            progress.finish();
            if let (Ok(end), Ok(status)) = (&ended, project.status_holding(lock)) {
                let summary = summary_page(&status, *end, &context.fleet(), console.width());
                console.show(&summary);
            }
        }
        if let Some(Err(error)) = reporters.trace.map(Trace::finish) {
            warn(error);
        }
        Ok(ended?)
    }

    fn offer_merge(&self, context: &Context, project: &Project, lock: &RunLock) -> CliResult {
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
struct Reporters<'a> {
    console: &'a Console,
    /// `None` with `--json`.
    progress: Option<ProgressDisplay>,
    prompt: Option<ApprovalPrompt>,
    trace: Option<Trace>,
}

impl Observer for Reporters<'_> {
    fn event(&mut self, event: &Event) {
        if let Some(progress) = &self.progress {
            progress.event(event);
        } else {
            self.console.data(event);
        }
        if let Some(prompt) = &self.prompt {
            prompt.event(event);
        }
        if let Some(trace) = &mut self.trace {
            trace.event(event);
        }
    }

    fn traceparent(&mut self, task: Option<&TaskId>) -> Option<String> {
        self.trace.as_ref()?.traceparent(task)
    }
}
