//! A report as one page, which runs no script and fetches nothing.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use super::markup::{class, escape};
use super::timeline::{LEGEND, timeline};
use super::{drawing, notices, overall_state, run_suffix, totals};
use crate::engine::{Report, TaskOutcome, TaskReport};
use crate::model::{RevisionRange, counted};
use crate::view::figures::{millis, short_cost, size};
use crate::view::task::verdict_title;
use crate::view::text::{excerpt, gist, headline, join, non_empty};
use crate::view::{Tone, patch_page};

/// The limit for one brief, summary or diff, so that a browser can still open the page.
const MAX_TEXT: usize = 256_000;
/// Troubled tasks start unfolded, unless there are more than this.
const MAX_UNFOLDED: usize = 5;
const MAX_ID_WIDTH: usize = 64;

/// `diff_of` gives `None` for changes that git no longer has.
pub fn html<E>(
    report: &Report,
    diff_of: impl Fn(&RevisionRange) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let title = escape(format!("{}{}", report.name, run_suffix(report)));
    let mut page = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title} · fleet</title>
<style>
{}</style>
<main>
"#,
        include_str!("style.css"),
    );
    page += &header(report, &title);
    page += &notes(report, "Not finished", TaskOutcome::trouble);
    page += &drawings(report);
    page += &notes(report, "Decisions", |it| &it.decisions);
    page += &notes(report, "Follow-ups", |it| &it.follow_ups);

    let ids = report.tasks.iter().map(|task| task.id.as_str().width());
    let id_width = ids.max().unwrap_or(0).min(MAX_ID_WIDTH);
    page += &format!("<h2>Tasks</h2>\n<div class=\"card\" style=\"--id: {id_width}\">\n");
    let is_troubled = |task: &&TaskReport| task.result.state.is_troubled();
    let may_unfold = report.tasks.iter().filter(is_troubled).count() <= MAX_UNFOLDED;
    for (index, task) in report.tasks.iter().enumerate() {
        let is_open = may_unfold && is_troubled(&task) && task.result.attempts > 0;
        let open = if is_open { " open" } else { "" };
        page += &format!("<details{open}><summary>{}</summary>\n", heading(task));
        page += &format!("<div class=\"body\" id=\"task-{index}\">\n");
        page += &body(&task.result);
        if let Some(changes) = &task.result.changes {
            page += &section("Diff", diff(diff_of(changes)?.as_deref(), changes));
        }
        if let Some(brief) = &task.result.brief {
            page += &section("Brief", pre(brief));
        }
        page += "</div></details>\n";
    }
    Ok(page + "</div>\n</main>\n</html>\n")
}

/// `title` is markup already.
fn header(report: &Report, title: &str) -> String {
    let (tone, word) = overall_state(report);
    let badge = span(&format!("badge {}", class(tone)), word);
    let mut html = format!("<h1>{title} {badge}</h1>\n<dl class=\"facts\">");
    let started = (report.runs.first()).map(|run| run.started.strftime("%F %R UTC"));
    let origin = [
        ("Branch", Some(report.branch.clone())),
        ("Started", started.map(|time| time.to_string())),
    ];
    for (name, value) in totals(report).into_iter().chain(origin) {
        if let Some(value) = value {
            html += &format!("<div><dt>{name}</dt><dd>{}</dd></div>", escape(value));
        }
    }
    html += "</dl>\n";
    for notice in notices(report) {
        html += &format!("<p class=\"notice\">{}</p>\n", escape(notice));
    }
    html
}

fn drawings(report: &Report) -> String {
    let card = |title, svg| format!("<h2>{title}</h2>\n<div class=\"card drawing\">{svg}</div>\n");
    let mut html = String::new();
    if !report.needs.is_empty() {
        html += &card("Graph", drawing::graph(report));
    }
    if let Some(svg) = timeline(report) {
        let key = |(class, meaning)| format!("<span><i class=\"{class}\"></i>{meaning}</span>");
        let legend = format!("\n<p class=\"legend\">{}</p>", LEGEND.map(key).concat());
        html += &card("Timeline", svg + &legend);
    }
    html
}

