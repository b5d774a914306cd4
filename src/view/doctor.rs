//! What `doctor` found.

use unicode_width::UnicodeWidthStr;

use super::{Page, Tone, size};
use crate::engine::{DoctorFinding, Health};
use crate::model::counted;

const MARK_WIDTH: usize = "problem".len();

pub fn doctor_page(findings: &[DoctorFinding]) -> Page {
    let mut page = Page::default();
    let widths = findings.iter().map(|it| it.check.width());
    let width = widths.max().unwrap_or(0);
    let indent = " ".repeat(MARK_WIDTH + width + 4);
    for finding in findings {
        let (tone, mark) = match finding.health {
            Health::Ok => (Tone::Good, "ok"),
            Health::Absent => (Tone::Faint, "-"),
            Health::Warning => (Tone::Caution, "warning"),
            Health::Problem => (Tone::Bad, "problem"),
        };
        let DoctorFinding { check, message, .. } = finding;
        let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
        let space = finding.bytes.map(|bytes| format!(" ({})", size(bytes)));
        let help = finding.help.as_deref().unwrap_or_default();
        page.put(tone, format_args!("{mark:>MARK_WIDTH$}  "))
            .put(Tone::Strong, format_args!("{check:width$}  "))
            .plain(first)
            .line(Tone::Plain, space.unwrap_or_default())
            .block(Tone::Plain, &indent, rest)
            .block(Tone::Faint, &indent, help);
    }
    let problems = findings.iter().filter(|it| it.health == Health::Problem);
    page.end();
    match problems.count() {
        0 => page.line(Tone::Good, "No problems."),
        count => page.line(Tone::Bad, counted(count, "problem") + "."),
    };
    page
}
