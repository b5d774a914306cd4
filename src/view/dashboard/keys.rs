//! What each key does.

use std::mem;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::Dashboard;
use super::pane::TABS;
use crate::model::{StateKind, TaskId, UserOrder};

/// What the dashboard cannot do itself.
#[derive(Debug, PartialEq)]
pub enum DashboardAction {
    Quit,
    Interrupt,
    Suspend,
    /// Validate the order before a person is asked to type its message or confirm it.
    Check(UserOrder),
    Give(UserOrder),
}

/// An order stores its task's id, so a change to the list cannot redirect it to another task.
#[derive(Debug, PartialEq)]
pub(super) enum Mode {
    Browsing,
    Help,
    Filtering,
    Writing(UserOrder),
    Confirming(UserOrder),
}

pub(super) const HELP: [(&str, &str); 14] = [
    ("↑ ↓  k j", "choose a task; when zoomed, scroll"),
    ("PgUp PgDn", "the same by a screenful"),
    ("g G", "the first, or the last"),
    ("n", "the next task that runs, waits or has failed"),
    (
        "/",
        "list only the tasks with this in their id, or this state",
    ),
    ("Tab  ← →", "the log, the diff or the details"),
    ("K J", "scroll them"),
    ("Enter", "zoom in on them, or out"),
    ("s", "steer: tell the task's agent something"),
    ("a", "approve its work"),
    ("r", "reject its work, with a reason"),
    ("c  C", "cancel the task, or the whole run"),
    ("Esc", "go back"),
    ("q", "quit; the run goes on"),
];

impl Dashboard {
    pub fn input(&mut self, event: &Event) -> Option<DashboardAction> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(*key),
            // Pasted text is never taken for keys: it could hold an `a` and a `y`.
            Event::Paste(text) => {
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                self.edit(|typed| typed.push_str(&text));
                None
            }
            _ => None,
        }
    }

    /// Asks for the message or the confirmation of an order that passed [`DashboardAction::Check`].
    pub fn propose(&mut self, order: UserOrder) {
        self.mode = match order {
            UserOrder::Steer { .. } | UserOrder::Reject { .. } => Mode::Writing(order),
            _ => Mode::Confirming(order),
        };
    }

    fn key(&mut self, key: KeyEvent) -> Option<DashboardAction> {
        self.notice = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            match key.code {
                KeyCode::Char('c') => return Some(DashboardAction::Interrupt),
                KeyCode::Char('z') => return Some(DashboardAction::Suspend),
                KeyCode::Char('u') => self.edit(String::clear),
                KeyCode::Char('h') => self.edit(backspace),
                _ => {}
            }
            return None;
        }
        match (mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::Browsing, code) => return self.browse(code),
            (Mode::Confirming(order), KeyCode::Char('y' | 'Y')) => {
                return Some(DashboardAction::Give(order));
            }
            (Mode::Writing(order), KeyCode::Enter) if !message(&order).trim().is_empty() => {
                return Some(DashboardAction::Give(order));
            }
            (Mode::Filtering, KeyCode::Esc) => self.refilter(String::clear),
            (Mode::Help | Mode::Confirming(_), _)
            | (Mode::Filtering, KeyCode::Enter)
            | (Mode::Writing(_), KeyCode::Esc) => {}
            (mode, code) => {
                self.mode = mode;
                match code {
                    KeyCode::Char(c) => self.edit(|typed| typed.push(c)),
                    KeyCode::Backspace => self.edit(backspace),
                    _ => {}
                }
            }
        }
        None
    }

    fn browse(&mut self, code: KeyCode) -> Option<DashboardAction> {
        let screenful = match self.is_zoomed {
            true => self.pane.height.cast_signed(),
            false => self.list_height.cast_signed(),
        };
        let half_pane = self.pane.height.div_ceil(2).cast_signed();
        let message = String::new();
        match code {
            KeyCode::Char('q') => return Some(DashboardAction::Quit),
            KeyCode::Char('s') => return self.order(|task| UserOrder::Steer { task, message }),
            KeyCode::Char('r') => return self.order(|task| UserOrder::Reject { task, message }),
            KeyCode::Char('a') => return self.order(|task| UserOrder::Approve { task }),
            KeyCode::Char('c') => return self.order(|task| UserOrder::Cancel { task }),
            KeyCode::Char('C') => return Some(DashboardAction::Check(UserOrder::CancelRun)),
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp => self.move_by(-screenful),
            KeyCode::PageDown | KeyCode::Char(' ') => self.move_by(screenful),
            KeyCode::Home | KeyCode::Char('g') => self.move_by(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.move_by(isize::MAX),
            KeyCode::Char('K') => self.scroll(-half_pane),
            KeyCode::Char('J') => self.scroll(half_pane),
            KeyCode::Char('n') => self.select_next_active_or_failed(),
            KeyCode::Tab | KeyCode::Right => self.switch_tab(1),
            KeyCode::BackTab | KeyCode::Left => self.switch_tab(TABS.len() - 1),
            KeyCode::Enter => self.is_zoomed = !self.is_zoomed,
            KeyCode::Esc if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc => self.refilter(String::clear),
            KeyCode::Char('/') => (self.mode, self.is_zoomed) = (Mode::Filtering, false),
            KeyCode::Char('?') => self.mode = Mode::Help,
            _ => {}
        }
        None
    }

    fn order(&mut self, make: impl FnOnce(TaskId) -> UserOrder) -> Option<DashboardAction> {
        self.is_following = false;
        Some(DashboardAction::Check(make(self.card()?.id.clone())))
    }

    fn move_by(&mut self, by: isize) {
        if self.is_zoomed {
            return self.scroll(by);
        }
        self.is_following = false;
        let last = self.shown.len().saturating_sub(1);
        self.chosen = self.chosen.saturating_add_signed(by).min(last);
    }

    fn scroll(&mut self, by: isize) {
        self.is_following = false;
        self.pane.scroll(by);
    }

    fn switch_tab(&mut self, by: usize) {
        self.is_following = false;
        self.tab = TABS[(self.tab as usize + by) % TABS.len()].0;
    }

    fn select_next_active_or_failed(&mut self) {
        self.is_following = false;
        let states = [StateKind::Running, StateKind::Waiting, StateKind::Failed];
        let count = self.shown.len();
        let mut onwards = (1..=count).map(|step| (self.chosen + step) % count);
        let found = onwards.find(|&it| states.contains(&self.board.cards[self.shown[it]].state));
        self.chosen = found.unwrap_or(self.chosen);
    }

    fn edit(&mut self, change: impl FnOnce(&mut String)) {
        match &mut self.mode {
            Mode::Writing(UserOrder::Steer { message, .. } | UserOrder::Reject { message, .. }) => {
                change(message);
            }
            Mode::Filtering => self.refilter(change),
            _ => {}
        }
    }

    fn refilter(&mut self, change: impl FnOnce(&mut String)) {
        let chosen = self.card().map(|card| card.id.clone());
        change(&mut self.filter);
        self.apply_filter(chosen);
    }
}

fn backspace(typed: &mut String) {
    typed.pop();
}

pub(super) fn message(order: &UserOrder) -> &str {
    match order {
        UserOrder::Steer { message, .. } | UserOrder::Reject { message, .. } => message,
        _ => "",
    }
}
