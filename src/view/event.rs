//! An event as a line or two.

use unicode_width::UnicodeWidthStr;

use super::figures::cost;
use super::text::{headline, wrapped};
use super::{Page, Tone};
use crate::model::{Event, EventKind, PauseReason, RunOutcome, bulleted, counted, listing};

const DETAIL: &str = "           ";
const HEADLINE_WIDTH: usize = 300;
/// The rest of a failure is in `fleet show` and in the log.
const MOST_DETAIL_LINES: usize = 12;

/// `None` for what only a live display or the JSON stream has use for.
pub(super) fn event_page(event: &Event, width: usize) -> Option<Page> {
    let (tone, word, text) = describe(&event.kind)?;
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let task = event.task.as_ref().map_or("", |task| task.as_str());
    let colon = if task.is_empty() || first.is_empty() {
        ""
    } else {
        ": "
    };
    let (first, room) = (
        headline(first, HEADLINE_WIDTH),
        width.saturating_sub(DETAIL.len()),
    );
    // After a long id, only a word or two would fit.
    let is_crowded = task.width() > room / 2 && task.width() + colon.len() + first.width() > room;
    let first = if is_crowded {
        format!("\n{first}")
    } else {
        format!("{colon}{first}")
    };
    // An id may hold spaces, and is not to be broken at them.
    let laid_out = format!("{}{first}", "_".repeat(task.width()));
    let laid_out = wrapped(&laid_out, room);
    let mut page = Page::default();
    page.put(tone, format_args!("{word:>10} "))
        .put(Tone::Strong, task)
        .line(
            Tone::Plain,
            &laid_out.join(&format!("\n{DETAIL}"))[task.width()..],
        );
    let lines: Vec<&str> = rest.lines().collect();
    for line in &lines[lines.len().saturating_sub(MOST_DETAIL_LINES)..] {
        page.prose(Tone::Faint, DETAIL, &headline(line, HEADLINE_WIDTH), width);
    }
    Some(page)
}

fn describe(kind: &EventKind) -> Option<(Tone, &'static str, String)> {
    Some(match kind {
        EventKind::Started { attempt, agent, .. } => {
            let attempt = (*attempt > 1).then(|| format!("attempt {attempt}"));
            let facts: Vec<String> = agent.clone().into_iter().chain(attempt).collect();
            (Tone::Active, "started", facts.join(", "))
        }
        EventKind::Rebuilt { removed, .. } if removed.is_empty() => (
            Tone::Active,
            "rebuilt",
            "the branch is on the new base".into(),
        ),
        EventKind::Rebuilt { removed, .. } => (
            Tone::Active,
            "rebuilt",
            format!("took {} off the branch", listing(removed)),
        ),
        EventKind::Expanded { tasks } => (Tone::Active, "expanded", counted(tasks.len(), "item")),
        EventKind::Decision { text } => (Tone::Faint, "decided", text.clone()),
        EventKind::Reviewed { verdict } if verdict.passes() => {
            (Tone::Good, "reviewed", "passed".into())
        }
        EventKind::Reviewed { verdict } => (
            Tone::Caution,
            "reviewed",
            bulleted("not passed", &verdict.findings),
        ),
        EventKind::Retrying { failure } => (Tone::Caution, "retrying", failure.message.clone()),
        EventKind::Requeued { reason } => (Tone::Caution, "requeued", reason.clone()),
        EventKind::Steered { message } => (Tone::Active, "steered", message.clone()),
        EventKind::Waiting { reason } => (
            Tone::Caution,
            "waiting",
            bulleted(reason, reason.findings()),
        ),
        EventKind::Approved => (Tone::Good, "approved", String::new()),
        EventKind::Rejected { message } => (Tone::Caution, "rejected", message.clone()),
        EventKind::Done {
            commit: Some(commit),
            files,
        } => (
            Tone::Good,
            "done",
            format!("{} in {}", counted(files.len(), "file"), commit.short()),
        ),
        EventKind::Done { .. } => (Tone::Good, "done", String::new()),
        EventKind::Kept => (Tone::Faint, "kept", "up to date".into()),
        EventKind::Skipped => (Tone::Faint, "skipped", "its `when` is false".into()),
        EventKind::Failed { failure } => (Tone::Bad, "failed", failure.message.clone()),
        EventKind::Blocked { reason } => (Tone::Bad, "blocked", reason.clone()),
        EventKind::Cancelled => (Tone::Caution, "cancelled", String::new()),
        EventKind::Interrupted => (Tone::Caution, "stopped", "its work is saved".into()),
        EventKind::Gated { tasks, passed } => {
            let (tone, verb) = if *passed {
                (Tone::Good, "passes")
            } else {
                (Tone::Caution, "fails")
            };
            let with = if tasks.is_empty() {
                "on the start".into()
            } else {
                format!("with {}", listing(tasks))
            };
            (tone, "gate", format!("{verb} {with}"))
        }
        EventKind::Warning { message } => (Tone::Caution, "warning", message.clone()),
        EventKind::Paused { pause } => (Tone::Caution, "pausing", explain(pause).0),
        EventKind::RunStarted { .. }
        | EventKind::RunEnded { .. }
        | EventKind::Queued { .. }
        | EventKind::Step { .. }
        | EventKind::Doing { .. }
        | EventKind::Spent { .. }
        | EventKind::FollowUp { .. }
        | EventKind::Answered { .. }
        | EventKind::Captured { .. }
        | EventKind::Checked { .. } => return None,
    })
}

/// A run that has no end is either live or was killed.
pub(super) fn run_standing(end: Option<RunOutcome>, is_live: bool) -> (Tone, &'static str) {
    match end {
        Some(end) => ending(end),
        None if is_live => (Tone::Active, "Running"),
        None => (Tone::Caution, "Killed"),
    }
}

pub(super) fn ending(end: RunOutcome) -> (Tone, &'static str) {
    match end {
        RunOutcome::Done => (Tone::Good, "Done"),
        RunOutcome::Failed => (Tone::Bad, "Failed"),
        RunOutcome::Refused => (Tone::Bad, "Not started"),
        RunOutcome::Paused => (Tone::Caution, "Paused"),
        RunOutcome::Interrupted => (Tone::Caution, "Interrupted"),
    }
}

/// Why a run paused, and how to go on.
pub(super) fn explain(pause: &PauseReason) -> (String, String) {
    match pause {
        PauseReason::Budget { spent } => (
            format!("the budget is spent ({})", cost(*spent)),
            "raise `budget`, then run `fleet apply` again".into(),
        ),
        PauseReason::Quota { cli, message } => (
            format!("`{cli}` has no quota left: {message}"),
            "run `fleet apply` again when it is back, or use another agent with `--cli`".into(),
        ),
        PauseReason::Login { cli, message } => (
            format!("`{cli}` is not logged in: {message}"),
            "log in, or see `fleet doctor`, then run `fleet apply` again".into(),
        ),
        PauseReason::Obstacle { message, help } => (message.clone(), help.clone()),
    }
}
