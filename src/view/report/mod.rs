//! A report as Markdown and as a page, and the list of runs.

mod drawing;
mod html;
mod layout;
mod markdown;
mod markup;
mod prose;
mod timeline;

use std::collections::HashMap;

use jiff::tz::TimeZone;

pub use html::html;
pub use markdown::markdown;

use super::event::{describe_pause, run_state};
use super::figures::{cost, millis};
use super::outline::Outline;
use super::status::{state_counts, total_cost};
use super::table::table;
use super::text::non_empty;
use super::{Page, Tone};
use crate::engine::{Report, RunSummary, TaskOutcome};
use crate::model::{StateKind, counted};

pub fn runs_page(runs: &[RunSummary], width: usize) -> Page {
    if runs.is_empty() {
        return Page::of(Tone::Faint, "It has not been run in this clone.");
    }
    let row = |run: &RunSummary| {
        let (tone, outcome) = outcome(run);
        let pause = run.pause.as_ref().map(|pause| describe_pause(pause).0);
        let started = run.started.to_zoned_datetime(TimeZone::system());
        [
            (Tone::Plain, run.number.to_string()),
            (Tone::Plain, started.strftime("%F %R").to_string()),
            (tone, outcome.into()),
            (Tone::Plain, run.millis.map(millis).unwrap_or_default()),
            (Tone::Plain, cost(run.usage)),
            (Tone::Plain, pause.unwrap_or_default()),
        ]
    };
    let mut page = Page::default();
    let header = ["RUN", "STARTED", "OUTCOME", "TIME", "COST", "NOTE"];
    table(&mut page, header, runs.iter().map(row).collect(), width);
    page
}

fn outcome(run: &RunSummary) -> (Tone, &'static str) {
    run_state(run.outcome, run.live)
}

/// ", run 2" if the report is limited to one run.
fn run_suffix(report: &Report) -> String {
    (report.run).map_or_else(String::new, |number| format!(", run {number}"))
}

/// The workflow's overall state. Tasks may have been reverted or added since a successful run.
fn overall_state(report: &Report) -> (Tone, &'static str) {
    let is_over = |result: &TaskOutcome| result.state.is_finished() || result.passed_over;
    let is_finished = report.tasks.iter().all(|task| is_over(&task.result));
    match report.runs.last() {
        Some(run) if report.run.is_some() || run.live => outcome(run),
        _ if is_finished => (Tone::Good, "Done"),
        Some(run) if outcome(run).0 != Tone::Good => outcome(run),
        _ => (Tone::Caution, "Unfinished"),
    }
}

/// The tasks' states, the time and the cost, each with its label, where they are known.
fn totals(report: &Report) -> [(&'static str, Option<String>); 3] {
    let results = report.tasks.iter().map(|task| &task.result);
    let states = state_counts(results.clone().map(|it| it.state));
    let time = match report.runs.len() {
        0 => None,
        1 => Some(millis(report.millis())),
        runs => Some(format!("{} over {runs} runs", millis(report.millis()))),
    };
    let cost = total_cost(results.map(|it| it.usage));
    [("Tasks", non_empty(states)), ("Time", time), ("Cost", cost)]
}

/// Why the last run paused, and what it warned of.
fn notices(report: &Report) -> impl Iterator<Item = String> {
    let pause = report.runs.last().and_then(|run| run.pause.as_ref());
    let pause = pause.map(|pause| format!("Paused: {}", describe_pause(pause).0));
    pause.into_iter().chain(report.warnings.iter().cloned())
}

/// The graph with each node's task states as its caption, and each node's tone.
fn outline(report: &Report) -> (Outline, Vec<Tone>) {
    let mut members: HashMap<&str, (bool, Vec<StateKind>)> = HashMap::new();
    for task in &report.tasks {
        let (is_group, states) = members.entry(task.id.group()).or_default();
        *is_group = task.id.item().is_some();
        states.push(task.result.state);
    }
    let mut outline = Outline::of_needs(&report.needs);
    let mut tones = Vec::new();
    for node in &mut outline.nodes {
        let (is_group, states) = members.remove(node.id.as_str()).unwrap_or_default();
        node.is_group = is_group;
        node.caption = match &states[..] {
            [] if report.run.is_some() => "not in this run".into(),
            [] => counted(0, "item"),
            [state] if !is_group => state.to_string(),
            states => state_counts(states.iter().copied()),
        };
        tones.push(most_severe(states.into_iter().map(Tone::of)));
    }
    (outline, tones)
}

fn most_severe(tones: impl Iterator<Item = Tone>) -> Tone {
    let order = [Tone::Good, Tone::Active, Tone::Caution, Tone::Bad];
    let most_severe = tones.max_by_key(|tone| order.iter().position(|it| it == tone));
    most_severe.unwrap_or(Tone::Faint)
}
