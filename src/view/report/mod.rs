//! A report as Markdown and as a page, and the list of runs.

mod drawing;
mod html;
mod layout;
mod markdown;
mod markup;
mod prose;
mod timeline;

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use html::html;
pub use markdown::markdown;

use super::event::{explain, run_standing};
use super::figures::{cost, duration};
use super::outline::Outline;
use super::status::{state_counts, total_cost};
use super::table::table;
use super::{Page, Tone};
use crate::engine::{Report, RunSummary, TaskOutcome};
use crate::model::{StateKind, counted};

pub fn runs_page(runs: &[RunSummary], width: usize) -> Page {
    if runs.is_empty() {
        return Page::of(Tone::Faint, "It has not been run in this clone.");
    }
    let row = |run: &RunSummary| {
        let (tone, outcome) = outcome(run);
        let pause = run.pause.as_ref().map(|pause| explain(pause).0);
        [
            (Tone::Plain, run.number.to_string()),
            (Tone::Plain, moment(run.started)),
            (tone, outcome.into()),
            (Tone::Plain, run.millis.map(time).unwrap_or_default()),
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
    run_standing(run.outcome, run.live)
}

fn moment(time: Timestamp) -> String {
    let local = time.to_zoned_datetime(TimeZone::system());
    local.strftime("%F %R").to_string()
}

fn time(millis: u64) -> String {
    duration(Duration::from_millis(millis))
}

/// How the whole stands, in a word. Tasks may be undone, or added, after a run that ended well.
fn standing(report: &Report) -> (Tone, &'static str) {
    let is_over = |result: &TaskOutcome| result.state.is_finished() || result.passed_over;
    let is_finished = report.tasks.iter().all(|task| is_over(&task.result));
    match report.runs.last() {
        Some(run) if report.run.is_some() || run.live => outcome(run),
        _ if is_finished => (Tone::Good, "Done"),
        Some(run) if outcome(run).0 != Tone::Good => outcome(run),
        _ => (Tone::Caution, "Unfinished"),
    }
}

/// "4m02s", or "4m02s over 3 runs".
fn total_time(report: &Report) -> Option<String> {
    let time = time(report.millis());
    match report.runs.len() {
        0 => None,
        1 => Some(time),
        runs => Some(format!("{time} over {runs} runs")),
    }
}

fn whole_cost(report: &Report) -> Option<String> {
    total_cost(report.tasks.iter().map(|task| task.result.usage))
}

/// Why the last run paused, and what it warned of.
fn notices(report: &Report) -> impl Iterator<Item = String> {
    let pause = report.runs.last().and_then(|run| run.pause.as_ref());
    let pause = pause.map(|pause| format!("Paused: {}", explain(pause).0));
    pause.into_iter().chain(report.warnings.iter().cloned())
}

/// The graph with what became of each node as its caption, and each node's tone.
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
        tones.push(gravest(states.into_iter().map(Tone::of)));
    }
    (outline, tones)
}

fn gravest(tones: impl Iterator<Item = Tone>) -> Tone {
    let order = [Tone::Good, Tone::Active, Tone::Caution, Tone::Bad];
    let gravest = tones.max_by_key(|tone| order.iter().position(|it| it == tone));
    gravest.unwrap_or(Tone::Faint)
}
