//! The chosen task's log, diff or details.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::Focus;
use crate::model::Masker;
use crate::view::figures::size;
use crate::view::page::Row;
use crate::view::text::first_columns;
use crate::view::{Page, Tone, patch_page};

/// Only the end of a log is read, so its length costs nothing.
const LOG_BYTES: u64 = 128_000;
const DIFF_BYTES: usize = 512_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tab {
    Log,
    Diff,
    Details,
}

/// Each tab and its title, in the order of the variants.
pub(super) const TABS: [(Tab, &str); 3] = [
    (Tab::Log, "log"),
    (Tab::Diff, "diff"),
    (Tab::Details, "details"),
];

pub fn log_view(path: &Path) -> Page {
    read_tail(path).unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Page::of(Tone::Faint, "Nothing has been logged."),
        _ => Page::of(Tone::Bad, format_args!("cannot read the log: {error}")),
    })
}

fn read_tail(path: &Path) -> io::Result<Page> {
    let mut file = File::open(path)?;
    let skipped = file.metadata()?.len().saturating_sub(LOG_BYTES);
    file.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    file.take(LOG_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let (mut page, mut text) = (Page::default(), text.trim_end());
    if skipped > 0 {
        let note = format!("`fleet logs` has the {} before this.", size(skipped));
        page.line(Tone::Faint, note);
        // The first line is probably cut.
        text = text.split_once('\n').map_or(text, |(_, rest)| rest);
    }
    page.line(Tone::Plain, text);
    Ok(page)
}

/// `patch` is masked already, as a secret could not be found once cut.
pub fn diff_view(patch: &str) -> Page {
    if patch.is_empty() {
        return Page::of(Tone::Faint, "No changes have been captured.");
    }
    let (shown, rest) = patch.split_at(patch.floor_char_boundary(DIFF_BYTES));
    let mut page = patch_page(shown);
    if !rest.is_empty() {
        let note = format!("`fleet diff` has the other {}.", size(rest.len() as u64));
        page.end().line(Tone::Faint, note);
    }
    page
}

#[derive(Default)]
pub(super) struct Pane {
    pub focus: Option<Focus>,
    lines: Vec<Row>,
    /// A width, and the lines wrapped to it.
    rows: Option<(usize, Vec<Row>)>,
    /// The first row on the screen. `None` follows the end of the text.
    top: Option<usize>,
    /// The pane's height when it was last drawn.
    pub height: usize,
}

impl Pane {
    pub fn fill(&mut self, focus: Focus, page: &Page, masker: &Masker) {
        if self.focus.as_ref() != Some(&focus) {
            self.top = (focus.tab != Tab::Log).then_some(0);
        } else if self.is_held() {
            return;
        }
        self.focus = Some(focus);
        self.lines = page.rows(masker);
        self.rows = None;
    }

    fn is_log(&self) -> bool {
        (self.focus.as_ref()).is_some_and(|focus| focus.tab == Tab::Log)
    }

    /// Whether updates are paused because a person has scrolled back in the log.
    pub fn is_held(&self) -> bool {
        self.is_log() && self.top.is_some()
    }

    fn last_top(&self) -> usize {
        let rows = self.rows.as_ref().map_or(self.lines.len(), |it| it.1.len());
        rows.saturating_sub(self.height)
    }

    pub fn scroll(&mut self, by: isize) {
        let last = self.last_top();
        let top = self.top.unwrap_or(last).min(last).saturating_add_signed(by);
        self.top = (top < last || !self.is_log()).then_some(top.min(last));
    }

    /// The rows that are in view, and how many are below them.
    pub fn view(&mut self, width: usize, height: usize) -> (Vec<Row>, usize) {
        self.height = height;
        if self.rows.as_ref().is_none_or(|(was, _)| *was != width) {
            let rows = self.lines.iter().flat_map(|line| hard_wrap(line, width));
            self.rows = Some((width, rows.collect()));
        }
        let last = self.last_top();
        let top = self.top.unwrap_or(last).min(last);
        let rows = self.rows.as_ref().map_or(&[][..], |(_, rows)| &rows[top..]);
        (rows.iter().take(height).cloned().collect(), last - top)
    }
}

/// A line as rows of at most `width` columns.
fn hard_wrap(line: &Row, width: usize) -> Vec<Row> {
    // A row must have room for the widest character, or the loop would never end.
    let width = width.max(4);
    let (mut rows, mut row, mut room) = (Vec::new(), Row::new(), width);
    for (tone, text) in line {
        let mut rest = text.as_str();
        loop {
            let piece = first_columns(rest, room);
            row.push((*tone, piece.into()));
            room = room.saturating_sub(piece.width());
            rest = &rest[piece.len()..];
            if rest.is_empty() {
                break;
            }
            rows.push(std::mem::take(&mut row));
            room = width;
        }
    }
    rows.push(row);
    rows
}
