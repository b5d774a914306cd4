//! A report as the description of a pull request.

use indexmap::IndexMap;

use super::prose::{block, code, code_in_table, sentence};
use super::{notices, outline, overall_state, run_suffix, totals};
use crate::engine::{Report, TaskOutcome, TaskReport};
use crate::model::{StateKind, counted};
use crate::view::figures::{millis, short_cost};
use crate::view::status::{count_or_blank, state_counts};
use crate::view::text::{excerpt, join, non_empty};

/// GitHub allows a description 65,536 characters. This leaves room for the user's own text.
const MAX_BYTES: usize = 60_000;
/// No section may crowd out those after it.
const MAX_SECTION_BYTES: usize = 12_000;
/// With more tasks, each group is one row.
const MAX_ROWS: usize = 40;
const MAX_NODES: usize = 25;
const MAX_FILES: usize = 20;
const MAX_CRITICAL_PATH: usize = 12;
const MAX_NOTE: usize = 500;
const MAX_BLOCK: usize = 2_000;

pub fn markdown(report: &Report) -> String {
    let (mut text, tasks) = (opening(report), &report.tasks);
    let notices = notices(report).map(|it| item("Note", &it)).collect();
    append(&mut text, "\n", notices, MAX_SECTION_BYTES);
    let (head, rows) = table(report);
    append(&mut text, &head, rows, MAX_SECTION_BYTES);
    let sections = [
        ("Not finished", tasks.iter().filter_map(trouble).collect()),
        ("Review findings", tasks.iter().flat_map(findings).collect()),
        ("Decisions", notes(report, |it| &it.decisions).collect()),
        ("Follow-ups", notes(report, |it| &it.follow_ups).collect()),
        ("Warnings", notes(report, |it| &it.warnings).collect()),
        ("Order", order(report)),
    ];
    for (title, entries) in sections {
        let head = format!("\n### {title}\n\n");
        append(&mut text, &head, entries, MAX_SECTION_BYTES);
    }
    let details = tasks.iter().filter_map(details).collect();
    append(&mut text, "\n### What each task did\n", details, MAX_BYTES);
    text
}

/// Adds `head` and the whole entries that fit in `room` bytes, and says how many did not.
fn append(text: &mut String, head: &str, entries: Vec<String>, room: usize) {
    if entries.is_empty() {
        return;
    }
    let limit = MAX_BYTES.min(text.len() + room);
    *text += head;
    let mut entries = entries.iter().peekable();
    while let Some(entry) = entries.next_if(|entry| text.len() + entry.len() <= limit) {
        *text += entry;
    }
    if let more @ 1.. = entries.count() {
        *text += &format!("\nAnd {more} more, which `fleet report --html FILE` has.\n");
    }
}

/// The head and the rows of the table of tasks, without its empty columns.
fn table(report: &Report) -> (String, Vec<String>) {
    let mut groups: IndexMap<&str, Vec<&TaskOutcome>> = IndexMap::new();
    for TaskReport { id, result } in &report.tasks {
        let is_folded = report.tasks.len() > MAX_ROWS;
        let name = if is_folded { id.group() } else { id.as_str() };
        groups.entry(name).or_default().push(result);
    }
    let rows: Vec<_> = groups.iter().map(|(name, all)| row(name, all)).collect();
    let line = |cells: [&str; 7]| {
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
        let used = (0..cells.len()).filter(is_used).map(|column| cells[column]);
        format!("| {} |\n", join(used, " | "))
    };
    let titles = line(["Task", "State", "Tries", "Time", "Files", "Checks", "Cost"]);
    let rule = line(["---", "---", "--:", "--:", "--:", "---", "--:"]);
    let lines = (rows.iter()).map(|row| line(row.each_ref().map(String::as_str)));
    (format!("\n{titles}{rule}"), lines.collect())
}

fn opening(report: &Report) -> String {
    let totals = totals(report).into_iter().filter_map(|(_, value)| value);
    let facts: String = totals.map(|fact| format!(" · {fact}")).collect();
    format!(
        "## {}{}: {}\n\n{} on {}{facts}\n",
        code(report.name.as_str()),
        run_suffix(report),
        overall_state(report).1.to_lowercase(),
        counted(report.tasks.len(), "task"),
        code(&report.branch),
    )
}

