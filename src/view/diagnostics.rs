//! Errors and warnings, drawn as a compiler draws them.

use miette::{GraphicalReportHandler, GraphicalTheme};

use super::text::defused;
use super::{Console, Page, Tone};
use crate::model::counted;
use crate::workflow::Diagnostic;

/// Nobody reads more findings than this. `validate --json` lists them all.
const MAX_SHOWN: usize = 50;

impl Console {
    /// An error with no place in a file.
    pub fn error(&self, error: &dyn miette::Diagnostic) {
        let mut page = Page::default();
        page.put(Tone::Bad, "error")
            .plain(": ")
            .line(Tone::Strong, error);
        let help = error.help().map(|help| self.advice(&help.to_string()));
        for line in help.unwrap_or_default().lines() {
            page.put(Tone::Active, "  help")
                .plain(": ")
                .plain(line)
                .end();
        }
        self.remark(&page);
    }

    pub fn findings(&self, findings: &[Diagnostic]) {
        for finding in findings.iter().take(MAX_SHOWN) {
            let plain = self.draw(finding, GraphicalTheme::unicode_nocolor());
            // A finding that quotes escapes is shown without colour, so that all can be defused.
            if self.has_colour() && defused(&plain) == plain {
                self.remark_styled(&self.draw(finding, GraphicalTheme::unicode()));
            } else {
                self.remark(Page::default().plain(plain));
            }
        }
        if findings.len() > MAX_SHOWN {
            let more = counted(findings.len() - MAX_SHOWN, "more finding");
            let note = format!("{more}; `fleet validate --json` lists them all");
            self.note(Tone::Faint, note);
        }
    }

    fn draw(&self, finding: &Diagnostic, theme: GraphicalTheme) -> String {
        // Lines are not wrapped, so that a suggested command can be copied whole.
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            .with_links(false);
        let mut text = String::new();
        let _ = handler.render_report(&mut text, finding);
        text + "\n"
    }
}
