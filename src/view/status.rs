//! Every task's state, in a table.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::event::explain;
use super::figures::{cost, duration};
use super::table::{Cell, table};
use super::{Page, Tone};
use crate::engine::{Status, TaskStatus};
use crate::model::{TaskState, counted};

pub fn status_page(status: &Status, width: usize) -> Page {
    let mut page = Page::default();
    let live = if status.is_live { ", running now" } else { "" };
    page.put(Tone::Strong, &status.name)
        .line(Tone::Plain, format_args!(" on {}{live}", status.branch))
        .end();
    task_table(&mut page, status.tasks.iter(), width);
    page.end().line(Tone::Plain, tally(status));
    if let Some(pause) = status.runs.last().and_then(|(_, run)| run.pause.as_ref()) {
        let (why, help) = explain(pause);
        page.put(Tone::Caution, "Paused: ")
            .line(Tone::Plain, why)
            .block(Tone::Plain, "  ", &help);
    }
    page
}

pub(super) fn task_table<'a>(
    page: &mut Page,
    tasks: impl Iterator<Item = &'a TaskStatus>,
    width: usize,
) {
    table(
        page,
        ["TASK", "STATE", "TRIES", "TIME", "FILES", "COST", "NOTE"],
        tasks.map(row).collect(),
        width,
    );
}

fn row(task: &TaskStatus) -> [Cell; 7] {
    let record = &task.record;
    let number = |count: usize| {
        if count == 0 {
            String::new()
        } else {
            count.to_string()
        }
    };
    [
        (Tone::Plain, task.id.to_string()),
        (Tone::of(record.state), record.state.to_string()),
        (Tone::Plain, number(record.attempts as usize)),
        (
            Tone::Plain,
            time_taken(task).map(duration).unwrap_or_default(),
        ),
        (
            Tone::Plain,
            number(task.work().map_or(0, |work| work.files.len())),
        ),
        (Tone::Plain, cost(record.usage)),
        (Tone::Faint, note(task)),
    ]
}

pub(super) fn time_taken(task: &TaskStatus) -> Option<Duration> {
    match task
        .record
        .started
        .filter(|_| task.record.state == TaskState::Running)
    {
        Some(started) => Some(Timestamp::now().duration_since(started).unsigned_abs()),
        None => task
            .record
            .started
            .map(|_| Duration::from_millis(task.record.busy_ms)),
    }
}

/// What a person most wants to know about a task in its state.
pub(super) fn note(task: &TaskStatus) -> String {
    let activity = task.live.as_ref().and_then(|live| {
        let step = live.step?;
        Some(
            live.text
                .as_ref()
                .map_or_else(|| step.to_string(), |text| format!("{step}: {text}")),
        )
    });
    let error = task
        .record
        .error
        .clone()
        .filter(|_| !task.record.state.is_finished());
    let steered = (!task.record.steers.is_empty()).then(|| "steered: a follow-up is due".into());
    let summary = || {
        task.answer()
            .map(|answer| answer.summary.clone())
            .filter(|summary| !summary.is_empty())
    };
    let merged = || task.is_merged.then(|| "merged".into());
    activity
        .or(error)
        .or(steered)
        .or(task.waits.clone())
        .or_else(merged)
        .or_else(summary)
        .unwrap_or_default()
}

/// "5 tasks: 3 done, 2 pending. 12.0k tokens, $0.40."
pub(super) fn tally(status: &Status) -> String {
    let mut counts: HashMap<TaskState, usize> = HashMap::new();
    for task in &status.tasks {
        *counts.entry(task.record.state).or_default() += 1;
    }
    let parts = TaskState::ALL
        .iter()
        .filter_map(|state| Some(format!("{} {state}", counts.get(state)?)));
    let (parts, cost) = (parts.collect::<Vec<_>>().join(", "), cost(status.usage()));
    let is_partial = status.usage().usd.is_some()
        && status
            .tasks
            .iter()
            .any(|task| task.record.usage.tokens().is_some() && task.record.usage.usd.is_none());
    let cost = match (cost.is_empty(), is_partial) {
        (true, _) => String::new(),
        (_, true) => format!(" {cost}, and more that some agents do not report."),
        _ => format!(" {cost}."),
    };
    format!(
        "{}{}{parts}.{cost}",
        counted(status.tasks.len(), "task"),
        if parts.is_empty() { "" } else { ": " }
    )
}
