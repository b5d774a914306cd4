//! Diffs, in colour.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::{Page, Tone};

/// After this time, a diff is still correct but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 1;

/// A unified diff as git wrote it.
pub fn patch_page(patch: &str) -> Page {
    let mut page = Page::default();
    let mut in_hunk = false;
    for line in patch.split_inclusive('\n') {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
        let tone = match line.as_bytes().first() {
            _ if !in_hunk => Tone::Strong,
            Some(b'@') => Tone::Active,
            Some(b'+') => Tone::Good,
            Some(b'-') => Tone::Bad,
            _ => Tone::Plain,
        };
        page.put(tone, line);
    }
    page
}

/// The lines that differ between two texts, with a little around them.
pub(super) fn text_diff(page: &mut Page, indent: &str, before: &str, after: &str) {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(before, after);
    for (number, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if number > 0 {
            page.plain(indent).line(Tone::Faint, "  ⋮");
        }
        let mut changes: Vec<_> = hunk.iter().flat_map(|op| diff.iter_changes(op)).collect();
        // An unindented last line is the next section's heading, so it is no useful context.
        changes.pop_if(|last| last.tag() == ChangeTag::Equal && !last.value().starts_with(' '));
        let above = before.lines().take(hunk[0].old_range().start);
        let heading = above.filter(|line| line.starts_with(|it| it != ' ')).last();
        if let Some(heading) = heading.filter(|_| changes[0].value().starts_with(' ')) {
            page.plain(indent).line(Tone::Faint, format!("  {heading}"));
        }
        for change in changes {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
                ChangeTag::Equal => (Tone::Faint, ' '),
            };
            let line = format!("{sign} {}", change.value());
            page.plain(indent).line(tone, line.trim_end());
        }
    }
}
