//! An outline as text, Mermaid and DOT.

use unicode_width::UnicodeWidthStr;

use super::outline::{Node, Outline};
use super::text::one_line;
use super::{Page, Tone};

/// One long name must not push every other line's needs off the screen.
const MAX_PADDED: usize = 44;

impl Outline {
    pub fn text(&self) -> Page {
        let widest = |part: fn(&Node) -> &str| {
            let widths = self.nodes.iter().map(|node| part(node).width());
            widths.filter(|&it| it <= MAX_PADDED).max().unwrap_or(0)
        };
        let (id_width, caption_width) = (widest(|node| &node.id), widest(|node| &node.caption));
        let gap = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()) + 2);
        let mut page = Page::default();
        for (number, wave) in (1..).zip(self.waves()) {
            page.line(Tone::Strong, format_args!("Wave {number}"));
            for node in wave.into_iter().map(|index| &self.nodes[index]) {
                let Node { id, caption, .. } = node;
                page.plain(format_args!("  {id}{}", gap(id, id_width)))
                    .put(Tone::Faint, one_line(caption));
                if !node.needs.is_empty() {
                    page.plain(gap(caption, caption_width))
                        .put(Tone::Active, "← ")
                        .plain(self.needs_of(node).join(", "));
                }
                page.end();
            }
        }
        page
    }

    /// Nodes are named by their indices, since an id may be a word of the language, such as `end`.
    pub fn mermaid(&self) -> String {
        let mut text = String::from("flowchart LR\n");
        for (index, node) in self.nodes.iter().enumerate() {
            let label = label(node, mermaid_text, "<br>");
            text += &match node.is_group {
                true => format!("  t{index}[[\"{label}\"]]\n"),
                false => format!("  t{index}(\"{label}\")\n"),
            };
        }
        for (from, to, label) in self.edges() {
            let label = label.map(|label| format!("|\"{}\"|", mermaid_text(&label)));
            text += &format!("  t{from} -->{} t{to}\n", label.unwrap_or_default());
        }
        text
    }

    pub fn dot(&self) -> String {
        let mut text = String::from("digraph {\n  rankdir=LR\n");
        text += "  node [shape=box, style=rounded, fontname=Helvetica]\n";
        text += "  edge [fontname=Helvetica, fontsize=10]\n";
        for (index, node) in self.nodes.iter().enumerate() {
            let label = label(node, dot_text, "\\n");
            let border = if node.is_group { ", peripheries=2" } else { "" };
            text += &format!("  t{index} [label=\"{label}\"{border}]\n");
        }
        for (from, to, label) in self.edges() {
            let label = label.map(|label| format!(" [label=\"{}\"]", dot_text(&label)));
            text += &format!("  t{from} -> t{to}{}\n", label.unwrap_or_default());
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
            quoted += &format!("#{};", u32::from(c));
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
