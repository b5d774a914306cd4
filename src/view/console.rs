//! Standard output and standard error. A closed pipe is the reader's choice, and never an error.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::text::{one_line, with_commands_for};
use super::{Page, Tone};
use crate::model::Masker;

#[derive(Clone, Default)]
pub struct Console {
    masker: Masker,
    /// The command that runs fleet on this workflow, with any `-f`.
    fleet: Option<String>,
}

impl Console {
    pub fn masking(masker: Masker) -> Self {
        Self {
            masker,
            fleet: None,
        }
    }

    pub fn suggesting(mut self, fleet: String) -> Self {
        self.fleet = Some(fleet);
        self
    }

    /// Fleet's own `advice`, with the commands in it as they must be typed for this workflow.
    pub fn advice(&self, advice: &str) -> String {
        with_commands_for(self.fleet.as_deref().unwrap_or("fleet"), advice)
    }

    /// Prints to standard output. Returns false if the pipe is closed.
    pub fn show(&self, page: &Page) -> bool {
        let written = anstream::stdout().write_all(self.render(page).as_bytes());
        written.is_ok() && io::stdout().flush().is_ok()
    }

    /// Prints to standard error, for warnings, errors and questions.
    pub fn remark(&self, page: &Page) {
        self.remark_styled(&self.render(page));
    }

    /// Prints one line to standard output.
    pub fn say(&self, tone: Tone, line: impl Display) {
        self.show(&Page::of(tone, line));
    }

    /// Prints one line to standard error.
    pub fn note(&self, tone: Tone, line: impl Display) {
        self.remark(&Page::of(tone, line));
    }

    /// Prints `text` without defusing it, so its only escapes must be fleet's own.
    pub(super) fn remark_styled(&self, text: &str) {
        let _ = anstream::stderr().write_all(self.masker.mask(text).as_bytes());
    }

    /// Prints one line of JSON. Returns false if the pipe is closed.
    pub fn data(&self, value: &impl Serialize) -> bool {
        let mut line = serde_json::to_string(value).unwrap_or_default();
        if !self.masker.leaked(line.as_bytes()).is_empty()
            && let Ok(mut value) = serde_json::to_value(value)
        {
            self.masker.mask_fields(&mut value);
            line = value.to_string();
        }
        line.push('\n');
        io::stdout().write_all(line.as_bytes()).is_ok()
    }

    pub(super) fn render(&self, page: &Page) -> String {
        page.render(&self.masker)
    }

    /// Masks `text` ahead of any cut, because a secret that is cut is no longer found.
    pub(super) fn safe_line(&self, text: &str) -> String {
        one_line(&self.masker.mask(text))
    }

    /// Whether there is a person to ask.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub(super) fn has_colour(&self) -> bool {
        AutoStream::choice(&io::stderr()) != ColorChoice::Never
    }

    /// Whether standard output is a terminal that can move its cursor.
    pub fn has_screen(&self) -> bool {
        io::stdout().is_terminal() && env::var_os("TERM").is_some_and(|term| term != "dumb")
    }

    /// Whether standard output is to have colours.
    pub fn shows_colour(&self) -> bool {
        AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }

    pub(super) fn height(&self) -> usize {
        terminal_size::terminal_size().map_or(usize::MAX, |(_, height)| height.0.into())
    }

    /// The width of standard output. It is unlimited for a pipe or a file, so nothing there is cut.
    pub fn width(&self) -> usize {
        terminal_size::terminal_size_of(io::stdout())
            .map_or(usize::MAX, |(width, _)| width.0.into())
    }
}
