//! Every task's state, in a table.

use std::collections::HashMap;
use std::time::Duration;

use super::event::describe_pause;
use super::figures::{cost, duration, elapsed_since, short_cost};
use super::table::{Cell, table};
use super::text::{gist, headline, join};
use super::{Page, Tone};
use crate::engine::{Status, TaskStatus};
use crate::model::{StateKind, Step, Usage, counted};

pub fn status_page(status: &Status, width: usize) -> Page {
    let mut page = Page::default();
    page.put(Tone::Strong, &status.name);
    page.plain(format!(" on {}", status.branch));
    if status.is_running() {
        page.plain(", running now");
    }
    task_table(page.end().end(), &status.tasks, width);
    page.end()
        .wrap(Tone::Plain, "", &totals_line(status), width);
    if let Some(pause) = status.pause() {
        let (why, help) = describe_pause(pause);
        page.put(Tone::Caution, "Paused: ")
            .line(Tone::Plain, why)
            .block(Tone::Plain, "  ", &help);
    }
    page
}

pub(super) fn task_table<'a>(
    page: &mut Page,
    tasks: impl IntoIterator<Item = &'a TaskStatus>,
    width: usize,
) {
    let header = ["TASK", "STATE", "TRIES", "TIME", "FILES", "COST", "NOTE"];
    table(page, header, tasks.into_iter().map(row).collect(), width);
}

fn row(task: &TaskStatus) -> [Cell; 7] {
    let (state, history) = (task.record.state(), &task.record.history);
    let time = time_taken(task).map(duration);
    let is_quiet = state.is_finished();
    [
        (Tone::Plain, task.name.clone()),
        (Tone::of(state), state.to_string()),
        (Tone::Plain, count_or_blank(history.attempts as usize)),
        (Tone::Plain, time.unwrap_or_default()),
        (Tone::Plain, count_or_blank(task.files().len())),
        (Tone::Plain, short_cost(history.usage)),
        (if is_quiet { Tone::Faint } else { Tone::Plain }, note(task)),
    ]
}

pub(super) fn count_or_blank(count: usize) -> String {
    match count {
        0 => String::new(),
        count => count.to_string(),
    }
}

/// A task's working time, without time spent queued, waiting for a person or between runs.
pub(super) fn time_taken(task: &TaskStatus) -> Option<Duration> {
    let job = (task.live.as_ref()).filter(|live| live.step.is_some_and(Step::is_work));
    let job = job.map(|live| elapsed_since(live.since));
    let earlier = Duration::from_millis(task.record.busy_ms);
    Some(earlier + job.unwrap_or_default()).filter(|time| !time.is_zero())
}

/// What a person most wants to know about a task in its state.
pub(super) fn note(task: &TaskStatus) -> String {
    let record = &task.record;
    let error = (record.error()).filter(|_| !record.state().is_finished());
    if let Some(activity) = activity(task) {
        activity
    } else if let Some(error) = error {
        let optional = task.is_passed_over().then_some("optional: ");
        format!("{}{error}", optional.unwrap_or_default())
    } else if !record.steers.is_empty() {
        "steered: a follow-up is due".into()
    } else if let Some(waits) = &task.waits {
        waits.clone()
    } else if task.is_merged {
        "merged".into()
    } else {
        gist(task.summary().unwrap_or_default()).into()
    }
}

/// A task's current step in a live run, and what its agent is doing.
pub(super) fn activity(task: &TaskStatus) -> Option<String> {
    let live = task.live.as_ref()?;
    let step = live.step?;
    Some(match &live.text {
        Some(text) => format!("{step}: {text}"),
        None => step.to_string(),
    })
}

/// A line for each task whose state is not what it was `before`.
pub fn changes_page(before: &Status, now: &Status, width: usize) -> Page {
    let states = before.tasks.iter().map(|it| (&it.id, it.record.state()));
    let states: HashMap<_, _> = states.collect();
    let mut page = Page::default();
    for task in &now.tasks {
        let state = task.record.state();
        if states.get(&task.id) != Some(&state) {
            let note = headline(&note(task), width);
            page.put(Tone::of(state), format_args!("{state:>11} "))
                .put(Tone::Strong, &task.id)
                .plain(if note.is_empty() { "" } else { ": " })
                .line(Tone::Plain, note);
        }
    }
    if !now.is_live {
        page.end().line(Tone::Plain, totals_line(now));
    }
    page
}

/// "5 tasks: 3 done, 2 pending. 12.0k tokens, $0.40."
pub(super) fn totals_line(status: &Status) -> String {
    let records = || status.tasks.iter().map(|task| &task.record);
    let states = state_counts(records().map(|record| record.state()));
    let cost = total_cost(records().map(|record| record.history.usage));
    let tasks = counted(status.tasks.len(), "task");
    let colon = if states.is_empty() { "" } else { ": " };
    let cost = cost.map(|cost| format!(" {cost}.")).unwrap_or_default();
    format!("{tasks}{colon}{states}.{cost}")
}

/// Each state that occurs, and how often.
pub(super) fn count_states(states: impl Iterator<Item = StateKind>) -> Vec<(StateKind, usize)> {
    let states = Vec::from_iter(states);
    let count = |state| (state, states.iter().filter(|&&it| it == state).count());
    Vec::from_iter(StateKind::ALL.map(count).into_iter().filter(|it| it.1 > 0))
}

/// "3 done, 2 pending".
pub(super) fn state_counts(states: impl Iterator<Item = StateKind>) -> String {
    let phrase = |(state, count)| format!("{count} {state}");
    join(count_states(states).into_iter().map(phrase), ", ")
}

/// The sum, with a note if some tasks report tokens but no dollars.
pub(super) fn total_cost(mut usages: impl Iterator<Item = Usage> + Clone) -> Option<String> {
    let sum: Usage = usages.clone().sum();
    if sum.usd.is_some() && usages.any(|it| it.tokens().is_some() && it.usd.is_none()) {
        return Some(cost(sum) + ", and more that some agents do not report");
    }
    (!sum.is_unknown()).then(|| cost(sum))
}
