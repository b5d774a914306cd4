//! An event as a line or two.

use unicode_width::UnicodeWidthStr;

use super::figures::cost;
use super::text::{headline, join, wrapped};
use super::{Page, Tone};
use crate::model::{Event, EventKind, PauseReason, RunOutcome, bulleted, counted, listing};

const DETAIL: &str = "           ";
const HEADLINE_WIDTH: usize = 300;
/// The rest of a failure is in `fleet show` and in the log.
const MAX_DETAIL_LINES: usize = 12;

/// `None` for events that only the live display or the JSON stream shows.
pub(super) fn event_page(event: &Event, width: usize) -> Option<Page> {
    let (tone, word, text) = describe(&event.kind)?;
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let task = event.task.as_ref().map_or("", |task| task.as_str());
    let has_both = !task.is_empty() && !first.is_empty();
    let colon = if has_both { ": " } else { "" };
    let first = headline(first, HEADLINE_WIDTH);
    let room = width.saturating_sub(DETAIL.len());
    // After a long id, only a word or two would fit.
    let is_crowded = task.width() > room / 2 && task.width() + colon.len() + first.width() > room;
    let separator = if is_crowded { "\n" } else { colon };
    // The id is wrapped as a placeholder, because it may hold spaces and must not break at them.
    let line = format!("{}{separator}{first}", "_".repeat(task.width()));
    let line = wrapped(&line, room).join(&format!("\n{DETAIL}"));
    let mut page = Page::default();
    page.put(tone, format_args!("{word:>10} "))
        .put(Tone::Strong, task)
        .line(Tone::Plain, &line[task.width()..]);
    let lines: Vec<&str> = rest.lines().collect();
    for line in &lines[lines.len().saturating_sub(MAX_DETAIL_LINES)..] {
        page.wrap(Tone::Faint, DETAIL, &headline(line, HEADLINE_WIDTH), width);
    }
    Some(page)
}

fn describe(kind: &EventKind) -> Option<(Tone, &'static str, String)> {
    use Tone::{Active, Bad, Caution, Faint, Good};
    Some(match kind {
        EventKind::Started { attempt, agent, .. } => {
            let attempt = (*attempt > 1).then(|| format!("attempt {attempt}"));
            (Active, "started", join(agent.iter().chain(&attempt), ", "))
        }
        EventKind::Rebuilt { removed, .. } => {
            let change = match &removed[..] {
                [] => "the branch is on the new base".into(),
                tasks => format!("took {} off the branch", listing(tasks)),
            };
            (Active, "rebuilt", change)
        }
        EventKind::Expanded { tasks } => (Active, "expanded", counted(tasks.len(), "item")),
        EventKind::Decision { text } => (Faint, "decided", text.clone()),
        EventKind::Reviewed { verdict } if verdict.passes() => (Good, "reviewed", "passed".into()),
        EventKind::Reviewed { verdict } => {
            let findings = bulleted("not passed", &verdict.findings);
            (Caution, "reviewed", findings)
        }
        EventKind::Retrying { failure } => (Caution, "retrying", failure.message.clone()),
        EventKind::Requeued { reason } => (Caution, "requeued", reason.clone()),
        EventKind::Steered { message } => (Active, "steered", message.clone()),
        EventKind::Waiting { reason } => (Caution, "waiting", bulleted(reason, reason.findings())),
        EventKind::Approved => (Good, "approved", String::new()),
        EventKind::Rejected { message } => (Caution, "rejected", message.clone()),
        EventKind::Done { commit, files } => {
            let files = counted(files.len(), "file");
            let landed = (commit.as_ref()).map(|it| format!("{files} in {}", it.short()));
            (Good, "done", landed.unwrap_or_default())
        }
        EventKind::Kept => (Faint, "kept", "up to date".into()),
        EventKind::Skipped => (Faint, "skipped", "its `when` is false".into()),
        EventKind::Failed { failure } => (Bad, "failed", failure.message.clone()),
        EventKind::Blocked { reason } => (Bad, "blocked", reason.clone()),
        EventKind::Cancelled => (Caution, "cancelled", String::new()),
        EventKind::Interrupted => (Caution, "stopped", "its work is saved".into()),
        EventKind::Gated { tasks, passed } => {
            let with = match &tasks[..] {
                [] => "on the start".into(),
                tasks => format!("with {}", listing(tasks)),
            };
            match passed {
                true => (Good, "gate", format!("passes {with}")),
                false => (Caution, "gate", format!("fails {with}")),
            }
        }
        EventKind::Warning { message } => (Caution, "warning", message.clone()),
        EventKind::Paused { pause } => (Caution, "pausing", describe_pause(pause).0),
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

/// A run with no outcome is either live or was killed.
pub(super) fn run_state(end: Option<RunOutcome>, is_live: bool) -> (Tone, &'static str) {
    match end {
        Some(RunOutcome::Done) => (Tone::Good, "Done"),
        Some(RunOutcome::Failed) => (Tone::Bad, "Failed"),
        Some(RunOutcome::Refused) => (Tone::Bad, "Not started"),
        Some(RunOutcome::Paused) => (Tone::Caution, "Paused"),
        Some(RunOutcome::Interrupted) => (Tone::Caution, "Interrupted"),
        None if is_live => (Tone::Active, "Running"),
        None => (Tone::Caution, "Killed"),
    }
}

/// Why a run paused, and how to go on.
pub(super) fn describe_pause(pause: &PauseReason) -> (String, String) {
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
