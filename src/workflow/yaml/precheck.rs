//! Rejects files that `serde_yaml` would parse too slowly or wrongly.
//!
//! `serde_yaml` holds every event in memory, takes quadratic time over nested brackets, and mixes
//! up anchors once a name is used twice. This check is an extra streaming parse, so it runs only
//! when a quick scan cannot rule those cases out. It also enforces the task limit, because fully
//! parsing a file with that many tasks takes seconds.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use saphyr_parser::Event;

use super::events::{events, join_continuations};
use super::syntax::{too_deep, too_many};
use super::tree::{MAX_DEPTH, MAX_VALUES};
use crate::workflow::source::Source;
use crate::workflow::{Diagnostic, MAX_TASKS, Span, too_many_tasks};

pub fn check(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let text = source.text();
    if text.len() <= MAX_VALUES && !may_nest_deeply(text) && !may_reuse_an_anchor(text) {
        return Ok(());
    }
    let place = |bytes: Range<usize>| Span::bytes(source, bytes);
    let (mut depth, mut values) = (0, 0);
    let mut named = HashMap::new();
    let (mut is_in_tasks, mut ids_and_tasks) = (false, 0);
    for next in events(&join_continuations(text)) {
        let (event, bytes) = match next {
            Ok(next) => next,
            Err((error, at)) if error.info().contains("recursion limit") => {
                return Err(too_deep().label(&place(at..at + 1), "too deep here"));
            }
            // Syntax errors are left for `serde_yaml` to report.
            Err(_) => break,
        };
        match (depth, &event) {
            (1, Event::Scalar(key, ..)) => is_in_tasks = key == "tasks",
            (2, Event::Scalar(..) | Event::Alias(_) | Event::MappingStart(..)) if is_in_tasks => {
                ids_and_tasks += 1;
            }
            _ => {}
        }
        if ids_and_tasks > 2 * MAX_TASKS {
            return Err(too_many_tasks().label(&place(bytes), "the limit was passed here"));
        }
        let anchor = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                depth += 1;
                Some(anchor)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                depth -= 1;
                None
            }
            Event::Scalar(_, _, anchor, _) => Some(anchor),
            Event::Alias(_) => Some(0),
            _ => None,
        };
        values += usize::from(anchor.is_some());
        if depth > MAX_DEPTH {
            return Err(too_deep().label(&place(bytes), "too deep here"));
        }
        if values > MAX_VALUES {
            return Err(too_many());
        }
        if anchor.is_some_and(|id| id != 0)
            && let Some(name) = anchor_of(text, bytes)
            && let Some(first) = named.insert(&text[name.clone()], name.clone())
        {
            let message = format!("the anchor `{}` is set twice", &text[name.clone()]);
            return Err(Diagnostic::error("duplicate-key", message)
                .label(&place(name), "set again here")
                .label(&place(first), "first set here")
                .help("give each anchor a name of its own"));
        }
    }
    Ok(())
}

/// Whether brackets might nest too deeply. Brackets in strings and comments are not counted.
fn may_nest_deeply(text: &str) -> bool {
    let (mut depth, mut quote, mut comment) = (0_usize, None, false);
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' if quote.is_none() && !comment => depth += 1,
            b']' | b'}' if quote.is_none() && !comment => depth = depth.saturating_sub(1),
            b'"' | b'\'' if quote == Some(byte) => quote = None,
            b'"' | b'\'' if depth > 0 && quote.is_none() => quote = Some(byte),
            b'#' if depth > 0 && quote.is_none() => comment = true,
            // Past a string that spans lines, or a lone apostrophe, the count cannot be trusted.
            b'\n' if quote.is_some() => return true,
            b'\n' => comment = false,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    quote.is_some()
}

fn may_reuse_an_anchor(text: &str) -> bool {
    let mut seen = HashSet::new();
    let starts = text.match_indices('&').map(|(at, _)| at);
    let mut names = starts.filter_map(|at| anchor_at(text, at));
    names.any(|name| !seen.insert(&text[name]))
}

fn anchor_at(text: &str, at: usize) -> Option<Range<usize>> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let length = text.bytes().skip(at + 1).take_while(in_name).count();
    (length > 0).then_some(at..at + 1 + length)
}

/// A node's bytes start with its anchor, or with a tag before that.
fn anchor_of(text: &str, node: Range<usize>) -> Option<Range<usize>> {
    anchor_at(text, node.start + text[node].find('&')?)
}
