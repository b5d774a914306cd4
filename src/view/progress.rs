//! A run as it goes: a line for each event, and on a terminal the running tasks below them.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::Mutex;
use unicode_width::UnicodeWidthStr;

use super::event::event_page;
use super::figures::{duration, elapsed_since, short_cost};
use super::footer::Footer;
use super::text::{headline, join, non_empty, padded, shortened};
use super::{Console, Page, Tone};
use crate::model::{Event, EventKind, LiveStep, RunTimeline, StateKind, Step, TaskId};

const REDRAW: Duration = Duration::from_millis(100);
const MAX_ROWS: usize = 10;
const BAR_WIDTH: usize = 10;

/// Clones share one display.
#[derive(Clone)]
pub struct ProgressDisplay(Arc<Mutex<Screen>>);

struct Screen {
    console: Console,
    /// `None` without a terminal.
    footer: Option<Footer>,
    /// Lines that are yet to be printed. They wait while a person is being asked something.
    unprinted: Page,
    is_held: bool,
    began: Instant,
    run: RunTimeline,
}

impl ProgressDisplay {
    pub fn new(console: Console) -> Self {
        let screen = Arc::new(Mutex::new(Screen {
            footer: console.has_screen().then(Footer::default),
            console,
            unprinted: Page::default(),
            is_held: false,
            began: Instant::now(),
            run: RunTimeline::default(),
        }));
        if screen.lock().footer.is_some() {
            let screen = Arc::downgrade(&screen);
            thread::spawn(move || {
                while let Some(screen) = screen.upgrade() {
                    screen.lock().draw();
                    thread::sleep(REDRAW);
                }
            });
        }
        Self(screen)
    }

    pub fn event(&self, event: &Event) {
        let mut display = self.0.lock();
        display.run.apply(event);
        // On a terminal, the footer says what has started.
        let is_in_footer =
            display.footer.is_some() && matches!(event.kind, EventKind::Started { .. });
        let width = display.console.width();
        if let Some(page) = event_page(event, width).filter(|_| !is_in_footer) {
            display.unprinted.append(page);
        }
        if display.footer.is_none() {
            display.draw();
        }
    }

    /// Stops drawing while `ask` uses the terminal.
    pub fn hold<T>(&self, ask: impl FnOnce() -> T) -> T {
        self.0.lock().clear();
        let answer = ask();
        self.0.lock().is_held = false;
        answer
    }

    pub fn finish(&self) {
        self.0.lock().clear();
    }
}

impl Screen {
    /// The tasks that are at a step, the longest-running first.
    fn running(&self) -> Vec<(&TaskId, Step, &LiveStep)> {
        let mut running = Vec::from_iter(self.run.tasks.iter().filter_map(|(id, task)| {
            let live = task.live.as_ref()?;
            Some((id, live.step?, live))
        }));
        running.sort_by_key(|(_, _, live)| live.since);
        running
    }

    fn count(&self, counts: impl Fn(StateKind) -> bool) -> usize {
        let tasks = self.run.tasks.values();
        tasks.filter(|task| counts(task.state)).count()
    }

    fn draw(&mut self) {
        if !self.is_held {
            let footer = self.footer.is_some().then(|| self.footer_page());
            self.print(&footer.unwrap_or_default());
        }
    }

    /// Prints the pending lines, erases the footer, and suspends drawing.
    fn clear(&mut self) {
        self.print(&Page::default());
        self.is_held = true;
    }

    fn print(&mut self, below: &Page) {
        let lines = mem::take(&mut self.unprinted);
        match &mut self.footer {
            Some(footer) => footer.draw(&self.console, &lines, below),
            None if lines.is_empty() => {}
            None => drop(self.console.show(&lines)),
        }
    }

    /// The footer never wraps, and takes at most half of the screen.
    fn footer_page(&self) -> Page {
        let width = self.console.width().saturating_sub(1);
        let most_rows = MAX_ROWS.min((self.console.height() / 2).saturating_sub(2));
        let running = self.running();
        let rows = running.iter().take(most_rows);
        let names: Vec<String> = (rows.clone())
            .map(|(task, ..)| self.console.safe_line(task.as_str()))
            .collect();
        let name_width = names.iter().map(|name| name.width()).max();
        let name_width = name_width.unwrap_or(0).min(width * 2 / 5);
        let room = width.saturating_sub(BAR_WIDTH + 1);

        let mut page = Page::default();
        for (name, (_, step, live)) in names.iter().zip(rows) {
            let name = padded(&shortened(name, name_width), name_width);
            let time = duration(elapsed_since(live.since));
            let activity = headline(live.text.as_deref().unwrap_or_default(), room);
            let rest = format!("{name}  {time:>6}  {activity}");
            page.put(Tone::Active, format_args!("{step:>BAR_WIDTH$} "))
                .line(Tone::Plain, headline(&rest, room));
        }
        let ended = self.count(|state| state.is_finished() || state.is_given_up());
        let filled = BAR_WIDTH * ended / self.run.tasks.len().max(1);
        let totals = headline(&self.totals(ended, running.len()), room);
        page.put(Tone::Active, "━".repeat(filled))
            .put(Tone::Faint, "─".repeat(BAR_WIDTH - filled))
            .line(Tone::Plain, format!(" {totals}"));
        page
    }

    fn totals(&self, ended: usize, running: usize) -> String {
        let count = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
        let elapsed = self.began.elapsed();
        let estimate = self.run.estimate_ms.map(Duration::from_millis);
        let left = estimate.and_then(|whole| whole.checked_sub(elapsed));
        let usage = self.run.tasks.values().map(|task| task.history.usage).sum();
        let parts = [
            Some(format!("{ended}/{}", self.run.tasks.len())),
            count(running, "running"),
            count(self.count(|state| state == StateKind::Waiting), "waiting"),
            count(self.count(|state| state == StateKind::Failed), "failed"),
            Some(duration(elapsed)),
            non_empty(short_cost(usage)),
            left.map(|left| format!("about {} left", duration(left))),
        ];
        join(parts.into_iter().flatten(), " · ")
    }
}
