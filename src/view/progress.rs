//! A run as it goes: a line for each event, and on a terminal the running tasks below them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use indexmap::IndexMap;
use unicode_width::UnicodeWidthStr;

use super::event::event_page;
use super::figures::{duration, short_cost};
use super::footer::Footer;
use super::text::{headline, padded, shortened};
use super::{Console, Page, Tone};
use crate::model::{Event, EventKind, Step, TaskId, TaskState, Usage};

const REDRAW: Duration = Duration::from_millis(100);
const MOST_ROWS: usize = 10;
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
    estimate: Option<Duration>,
    open: HashSet<TaskId>,
    over: usize,
    failed: usize,
    waiting: HashSet<TaskId>,
    running: IndexMap<TaskId, RunningRow>,
    usage: Usage,
}

struct RunningRow {
    since: Instant,
    step: Step,
    doing: String,
}

impl ProgressDisplay {
    pub fn new(console: Console) -> Self {
        let footer = console.has_screen().then(Footer::default);
        let is_live = footer.is_some();
        let progress = Self(Arc::new(Mutex::new(Screen {
            console,
            footer,
            unprinted: Page::default(),
            is_held: false,
            began: Instant::now(),
            estimate: None,
            open: HashSet::new(),
            over: 0,
            failed: 0,
            waiting: HashSet::new(),
            running: IndexMap::new(),
            usage: Usage::default(),
        })));
        if is_live {
            let display = Arc::downgrade(&progress.0);
            thread::spawn(move || {
                while let Some(display) = display.upgrade() {
                    Self(display).display().draw();
                    thread::sleep(REDRAW);
                }
            });
        }
        progress
    }

    fn display(&self) -> MutexGuard<'_, Screen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn event(&self, event: &Event) {
        let mut display = self.display();
        display.follow(event);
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

    /// Keeps the screen still while `ask` has it.
    pub fn hold<T>(&self, ask: impl FnOnce() -> T) -> T {
        self.display().clear();
        let answer = ask();
        self.display().is_held = false;
        answer
    }

    pub fn finish(&self) {
        let mut display = self.display();
        display.is_held = false;
        display.clear();
    }
}

impl Screen {
    fn follow(&mut self, Event { kind, task, .. }: &Event) {
        match (kind, task) {
            (
                EventKind::RunStarted {
                    tasks, estimate_ms, ..
                },
                _,
            ) => {
                self.open = tasks.iter().cloned().collect();
                self.estimate = estimate_ms.map(Duration::from_millis);
            }
            (EventKind::Spent { usage }, _) => self.usage += *usage,
            (EventKind::Warning { .. }, _) | (_, None) => {}
            (_, Some(task)) => self.follow_task(task, kind),
        }
    }

    fn follow_task(&mut self, task: &TaskId, kind: &EventKind) {
        self.waiting.remove(task);
        match kind {
            EventKind::Expanded { tasks } if self.open.remove(task) => {
                self.open.extend(tasks.iter().cloned());
            }
            EventKind::Step { step } => {
                let since = self
                    .running
                    .get(task)
                    .map_or_else(Instant::now, |it| it.since);
                let (step, doing) = (*step, String::new());
                self.running
                    .insert(task.clone(), RunningRow { since, step, doing });
            }
            EventKind::Doing { text } => {
                if let Some(row) = self.running.get_mut(task) {
                    row.doing.clone_from(text);
                }
            }
            EventKind::Waiting { .. } => {
                self.running.shift_remove(task);
                self.waiting.insert(task.clone());
            }
            EventKind::Requeued { .. } | EventKind::Interrupted => {
                self.running.shift_remove(task);
            }
            _ => {}
        }
        if let Some(state) = kind
            .state()
            .filter(|it| it.is_finished() || it.is_given_up())
        {
            self.running.shift_remove(task);
            if self.open.remove(task) {
                self.over += 1;
                self.failed += usize::from(state == TaskState::Failed);
            }
        }
    }

    fn draw(&mut self) {
        if !self.is_held {
            let footer = self.footer.is_some().then(|| self.footer_page());
            self.print(&footer.unwrap_or_default());
        }
    }

    /// Prints what is due, takes the footer away, and draws no more.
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

    /// No line of it wraps, and it takes at most half of the screen.
    fn footer_page(&self) -> Page {
        let width = self.console.width().saturating_sub(1);
        let most_rows = MOST_ROWS.min((self.console.height() / 2).saturating_sub(2));
        let rows = self.running.iter().take(most_rows);
        let names: Vec<String> = (rows.clone())
            .map(|(task, _)| self.console.safe_line(task.as_str()))
            .collect();
        let name_width = names.iter().map(|name| name.width()).max();
        let name_width = name_width.unwrap_or(0).min(width * 2 / 5);
        let room = width.saturating_sub(BAR_WIDTH + 1);

        let mut page = Page::default();
        for (name, (_, RunningRow { since, step, doing })) in names.iter().zip(rows) {
            let name = padded(&shortened(name, name_width), name_width);
            let rest = format!(
                "{name}  {:>6}  {}",
                duration(since.elapsed()),
                headline(doing, room)
            );
            page.put(Tone::Active, format_args!("{step:>BAR_WIDTH$} "))
                .line(Tone::Plain, headline(&rest, room));
        }
        let filled = BAR_WIDTH * self.over / (self.over + self.open.len()).max(1);
        page.put(Tone::Active, "━".repeat(filled))
            .put(Tone::Faint, "─".repeat(BAR_WIDTH - filled))
            .line(
                Tone::Plain,
                format_args!(" {}", headline(&self.totals(), room)),
            );
        page
    }

    fn totals(&self) -> String {
        let count = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
        let elapsed = self.began.elapsed();
        let left = self.estimate.and_then(|whole| whole.checked_sub(elapsed));
        let parts = [
            Some(format!("{}/{}", self.over, self.over + self.open.len())),
            count(self.running.len(), "running"),
            count(self.waiting.len(), "waiting"),
            count(self.failed, "failed"),
            Some(duration(elapsed)),
            Some(short_cost(self.usage)).filter(|cost| !cost.is_empty()),
            left.map(|left| format!("about {} left", duration(left))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}
