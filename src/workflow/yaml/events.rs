//! YAML's events with their places in bytes.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScanError};

/// The events of `text`, up to and including its first error.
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

/// The parser counts characters. Its places come nearly in order, so each is a short walk away.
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
