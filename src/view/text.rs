//! Making text safe to show, and making it fit. Mask it first: a secret that is cut is not found.

use std::borrow::Cow;
use std::fmt::Display;

use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Replaces control and bidi characters with visible signs, so that a terminal cannot obey them.
pub(super) fn defused(text: &str) -> Cow<'_, str> {
    let is_bidi_control = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |c: char| (c.is_control() && c != '\n' && c != '\t') || is_bidi_control(c);
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let sign = |(at, c): (usize, char)| match c {
        _ if !is_unsafe(c) || text[at..].starts_with("\r\n") => c,
        // Unicode has a picture for each of the first 32 control characters.
        ..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.char_indices().map(sign).collect()
}

/// `text`, defused, with a visible sign for each line break too.
pub(super) fn one_line(text: &str) -> String {
    let line = defused(text).replace('\t', " ");
    line.replace('\r', "␍").replace('\n', "␊")
}

/// The first line of `text` that is not blank, cut to `width` columns.
pub(super) fn headline(text: &str, width: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty());
    let line = one_line(line.unwrap_or_default());
    match width.checked_sub(1) {
        _ if line.width() <= width => line,
        Some(room) => format!("{}…", first_columns(&line, room)),
        None => String::new(),
    }
}

/// The first line of an agent's message that is not a heading, since many open with `## Summary`.
pub(super) fn gist(message: &str) -> &str {
    let is_heading = |line: &str| {
        let is_marked = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let bold = line.strip_prefix("**").and_then(|it| it.strip_suffix("**"));
        is_marked || bold.is_some_and(|words| !words.contains(' '))
    };
    let mut lines = message.lines().map(str::trim);
    let said = lines.find(|line| line.contains(char::is_alphanumeric) && !is_heading(line));
    said.unwrap_or(message)
}

/// A name with its middle left out, since the items of a group differ at their ends.
pub(super) fn shortened(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.into();
    }
    let head = first_columns(name, width / 3);
    let tail = last_columns(name, width.saturating_sub(head.width() + 1));
    format!("{head}…{tail}")
}

/// As much of the start of `text` as fits in `width` columns.
pub(super) fn first_columns(text: &str, width: usize) -> &str {
    &text[..fitting_bytes(text.chars(), width)]
}

pub(super) fn last_columns(text: &str, width: usize) -> &str {
    &text[text.len() - fitting_bytes(text.chars().rev(), width)..]
}

fn fitting_bytes(chars: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    chars.take_while(fits).map(char::len_utf8).sum()
}

/// Pads to `width` columns, which `format!` cannot do because it counts characters.
pub(super) fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// `text` cut to `most` bytes, with an ellipsis if it was longer.
pub(super) fn excerpt(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{} …", &text[..text.floor_char_boundary(most)]))
}

/// Lines that are broken only at spaces, so that paths and addresses stay whole.
pub(super) fn wrapped(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    (text.lines().flat_map(|line| textwrap::wrap(line, &options))).collect()
}

pub(super) fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

pub(super) fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// Makes each command in `advice` start with `fleet`, which may include options such as `-f`.
pub(super) fn with_commands_for(fleet: &str, advice: &str) -> String {
    advice.replace("`fleet ", &format!("`{fleet} "))
}

#[cfg(test)]
mod tests {
    use super::{defused, gist, headline, shortened};

    #[test]
    fn escapes_are_shown_and_not_obeyed() {
        assert_eq!(
            defused("a\x1b[2J\x07\u{9b}b\rc\u{202e}\r\n\td"),
            "a␛[2J␇\u{fffd}b␍c\u{fffd}\r\n\td"
        );
    }

    #[test]
    fn a_headline_counts_columns() {
        assert_eq!(headline("\n  日本語のテキスト\nmore", 8), "日本語…");
        assert_eq!(headline("fits", 4), "fits");
    }

    #[test]
    fn a_gist_passes_over_headings_and_rules() {
        assert_eq!(
            gist("## Summary\n\n---\n**Changes**\nAdded types.\nMore."),
            "Added types."
        );
        for whole in ["#12 is fixed", "**All tests pass**", "# Only a title"] {
            assert_eq!(gist(whole), whole);
        }
    }

    #[test]
    fn a_shortened_name_keeps_both_ends() {
        assert_eq!(
            shortened("types:src/models/user.ts", 18),
            "types:…els/user.ts"
        );
    }
}
