//! The graph, drawn in SVG.

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

use super::layout::{Layout, NODE_HEIGHT};
use super::markup::{LETTER_WIDTH, class, escape};
use super::{most_severe, outline};
use crate::engine::Report;
use crate::model::{TaskId, counted};
use crate::view::Tone;
use crate::view::outline::{Node, Outline};
use crate::view::text::{headline, shortened};

/// A larger graph is drawn with one node for each wave.
const MAX_NODES: usize = 80;
const MAX_NODE_WIDTH: usize = 48;
const COLUMN_GAP: f64 = 52.0;

/// Where a wave's nodes are.
#[derive(Clone, Copy)]
struct Column {
    left: f64,
    right: f64,
}

pub(super) fn graph(report: &Report) -> String {
    let (mut outline, mut tones) = outline(report);
    if outline.nodes.len() > MAX_NODES {
        (outline, tones) = by_wave(&outline, &tones);
    }
    let (layout, columns) = (Layout::of(&outline), columns(&outline));
    let width = columns.last().map_or(0.0, |it| it.right) + 8.0;
    let height = layout.height;
    let mut svg = format!(
        r#"<svg class="graph" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" aria-label="What each task needs">"#
    );

    let groups = report.critical_path.iter().map(TaskId::group);
    let path: HashMap<&str, usize> = groups.zip(0..).collect();
    let index_on_path = |node: usize| path.get(outline.nodes[node].id.as_str()).copied();
    let is_critical = |&(from, to): &(usize, usize)| {
        index_on_path(from).is_some_and(|from| index_on_path(to) == Some(from + 1))
    };
    let mut edges = layout.edges.clone();
    edges.sort_by_key(is_critical);
    for edge @ (from, to) in edges {
        let line = route(&outline, &layout, &columns, from, to);
        let critical = if is_critical(&edge) { " critical" } else { "" };
        svg += &format!(r#"<path class="edge{critical}" d="{line}m-5 -4l5 4l-5 4"/>"#);
    }

    for (index, (node, tone)) in outline.nodes.iter().zip(tones).enumerate() {
        let top = layout.middle(index, node.wave) - NODE_HEIGHT / 2.0;
        svg += &card(node, tone, columns[node.wave - 1], top);
    }
    svg + "</svg>"
}

fn columns(outline: &Outline) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for wave in outline.waves() {
        let nodes = wave.iter().map(|&index| &outline.nodes[index]);
        let letters = nodes.map(|node| node.id.width().max(node.caption.width()));
        let letters = letters.max().unwrap_or(0).clamp(8, MAX_NODE_WIDTH);
        let left = columns.last().map_or(2.0, |it| it.right + COLUMN_GAP);
        let right = left + (letters as f64 * LETTER_WIDTH).round() + 26.0;
        columns.push(Column { left, right });
    }
    columns
}

/// An edge's path, through its lane in each wave that it passes.
fn route(outline: &Outline, layout: &Layout, columns: &[Column], from: usize, to: usize) -> String {
    let (first, last) = (outline.nodes[from].wave, outline.nodes[to].wave);
    let (mut x, mut y) = (columns[first - 1].right, layout.middle(from, first));
    let mut line = format!("M{x} {y}");
    for wave in first + 1..=last {
        let Column { left, right } = columns[wave - 1];
        let next = layout.middle(if wave == last { to } else { from }, wave);
        let bend = (x + left) / 2.0;
        line += &format!("C{bend} {y} {bend} {next} {} {next}", left - 8.0);
        (x, y) = (if wave == last { left - 1.0 } else { right }, next);
        line += &format!("H{x}");
    }
    line
}

fn card(node: &Node, tone: Tone, Column { left, right }: Column, top: f64) -> String {
    let (class, width) = (class(tone), right - left);
    let (id, caption) = (escape(&node.id), escape(&node.caption));
    let mut svg = format!("\n<g class=\"node {class}\" transform=\"translate({left} {top})\">");
    svg += &format!("<title>{id}: {caption}</title>");
    let size = format!(r#"width="{width}" height="{NODE_HEIGHT}" rx="7""#);
    // A group is a stack of cards.
    if node.is_group {
        svg += &format!(r#"<rect x="4" y="4" {size}/>"#);
    }
    svg += &format!(r#"<rect x="0" y="0" {size}/>"#);
    let id = escape(shortened(&node.id, MAX_NODE_WIDTH));
    let caption = escape(headline(&node.caption, MAX_NODE_WIDTH));
    svg += &format!(r#"<text class="name" x="13" y="20">{id}</text>"#);
    svg + &format!(r#"<text x="13" y="36">{caption}</text></g>"#)
}

fn by_wave(outline: &Outline, tones: &[Tone]) -> (Outline, Vec<Tone>) {
    let node = |(index, wave): (usize, Vec<usize>)| {
        let previous = index.checked_sub(1).map(|from| (from, Vec::new()));
        let node = Node {
            id: format!("wave {}", index + 1),
            wave: index + 1,
            caption: counted(wave.len(), "task"),
            is_group: true,
            needs: previous.into_iter().collect(),
        };
        (node, most_severe(wave.iter().map(|&node| tones[node])))
    };
    let (nodes, tones) = outline.waves().into_iter().enumerate().map(node).unzip();
    (Outline { nodes }, tones)
}
