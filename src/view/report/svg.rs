//! The graph and the timeline, drawn.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, NODE_HEIGHT};
use super::markup::{Text, class, put};
use super::{gravest, outline, time};
use crate::engine::{Report, TaskReport};
use crate::model::{Activity, TaskId, counted};
use crate::view::Tone;
use crate::view::outline::{Edge, Node, Outline};
use crate::view::text::{headline, shortened};

/// With more, each wave is one node.
const MOST_NODES: usize = 80;
/// Of the monospaced fonts that browsers choose, at the drawings' size.
const LETTER_WIDTH: f64 = 7.3;
const LONGEST_LABEL: usize = 30;
const WIDEST_NODE: usize = 48;
const COLUMN_GAP: f64 = 52.0;

const TIMELINE_WIDTH: f64 = 1000.0;
const AXIS_HEIGHT: f64 = 26.0;
const ROW_HEIGHT: f64 = 22.0;
/// With more, only the rows that matter most keep their labels, and the rest share a fixed height.
const MOST_FULL_ROWS: usize = 40;
const THIN_ROWS_HEIGHT: f64 = 480.0;
const MOST_TICKS: u64 = 8;

pub(super) fn graph(report: &Report) -> String {
    let (mut outline, mut tones) = outline(report);
    if outline.nodes.len() > MOST_NODES {
        (outline, tones) = by_wave(&outline, &tones);
    }
    let layout = Layout::of(&outline);
    let mut columns: Vec<(f64, f64)> = Vec::new();
    for wave in outline.waves() {
        let nodes = wave.iter().map(|&place| &outline.nodes[place]);
        let letters = nodes.map(|node| node.id.width().max(node.caption.width()));
        let letters = letters.max().unwrap_or(0).clamp(8, WIDEST_NODE);
        let left = columns.last().map_or(2.0, |(_, right)| right + COLUMN_GAP);
        columns.push((left, left + (letters as f64 * LETTER_WIDTH).round() + 26.0));
    }
    let (width, height) = (columns.last().map_or(0.0, |it| it.1) + 8.0, layout.height);
    let mut svg = format!(
        r#"<svg class="graph" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" aria-label="What each task needs">"#
    );

    let path: HashMap<&str, usize> = (report.critical_path.iter().map(TaskId::group))
        .zip(0..)
        .collect();
    let place_on_path = |node: usize| path.get(outline.nodes[node].id.as_str()).copied();
    let is_critical = |&(from, to): &(usize, usize)| {
        place_on_path(from).is_some_and(|from| place_on_path(to) == Some(from + 1))
    };
    let mut edges = layout.edges.clone();
    edges.sort_by_key(is_critical);
    for edge @ (from, to) in edges {
        let (first, last) = (outline.nodes[from].wave, outline.nodes[to].wave);
        let (mut x, mut y) = (columns[first - 1].1, layout.middle(from, first));
        let mut line = format!("M{x} {y}");
        for wave in first + 1..=last {
            let (left, right) = columns[wave - 1];
            let next = layout.middle(if wave == last { to } else { from }, wave);
            let bend = (x + left) / 2.0;
            put!(line, "C{bend} {y} {bend} {next} {} {next}", left - 8.0);
            (x, y) = (if wave == last { left - 1.0 } else { right }, next);
            put!(line, "H{x}");
        }
        let critical = if is_critical(&edge) { " critical" } else { "" };
        put!(
            svg,
            r#"<path class="edge{critical}" d="{line}m-5 -4l5 4l-5 4"/>"#
        );
    }

    for (place, (node, tone)) in outline.nodes.iter().zip(tones).enumerate() {
        let (left, right) = columns[node.wave - 1];
        let (top, width) = (
            layout.middle(place, node.wave) - NODE_HEIGHT / 2.0,
            right - left,
        );
        put!(
            svg,
            "\n<g class=\"node {}\" transform=\"translate({left} {top})\">",
            class(tone)
        );
        put!(
            svg,
            "<title>{}: {}</title>",
            Text(&node.id),
            Text(&node.caption)
        );
        // A group is a stack of cards.
        for shift in [4, 0].into_iter().skip(usize::from(!node.is_group)) {
            put!(
                svg,
                r#"<rect x="{shift}" y="{shift}" width="{width}" height="{NODE_HEIGHT}" rx="7"/>"#
            );
        }
        put!(
            svg,
            r#"<text class="name" x="13" y="20">{}</text><text x="13" y="36">{}</text></g>"#,
            Text(&shortened(&node.id, WIDEST_NODE)),
            Text(&headline(&node.caption, WIDEST_NODE)),
        );
    }
    svg + "</svg>"
}

fn by_wave(outline: &Outline, tones: &[Tone]) -> (Outline, Vec<Tone>) {
    let node = |(place, wave): (usize, Vec<usize>)| {
        let before = place.checked_sub(1).map(|from| Edge {
            from,
            items: Vec::new(),
        });
        let node = Node {
            id: format!("wave {}", place + 1),
            wave: place + 1,
            caption: counted(wave.len(), "task"),
            is_group: true,
            edges: before.into_iter().collect(),
        };
        (node, gravest(wave.iter().map(|&node| tones[node])))
    };
    let (nodes, tones) = outline.waves().into_iter().enumerate().map(node).unzip();
    (Outline { nodes }, tones)
}

/// `None` if no task ran. Each row links to `#task-N`, by the task's place in the report.
pub(super) fn timeline(report: &Report) -> Option<String> {
    let mut rows: Vec<(usize, &TaskReport)> = report.tasks.iter().enumerate().collect();
    rows.retain(|(_, task)| !task.account.spans.is_empty());
    rows.sort_by_key(|(_, task)| task.account.spans[0].from_ms);
    let critical: HashSet<&TaskId> = report.critical_path.iter().collect();
    let mut labelled: IndexMap<usize, &TaskReport> = rows.iter().copied().collect();
    if rows.len() > MOST_FULL_ROWS {
        labelled.retain(|_, task| critical.contains(&task.id) || task.account.state.is_troubled());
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
    for (place, TaskReport { id, account }) in rows {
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
            let tone = if account.state.is_troubled() {
                Tone::of(account.state)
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
        for span in &account.spans {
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

    let bottom = top.ceil() + 4.0;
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
    Some(svg + &bars + "</svg>")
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

fn step_class(step: Option<Activity>) -> &'static str {
    match step {
        Some(Activity::Lease | Activity::Setup | Activity::Capture) => "prepare",
        Some(Activity::Agent | Activity::Command) => "work",
        Some(Activity::Verify) => "verify",
        Some(Activity::Review) => "review",
        Some(Activity::Gate | Activity::Land) => "land",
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
