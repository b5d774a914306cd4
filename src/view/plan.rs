//! The plan, to be read at a glance.

use std::collections::{BTreeMap, HashMap};

use unicode_width::UnicodeWidthStr;

use super::diff::text_diff;
use super::figures::{dollars, duration};
use super::text::{join, one_line, padded, shortened, wrapped};
use super::{Page, Tone};
use crate::agent::command_line;
use crate::engine::{PreparedPlan, Project, TaskInstructions};
use crate::graph::{Instructions, TaskIx};
use crate::model::{Masker, counted, listing, shell_word};
use crate::plan::{Action, PlannedTask};

/// In a larger plan, the tasks that are up to date are only counted.
const MAX_FULL_LISTING: usize = 40;
/// A template edit gives every item of a group the same diff, so only a few are shown.
const MAX_DIFFS_PER_GROUP: usize = 2;
const MAX_ALIKE_IN_OVERVIEW: usize = 3;
const MAX_ID_WIDTH: usize = 60;
const MIN_ID_WIDTH: usize = 20;
const DETAIL: &str = "        ";

#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// In a large plan, the items of a group that have the same reasons are only counted.
    Overview,
    Reasons,
    /// Also each task's brief and command line.
    Briefs(&'a TaskInstructions),
}

fn style_of(action: Action) -> (char, &'static str, Tone) {
    match action {
        Action::Run => ('+', "run", Tone::Good),
        Action::Resume => ('>', "resume", Tone::Active),
        Action::Redo => ('~', "redo", Tone::Caution),
        Action::Maybe => ('?', "maybe", Tone::Caution),
        Action::Recheck => ('*', "recheck", Tone::Active),
        Action::Restore => ('<', "restore", Tone::Active),
        Action::Drop => ('-', "drop", Tone::Bad),
        Action::Keep => (' ', "keep", Tone::Faint),
    }
}

pub fn plan_page(project: &Project, planned: &PreparedPlan, detail: Detail, width: usize) -> Page {
    let mut page = Page::default();
    heading(&mut page, project, planned);
    waves(&mut page, planned, detail, &project.masker, width);
    let besides = planned.removed_besides();
    if !besides.is_empty() {
        let message = format!(
            "The work of {} builds on what is redone, and comes off the branch until a full `fleet apply`.",
            listing(besides)
        );
        page.end().line(Tone::Caution, message);
    }
    totals(page.end(), planned);
    page
}

fn heading(page: &mut Page, project: &Project, planned: &PreparedPlan) {
    let branch = &project.branch;
    let (onto, base) = (&branch.name, &branch.base);
    let from = match &base.branch {
        Some(name) => format!("{name} at {}", base.commit.short()),
        None => base.commit.short().into(),
    };
    page.put(Tone::Strong, project.name());
    page.line(Tone::Plain, format!(": from {from}, onto {onto}"));
    if !project.given_vars().is_empty() {
        page.plain("With");
        for (name, value) in project.given_vars() {
            page.plain(format!(" --var {name}={}", shell_word(value)));
        }
        page.end();
    }
    if let Some(remote) = &planned.branch_state.adopted {
        let why = match planned.branch_state.head.reference {
            Some(_) => format!("{onto} is behind"),
            None => format!("There is no local {onto}"),
        };
        page.line(Tone::Plain, format_args!("{why}, so {remote} is adopted."));
    }
    if planned.branch_state.base_moved() {
        let note = format!("The base has moved: {onto} is brought up to date first.");
        page.line(Tone::Plain, note);
    }
}

