//! When each task ran, drawn in SVG.

use std::collections::HashSet;

use indexmap::IndexMap;
use unicode_width::UnicodeWidthStr;

use super::markup::{LETTER_WIDTH, class, escape};
use crate::engine::{Report, TaskReport};
use crate::model::{Step, TaskId};
use crate::view::Tone;
use crate::view::figures::millis;
use crate::view::text::shortened;

const MAX_LABEL: usize = 30;
const TIMELINE_WIDTH: f64 = 1000.0;
const AXIS_HEIGHT: f64 = 26.0;
const ROW_HEIGHT: f64 = 22.0;
/// With more rows, only critical and troubled tasks have labels. The rest share a fixed height.
const MAX_FULL_ROWS: usize = 40;
const THIN_ROWS_HEIGHT: f64 = 480.0;
const MAX_TICKS: u64 = 8;

/// `None` if no task ran. Each row links to `#task-N`, by the task's index in the report.
pub(super) fn timeline(report: &Report) -> Option<String> {
    let mut rows: Vec<(usize, &TaskReport)> = report.tasks.iter().enumerate().collect();
    rows.retain(|(_, task)| !task.result.spans.is_empty());
    rows.sort_by_key(|(_, task)| task.result.spans[0].from_ms);
    let critical: HashSet<&TaskId> = report.critical_path.iter().collect();
    let mut labelled: IndexMap<usize, &TaskReport> = rows.iter().copied().collect();
    if rows.len() > MAX_FULL_ROWS {
        labelled.retain(|_, task| critical.contains(&task.id) || task.result.state.is_troubled());
        labelled.sort_by_key(|_, task| !critical.contains(&task.id));
        labelled.truncate(MAX_FULL_ROWS);
    }
    let thin = (THIN_ROWS_HEIGHT / rows.len() as f64).min(6.0);
    let letters = labelled.values().map(|it| it.id.as_str().width()).max()?;
    let left = (letters.min(MAX_LABEL) as f64 * LETTER_WIDTH).round() + 16.0;
    let whole = report.millis().max(1);
    let x = |time: u64| left + (TIMELINE_WIDTH - left - 24.0) * time as f64 / whole as f64;

    let (mut bars, mut top) = (String::new(), AXIS_HEIGHT);
    for (index, TaskReport { id, result }) in rows {
        let is_labelled = labelled.contains_key(&index);
        let height = if is_labelled { ROW_HEIGHT } else { thin };
        let inset = if is_labelled { 4.0 } else { thin / 8.0 };
        bars += &format!("\n<a href=\"#task-{index}\">");
        if critical.contains(id) {
            let size = format!(r#"width="{TIMELINE_WIDTH}" height="{height}""#);
            bars += &format!(r#"<rect class="band" y="{top:.2}" {size}/>"#);
        }
        if is_labelled {
            let trouble = result.state.is_troubled().then(|| Tone::of(result.state));
            let class = class(trouble.unwrap_or(Tone::Plain));
            let mark = if critical.contains(id) { " name" } else { "" };
            let (label, y) = (escape(shortened(id.as_str(), MAX_LABEL)), top + 15.0);
            bars += &format!(r#"<text class="{class}{mark}" x="6" y="{y:.2}">{label}</text>"#);
        }
        let (id, y, bar_height) = (escape(id), top + inset, height - 2.0 * inset);
        for span in &result.spans {
            let step = span.step.map_or("waiting".into(), |step| step.to_string());
            let (class, time) = (step_class(span.step), millis(span.to_ms - span.from_ms));
            let (x, width) = (x(span.from_ms), (x(span.to_ms) - x(span.from_ms)).max(0.5));
            let size = format!(r#"width="{width:.1}" height="{bar_height:.2}""#);
            bars += &format!(r#"<rect class="{class}" x="{x:.1}" y="{y:.2}" {size}>"#);
            bars += &format!("<title>{id}: {step}, {time}</title></rect>");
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
        let (x, label) = (x(tick), millis(tick).replace(".0s", "s"));
        svg += &format!(r#"<path class="grid" d="M{x:.1} 20V{bottom}"/>"#);
        svg += &format!(r#"<text class="tick" x="{x:.1}" y="13">{label}</text>"#);
    }
    let mut start = 0;
    for run in report.runs.iter().filter(|_| report.runs.len() > 1) {
        let end = start + run.millis.unwrap_or(0);
        svg += &format!(r#"<path class="seam" d="M{:.1} 20V{height}"/>"#, x(start));
        if x(end) - x(start) > 8.0 * LETTER_WIDTH {
            let (x, y, number) = (x(start) + 5.0, height - 4.0, run.number);
            svg += &format!(r#"<text class="faint" x="{x:.1}" y="{y}">run {number}</text>"#);
        }
        start = end;
    }
    svg
}

/// Each class of bar or band, and what it stands for.
pub(super) const LEGEND: [(&str, &str); 7] = [
    ("prepare", "worktree and setup"),
    ("work", "agent or command"),
    ("verify", "checks"),
    ("review", "review"),
    ("person", "waiting for a person"),
    ("land", "gate and landing"),
    ("band", "critical path"),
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
    (round.find(|tick| whole / tick < MAX_TICKS)).unwrap_or(whole.div_ceil(MAX_TICKS * HOUR) * HOUR)
}
