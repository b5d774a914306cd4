//! Text with tones, which is not yet for any terminal.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::TaskState;

/// What a piece of text means, which decides its colour.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    Caution,
    Active,
}

impl Tone {
    pub(super) fn of(state: TaskState) -> Self {
        match state {
            TaskState::Done => Self::Good,
            TaskState::Failed | TaskState::Blocked => Self::Bad,
            TaskState::Waiting | TaskState::Cancelled | TaskState::Interrupted => Self::Caution,
            TaskState::Running => Self::Active,
            TaskState::Pending | TaskState::Skipped => Self::Faint,
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Caution => AnsiColor::Yellow.on_default(),
            Self::Active => AnsiColor::Cyan.on_default(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    spans: Vec<(Tone, String)>,
}

impl Page {
    /// A page of one line.
    pub fn of(tone: Tone, text: impl Display) -> Self {
        let mut page = Self::default();
        page.line(tone, text);
        page
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn put(&mut self, tone: Tone, text: impl Display) -> &mut Self {
        match self.spans.last_mut() {
            Some((last, span)) if *last == tone => span.push_str(&text.to_string()),
            _ => self.spans.push((tone, text.to_string())),
        }
        self
    }

    pub fn line(&mut self, tone: Tone, text: impl Display) -> &mut Self {
        self.put(tone, text).end()
    }

    /// Ends the line, or makes a blank one.
    pub fn end(&mut self) -> &mut Self {
        self.put(Tone::Plain, '\n')
    }

    /// Each line of `text` after `indent`, so that none can pass for a line of fleet's own.
    pub fn block(&mut self, tone: Tone, indent: &str, text: &str) -> &mut Self {
        for line in text.lines() {
            self.put(
                Tone::Plain,
                if line.is_empty() {
                    indent.trim_end()
                } else {
                    indent
                },
            )
            .line(tone, line);
        }
        self
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        self.spans.extend(other.spans);
        self
    }

    /// With colours, and with each span first passed through `mask`.
    pub(super) fn render(&self, mask: impl Fn(&str) -> Cow<'_, str>) -> String {
        let mut text = String::new();
        for (tone, span) in &self.spans {
            let style = tone.style();
            let _ = write!(text, "{style}{}{style:#}", defused(&mask(span)));
        }
        text
    }
}

/// `text` with a visible sign for each character that a terminal would obey instead of show.
pub(super) fn defused(text: &str) -> Cow<'_, str> {
    let is_reordering = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_obeyed = |c: char| (c.is_control() && c != '\n' && c != '\t') || is_reordering(c);
    if !text.contains(is_obeyed) {
        return Cow::Borrowed(text);
    }
    let mut chars = text.chars().peekable();
    let mut safe = String::with_capacity(text.len());
    while let Some(c) = chars.next() {
        let is_harmless = !is_obeyed(c) || (c == '\r' && chars.peek() == Some(&'\n'));
        // Unicode has a picture for each of the first 32 control characters.
        let picture = char::from_u32(0x2400 + u32::from(c)).filter(|_| c < ' ');
        safe.push(if is_harmless {
            c
        } else {
            picture.unwrap_or(char::REPLACEMENT_CHARACTER)
        });
    }
    Cow::Owned(safe)
}

/// The first line of `text` that is not blank, cut to `width` columns.
pub(super) fn headline(text: &str, width: usize) -> String {
    let line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let line = defused(line).replace('\t', " ");
    if line.width() <= width {
        return line;
    }
    let mut room = width.saturating_sub(1);
    let fits = |c: &char| {
        room.checked_sub(c.width().unwrap_or(0))
            .map(|left| room = left)
            .is_some()
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::{defused, headline};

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
}
