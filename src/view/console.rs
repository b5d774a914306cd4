//! Standard output and standard error. A closed pipe is the reader's choice, and never an error.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::Page;
use crate::model::Masker;

const WIDTH_WITHOUT_TERMINAL: usize = 120;

#[derive(Clone, Default)]
pub struct Console {
    masker: Masker,
}

impl Console {
    pub fn masking(masker: Masker) -> Self {
        Self { masker }
    }

    /// The command's result. Says whether anyone is still reading.
    pub fn show(&self, page: &Page) -> bool {
        anstream::stdout()
            .write_all(self.render(page).as_bytes())
            .and_then(|()| io::stdout().flush())
            .is_ok()
    }

    /// What is said beside the result: warnings, errors and questions.
    pub fn remark(&self, page: &Page) {
        self.remark_styled(&self.render(page));
    }

    /// For text whose only escapes are fleet's own.
    pub(super) fn remark_styled(&self, text: &str) {
        let _ = anstream::stderr().write_all(self.masker.mask(text).as_bytes());
    }

    /// One line of JSON.
    pub fn data(&self, value: &impl Serialize) {
        let mut line = serde_json::to_string(value).unwrap_or_default();
        if !self.masker.leaked(line.as_bytes()).is_empty()
            && let Ok(mut value) = serde_json::to_value(value)
        {
            self.masker.mask_json(&mut value);
            line = value.to_string();
        }
        line.push('\n');
        let _ = io::stdout().write_all(line.as_bytes());
    }

    pub(super) fn render(&self, page: &Page) -> String {
        page.render(|text| self.masker.mask(text))
    }

    /// Whether there is a person to ask.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub(super) fn has_colour(&self) -> bool {
        AutoStream::choice(&io::stderr()) != ColorChoice::Never
    }

    pub fn width(&self) -> usize {
        terminal_size::terminal_size().map_or(WIDTH_WITHOUT_TERMINAL, |(width, _)| width.0.into())
    }
}
