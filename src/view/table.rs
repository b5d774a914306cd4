//! Columns that line up.

use unicode_width::UnicodeWidthStr;

use super::text::headline;
use super::{Page, Tone};

const GAP: usize = 2;
/// One long id must not push every other row's columns off the screen.
const WIDEST_PADDED: usize = 48;
const NARROWEST_LAST: usize = 22;
const BELOW: &str = "    ";

pub(super) type Cell = (Tone, String);

/// Writes rows whose last cell is cut to fit `width`. A column that is empty below `header` is left out.
///
/// Where too little room is left for the last cell, it goes below its row, or if faint is dropped.
pub(super) fn table<const N: usize>(
    page: &mut Page,
    header: [&str; N],
    rows: Vec<[Cell; N]>,
    width: usize,
) {
    let column_width = |column: usize| match rows.iter().map(|row| row[column].1.width()).max() {
        None | Some(0) => 0,
        Some(widest) => widest.max(header[column].width()).min(WIDEST_PADDED) + GAP,
    };
    let widths: Vec<usize> = (0..N).map(column_width).collect();
    let last_start: usize = widths[..N - 1].iter().sum();
    let is_cramped = last_start + widths[N - 1].min(NARROWEST_LAST) > width;

    let header = header.map(|title| (Tone::Faint, title.to_owned()));
    for row in [header].into_iter().chain(rows) {
        let (mut used, mut start) = (0, 0);
        for (column, (tone, text)) in row.into_iter().enumerate() {
            let is_last = column == N - 1;
            if is_last && is_cramped {
                if tone != Tone::Faint && !text.is_empty() {
                    let text = headline(&text, width.saturating_sub(BELOW.len()));
                    page.end().put(Tone::Plain, BELOW).put(tone, text);
                }
            } else if widths[column] > 0 && !text.is_empty() {
                let at = if used == 0 {
                    start
                } else {
                    start.max(used + GAP)
                };
                let room = if is_last {
                    width.saturating_sub(at)
                } else {
                    usize::MAX
                };
                let text = headline(&text, room);
                page.put(Tone::Plain, " ".repeat(at - used))
                    .put(tone, &text);
                used = at + text.width();
            }
            start += widths[column];
        }
        page.end();
    }
}

#[cfg(test)]
mod tests {
    use super::{Page, Tone, table};

    fn drawn(width: usize) -> String {
        let row = |id: &str, tone| {
            [
                (Tone::Plain, id.into()),
                (tone, "why it is as it is, at some length".into()),
            ]
        };
        let rows = vec![row("types:日本.ts", Tone::Faint), row("api", Tone::Plain)];
        let mut page = Page::default();
        table(&mut page, ["TASK", "NOTE"], rows, width);
        page.spans().map(|(_, text)| text).collect()
    }

    #[test]
    fn the_last_column_is_cut_to_fit() {
        let lines = [
            "TASK           NOTE",
            "types:日本.ts  why it is as it is, at s…",
            "api            why it is as it is, at s…",
        ];
        assert_eq!(drawn(40).lines().collect::<Vec<_>>(), lines);
    }

    #[test]
    fn without_room_what_matters_goes_below_its_row() {
        assert_eq!(
            drawn(24),
            "TASK\ntypes:日本.ts\napi\n    why it is as it is,…\n"
        );
    }
}
