//! Where each key and value of a document is written. Built only for diagnostics.

use std::collections::HashMap;
use std::ops::Range;

use saphyr_parser::{Event, ScalarStyle};

use super::events::{content_start, events, join_continuations};
use crate::workflow::span::PathSegment;

/// A node's position in [`SpanIndex::nodes`]. An alias is the id of its anchor's node.
type Id = usize;

#[derive(Default)]
pub struct SpanIndex {
    /// The root node is first.
    nodes: Vec<Node>,
    /// Each key that a map has twice, with both places.
    pub duplicates: Vec<(String, Range<usize>, Range<usize>)>,
}

struct Node {
    bytes: Range<usize>,
    kind: NodeKind,
}

enum NodeKind {
    Scalar(String, ScalarStyle),
    List(Vec<Id>),
    Map {
        /// The ids of each key's node and of its value's node.
        entries: HashMap<String, (Id, Id)>,
        merged: Vec<Id>,
    },
}

impl SpanIndex {
    pub fn of(text: &str) -> Self {
        let mut index = Self::default();
        let mut anchors = HashMap::new();
        // The lists and maps that are open, each with the key that awaits its value.
        let mut open: Vec<(Id, Option<Id>)> = Vec::new();
        let text = join_continuations(text);
        for (event, bytes) in events(&text).flatten() {
            let (anchor, kind) = match event {
                Event::Scalar(value, style, anchor, _) => {
                    (anchor, NodeKind::Scalar(value.into(), style))
                }
                Event::SequenceStart(anchor, _) => (anchor, NodeKind::List(Vec::new())),
                Event::MappingStart(anchor, _) => {
                    let (entries, merged) = Default::default();
                    (anchor, NodeKind::Map { entries, merged })
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    if let Some((id, _)) = open.pop() {
                        index.nodes[id].bytes.end = bytes.end;
                    }
                    continue;
                }
                Event::Alias(anchor) => {
                    if let (Some(parent), Some(id)) = (open.last_mut(), anchors.get(&anchor)) {
                        index.attach(parent, *id);
                    }
                    continue;
                }
                _ => continue,
            };
            let (id, is_scalar) = (index.nodes.len(), matches!(kind, NodeKind::Scalar(..)));
            let bytes = content(&text, bytes, &kind);
            index.nodes.push(Node { bytes, kind });
            if anchor != 0 {
                anchors.insert(anchor, id);
            }
            if let Some(parent) = open.last_mut() {
                index.attach(parent, id);
            }
            if !is_scalar {
                open.push((id, None));
            }
        }
        index
    }

    fn attach(&mut self, (parent, awaiting): &mut (Id, Option<Id>), child: Id) {
        if let NodeKind::List(items) = &mut self.nodes[*parent].kind {
            return items.push(child);
        }
        let Some(key) = awaiting.take() else {
            return *awaiting = Some(child);
        };
        let NodeKind::Scalar(name, _) = &self.nodes[key].kind else {
            return;
        };
        let name = name.clone();
        let NodeKind::Map { entries, merged } = &mut self.nodes[*parent].kind else {
            return;
        };
        if name == "<<" {
            merged.push(child);
        } else if let Some((first, _)) = entries.get(&name).copied() {
            let [first, again] = [first, key].map(|id| self.nodes[id].bytes.clone());
            self.duplicates.push((name, first, again));
        } else {
            entries.insert(name, (key, child));
        }
    }

    /// The key's and the value's nodes for `name` in a map, or in the maps that it merges.
    fn entry(&self, id: Id, name: &str) -> Option<(Id, Id)> {
        let among = |maps: &[Id]| maps.iter().find_map(|map| self.entry(*map, name));
        match &self.nodes[id].kind {
            NodeKind::Map { entries, merged } => {
                entries.get(name).copied().or_else(|| among(merged))
            }
            NodeKind::List(maps) => among(maps),
            NodeKind::Scalar(..) => None,
        }
    }

