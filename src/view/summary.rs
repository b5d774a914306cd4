//! The end of a run: results, follow-ups, and what to do next.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::event::{ending, explain};
use super::status::{tally, task_table};
use super::text::{with_commands_for, wrapped};
use super::{Page, Tone};
use crate::engine::{Status, TaskStatus};
use crate::model::{RunOutcome, StateKind, WaitReason, shell_word};

/// In a larger workflow, the table has only the tasks that are in trouble.
const MOST_LISTED_WHOLE: usize = 30;
const MOST_LISTED: usize = 12;
const MOST_HINTS: usize = 5;

/// `fleet` is how the user would call it again, with any `-f`.
pub fn summary_page(status: &Status, outcome: RunOutcome, fleet: &str, width: usize) -> Page {
    let mut page = Page::default();
    results(&mut page, status, fleet, width);
    follow_ups(&mut page, status, fleet, width);

    let (tone, word) = ending(outcome);
    let verdict = wrapped(&format!("{word}. {}", tally(status)), width).join("\n");
    page.end()
        .put(tone, word)
        .line(Tone::Plain, verdict.strip_prefix(word).unwrap_or(&verdict));
    if let Some((why, help)) = status.pause().map(explain) {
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
    for (task, hint) in hints.take(MOST_HINTS) {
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
        let names = Vec::from_iter(names).join(", ");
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
        page.put(Tone::Plain, "The work is on ")
            .put(Tone::Strong, &status.branch)
            .line(Tone::Plain, ".");
    }
    page.line(Tone::Plain, with_commands_for(fleet, advice));
}

fn results(page: &mut Page, status: &Status, fleet: &str, width: usize) {
    let mut tasks: Vec<&TaskStatus> = status.tasks.iter().collect();
    let mut more = 0;
    if tasks.len() > MOST_LISTED_WHOLE {
        tasks.retain(|task| task.record.state().is_troubled());
        // Those that only followed from another's trouble come last.
        tasks.sort_by_key(|task| task.record.progress().is_none());
        more = tasks.len().saturating_sub(MOST_LISTED);
        tasks.truncate(MOST_LISTED);
    }
    if !tasks.is_empty() {
        task_table(page.end(), tasks.into_iter(), width);
    }
    if more > 0 {
        page.line(
            Tone::Faint,
            format_args!("and {more} more, which `{fleet} status` lists"),
        );
    }
}

fn follow_ups(page: &mut Page, status: &Status, fleet: &str, width: usize) {
    let tasks = status.tasks.iter();
    let mut notes = tasks.flat_map(|task| {
        task.record
            .history
            .follow_ups
            .iter()
            .map(move |note| (task, note))
    });
    for (number, (task, note)) in notes.by_ref().take(MOST_LISTED).enumerate() {
        if number == 0 {
            page.end().line(Tone::Strong, "Follow-ups");
        }
        page.prose(
            Tone::Plain,
            "  ",
            &format!("{}: {}", task.id, note.text),
            width,
        );
    }
    if let more @ 1.. = notes.count() {
        page.line(
            Tone::Faint,
            format_args!("  and {more} more, which `{fleet} report` lists"),
        );
    }
}

fn hint(task: &TaskStatus, fleet: &str) -> Option<String> {
    let id = shell_word(&task.id);
    let advice = match (task.record.state(), task.record.wait_reason()) {
        (StateKind::Waiting, Some(WaitReason::Approval | WaitReason::Review { .. })) => {
            format!(
                "read `{fleet} diff {id}`,\nthen `{fleet} approve {id}`\nor `{fleet} reject {id} MESSAGE`"
            )
        }
        (StateKind::Waiting, Some(WaitReason::Question { .. })) => {
            format!("answer with `{fleet} steer {id} MESSAGE`")
        }
        (StateKind::Waiting, Some(WaitReason::Conflict { .. })) => {
            format!(
                "have its agent redo those files with `{fleet} steer {id} MESSAGE`,\nor start again with `{fleet} apply --force {id}`"
            )
        }
        (StateKind::Failed | StateKind::Blocked, _) if task.record.progress().is_some() => {
            let edit = task
                .worktree
                .as_ref()
                .filter(|_| task.work().is_some())
                .map(|path| format!("\nthe next run picks up your edits in\n{}", path.display()));
            format!(
                "see `{fleet} show {id}`\nand `{fleet} logs {id}`{}",
                edit.unwrap_or_default()
            )
        }
        _ => return None,
    };
    Some(advice)
}