/// One kind of note from every task, each with a link to its task.
fn notes<'a, I>(report: &'a Report, title: &str, of: fn(&'a TaskOutcome) -> I) -> String
where
    I: IntoIterator<Item: Display>,
{
    let mut items = String::new();
    for (index, task) in report.tasks.iter().enumerate() {
        for note in of(&task.result) {
            let (id, note) = (escape(&task.id), escape(note));
            items += &format!("<li><a href=\"#task-{index}\">{id}</a> {note}</li>\n");
        }
    }
    let open = format!("<h2>{title}</h2>\n<ul class=\"card notes\">");
    enclose(&open, items, "</ul>\n")
}

fn heading(TaskReport { id, result }: &TaskReport) -> String {
    let summary = result.summary.as_deref().map(gist);
    let gist = result.reason.as_deref().or(summary);
    // A long path is best broken between its names.
    format!("<b>{}</b>", escape(id).replace('/', "/<wbr>"))
        + &span(&class(Tone::of(result.state)), result.state)
        + &span("gist", headline(gist.unwrap_or_default(), 160))
        + &span("figure", short_cost(result.usage))
        + &span("figure", result.millis().map(millis).unwrap_or_default())
}

fn body(result: &TaskOutcome) -> String {
    let facts = [
        result.agent.as_ref().map(|agent| format!("by {agent}")),
        (result.attempts > 0).then(|| counted(result.attempts as usize, "attempt")),
        (!result.files.is_empty()).then(|| counted(result.files.len(), "file")),
        (result.commit.as_ref()).map(|it| format!("commit {}", it.short())),
    ];
    let facts = non_empty(join(facts.iter().flatten(), " · "));
    let mut html = faint(&escape(facts.as_deref().unwrap_or("It did not run.")));

    let blocks = [
        ("Why it is not finished", result.reason.as_slice()),
        ("Summary", result.summary.as_slice()),
        ("Tried again after", &result.retries),
    ];
    for (title, texts) in blocks {
        let texts = texts.iter().filter(|text| !text.trim().is_empty());
        html += &section(title, texts.map(|text| pre(text)).collect());
    }
    let checks = result.checks.iter().map(|check| {
        let mark = match check.passed {
            true => span("good", "passed"),
            false => span("bad", "failed"),
        };
        format!("{mark} <code>{}</code>", escape(&check.command))
    });
    let text_list = |texts: &[String]| list(texts.iter().map(escape));
    let reviews = result.reviews.iter().map(|review| {
        let class = if review.passes() { "good" } else { "caution" };
        span(class, verdict_title(review)) + &text_list(&review.findings)
    });
    let lists = [
        ("Checks", list(checks)),
        ("Reviews", list(reviews)),
        ("What people told it", text_list(&result.messages)),
        ("Decisions", text_list(&result.decisions)),
        ("Follow-ups", text_list(&result.follow_ups)),
        ("Warnings", text_list(&result.warnings)),
    ];
    for (title, list) in lists {
        html += &enclose(&format!("<h3>{title}</h3>"), list, "\n");
    }
    html
}

fn diff(patch: Option<&str>, RevisionRange { from, to }: &RevisionRange) -> String {
    let Some(patch) = patch else {
        return faint("Git has since pruned these commits.");
    };
    let (shown, rest) = patch.split_at(patch.floor_char_boundary(MAX_TEXT));
    let page = patch_page(shown);
    let spans = String::from_iter(page.spans().map(|(tone, text)| span(&class(tone), text)));
    let mut html = format!("<pre class=\"diff\">{spans}</pre>\n");
    if !rest.is_empty() {
        let size = size(rest.len() as u64);
        let command = escape(format!("git diff {from} {to}"));
        html += &faint(&format!("And {size} more: <code>{command}</code>"));
    }
    html
}

/// `markup` between `open` and `close`, or nothing if it is empty.
fn enclose(open: &str, markup: String, close: &str) -> String {
    non_empty(markup).map_or_else(String::new, |markup| format!("{open}{markup}{close}"))
}

fn section(title: &str, markup: String) -> String {
    enclose(&format!("<h3>{title}</h3>"), markup, "")
}

/// `entries` are markup already.
fn list(entries: impl Iterator<Item = String>) -> String {
    let items = entries.map(|entry| format!("<li>{entry}</li>"));
    enclose("<ul>", items.collect(), "</ul>")
}

fn faint(markup: &str) -> String {
    format!("<p class=\"faint\">{markup}</p>\n")
}

fn span(class: &str, text: impl Display) -> String {
    format!("<span class=\"{class}\">{}</span>", escape(text))
}

fn pre(text: &str) -> String {
    let text = escape(excerpt(text.trim_end(), MAX_TEXT));
    format!("<pre>\n{text}</pre>\n")
}