    /// The key and value nodes at `path`, or at its longest prefix that exists. A list item serves
    /// as its own key.
    fn find(&self, path: &[PathSegment]) -> Option<(&Node, &Node)> {
        self.nodes.first()?;
        let (mut key, mut value) = (0, 0);
        for step in path {
            let next = match (step, &self.nodes[value].kind) {
                (PathSegment::Key(name), NodeKind::Map { .. }) => self.entry(value, name),
                (PathSegment::Item(position), NodeKind::List(items)) => {
                    items.get(*position).map(|id| (*id, *id))
                }
                _ => None,
            };
            let Some(next) = next else { break };
            (key, value) = next;
        }
        Some((&self.nodes[key], &self.nodes[value]))
    }

    pub fn key(&self, path: &[PathSegment]) -> Range<usize> {
        self.find(path).map_or(0..0, |(key, _)| key.bytes.clone())
    }

    /// The bytes of a value, or of its key if the value is empty.
    pub fn value(&self, path: &[PathSegment]) -> Range<usize> {
        self.find(path)
            .map_or(0..0, |(key, value)| match &value.kind {
                NodeKind::Scalar(text, ScalarStyle::Plain) if text.is_empty() => key.bytes.clone(),
                _ => value.bytes.clone(),
            })
    }

    /// Maps `part` of a string's value to bytes of the file. Quoting, indenting and folding change
    /// only white space and escapes, so the value's nth visible character is the nth one written.
    pub fn within(&self, path: &[PathSegment], part: &Range<usize>, file: &str) -> Range<usize> {
        let placed = || {
            let (_, node) = self.find(path)?;
            let NodeKind::Scalar(value, style) = &node.kind else {
                return None;
            };
            let visible = |text: &str| text.chars().filter(|c| !c.is_ascii_whitespace()).count();
            let before = visible(value.get(..part.start)?);
            let count = visible(value.get(part.clone())?);
            let mut written = visible_characters(file, node.bytes.clone(), *style).skip(before);
            let first = written.next()?;
            let last = written.take(count.saturating_sub(1)).last();
            Some(first.start..last.map_or(first.end, |last| last.end))
        };
        placed().unwrap_or_else(|| self.value(path))
    }
}

/// A node's bytes less its anchor, a block's header, and what follows a closing quote.
fn content(text: &str, bytes: Range<usize>, kind: &NodeKind) -> Range<usize> {
    let start = bytes.start + content_start(&text[bytes.clone()]);
    let written = &text[start..bytes.end];
    match kind {
        NodeKind::Scalar(_, ScalarStyle::Literal | ScalarStyle::Folded) => {
            let body = written.split_once('\n').map_or(written, |(_, body)| body);
            bytes.end - body.trim_start().len()..bytes.end
        }
        NodeKind::Scalar(
            value,
            style @ (ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted),
        ) => {
            let mut written = visible_characters(text, start..bytes.end, *style);
            let closer = written.nth(value.chars().filter(|c| !c.is_ascii_whitespace()).count());
            start..closer.map_or(bytes.end, |closer| closer.end)
        }
        _ => start..bytes.end,
    }
}

/// The bytes that stand for each character of a scalar's value that is not white space.
fn visible_characters(
    file: &str,
    scalar: Range<usize>,
    style: ScalarStyle,
) -> impl Iterator<Item = Range<usize>> {
    let quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    let mut at = scalar.start + usize::from(quoted);
    std::iter::from_fn(move || {
        loop {
            let mut rest = file.get(at..scalar.end)?.chars();
            let (length, visible) = match (style, rest.next()?, rest.next()) {
                (ScalarStyle::SingleQuoted, '\'', Some('\'')) => (2, true),
                (ScalarStyle::DoubleQuoted, '\\', Some('x')) => (4, true),
                (ScalarStyle::DoubleQuoted, '\\', Some('u')) => (6, true),
                (ScalarStyle::DoubleQuoted, '\\', Some('U')) => (10, true),
                (ScalarStyle::DoubleQuoted, '\\', Some(c)) => (2, "\\\"/0abev_NLP".contains(c)),
                (_, c, _) => (c.len_utf8(), !c.is_ascii_whitespace()),
            };
            at += length;
            if visible {
                return Some(at - length..at);
            }
        }
    })
}
