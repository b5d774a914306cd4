use std::num::NonZeroUsize;

use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::json::PlanJson;
use crate::engine::{PlanOptions, RememberedArgs};
use crate::view::{Detail, Page, Tone, plan_page};

/// Show what `apply` would do, and why
///
/// It runs none of the workflow's commands, and changes nothing.
#[derive(Args, Default)]
#[command(
    after_long_help = "Examples:\n  fleet plan\n  fleet plan api --briefs\n  fleet plan --check    # in CI: exit 1 if there is work"
)]
pub struct PlanCommand {
    #[command(flatten)]
    selection: PlanArgs,
    /// Also print each task's brief and command line
    #[arg(long)]
    briefs: bool,
    /// Exit 1 if there is work to do
    #[arg(long)]
    check: bool,
}

/// What `plan` and `apply` both take, so that one can show just what the other will do.
#[derive(Args, Default)]
pub struct PlanArgs {
    /// Only these tasks, with what they need; `*` is a wildcard
    #[arg(value_name = "TASK")]
    pub targets: Vec<String>,
    /// Do this task again, from clean
    #[arg(long, value_name = "TASK")]
    force: Vec<String>,
    /// Take this task as up to date
    #[arg(long, value_name = "TASK")]
    keep: Vec<String>,
    /// How many tasks run at once [default: the workflow's `concurrency`]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl PlanArgs {
    pub fn options(&self, context: &Context) -> PlanOptions {
        PlanOptions {
            targets: self.targets.clone(),
            force: self.force.clone(),
            keep: self.keep.clone(),
            concurrency: self.jobs.map(NonZeroUsize::get),
            cli: context.cli(),
        }
    }
}

pub fn run(args: PlanCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::UnfinishedRun)?;
    let planned = project.plan(&args.selection.options(context))?;
    let console = &context.console;
    console.findings(&planned.warnings);
    if project.is_live() {
        let note = "A run is under way. This is the plan as it would be if that stopped now.";
        console.remark(Page::of(Tone::Caution, note).end());
    }
    if context.globals.json {
        console.data(&PlanJson::of(&project, &planned)?);
    } else {
        let briefs = args.briefs.then(|| project.instructions(&planned));
        let briefs = briefs.transpose()?;
        let detail = briefs.as_ref().map_or(Detail::Reasons, Detail::Briefs);
        console.show(&plan_page(&project, &planned, detail, console.width()));
    }
    if let Some(conflict) = &planned.obstacle {
        console.error(conflict);
    }
    let has_work = planned.plan.has_work() || planned.obstacle.is_some();
    Ok(Exit::failed_if(args.check && has_work))
}
