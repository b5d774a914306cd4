//! The dashboard on a frame.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders};
use unicode_width::UnicodeWidthStr;

use super::Dashboard;
use super::board::TaskCard;
use super::keys::{HELP, Mode, message};
use super::pane::TABS;
use crate::model::{StateKind, UserOrder};
use crate::view::Tone;
use crate::view::status::count_states;
use crate::view::text::{headline, last_columns, one_line, padded, shortened};

/// From this width on, the pane is beside the list and not below it.
const SIDE_BY_SIDE: u16 = 150;
const STATE_WIDTH: usize = "interrupted".len();
const TIME_WIDTH: usize = "59m59s".len();

#[derive(PartialEq)]
enum Entry {
    Wave(usize),
    /// An index among the cards that are shown.
    Task(usize),
}

impl Dashboard {
    pub fn draw(&mut self, frame: &mut Frame) {
        let header = self.header(frame.area().width.into());
        let rows = Layout::vertical([Length(header.len() as u16), Fill(1), Length(1)]);
        let [top, body, bottom] = rows.areas(frame.area());
        frame.render_widget(Text::from(header), top);
        self.draw_footer(frame, bottom);
        if self.mode == Mode::Help {
            return frame.render_widget(self.help(), body);
        }
        if self.is_zoomed {
            return self.draw_pane(frame, body);
        }

        let entries = self.entries();
        let [list, pane] = if body.width >= SIDE_BY_SIDE {
            let columns = Layout::horizontal([Fill(1); 2]).spacing(1);
            let [list, pane] = columns.areas(body);
            let rule = Block::new().borders(Borders::LEFT);
            let rule = rule.border_style(self.style(Tone::Faint));
            frame.render_widget(&rule, pane);
            [list, rule.inner(pane)]
        } else {
            let height = (entries.len() + 1).min(usize::from(body.height) * 3 / 5);
            Layout::vertical([Length(height as u16), Fill(1)]).areas(body)
        };
        self.draw_list(frame, list, &entries);
        self.draw_pane(frame, pane);
    }

    fn style(&self, tone: Tone) -> Style {
        let colour = match tone {
            Tone::Plain => return Style::new(),
            Tone::Strong => return Style::new().bold(),
            Tone::Faint => return Style::new().dim(),
            _ if !self.has_colour => return Style::new(),
            Tone::Good => Color::Green,
            Tone::Bad => Color::Red,
            Tone::Caution => Color::Yellow,
            Tone::Active => Color::Cyan,
        };
        Style::new().fg(colour)
    }

