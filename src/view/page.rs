//! Styled text that is independent of any terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};

use super::text::{defused, wrapped};
use crate::model::{Masker, StateKind};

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
    pub(super) fn of(state: StateKind) -> Self {
        match state {
            StateKind::Done => Self::Good,
            StateKind::Failed | StateKind::Blocked => Self::Bad,
            StateKind::Waiting | StateKind::Cancelled | StateKind::Interrupted => Self::Caution,
            StateKind::Running => Self::Active,
            StateKind::Pending | StateKind::Skipped => Self::Faint,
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

/// A line of a screen: masked, defused, and with no tab.
pub(super) type Row = Vec<(Tone, String)>;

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

    pub(super) fn plain(&mut self, text: impl Display) -> &mut Self {
        self.put(Tone::Plain, text)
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
            match line {
                "" => self.plain(indent.trim_end()).line(tone, ""),
                line => self.plain(indent).line(tone, line),
            };
        }
        self
    }

    /// As [`Self::block`], with lines broken between words to fit `width`.
    pub(super) fn wrap(&mut self, tone: Tone, indent: &str, text: &str, width: usize) {
        let lines = wrapped(text, width.saturating_sub(indent.len()));
        self.block(tone, indent, &lines.join("\n"));
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        self.spans.extend(other.spans);
        self
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.spans.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    pub(super) fn rows(&self, masker: &Masker) -> Vec<Row> {
        let (mut rows, mut row) = (Vec::new(), Row::new());
        for (tone, span) in self.spans() {
            for piece in defused(&masker.mask(span)).split_inclusive('\n') {
                let text = piece.trim_end_matches(['\r', '\n']).replace('\t', "    ");
                row.push((tone, text));
                if piece.ends_with('\n') {
                    rows.push(std::mem::take(&mut row));
                }
            }
        }
        rows.extend(Some(row).filter(|row| !row.is_empty()));
        rows
    }

    /// The text with colour escapes, masked and defused.
    pub(super) fn render(&self, masker: &Masker) -> String {
        let mut text = String::new();
        for (tone, span) in &self.spans {
            let style = tone.style();
            let _ = write!(text, "{style}{}{style:#}", defused(&masker.mask(span)));
        }
        text
    }
}
