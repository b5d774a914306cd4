//! All about one task.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::figures::{cost, duration};
use super::status::time_taken;
use super::{Page, Tone};
use crate::engine::TaskStatus;
use crate::model::{Hold, Note, Verdict};

const INDENT: &str = "  ";
/// More would push the summary off the screen while a person decides.
const MOST_FILES: usize = 12;

pub fn task_page(task: &TaskStatus) -> Page {
    let record = &task.record;
    let mut page = Page::default();
    page.put(Tone::Strong, &task.id)
        .put(Tone::Plain, ": ")
        .line(Tone::of(record.state), record.state);
    let facts = [
        ("waits", task.waits.clone()),
        (
            "doing",
            task.live
                .as_ref()
                .filter(|live| live.step.is_some())
                .map(|_| super::status::note(task)),
        ),
        (
            "attempts",
            (record.attempts > 0).then(|| record.attempts.to_string()),
        ),
        ("time", time_taken(task).map(duration)),
        (
            "cost",
            Some(cost(record.usage)).filter(|cost| !cost.is_empty()),
        ),
        (
            "commit",
            task.commit()
                .map(|commit| format!("{} on {}", commit.short(), task.branch)),
        ),
        ("merged", task.is_merged.then(|| "yes".into())),
        (
            "saved as",
            record
                .progress
                .as_ref()
                .and(task.work())
                .map(|work| work.commit.short().into()),
        ),
        (
            "worktree",
            task.worktree
                .as_ref()
                .map(|path| path.display().to_string()),
        ),
    ];
    for (name, value) in facts
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    {
        page.put(Tone::Faint, format_args!("{INDENT}{name:9} "))
            .line(Tone::Plain, value.replace('\n', " "));
    }

    let checks = record.checks.iter().map(|check| {
        let verdict = if check.passed { "passed" } else { "failed" };
        format!(
            "{verdict} in {}: {}",
            duration(Duration::from_millis(check.millis)),
            check.command
        )
    });
    let output = task
        .answer()
        .and_then(|answer| serde_json::to_string_pretty(answer.output.as_ref()?).ok());
    section(&mut page, "Error", record.error.clone());
    section(&mut page, "Warnings", record.warnings.clone());
    section(
        &mut page,
        "Files",
        task.work().into_iter().flat_map(|work| work.files.clone()),
    );
    section(&mut page, "Checks", checks);
    section(&mut page, "Reviews", record.verdicts.iter().map(verdict));
    section(&mut page, "Decisions", record.decisions.iter().map(dated));
    section(&mut page, "Follow-ups", record.follow_ups.iter().map(dated));
    section(&mut page, "To be told", record.steers.clone());
    section(
        &mut page,
        "Summary",
        task.answer().map(|answer| answer.summary.clone()),
    );
    section(&mut page, "Output", output);
    section(&mut page, "Brief", record.brief.clone());
    page
}

/// What a person needs in order to decide about a waiting task.
pub fn decision_page(task: &TaskStatus) -> Page {
    let mut page = Page::default();
    page.end()
        .put(Tone::Strong, &task.id)
        .put(Tone::Plain, " ")
        .line(Tone::Caution, task.waits.as_deref().unwrap_or_default());
    section(
        &mut page,
        "Summary",
        task.answer().map(|answer| answer.summary.clone()),
    );
    let files = task.work().map_or(&[][..], |work| &work.files);
    let more = (files.len() > MOST_FILES).then(|| format!("and {} more", files.len() - MOST_FILES));
    section(
        &mut page,
        "Files",
        files.iter().take(MOST_FILES).cloned().chain(more),
    );
    if let Some(Hold::Review { findings }) = &task.record.hold {
        section(&mut page, "Findings", findings.clone());
    }
    page.end();
    page
}

fn section(page: &mut Page, title: &str, entries: impl IntoIterator<Item = String>) {
    for (number, entry) in entries
        .into_iter()
        .filter(|entry| !entry.is_empty())
        .enumerate()
    {
        if number == 0 {
            page.end().line(Tone::Strong, title);
        }
        page.block(Tone::Plain, INDENT, &entry);
    }
}

fn dated(note: &Note) -> String {
    format!(
        "{}  {}",
        note.time
            .to_zoned_datetime(TimeZone::system())
            .strftime("%F %T"),
        note.text
    )
}

pub(super) fn verdict_title(verdict: &Verdict) -> String {
    let word = |passed| if passed { "passed" } else { "not passed" };
    format!(
        "spec {}, quality {}",
        word(verdict.spec),
        word(verdict.quality)
    )
}

fn verdict(verdict: &Verdict) -> String {
    verdict
        .findings
        .iter()
        .fold(verdict_title(verdict), |text, finding| {
            format!("{text}\n- {finding}")
        })
}
