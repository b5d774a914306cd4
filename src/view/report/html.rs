//! A report as one page, which runs no script and fetches nothing.

use unicode_width::UnicodeWidthStr;

use super::markup::{Text, class, put};
use super::timeline::{LEGEND, timeline};
use super::{drawing, notices, standing, time, total_time, whole_cost};
use crate::engine::{Report, TaskOutcome, TaskReport};
use crate::model::RevisionRange;
use crate::model::counted;
use crate::view::figures::{short_cost, size};
use crate::view::status::state_counts;
use crate::view::task::verdict_title;
use crate::view::text::{excerpt, gist, headline};
use crate::view::{Tone, patch_page};

/// Of one brief, summary or diff. A browser must still be able to open the page.
const LONGEST_TEXT: usize = 256_000;
/// With more tasks in trouble, none is unfolded.
const MOST_UNFOLDED: usize = 5;
const WIDEST_ID: usize = 64;

/// `diff_of` gives `None` for changes that git no longer has.
pub fn html<E>(
    report: &Report,
    diff_of: impl Fn(&RevisionRange) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let run = report.run.map(|number| format!(", run {number}"));
    let title = format!("{}{}", report.name, run.unwrap_or_default());
    let mut page = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{} · fleet</title>
<style>
{}</style>
<main>
"#,
        Text(&title),
        include_str!("style.css"),
    );
    header(&mut page, report, &title);
    notes(&mut page, report, "Not finished", |it| {
        Vec::from_iter(it.trouble())
    });
    drawings(&mut page, report);
    notes(&mut page, report, "Decisions", |it| {
        it.decisions.iter().map(String::as_str).collect()
    });
    notes(&mut page, report, "Follow-ups", |it| {
        it.follow_ups.iter().map(String::as_str).collect()
    });

    let ids = report.tasks.iter().map(|task| task.id.as_str().width());
    let id_width = ids.max().unwrap_or(0).min(WIDEST_ID);
    put!(
        page,
        "<h2>Tasks</h2>\n<div class=\"card\" style=\"--id: {id_width}\">\n"
    );
    let troubled = report
        .tasks
        .iter()
        .filter(|it| it.result.state.is_troubled());
    let may_unfold = troubled.count() <= MOST_UNFOLDED;
    for (place, task) in report.tasks.iter().enumerate() {
        let is_open = may_unfold && task.result.state.is_troubled() && task.result.attempts > 0;
        heading(&mut page, task, is_open);
        put!(page, "<div class=\"body\" id=\"task-{place}\">\n");
        body(&mut page, &task.result);
        if let Some(changes) = &task.result.changes {
            diff(&mut page, diff_of(changes)?.as_deref(), changes);
        }
        if let Some(brief) = &task.result.brief {
            put!(page, "<h3>Brief</h3>{}", block(brief));
        }
        page += "</div></details>\n";
    }
    Ok(page + "</div>\n</main>\n</html>\n")
}

fn header(page: &mut String, report: &Report, title: &str) {
    let (tone, word) = standing(report);
    put!(
        page,
        "<h1>{} <span class=\"badge {}\">{word}</span></h1>\n",
        Text(title),
        class(tone)
    );
    let states = state_counts(report.tasks.iter().map(|task| task.result.state));
    let started = report
        .runs
        .first()
        .map(|run| run.started.strftime("%F %R UTC").to_string());
    let facts = [
        ("Tasks", Some(states).filter(|it| !it.is_empty())),
        ("Time", total_time(report)),
        ("Cost", whole_cost(report)),
        ("Branch", Some(report.branch.clone())),
        ("Started", started),
    ];
    *page += "<dl class=\"facts\">";
    for (name, value) in facts {
        if let Some(value) = value {
            put!(page, "<div><dt>{name}</dt><dd>{}</dd></div>", Text(&value));
        }
    }
    *page += "</dl>\n";
    for notice in notices(report) {
        put!(page, "<p class=\"notice\">{}</p>\n", Text(&notice));
    }
}

fn drawings(page: &mut String, report: &Report) {
    if !report.needs.is_empty() {
        put!(
            page,
            "<h2>Graph</h2>\n<div class=\"card drawing\">{}</div>\n",
            drawing::graph(report)
        );
    }
    let Some(timeline) = timeline(report) else {
        return;
    };
    put!(
        page,
        "<h2>Timeline</h2>\n<div class=\"card drawing\">{timeline}\n<p class=\"legend\">"
    );
    for (class, meaning) in LEGEND.into_iter().chain([("band", "critical path")]) {
        put!(page, "<span><i class=\"{class}\"></i>{meaning}</span>");
    }
    *page += "</p></div>\n";
}

