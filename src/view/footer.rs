//! Lines that stay below what is printed, and are drawn over.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use ratatui::crossterm::cursor::MoveUp;
use ratatui::crossterm::terminal::{Clear, ClearType};

use super::{Console, Page};

/// The cursor rests on a blank line above the footer. So clearing from there down is right however
/// a resize has rewrapped the lines, and takes an echoed `^C` with it.
#[derive(Default)]
pub(super) struct Footer {
    drawn: String,
}

impl Footer {
    /// Prints `lines` permanently, and replaces the previous footer with `footer`.
    pub fn draw(&mut self, console: &Console, lines: &Page, footer: &Page) {
        let paint = |page| match console.render(page) {
            text if console.shows_colour() => text,
            text => strip_str(&text).to_string(),
        };
        let (lines, footer) = (paint(lines), paint(footer));
        if lines.is_empty() && footer == self.drawn {
            return;
        }
        let mut text = format!("\r{}{lines}", Clear(ClearType::FromCursorDown));
        if !footer.is_empty() {
            let height = footer.matches('\n').count() as u16;
            text += &format!("\n{}\r{}", footer.trim_end_matches('\n'), MoveUp(height));
        }
        let mut stdout = io::stdout().lock();
        let _ = stdout.write_all(text.as_bytes());
        let _ = stdout.flush();
        self.drawn = footer;
    }
}
