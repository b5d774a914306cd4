//! `saphyr`'s parser events, with byte ranges.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScanError};

use super::syntax::line_value;

/// The events of a [`join_continuations`] text, up to and including its first error.
pub fn events(
    text: &str,
) -> impl Iterator<Item = Result<(Event<'_>, Range<usize>), (ScanError, usize)>> {
    let mut cursor = Cursor {
        text,
        chars: 0,
        bytes: 0,
    };
    let mut failed = false;
    Parser::new_from_str(text).map_while(move |next| {
        if failed {
            return None;
        }
        failed = next.is_err();
        Some(match next {
            Ok((event, span)) => {
                let start = cursor.seek(span.start.index());
                Ok((event, start..cursor.seek(span.end.index()).max(start)))
            }
            Err(error) => {
                let at = cursor.seek(error.marker().index());
                Err((error, at))
            }
        })
    })
}

/// Rewrites `text` so that `saphyr` accepts it, keeping every byte's offset. Unlike `serde_yaml`,
/// `saphyr` rejects an unindented continuation of a quote or a `[..]`, so such lines are joined.
pub fn join_continuations(text: &str) -> String {
    let mut joined = String::with_capacity(text.len());
    let (mut open, mut opener_indent, mut block_indent) = (Unclosed::default(), 0, None);
    let mut lines = text.split_inclusive('\n').peekable();
    let indent_of = |line: &str| line.len() - line.trim_start_matches(' ').len();
    while let Some(line) = lines.next() {
        let is_blank = line.trim().is_empty();
        let in_block = block_indent.is_some_and(|indent| is_blank || indent_of(line) > indent);
        let mut comment = None;
        if open.is_open() {
            comment = open.read(line);
        } else if !in_block {
            let value = line[line_value(line, 0..line.len()).start..].trim_start();
            let value = &value[content_start(value)..];
            opener_indent = indent_of(line);
            block_indent = value.starts_with(['|', '>']).then_some(opener_indent);
            if value.starts_with(['[', '{', '"', '\'']) {
                comment = open.read(value);
            }
        }
        if open.is_open()
            && lines
                .peek()
                .is_some_and(|next| indent_of(next) <= opener_indent)
        {
            let kept = line.len() - comment.unwrap_or(1);
            joined.push_str(&line[..kept]);
            joined.extend(std::iter::repeat_n(' ', line.len() - kept));
        } else {
            joined.push_str(line);
        }
    }
    joined
}

/// The brackets and the quote that a value has yet to close.
#[derive(Default)]
struct Unclosed {
    brackets: usize,
    quote: Option<char>,
}

impl Unclosed {
    fn is_open(&self) -> bool {
        self.brackets > 0 || self.quote.is_some()
    }

    /// Tracks the brackets and quotes in a line. Returns the length of its trailing comment.
    fn read(&mut self, line: &str) -> Option<usize> {
        let (mut previous, mut escaped) = (',', false);
        for (at, c) in line.char_indices() {
            match (self.quote, c) {
                (Some(quote), _) if c == quote && !escaped => self.quote = None,
                (Some(_), _) => {}
                (None, '"' | '\'') if "[{,:'".contains(previous) => self.quote = Some(c),
                (None, '[' | '{') => self.brackets += 1,
                (None, ']' | '}') => self.brackets = self.brackets.saturating_sub(1),
                (None, '#') if at == 0 || line[..at].ends_with(' ') => {
                    return Some(line.len() - at);
                }
                (None, _) => {}
            }
            escaped = self.quote == Some('"') && c == '\\' && !escaped;
            previous = if c == ' ' { previous } else { c };
        }
        None
    }
}

/// The offset in a node's text that follows its anchor and its tag.
pub fn content_start(node: &str) -> usize {
    let mut rest = node;
    while rest.starts_with(['&', '!']) {
        rest = rest
            .trim_start_matches(|c: char| !c.is_whitespace())
            .trim_start();
    }
    node.len() - rest.len()
}

/// Converts `saphyr`'s character offsets to byte offsets. The offsets arrive nearly in order, so
/// walking from the previous one is cheap.
struct Cursor<'a> {
    text: &'a str,
    chars: usize,
    bytes: usize,
}

impl Cursor<'_> {
    fn seek(&mut self, chars: usize) -> usize {
        let (before, after) = self.text.split_at(self.bytes);
        for c in after.chars().take(chars.saturating_sub(self.chars)) {
            self.chars += 1;
            self.bytes += c.len_utf8();
        }
        for c in before.chars().rev().take(self.chars.saturating_sub(chars)) {
            self.chars -= 1;
            self.bytes -= c.len_utf8();
        }
        self.bytes
    }
}