fn notes(page: &mut String, report: &Report, title: &str, of: fn(&TaskOutcome) -> Vec<&str>) {
    let mut items = String::new();
    for (place, task) in report.tasks.iter().enumerate() {
        for note in of(&task.result) {
            let id = Text(task.id.as_str());
            put!(
                items,
                "<li><a href=\"#task-{place}\">{id}</a> {}</li>\n",
                Text(note)
            );
        }
    }
    if !items.is_empty() {
        put!(
            page,
            "<h2>{title}</h2>\n<ul class=\"card notes\">{items}</ul>\n"
        );
    }
}

fn heading(page: &mut String, TaskReport { id, result }: &TaskReport, is_open: bool) {
    let summary = result.summary.as_deref().map(gist);
    let gist = result.reason.as_deref().or(summary);
    put!(
        page,
        "<details{}><summary><b>{}</b><span class=\"{}\">{}</span><span class=\"gist\">{}</span><span class=\"figure\">{}</span><span class=\"figure\">{}</span></summary>\n",
        if is_open { " open" } else { "" },
        // A long path is best broken between its names.
        Text(id.as_str()).to_string().replace('/', "/<wbr>"),
        class(Tone::of(result.state)),
        result.state,
        Text(&headline(gist.unwrap_or_default(), 160)),
        short_cost(result.usage),
        result.millis().map(time).unwrap_or_default(),
    );
}

fn body(page: &mut String, result: &TaskOutcome) {
    let facts = [
        result.agent.as_ref().map(|agent| format!("by {agent}")),
        (result.attempts > 0).then(|| counted(result.attempts as usize, "attempt")),
        (!result.files.is_empty()).then(|| counted(result.files.len(), "file")),
        result
            .commit
            .as_ref()
            .map(|it| format!("commit {}", it.short())),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    let facts = if facts.is_empty() {
        "It did not run.".into()
    } else {
        facts.join(" · ")
    };
    put!(page, "<p class=\"faint\">{}</p>\n", Text(&facts));

    let blocks = [
        ("Why it is not finished", result.reason.as_slice()),
        ("Summary", result.summary.as_slice()),
        ("Tried again after", &result.retries),
    ];
    for (title, texts) in blocks {
        let texts = texts.iter().filter(|text| !text.trim().is_empty());
        let texts: String = texts.map(|text| block(text)).collect();
        if !texts.is_empty() {
            put!(page, "<h3>{title}</h3>{texts}");
        }
    }
    let checks = result.checks.iter().map(|check| {
        let (class, mark) = if check.passed {
            ("good", "passed")
        } else {
            ("bad", "failed")
        };
        format!(
            "<span class=\"{class}\">{mark}</span> <code>{}</code>",
            Text(&check.command)
        )
    });
    list(page, "Checks", checks);
    let reviews = result.reviews.iter().map(|review| {
        let class = if review.passes() { "good" } else { "caution" };
        let findings = items(review.findings.iter().map(|it| Text(it).to_string()));
        format!(
            "<span class=\"{class}\">{}</span>{findings}",
            verdict_title(review)
        )
    });
    list(page, "Reviews", reviews);
    let lists = [
        ("What people told it", &result.messages),
        ("Decisions", &result.decisions),
        ("Follow-ups", &result.follow_ups),
        ("Warnings", &result.warnings),
    ];
    for (title, texts) in lists {
        list(page, title, texts.iter().map(|it| Text(it).to_string()));
    }
}

/// `entries` are markup already.
fn list(page: &mut String, title: &str, entries: impl Iterator<Item = String>) {
    let items = items(entries);
    if !items.is_empty() {
        put!(page, "<h3>{title}</h3>{items}\n");
    }
}

fn items(entries: impl Iterator<Item = String>) -> String {
    let items: String = entries.map(|entry| format!("<li>{entry}</li>")).collect();
    if items.is_empty() {
        items
    } else {
        format!("<ul>{items}</ul>")
    }
}

fn block(text: &str) -> String {
    format!(
        "<pre>\n{}</pre>\n",
        Text(&excerpt(text.trim_end(), LONGEST_TEXT))
    )
}

fn diff(page: &mut String, patch: Option<&str>, RevisionRange { from, to }: &RevisionRange) {
    *page += "<h3>Diff</h3>";
    let Some(patch) = patch else {
        return *page += "<p class=\"faint\">Git has since pruned these commits.</p>\n";
    };
    let shown = &patch[..patch.floor_char_boundary(LONGEST_TEXT)];
    *page += "<pre class=\"diff\">";
    for (tone, text) in patch_page(shown).spans() {
        put!(
            page,
            "<span class=\"{}\">{}</span>",
            class(tone),
            Text(text)
        );
    }
    *page += "</pre>\n";
    if shown.len() < patch.len() {
        let rest = size((patch.len() - shown.len()) as u64);
        put!(
            page,
            "<p class=\"faint\">And {rest} more: <code>git diff {} {}</code></p>\n",
            Text(from),
            Text(to)
        );
    }
}