fn waves(page: &mut Page, planned: &PreparedPlan, detail: Detail, masker: &Masker, width: usize) {
    let name = |task: &PlannedTask| {
        let id = one_line(&masker.mask(task.id.as_str()));
        shortened(&id, (width / 2).max(MIN_ID_WIDTH))
    };
    let plan = &planned.plan;
    let is_listed = |task: &&PlannedTask| {
        task.decision.action != Action::Keep
            || plan.tasks.len() <= MAX_FULL_LISTING
            || matches!(detail, Detail::Briefs(_))
    };
    let listed = plan.tasks.iter().filter(is_listed);
    let id_width = listed.map(|task| name(task).width()).max().unwrap_or(0);
    let dropped = plan.tasks.iter().filter(|it| it.task.is_none()).collect();
    let waves = (1..).map(|wave| format!("wave {wave}")).zip(plan.waves());
    for (title, mut tasks) in waves.chain([("no longer in the workflow".into(), dropped)]) {
        tasks.retain(is_listed);
        if !tasks.is_empty() {
            page.end().line(Tone::Faint, title);
        }
        let mut diffs: HashMap<&str, usize> = HashMap::new();
        let listed = tasks.len();
        if matches!(detail, Detail::Overview) && plan.tasks.len() > MAX_FULL_LISTING {
            keep_a_few_of_each_kind(&mut tasks);
        }
        let more = listed - tasks.len();
        for task in tasks {
            let name = padded(&name(task), id_width.min(MAX_ID_WIDTH));
            let reasons = task.decision.reasons_text();
            let reasons = masker.mask(&reasons);
            task_line(page, task.decision.action, &name, &reasons, width);
            if let Some((before, after)) = task.decision.request_change() {
                let shown = diffs.entry(task.id.group()).or_default();
                *shown += 1;
                if *shown <= MAX_DIFFS_PER_GROUP || matches!(detail, Detail::Briefs(_)) {
                    text_diff(page, DETAIL, before, after);
                }
            }
            if let (Detail::Briefs(all), Some(task)) = (detail, task.task) {
                brief_lines(page, planned, task, &all[&task]);
            }
        }
        if more > 0 {
            let note = format!("    and {more} more like these, which `fleet plan` lists");
            page.line(Tone::Faint, note);
        }
    }
}

/// Tasks are of one kind if they have the same group, action and reasons.
fn keep_a_few_of_each_kind(tasks: &mut Vec<&PlannedTask>) {
    let mut seen = BTreeMap::new();
    tasks.retain(|&PlannedTask { id, decision, .. }| {
        let kind = (id.group(), decision.action, decision.reasons_text());
        let count: &mut usize = seen.entry(kind).or_default();
        *count += 1;
        *count <= MAX_ALIKE_IN_OVERVIEW
    });
}

fn task_line(page: &mut Page, action: Action, name: &str, reasons: &str, width: usize) {
    let (mark, word, tone) = style_of(action);
    let lead = format!("  {mark} {name}  {word:7}  ");
    let lines = wrapped(reasons, width.saturating_sub(lead.width()));
    let next_line = format!("\n{}", " ".repeat(lead.width()));
    page.put(tone, lead)
        .line(Tone::Faint, lines.join(&next_line));
}

fn brief_lines(page: &mut Page, planned: &PreparedPlan, task: TaskIx, instructions: &Instructions) {
    let spec = planned.plan.graph.spec(task);
    if let Some(command) = &instructions.command {
        page.block(Tone::Active, DETAIL, &format!("$ {command}"));
    }
    if let Some(agent) = spec.agent() {
        let model = spec.model.as_deref();
        let words = command_line(agent, planned.cli, model, &instructions.judging_commands());
        let line = join(words.iter().map(shell_word), " ");
        page.block(Tone::Active, DETAIL, &format!("$ {line}"));
        let brief = instructions.brief.as_deref().unwrap_or_default();
        page.block(Tone::Plain, &format!("{DETAIL}│ "), brief);
    } else {
        for command in &instructions.verify {
            page.block(Tone::Faint, DETAIL, &format!("verify: {command}"));
        }
    }
}

fn totals(page: &mut Page, planned: &PreparedPlan) {
    let mut counts: BTreeMap<Action, usize> = BTreeMap::new();
    for task in &planned.plan.tasks {
        *counts.entry(task.decision.action).or_default() += 1;
    }
    if !planned.plan.has_work() {
        let verdict = match planned.branch_state.base_moved() {
            true => "No task to run",
            false => "Nothing to do",
        };
        let tasks = counted(planned.plan.tasks.len(), "task");
        page.put(Tone::Good, verdict);
        page.line(Tone::Plain, format!(": {tasks} up to date."));
        return;
    }
    let part = |(action, count): (Action, usize)| match action {
        Action::Maybe => format!("{count} maybe"),
        Action::Keep => format!("{count} up to date"),
        _ => format!("{count} to {}", style_of(action).1),
    };
    let counts = join(counts.into_iter().map(part), ", ");
    let launches = match planned.plan.most_launches() {
        0 => "No agent is launched".into(),
        1 => "At most 1 agent launch".into(),
        most => format!("At most {most} agent launches"),
    };
    page.put(Tone::Strong, "Plan: ");
    page.plain(format!("{counts}. {launches}."));
    let time = planned.estimate.duration.filter(|time| time.as_secs() > 0);
    let cost = planned.estimate.usd.filter(|usd| *usd > 0.0);
    let estimates = [time.map(duration), cost.map(dollars)];
    let about = join(estimates.iter().flatten(), " and ");
    if !about.is_empty() {
        page.plain(format!(" About {about}, going by earlier runs."));
    }
    page.end();
}
