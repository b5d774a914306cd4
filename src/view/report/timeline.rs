//! When each task ran, drawn in SVG.

use std::collections::HashSet;

use indexmap::IndexMap;
use unicode_width::UnicodeWidthStr;

use super::markup::{LETTER_WIDTH, Text, class, put};
use super::time;
use crate::engine::{Report, TaskReport};
use crate::model::{Step, TaskId};
use crate::view::Tone;
use crate::view::text::shortened;

const LONGEST_LABEL: usize = 30;
const TIMELINE_WIDTH: f64 = 1000.0;
const AXIS_HEIGHT: f64 = 26.0;
const ROW_HEIGHT: f64 = 22.0;
/// With more, only the rows that matter most keep their labels, and the rest share a fixed height.
const MOST_FULL_ROWS: usize = 40;
const THIN_ROWS_HEIGHT: f64 = 480.0;
const MOST_TICKS: u64 = 8;

/// `None` if no task ran. Each row links to `#task-N`, by the task's place in the report.
pub(super) fn timeline(report: &Report) -> Option<String> {
    let mut rows: Vec<(usize, &TaskReport)> = report.tasks.iter().enumerate().collect();
    rows.retain(|(_, task)| !task.result.spans.is_empty());
    rows.sort_by_key(|(_, task)| task.result.spans[0].from_ms);
    let critical: HashSet<&TaskId> = report.critical_path.iter().collect();
    let mut labelled: IndexMap<usize, &TaskReport> = rows.iter().copied().collect();
    if rows.len() > MOST_FULL_ROWS {
        labelled.retain(|_, task| critical.contains(&task.id) || task.result.state.is_troubled());
        labelled.sort_by_key(|_, task| !critical.contains(&task.id));
        labelled.truncate(MOST_FULL_ROWS);
    }
    let thin = (THIN_ROWS_HEIGHT / rows.len() as f64).min(6.0);
    let letters = labelled
        .values()
        .map(|task| task.id.as_str().width())
        .max()?;
    let left = (letters.min(LONGEST_LABEL) as f64 * LETTER_WIDTH).round() + 16.0;
    let whole = report.millis().max(1);
    let x = |millis: u64| left + (TIMELINE_WIDTH - left - 24.0) * millis as f64 / whole as f64;

    let (mut bars, mut top) = (String::new(), AXIS_HEIGHT);
    for (place, TaskReport { id, result }) in rows {
        let is_labelled = labelled.contains_key(&place);
        let (height, inset) = if is_labelled {
            (ROW_HEIGHT, 4.0)
        } else {
            (thin, thin / 8.0)
        };
        put!(bars, "\n<a href=\"#task-{place}\">");
        if critical.contains(id) {
            put!(
                bars,
                r#"<rect class="band" y="{top:.2}" width="{TIMELINE_WIDTH}" height="{height}"/>"#
            );
        }
        if is_labelled {
            let tone = if result.state.is_troubled() {
                Tone::of(result.state)
            } else {
                Tone::Plain
            };
            let mark = if critical.contains(id) { " name" } else { "" };
            let label = shortened(id.as_str(), LONGEST_LABEL);
            put!(
                bars,
                r#"<text class="{}{mark}" x="6" y="{:.2}">{}</text>"#,
                class(tone),
                top + 15.0,
                Text(&label)
            );
        }
        for span in &result.spans {
            let step = span
                .step
                .map_or_else(|| "waiting".into(), |step| step.to_string());
            put!(
                bars,
                r#"<rect class="{}" x="{:.1}" y="{:.2}" width="{:.1}" height="{:.2}"><title>{}: {step}, {}</title></rect>"#,
                step_class(span.step),
                x(span.from_ms),
                top + inset,
                (x(span.to_ms) - x(span.from_ms)).max(0.5),
                height - 2.0 * inset,
                Text(id.as_str()),
                time(span.to_ms - span.from_ms),
            );
        }
        bars += "</a>";
        top += height;
    }

    Some(frame(report, top.ceil() + 4.0, x) + &bars + "</svg>")
}

/// The opening tag, the axis, and the seams between runs. `x` places a time.
fn frame(report: &Report, bottom: f64, x: impl Fn(u64) -> f64) -> String {
    let whole = report.millis().max(1);
    let height = bottom + if report.runs.len() > 1 { 18.0 } else { 0.0 };
    let mut svg = format!(
        r#"<svg class="timeline" viewBox="0 0 {TIMELINE_WIDTH} {height}" role="img" aria-label="When each task ran">"#
    );
    for tick in (0..=whole).step_by(tick_millis(whole) as usize) {
        let (x, label) = (x(tick), time(tick).replace(".0s", "s"));
        put!(
            svg,
            r#"<path class="grid" d="M{x:.1} 20V{bottom}"/><text class="tick" x="{x:.1}" y="13">{label}</text>"#
        );
    }
    let mut start = 0;
    for run in report.runs.iter().filter(|_| report.runs.len() > 1) {
        let end = start + run.millis.unwrap_or(0);
        put!(
            svg,
            r#"<path class="seam" d="M{:.1} 20V{height}"/>"#,
            x(start)
        );
        if x(end) - x(start) > 8.0 * LETTER_WIDTH {
            put!(
                svg,
                r#"<text class="faint" x="{:.1}" y="{}">run {}</text>"#,
                x(start) + 5.0,
                height - 4.0,
                run.number
            );
        }
        start = end;
    }
    svg
}

/// Each class of bar, and what it stands for.
pub(super) const LEGEND: [(&str, &str); 6] = [
    ("prepare", "worktree and setup"),
    ("work", "agent or command"),
    ("verify", "checks"),
    ("review", "review"),
    ("person", "waiting for a person"),
    ("land", "gate and landing"),
];

fn step_class(step: Option<Step>) -> &'static str {
    match step {
        Some(Step::Lease | Step::Setup | Step::Capture) => "prepare",
        Some(Step::Agent | Step::Command) => "work",
        Some(Step::Verify) => "verify",
        Some(Step::Review) => "review",
        Some(Step::Gate | Step::Land) => "land",
        None => "person",
    }
}

/// A round length of time that goes into `whole` only a few times.
fn tick_millis(whole: u64) -> u64 {
    const HOUR: u64 = 3_600_000;
    let seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map(|it| it * 1000);
    let mut round = [100, 200, 500].into_iter().chain(seconds);
    (round.find(|tick| whole / tick < MOST_TICKS))
        .unwrap_or(whole.div_ceil(MOST_TICKS * HOUR) * HOUR)
}
