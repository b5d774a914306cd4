//! What `doctor` found.

use unicode_width::UnicodeWidthStr;

use super::{Page, Tone, size};
use crate::engine::{Finding, Health};
use crate::model::counted;

const MARK_WIDTH: usize = "problem".len();

pub fn doctor_page(findings: &[Finding]) -> Page {
    let mut page = Page::default();
    let width = findings
        .iter()
        .map(|it| it.check.width())
        .max()
        .unwrap_or(0);
    let indent = " ".repeat(MARK_WIDTH + width + 4);
    for finding in findings {
        let (tone, mark) = match finding.health {
            Health::Ok => (Tone::Good, "ok"),
            Health::Absent => (Tone::Faint, "-"),
            Health::Warning => (Tone::Caution, "warning"),
            Health::Problem => (Tone::Bad, "problem"),
        };
        let (first, rest) = finding
            .message
            .split_once('\n')
            .unwrap_or((&finding.message, ""));
        let space = finding.bytes.map(|bytes| format!(" ({})", size(bytes)));
        page.put(tone, format_args!("{mark:>MARK_WIDTH$}  "))
            .put(Tone::Strong, format_args!("{:width$}  ", finding.check))
            .line(
                Tone::Plain,
                format_args!("{first}{}", space.unwrap_or_default()),
            )
            .block(Tone::Plain, &indent, rest)
            .block(
                Tone::Faint,
                &indent,
                finding.help.as_deref().unwrap_or_default(),
            );
    }
    match findings
        .iter()
        .filter(|it| it.health == Health::Problem)
        .count()
    {
        0 => page.end().line(Tone::Good, "No problems."),
        problems => page
            .end()
            .line(Tone::Bad, format_args!("{}.", counted(problems, "problem"))),
    };
    page
}
