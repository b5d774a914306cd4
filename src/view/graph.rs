//! An outline as text, Mermaid and DOT.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use super::outline::{Node, Outline};
use super::text::one_line;
use super::{Page, Tone};

/// One long name must not push every other line's needs off the screen.
const WIDEST_PADDED: usize = 44;

impl Outline {
    pub fn text(&self) -> Page {
        let widest = |part: fn(&Node) -> &str| {
            let widths = self.nodes.iter().map(|node| part(node).width());
            widths.filter(|&it| it <= WIDEST_PADDED).max().unwrap_or(0)
        };
        let (id_width, caption_width) = (widest(|node| &node.id), widest(|node| &node.caption));
        let gap = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()) + 2);
        let mut page = Page::default();
        for (number, wave) in (1..).zip(self.waves()) {
            page.line(Tone::Strong, format_args!("Wave {number}"));
            for node in wave.into_iter().map(|place| &self.nodes[place]) {
                let Node { id, caption, .. } = node;
                page.put(Tone::Plain, format_args!("  {id}{}", gap(id, id_width)))
                    .put(Tone::Faint, one_line(caption));
                if !node.edges.is_empty() {
                    page.put(Tone::Plain, gap(caption, caption_width))
                        .put(Tone::Active, "← ")
                        .put(Tone::Plain, self.needs_of(node).join(", "));
                }
                page.end();
            }
        }
        page
    }

    /// Nodes are named by their places, since an id may be a word of the language, such as `end`.
    pub fn mermaid(&self) -> String {
        let mut text = String::from("flowchart LR\n");
        for (place, node) in self.nodes.iter().enumerate() {
            let label = label(node, mermaid_text, "<br>");
            let (open, close) = if node.is_group {
                ("[[", "]]")
            } else {
                ("(", ")")
            };
            let _ = writeln!(text, "  t{place}{open}\"{label}\"{close}");
        }
        for (edge, to) in self.edges() {
            let label = (edge.label()).map(|label| format!("|\"{}\"|", mermaid_text(&label)));
            let label = label.unwrap_or_default();
            let _ = writeln!(text, "  t{} -->{label} t{to}", edge.from);
        }
        text
    }

    pub fn dot(&self) -> String {
        let mut text = String::from(concat!(
            "digraph {\n",
            "  rankdir=LR\n",
            "  node [shape=box, style=rounded, fontname=Helvetica]\n",
            "  edge [fontname=Helvetica, fontsize=10]\n",
        ));
        for (place, node) in self.nodes.iter().enumerate() {
            let label = label(node, dot_text, "\\n");
            let border = if node.is_group { ", peripheries=2" } else { "" };
            let _ = writeln!(text, "  t{place} [label=\"{label}\"{border}]");
        }
        for (edge, to) in self.edges() {
            let label = (edge.label()).map(|label| format!(" [label=\"{}\"]", dot_text(&label)));
            let label = label.unwrap_or_default();
            let _ = writeln!(text, "  t{} -> t{to}{label}", edge.from);
        }
        text + "}\n"
    }
}

fn label(node: &Node, quote: fn(&str) -> String, line_break: &str) -> String {
    match node.caption.as_str() {
        "" => quote(&node.id),
        caption => format!("{}{line_break}{}", quote(&node.id), quote(caption)),
    }
}

/// Mermaid reads a label as HTML and as Markdown, so all that is not plainly harmless is an entity.
fn mermaid_text(text: &str) -> String {
    let mut quoted = String::new();
    let mut follows_word = false;
    for c in one_line(text).chars() {
        if c.is_alphanumeric() || c == ',' || (follows_word && matches!(c, ' ' | '-')) {
            quoted.push(c);
        } else {
            let _ = write!(quoted, "#{};", u32::from(c));
        }
        follows_word = c.is_alphanumeric() || c == ',';
    }
    quoted
}

/// Graphviz expands both backslash escapes and entities in a label.
fn dot_text(text: &str) -> String {
    one_line(text)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}