fn row(name: &str, results: &[&TaskOutcome]) -> [String; 7] {
    let all = || results.iter().copied();
    let time = all().filter_map(TaskOutcome::millis).reduce(|a, b| a + b);
    [
        code_in_table(name),
        match results {
            [one] if one.state.is_troubled() => format!("**{}**", one.state),
            [one] => one.state.to_string(),
            _ => state_counts(all().map(|it| it.state)),
        },
        count_or_blank(all().map(|it| it.attempts as usize).sum()),
        time.map(millis).unwrap_or_default(),
        count_or_blank(all().map(|it| it.files.len()).sum()),
        checks_summary(all()),
        short_cost(all().map(|it| it.usage).sum()),
    ]
}

/// "2 passed", "1 of 2 failed", or nothing.
fn checks_summary<'a>(results: impl Iterator<Item = &'a TaskOutcome>) -> String {
    let checks = Vec::from_iter(results.flat_map(|result| &result.checks));
    let failed = checks.iter().filter(|check| !check.passed).count();
    match (checks.len(), failed) {
        (0, _) => String::new(),
        (all, 0) => format!("{all} passed"),
        (all, _) => format!("{failed} of {all} failed"),
    }
}

fn item(lead: &str, text: &str) -> String {
    format!("- {lead}: {}\n", sentence(&excerpt(text, MAX_NOTE)))
}

fn notes(report: &Report, of: fn(&TaskOutcome) -> &Vec<String>) -> impl Iterator<Item = String> {
    report.tasks.iter().flat_map(move |task| {
        let notes = of(&task.result).iter();
        notes.map(|note| item(&code(task.id.as_str()), note))
    })
}

fn trouble(TaskReport { id, result }: &TaskReport) -> Option<String> {
    let optional = if result.passed_over { ", optional" } else { "" };
    let lead = format!("{} ({}{optional})", code(id.as_str()), result.state);
    Some(item(&lead, result.trouble()?))
}

fn findings(TaskReport { id, result }: &TaskReport) -> impl Iterator<Item = String> {
    (1..).zip(&result.reviews).flat_map(move |(round, review)| {
        let is_superseded = round < result.reviews.len();
        let then = if is_superseded { ", then redone" } else { "" };
        let lead = format!("{} (round {round}{then})", code(id.as_str()));
        (review.findings.iter()).map(move |finding| item(&lead, finding))
    })
}

/// The graph, where it has anything to show and is small enough to read, and the critical path.
fn order(report: &Report) -> Vec<String> {
    let (outline, _) = outline(report);
    let mut entries = Vec::new();
    if outline.nodes.len() <= MAX_NODES && outline.edges().next().is_some() {
        entries.push(format!("```mermaid\n{}```\n\n", outline.mermaid()));
    }
    if (2..=MAX_CRITICAL_PATH).contains(&report.critical_path.len()) {
        let path = report.critical_path.iter().map(|id| code(id.as_str()));
        entries.push(format!("Critical path: {}\n", join(path, " → ")));
    }
    entries
}

fn details(TaskReport { id, result }: &TaskReport) -> Option<String> {
    let has_failed = matches!(result.state, StateKind::Failed | StateKind::Blocked);
    let error = (result.reason.as_ref()).filter(|it| has_failed && it.trim().contains('\n'));
    let texts = [result.summary.as_ref(), error].into_iter().flatten();
    let mut parts: Vec<String> = texts
        .filter(|text| !text.trim().is_empty())
        .map(|text| block(&excerpt(text, MAX_BLOCK)))
        .collect();

    let mut facts = String::new();
    if !result.files.is_empty() {
        let named = result.files.iter().take(MAX_FILES).map(|it| code(it));
        facts += &format!("- Changed {}", join(named, ", "));
        if result.files.len() > MAX_FILES {
            facts += &format!(" and {} more", result.files.len() - MAX_FILES);
        }
        if let Some(commit) = &result.commit {
            facts += &format!(" in {}", commit.short());
        }
        facts += "\n";
    }
    for check in &result.checks {
        let verdict = if check.passed { "Passed" } else { "**Failed**" };
        let command = excerpt(check.command.trim(), MAX_NOTE);
        facts += &format!("- {verdict} {}\n", code(&command));
    }
    parts.extend(non_empty(facts));
    (!parts.is_empty()).then(|| format!("\n#### {}\n\n{}", code(id.as_str()), parts.join("\n")))
}
