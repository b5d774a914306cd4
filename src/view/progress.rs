//! A run as it goes: a line for each event, and on a terminal the running tasks below them.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::event::event_page;
use super::figures::{cost, duration};
use super::page::headline;
use super::{Console, Page, Tone};
use crate::model::{Activity, Event, EventKind, TaskId, Usage};

const REDRAW: Duration = Duration::from_millis(100);
const MOST_ROWS: usize = 10;
const WIDEST_ID: usize = 32;

/// Clones share one display.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Display>>);

struct Display {
    console: Console,
    /// `None` without a terminal.
    footer: Option<ProgressBar>,
    /// Lines that are yet to be printed. They wait while a person is being asked something.
    unprinted: Page,
    is_held: bool,
    began: Instant,
    estimate: Option<Duration>,
    open: HashSet<TaskId>,
    over: usize,
    failed: usize,
    running: IndexMap<TaskId, Row>,
    usage: Usage,
}

struct Row {
    since: Instant,
    step: Activity,
    doing: String,
}

impl Progress {
    pub fn new(console: Console) -> Self {
        let footer = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
        footer.set_style(ProgressStyle::with_template("{msg}").expect("the template is valid"));
        let footer = (io::stdout().is_terminal() && !footer.is_hidden()).then_some(footer);
        let is_live = footer.is_some();
        let progress = Self(Arc::new(Mutex::new(Display {
            console,
            footer,
            unprinted: Page::default(),
            is_held: false,
            began: Instant::now(),
            estimate: None,
            open: HashSet::new(),
            over: 0,
            failed: 0,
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

    fn display(&self) -> MutexGuard<'_, Display> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn event(&self, event: &Event) {
        let mut display = self.display();
        display.follow(event);
        // On a terminal, the footer says what has started.
        let is_in_footer =
            display.footer.is_some() && matches!(event.kind, EventKind::Started { .. });
        if let Some(page) = event_page(event).filter(|_| !is_in_footer) {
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

impl Display {
    fn follow(&mut self, event: &Event) {
        match (&event.kind, &event.task) {
            (
                EventKind::RunStarted {
                    tasks, estimate_ms, ..
                },
                _,
            ) => {
                self.open = tasks.iter().cloned().collect();
                self.estimate = estimate_ms.map(Duration::from_millis);
            }
            (EventKind::Expanded { tasks }, Some(group)) if self.open.remove(group) => {
                self.open.extend(tasks.iter().cloned())
            }
            (EventKind::Spent { usage }, _) => self.usage += *usage,
            (EventKind::Step { step }, Some(task)) => {
                let row = self.running.entry(task.clone()).or_insert_with(|| Row {
                    since: Instant::now(),
                    step: *step,
                    doing: String::new(),
                });
                row.step = *step;
                row.doing.clear();
            }
            (EventKind::Doing { text }, Some(task)) => {
                if let Some(row) = self.running.get_mut(task) {
                    row.doing.clone_from(text);
                }
            }
            (
                EventKind::Waiting { .. } | EventKind::Requeued { .. } | EventKind::Interrupted,
                Some(task),
            ) => drop(self.running.shift_remove(task)),
            (EventKind::Done { .. } | EventKind::Kept | EventKind::Skipped, Some(task)) => {
                self.close(task, false)
            }
            (
                EventKind::Failed { .. } | EventKind::Blocked { .. } | EventKind::Cancelled,
                Some(task),
            ) => self.close(task, true),
            _ => {}
        }
    }

    fn close(&mut self, task: &TaskId, has_failed: bool) {
        self.running.shift_remove(task);
        if self.open.remove(task) {
            self.over += 1;
            self.failed += usize::from(has_failed);
        }
    }

    fn print_lines(&mut self) {
        let lines = std::mem::take(&mut self.unprinted);
        match &self.footer {
            _ if lines.is_empty() => {}
            Some(footer) => drop(footer.suspend(|| self.console.show(&lines))),
            None => drop(self.console.show(&lines)),
        }
    }

    fn draw(&mut self) {
        if self.is_held {
            return;
        }
        self.print_lines();
        if let Some(footer) = &self.footer {
            let text = self
                .console
                .render(&self.footer_page(self.console.width().saturating_sub(1)));
            footer.set_message(if self.console.has_colour() {
                text
            } else {
                anstream::adapter::strip_str(&text).to_string()
            });
        }
    }

    /// Prints what is due, takes the footer away, and draws no more.
    fn clear(&mut self) {
        self.print_lines();
        self.is_held = true;
        if let Some(footer) = &self.footer {
            footer.set_message("");
            footer.force_draw();
        }
    }

    fn footer_page(&self, width: usize) -> Page {
        let mut page = Page::default();
        let rows = self.running.iter().take(MOST_ROWS);
        let id_width = rows
            .clone()
            .map(|(task, _)| task.as_str().chars().count())
            .max()
            .unwrap_or(0)
            .min(WIDEST_ID);
        for (task, Row { since, step, doing }) in rows {
            let task = headline(task.as_str(), id_width);
            let rest = format!(
                "{task:id_width$}  {:>6}  {doing}",
                duration(since.elapsed())
            );
            page.put(Tone::Active, format_args!("{step:>10} "))
                .line(Tone::Plain, headline(&rest, width.saturating_sub(11)));
        }
        let left = self
            .estimate
            .and_then(|estimate| estimate.checked_sub(self.began.elapsed()));
        let parts = [
            Some(format!(
                "{} of {} over",
                self.over,
                self.over + self.open.len()
            )),
            Some(format!("{} running", self.running.len())),
            (self.failed > 0).then(|| format!("{} failed or blocked", self.failed)),
            Some(duration(self.began.elapsed())),
            left.map(|left| format!("about {} left", duration(left))),
            Some(cost(self.usage)).filter(|cost| !cost.is_empty()),
        ];
        page.put(
            Tone::Faint,
            headline(
                &parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
                width,
            ),
        );
        page
    }
}