    fn span(&self, tone: Tone, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(tone))
    }

    fn header(&self, width: usize) -> Vec<Line<'static>> {
        let board = &self.board;
        let title = Line::from(vec![
            self.span(Tone::Strong, format!(" {}  ", board.name)),
            self.span(board.run_state.0, &board.run_state.1),
            self.span(Tone::Faint, format!(" · {}", board.facts.join(" · "))),
        ]);
        let mut counts = Line::default();
        for (state, count) in count_states(board.cards.iter().map(|card| card.state)) {
            counts.push_span(self.span(Tone::of(state), format!(" {count} {state} ")));
        }
        let mut lines = vec![title, counts];
        if let Some(pause) = &board.pause {
            lines.push(self.message_line(Tone::Caution, pause, width));
        }
        lines.push(Line::default());
        lines
    }

    /// The first line of `text`, after a margin and cut to `width`.
    fn message_line(&self, tone: Tone, text: &str, width: usize) -> Line<'static> {
        let text = headline(text, width.saturating_sub(1));
        self.span(tone, format!(" {text}")).into()
    }

    fn help(&self) -> Text<'static> {
        let line = |(keys, meaning)| {
            let keys = self.span(Tone::Strong, format!("  {}", padded(keys, 12)));
            Line::from(vec![keys, self.span(Tone::Plain, meaning)])
        };
        HELP.into_iter().map(line).collect()
    }

    fn entries(&self) -> Vec<Entry> {
        let (mut entries, mut wave) = (Vec::new(), 0);
        for (index, card) in self.cards().enumerate() {
            if card.wave != wave {
                wave = card.wave;
                entries.push(Entry::Wave(wave));
            }
            entries.push(Entry::Task(index));
        }
        entries
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, entries: &[Entry]) {
        if entries.is_empty() {
            return frame.render_widget(self.span(Tone::Faint, " No task matches."), area);
        }
        let (width, height) = (usize::from(area.width), usize::from(area.height).max(1));
        let chosen = Entry::Task(self.chosen);
        let chosen = entries.iter().position(|it| *it == chosen).unwrap_or(0);
        // Tasks start in order, so a followed task stays near the top to show the others that run.
        let above = (height / 6).max(usize::from(height > 2));
        let below = match self.is_following {
            true => height - above - 1,
            false => height / 6,
        };
        self.list_height = height;
        self.list_top = (self.list_top)
            .max((chosen + below + 1).saturating_sub(height))
            .min(chosen.saturating_sub(above))
            .min(entries.len().saturating_sub(height));

        let widest = |part: fn(&TaskCard) -> &str| self.cards().map(|it| part(it).width()).max();
        let name_width = widest(|card| &card.name).unwrap_or(0).min(width * 3 / 8);
        let cost_width = widest(|card| &card.cost).unwrap_or(0);
        let line = |entry: &Entry| match *entry {
            Entry::Wave(wave) => Line::from(self.span(Tone::Strong, format!(" Wave {wave}"))),
            Entry::Task(index) => self.task_line(index, [name_width, cost_width, width]),
        };
        let visible = entries.iter().skip(self.list_top).take(height);
        let mut lines: Vec<Line> = visible.map(line).collect();
        // The heading of the wave at the top stays in view.
        let is_wave = |entry: &&Entry| matches!(entry, Entry::Wave(_));
        let wave = entries[..=self.list_top].iter().rfind(is_wave);
        if let Some(wave) = wave.filter(|_| self.list_top < chosen) {
            lines[0] = line(wave);
        }
        frame.render_widget(Text::from(lines), area);
    }

    fn task_line(&self, index: usize, widths: [usize; 3]) -> Line<'static> {
        let [name_width, cost_width, width] = widths;
        let card = &self.board.cards[self.shown[index]];
        let name = padded(&shortened(&card.name, name_width), name_width);
        let cost_width = if cost_width == 0 { 0 } else { cost_width + 2 };
        let name = match index == self.chosen {
            true => Span::styled(format!(" › {name} "), Style::new().reversed()),
            false => Span::raw(format!("   {name} ")),
        };
        let figures = format!("{:>TIME_WIDTH$}{:>cost_width$}  ", card.time, card.cost);
        let state = format!(" {:STATE_WIDTH$}", card.state);
        let state = self.span(Tone::of(card.state), state);
        let mut line = Line::from(vec![name, state, figures.into()]);
        let is_quiet = card.state.is_finished() || card.state == StateKind::Pending;
        let note = headline(&card.note, width.saturating_sub(line.width()));
        line.push_span(self.span(if is_quiet { Tone::Faint } else { Tone::Plain }, note));
        line
    }

    fn draw_pane(&mut self, frame: &mut Frame, area: Rect) {
        let [top, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        let body = body.inner(Margin::new(1, 0));
        let (mut rows, mut below) = (Vec::new(), 0);
        if self.pane.focus == self.focus() {
            (rows, below) = self.pane.view(body.width.into(), body.height.into());
        }
        let span = |(tone, text): (Tone, String)| self.span(tone, text);
        let lines = (rows.into_iter()).map(|row| Line::from_iter(row.into_iter().map(span)));
        frame.render_widget(Text::from_iter(lines), body);

        let name = self.card().map_or("", |card| &card.name);
        let mut title = Line::from(vec![
            self.span(Tone::Faint, "─ "),
            self.span(Tone::Strong, shortened(name, usize::from(area.width) / 2)),
            self.span(Tone::Faint, " ─"),
        ]);
        for (tab, name) in TABS {
            let style = match tab == self.tab {
                true => Style::new().reversed(),
                false => self.style(Tone::Faint),
            };
            title.push_span(Span::styled(format!(" {name} "), style));
        }
        let rest = match below {
            0 => String::new(),
            rows if self.pane.is_held() => format!(" held, {rows} more ↓ "),
            rows => format!(" {rows} more ↓ "),
        };
        let fill = usize::from(area.width).saturating_sub(title.width() + rest.width());
        title.push_span(self.span(Tone::Faint, "─".repeat(fill) + &rest));
        frame.render_widget(title, top);
    }

    fn draw_footer(&self, frame: &mut Frame, area: Rect) {
        let width = usize::from(area.width);
        let (question, typed) = match &self.mode {
            Mode::Filtering => ("Filter:".into(), self.filter.as_str()),
            Mode::Writing(order) | Mode::Confirming(order) => {
                (self.question(order, width), message(order))
            }
            Mode::Help => {
                return frame.render_widget(self.span(Tone::Faint, " Any key goes back."), area);
            }
            Mode::Browsing => return frame.render_widget(self.hints(width), area),
        };
        let mut line = Line::from(self.span(Tone::Strong, format!(" {question} ")));
        let room = width.saturating_sub(line.width() + 1);
        line.push_span(last_columns(&one_line(typed), room).to_owned());
        let cursor = line.width().min(width.saturating_sub(1)) as u16;
        frame.set_cursor_position((area.x + cursor, area.y));
        frame.render_widget(line, area);
    }

    fn question(&self, order: &UserOrder, width: usize) -> String {
        let task = order.task().map_or("", |task| task.as_str());
        let task = shortened(&one_line(&self.masker.mask(task)), width / 3);
        match order {
            UserOrder::Steer { .. } => format!("Tell {task}:"),
            UserOrder::Reject { .. } => format!("Reject {task}, because:"),
            UserOrder::Approve { .. } => format!("Approve {task}? [y/N]"),
            UserOrder::Cancel { .. } | UserOrder::Defer { .. } => format!("Cancel {task}? [y/N]"),
            UserOrder::CancelRun => "Cancel the whole run? [y/N]".into(),
        }
    }

    /// The last notice, or the keys that matter most for the chosen task.
    fn hints(&self, width: usize) -> Line<'static> {
        if let Some((tone, text)) = &self.notice {
            return self.message_line(*tone, text, width);
        }
        let state = self.card().map(|card| card.state);
        let is_waiting = state == Some(StateKind::Waiting);
        let is_open = state.is_some_and(|it| !it.is_finished() && it != StateKind::Cancelled);
        let can_clear = !self.filter.is_empty() && !self.is_zoomed;
        let clear = format!("clear /{}", headline(&self.filter, 12));
        let hints = [
            (true, "q", "quit"),
            (true, "?", "keys"),
            (can_clear, "Esc", clear.as_str()),
            (is_waiting, "a", "approve"),
            (is_waiting, "r", "reject"),
            (state.is_some(), "s", "steer"),
            (is_open, "c", "cancel"),
            (true, "Tab", "view"),
            (true, "Enter", if self.is_zoomed { "back" } else { "zoom" }),
            (true, "n", "next"),
            (true, "/", "filter"),
        ];
        let mut line = Line::default();
        for (_, key, meaning) in hints.into_iter().filter(|(applies, ..)| *applies) {
            if line.width() + key.width() + meaning.width() + 2 <= width {
                line.push_span(self.span(Tone::Strong, format!(" {key}")));
                line.push_span(self.span(Tone::Faint, format!(" {meaning} ")));
            }
        }
        line
    }
}
