//! The end of a run: results, follow-ups, and what to do next.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::event::{describe_pause, run_state};
use super::status::{task_table, totals_line};
use super::text::{join, with_commands_for, wrapped};
use super::{Page, Tone};
use crate::engine::{Status, TaskStatus};
use crate::model::{RunOutcome, StateKind, WaitReason, shell_word};

/// In a larger workflow, the table has only the tasks that are in trouble.
const MAX_FULL_LISTING: usize = 30;
const MAX_LISTED: usize = 12;
const MAX_HINTS: usize = 5;

/// `fleet` is how the user would call it again, with any `-f`.
pub fn summary_page(status: &Status, outcome: RunOutcome, fleet: &str, width: usize) -> Page {
    let mut page = Page::default();
    results(&mut page, status, fleet, width);
    follow_ups(&mut page, status, fleet, width);

    let (tone, word) = run_state(Some(outcome), false);
    let verdict = wrapped(&format!("{word}. {}", totals_line(status)), width).join("\n");
    let totals = verdict.strip_prefix(word).unwrap_or(&verdict);
    page.end().put(tone, word).line(Tone::Plain, totals);
    if let Some((why, help)) = status.pause().map(describe_pause) {
        page.block(Tone::Caution, "  ", &why);
        page.block(Tone::Plain, "  ", &with_commands_for(fleet, &help));
    }
    hints(&mut page, status, fleet);
    own_branches(&mut page, status);
    next_step(&mut page, status, outcome, fleet);
    page
}

fn hints(page: &mut Page, status: &Status, fleet: &str) {
    let mut advised = HashSet::new();
    let hints = (status.tasks.iter())
        .filter_map(|task| Some((task, hint(task, fleet)?)))
        // The table has the other items that failed, and the advice for them is the same.
        .filter(|(task, _)| {
            task.record.state() == StateKind::Waiting || advised.insert(task.group)
        });
    for (task, hint) in hints.take(MAX_HINTS) {
        page.line(Tone::Strong, format_args!("  {}", task.id))
            .block(Tone::Plain, "    ", &hint);
    }
}

fn own_branches(page: &mut Page, status: &Status) {
    let names: IndexSet<&str> = (status.tasks.iter())
        .filter(|task| task.branch != status.branch && task.commit().is_some() && !task.is_merged)
        .map(|task| task.branch.as_str())
        .collect();
    if !names.is_empty() {
        let names = join(names, ", ");
        page.line(Tone::Plain, format!("Branches of their own: {names}."));
    }
}

fn next_step(page: &mut Page, status: &Status, outcome: RunOutcome, fleet: &str) {
    let is_over = |task: &TaskStatus| task.record.state().is_finished() || task.is_passed_over();
    let advice = match outcome {
        RunOutcome::Done if status.tip.is_none() => return,
        RunOutcome::Done if status.tasks.iter().all(is_over) => {
            "Read it with `fleet diff`, and bring it in with `fleet merge`."
        }
        RunOutcome::Done => {
            "Read it with `fleet diff`. \
             `fleet apply` does the rest, and `fleet merge TASK` brings in a part."
        }
        RunOutcome::Refused => {
            "Mend the base or the `gate` first: \
             work could not be judged by a gate that already fails."
        }
        _ => "`fleet apply` goes on from here, and repeats no finished task.",
    };
    if outcome == RunOutcome::Done {
        page.plain("The work is on ")
            .put(Tone::Strong, &status.branch)
            .plain(".\n");
    }
    page.line(Tone::Plain, with_commands_for(fleet, advice));
}

fn results(page: &mut Page, status: &Status, fleet: &str, width: usize) {
    let mut tasks: Vec<&TaskStatus> = status.tasks.iter().collect();
    let mut more = 0;
    if tasks.len() > MAX_FULL_LISTING {
        tasks.retain(|task| task.record.state().is_troubled());
        // Tasks that never started come last, since another task's failure is the cause.
        tasks.sort_by_key(|task| task.record.progress().is_none());
        more = tasks.len().saturating_sub(MAX_LISTED);
        tasks.truncate(MAX_LISTED);
    }
    if !tasks.is_empty() {
        task_table(page.end(), tasks, width);
    }
    if more > 0 {
        let note = format!("and {more} more, which `{fleet} status` lists");
        page.line(Tone::Faint, note);
    }
}

fn follow_ups(page: &mut Page, status: &Status, fleet: &str, width: usize) {
    let notes = Vec::from_iter(status.tasks.iter().flat_map(|task| {
        let notes = task.record.history.follow_ups.iter();
        notes.map(|note| format!("{}: {}", task.id, note.text))
    }));
    if !notes.is_empty() {
        page.end().line(Tone::Strong, "Follow-ups");
    }
    for note in notes.iter().take(MAX_LISTED) {
        page.wrap(Tone::Plain, "  ", note, width);
    }
    if let more @ 1.. = notes.len().saturating_sub(MAX_LISTED) {
        let note = format!("  and {more} more, which `{fleet} report` lists");
        page.line(Tone::Faint, note);
    }
}

fn hint(task: &TaskStatus, fleet: &str) -> Option<String> {
    let id = shell_word(&task.id);
    let steer = format!("`{fleet} steer {id} MESSAGE`");
    Some(match task.record.state() {
        StateKind::Waiting => match task.record.wait_reason()? {
            WaitReason::Approval | WaitReason::Review { .. } => format!(
                "read `{fleet} diff {id}`,\nthen `{fleet} approve {id}`\nor `{fleet} reject {id} MESSAGE`"
            ),
            WaitReason::Question { .. } => format!("answer with {steer}"),
            WaitReason::Conflict { .. } => format!(
                "have its agent redo those files with {steer},\nor start again with `{fleet} apply --force {id}`"
            ),
        },
        StateKind::Failed | StateKind::Blocked if task.record.progress().is_some() => {
            let mut hint = format!("see `{fleet} show {id}`\nand `{fleet} logs {id}`");
            if let Some(path) = task.work().and(task.worktree.as_ref()) {
                hint += &format!("\nthe next run picks up your edits in\n{}", path.display());
            }
            hint
        }
        _ => return None,
    })
}
