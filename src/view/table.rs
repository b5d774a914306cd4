//! Columns that line up.

use unicode_width::UnicodeWidthStr;

use super::text::{headline, one_line, shortened};
use super::{Page, Tone};

const GAP: usize = 2;
const MIN_FIRST_WIDTH: usize = 20;
const MIN_LAST_WIDTH: usize = 22;
const MAX_LAST_WIDTH: usize = 160;
const BELOW: &str = "    ";

pub(super) type Cell = (Tone, String);

/// Writes rows whose first and last cells are cut to fit `width`. A column that is empty below
/// `header` is left out.
///
/// If the last cell has too little room, it goes below its row, or is dropped if it is faint.
pub(super) fn table<const N: usize>(
    page: &mut Page,
    header: [&str; N],
    rows: Vec<[Cell; N]>,
    width: usize,
) {
    let column_width = |column: usize| match rows.iter().map(|row| row[column].1.width()).max() {
        None | Some(0) => 0,
        Some(widest) => widest.max(header[column].width()) + GAP,
    };
    let mut widths: Vec<usize> = (0..N).map(column_width).collect();
    let between: usize = widths[1..N - 1].iter().sum();
    let first_room = width.saturating_sub(between).min(width / 2);
    widths[0] = widths[0].min(first_room.max(MIN_FIRST_WIDTH));
    let last_start: usize = widths[..N - 1].iter().sum();
    let is_cramped = last_start + widths[N - 1].min(MIN_LAST_WIDTH) > width;

    let header = header.map(|title| (Tone::Faint, title.to_owned()));
    for row in [header].into_iter().chain(rows) {
        let (mut used, mut start) = (0, 0);
        for (column, (tone, text)) in row.into_iter().enumerate() {
            let is_last = column == N - 1;
            if is_last && is_cramped {
                if tone != Tone::Faint && !text.is_empty() {
                    let text = headline(&text, width.saturating_sub(BELOW.len()));
                    page.end().plain(BELOW).put(tone, text);
                }
            } else if widths[column] > 0 && !text.is_empty() {
                let text = match column {
                    0 => shortened(&one_line(&text), widths[0] - GAP),
                    _ if is_last => headline(&text, (width - start).min(MAX_LAST_WIDTH)),
                    _ => text,
                };
                page.plain(" ".repeat(start - used)).put(tone, &text);
                used = start + text.width();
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
    fn a_long_id_loses_its_middle_only_where_it_would_wrap() {
        let row = ["types:src/components/cart/Total.tsx", "failed", ""];
        for (width, id) in [(40, "types:…t/Total.tsx"), (usize::MAX, row[0])] {
            let mut page = Page::default();
            let cells = row.map(|text| (Tone::Plain, text.into()));
            table(&mut page, ["TASK", "STATE", "NOTE"], vec![cells], width);
            let drawn: String = page.spans().map(|(_, text)| text).collect();
            let padding = id.chars().count();
            assert_eq!(drawn, format!("{:padding$}  STATE\n{id}  failed\n", "TASK"));
        }
    }

    #[test]
    fn without_room_what_matters_goes_below_its_row() {
        assert_eq!(
            drawn(24),
            "TASK\ntypes:日本.ts\napi\n    why it is as it is,…\n"
        );
    }
}
