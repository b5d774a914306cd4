//! All about one task.

use jiff::tz::TimeZone;

use super::figures::{cost, duration, millis};
use super::status::{activity, time_taken};
use super::text::non_empty;
use super::{Page, Tone};
use crate::engine::TaskStatus;
use crate::model::{AgentNote, CheckResult, CommitId, Verdict, WaitReason, bulleted};

const INDENT: &str = "  ";
/// More would push the summary off the screen while a person decides.
const MAX_FILES: usize = 12;

pub fn task_page(task: &TaskStatus) -> Page {
    let record = &task.record;
    let mut page = Page::default();
    page.put(Tone::Strong, &task.id).plain(": ");
    page.line(Tone::of(record.state()), record.state());
    for (name, value) in facts(task) {
        if let Some(value) = value {
            page.put(Tone::Faint, format_args!("{INDENT}{name:9} "))
                .line(Tone::Plain, value.replace('\n', " "));
        }
    }
    let verdict = |it: &Verdict| bulleted(verdict_title(it), &it.findings);
    let output = task.answer.as_ref().and_then(|it| it.output.as_ref());
    let history = &record.history;
    page.section("Error", record.error());
    page.section("Warnings", &history.warnings);
    page.section("Files", task.files());
    page.section("Checks", history.checks.iter().map(check));
    page.section("Reviews", history.verdicts.iter().map(verdict));
    page.section("Decisions", history.decisions.iter().map(dated));
    page.section("Follow-ups", history.follow_ups.iter().map(dated));
    page.section("To be told", &record.steers);
    page.section("Summary", task.summary());
    page.section("Output", output.map(|it| format!("{it:#}")));
    page.section("Brief", &history.brief);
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
        ("cost", non_empty(cost(record.history.usage))),
        ("commit", task.commit().map(on_branch)),
        ("merged", task.is_merged.then(|| "yes".into())),
        ("saved as", unfinished.map(|it| it.commit.short().into())),
        ("worktree", worktree.map(|it| it.display().to_string())),
    ]
}

fn check(check: &CheckResult) -> String {
    let verdict = if check.passed { "passed" } else { "failed" };
    let time = millis(check.millis);
    format!("{verdict} in {time}: {}", check.command)
}

/// What a person needs in order to decide about a waiting task.
pub fn decision_page(task: &TaskStatus) -> Page {
    let mut page = Page::default();
    page.end().put(Tone::Strong, &task.id).plain(" ");
    page.line(Tone::Caution, task.waits.as_deref().unwrap_or_default());
    page.section("Summary", task.summary());
    let files = task.files();
    let more = (files.len() > MAX_FILES).then(|| format!("and {} more", files.len() - MAX_FILES));
    let listed = files.iter().take(MAX_FILES).chain(&more);
    page.section("Files", listed);
    let findings = task.record.wait_reason().map(WaitReason::findings);
    page.section("Findings", findings.unwrap_or_default());
    page.end();
    page
}

impl Page {
    /// A title and its entries, or nothing if there are none.
    fn section(&mut self, title: &str, entries: impl IntoIterator<Item = impl AsRef<str>>) {
        let entries = entries.into_iter().filter(|it| !it.as_ref().is_empty());
        for (number, entry) in entries.enumerate() {
            if number == 0 {
                self.end().line(Tone::Strong, title);
            }
            self.block(Tone::Plain, INDENT, entry.as_ref());
        }
    }
}

fn dated(note: &AgentNote) -> String {
    let time = note.time.to_zoned_datetime(TimeZone::system());
    format!("{}  {}", time.strftime("%F %T"), note.text)
}

pub(super) fn verdict_title(verdict: &Verdict) -> String {
    let word = |passed| if passed { "passed" } else { "not passed" };
    let (spec, quality) = (word(verdict.spec), word(verdict.quality));
    format!("spec {spec}, quality {quality}")
}
