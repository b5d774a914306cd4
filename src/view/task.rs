//! All about one task.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::figures::{cost, duration};
use super::status::{activity, time_taken};
use super::{Page, Tone};
use crate::engine::TaskStatus;
use crate::model::{AgentNote, CheckResult, CommitId, Verdict, WaitReason, bulleted};

const INDENT: &str = "  ";
/// More would push the summary off the screen while a person decides.
const MOST_FILES: usize = 12;

pub fn task_page(task: &TaskStatus) -> Page {
    let record = &task.record;
    let mut page = Page::default();
    page.put(Tone::Strong, &task.id)
        .put(Tone::Plain, ": ")
        .line(Tone::of(record.state()), record.state());
    for (name, value) in facts(task) {
        if let Some(value) = value {
            page.put(Tone::Faint, format_args!("{INDENT}{name:9} "))
                .line(Tone::Plain, value.replace('\n', " "));
        }
    }
    let verdict = |it: &Verdict| bulleted(verdict_title(it), &it.findings);
    let output = task
        .answer
        .as_ref()
        .and_then(|answer| answer.output.as_ref());
    section(&mut page, "Error", record.error());
    section(&mut page, "Warnings", &record.history.warnings);
    section(&mut page, "Files", task.files());
    section(&mut page, "Checks", record.history.checks.iter().map(check));
    section(
        &mut page,
        "Reviews",
        record.history.verdicts.iter().map(verdict),
    );
    section(
        &mut page,
        "Decisions",
        record.history.decisions.iter().map(dated),
    );
    section(
        &mut page,
        "Follow-ups",
        record.history.follow_ups.iter().map(dated),
    );
    section(&mut page, "To be told", &record.steers);
    section(&mut page, "Summary", task.summary());
    section(&mut page, "Output", output.map(|it| format!("{it:#}")));
    section(&mut page, "Brief", &record.history.brief);
    page
}

fn facts(task: &TaskStatus) -> [(&'static str, Option<String>); 9] {
    let record = &task.record;
    let attempts = (record.history.attempts > 0).then(|| record.history.attempts.to_string());
    let on_branch = |commit: &CommitId| format!("{} on {}", commit.short(), task.branch);
    let unfinished = record.progress().and(task.work());
    let worktree = task.worktree.as_ref();
    [
        ("waits", task.waits.clone()),
        ("doing", activity(task)),
        ("attempts", attempts),
        ("time", time_taken(task).map(duration)),
        (
            "cost",
            Some(cost(record.history.usage)).filter(|it| !it.is_empty()),
        ),
        ("commit", task.commit().map(on_branch)),
        ("merged", task.is_merged.then(|| "yes".into())),
        ("saved as", unfinished.map(|it| it.commit.short().into())),
        ("worktree", worktree.map(|it| it.display().to_string())),
    ]
}

fn check(check: &CheckResult) -> String {
    let verdict = if check.passed { "passed" } else { "failed" };
    let time = duration(Duration::from_millis(check.millis));
    format!("{verdict} in {time}: {}", check.command)
}

/// What a person needs in order to decide about a waiting task.
pub fn decision_page(task: &TaskStatus) -> Page {
    let mut page = Page::default();
    page.end()
        .put(Tone::Strong, &task.id)
        .put(Tone::Plain, " ")
        .line(Tone::Caution, task.waits.as_deref().unwrap_or_default());
    section(&mut page, "Summary", task.summary());
    let files = task.files();
    let more = (files.len() > MOST_FILES).then(|| format!("and {} more", files.len() - MOST_FILES));
    section(
        &mut page,
        "Files",
        files.iter().take(MOST_FILES).chain(&more),
    );
    let findings = task
        .record
        .wait_reason()
        .into_iter()
        .flat_map(WaitReason::findings);
    section(&mut page, "Findings", findings);
    page.end();
    page
}

fn section(page: &mut Page, title: &str, entries: impl IntoIterator<Item = impl AsRef<str>>) {
    let entries = entries.into_iter().filter(|it| !it.as_ref().is_empty());
    for (number, entry) in entries.enumerate() {
        if number == 0 {
            page.end().line(Tone::Strong, title);
        }
        page.block(Tone::Plain, INDENT, entry.as_ref());
    }
}

fn dated(note: &AgentNote) -> String {
    let time = note.time.to_zoned_datetime(TimeZone::system());
    format!("{}  {}", time.strftime("%F %T"), note.text)
}

pub(super) fn verdict_title(verdict: &Verdict) -> String {
    let word = |passed| if passed { "passed" } else { "not passed" };
    format!(
        "spec {}, quality {}",
        word(verdict.spec),
        word(verdict.quality)
    )
}
