//! Columns that line up.

use unicode_width::UnicodeWidthStr;

use super::text::headline;
use super::{Page, Tone};

const GAP: usize = 2;
/// One long id must not push every other row's columns off the screen.
const WIDEST_PADDED: usize = 48;
const NARROWEST_LAST: usize = 12;

pub(super) type Cell = (Tone, String);

/// Writes rows whose last cell is cut to fit `width`. A column that is empty below `header` is left out.
pub(super) fn table<const N: usize>(
    page: &mut Page,
    header: [&str; N],
    rows: Vec<[Cell; N]>,
    width: usize,
) {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widest = rows
            .iter()
            .map(|row| row[column].1.width())
            .max()
            .unwrap_or(0);
        if widest == 0 {
            0
        } else {
            widest.max(header[column].width()).min(WIDEST_PADDED) + GAP
        }
    });
    let header = header.map(|title| (Tone::Faint, title.to_owned()));
    for row in [header].into_iter().chain(rows) {
        let (mut used, mut start) = (0, 0);
        for (column, (tone, text)) in row
            .into_iter()
            .enumerate()
            .filter(|(column, _)| widths[*column] > 0)
        {
            if !text.is_empty() {
                let padding = if used == 0 {
                    start
                } else {
                    start.max(used + GAP) - used
                };
                let room = if column == N - 1 {
                    width.saturating_sub(used + padding).max(NARROWEST_LAST)
                } else {
                    usize::MAX
                };
                let text = headline(&text, room);
                used += padding + text.width();
                page.put(Tone::Plain, " ".repeat(padding)).put(tone, text);
            }
            start += widths[column];
        }
        page.end();
    }
}
