//! The dashboard of `status --watch`. Keys and updates go in, actions and frames come out: only
//! [`Screen`] touches the terminal.

mod board;
mod draw;
mod keys;
mod pane;
mod screen;
#[cfg(test)]
mod tests;

pub use board::Board;
pub use keys::DashboardAction;
pub use pane::{Tab, diff_view, log_view};
pub use screen::Screen;

use super::{Page, Tone};
use crate::model::{Masker, StateKind, TaskId};
use board::TaskCard;
use keys::Mode;
use pane::Pane;

pub struct Dashboard {
    board: Board,
    masker: Masker,
    has_colour: bool,
    /// The indices of the cards that pass the filter.
    shown: Vec<usize>,
    /// An index into `shown`.
    chosen: usize,
    /// The selection follows the run until a person selects a task.
    is_following: bool,
    filter: String,
    /// The list's first line on the screen, and how many it had room for.
    list_top: usize,
    list_height: usize,
    tab: Tab,
    pane: Pane,
    is_zoomed: bool,
    mode: Mode,
    /// The result of the last order. It is shown until the next key.
    notice: Option<(Tone, String)>,
}

/// What the pane is to show.
#[derive(Debug, Clone, PartialEq)]
pub struct Focus {
    pub task: TaskId,
    pub tab: Tab,
}

pub enum DashboardUpdate {
    Board(Board, Masker),
    Pane(Focus, Page),
    Notice(Tone, String),
}

impl Dashboard {
    pub fn new(board: Board, masker: Masker, has_colour: bool) -> Self {
        let mut dashboard = Self {
            board,
            masker,
            has_colour,
            shown: Vec::new(),
            chosen: 0,
            is_following: true,
            filter: String::new(),
            list_top: 0,
            list_height: 1,
            tab: Tab::Log,
            pane: Pane::default(),
            is_zoomed: false,
            mode: Mode::Browsing,
            notice: None,
        };
        dashboard.apply_filter(None);
        dashboard
    }

    pub fn focus(&self) -> Option<Focus> {
        self.card().map(|card| Focus {
            task: card.id.clone(),
            tab: self.tab,
        })
    }

    pub fn handle(&mut self, update: DashboardUpdate) {
        match update {
            DashboardUpdate::Board(board, masker) => {
                let chosen = self.card().map(|card| card.id.clone());
                (self.board, self.masker) = (board, masker);
                self.apply_filter(chosen);
            }
            DashboardUpdate::Pane(focus, page) if Some(&focus) == self.focus().as_ref() => {
                self.pane.fill(focus, &page, &self.masker);
            }
            DashboardUpdate::Pane(..) => {}
            DashboardUpdate::Notice(tone, text) => {
                self.notice = Some((tone, self.masker.mask(&text).into()))
            }
        }
    }

    fn cards(&self) -> impl Iterator<Item = &TaskCard> {
        self.shown.iter().map(|&index| &self.board.cards[index])
    }

    fn card(&self) -> Option<&TaskCard> {
        (self.shown.get(self.chosen)).map(|&index| &self.board.cards[index])
    }

    /// Applies the filter, and keeps the task `chosen` selected even if it has moved.
    fn apply_filter(&mut self, chosen: Option<TaskId>) {
        let filter = self.filter.to_lowercase();
        let passes = |card: &TaskCard| {
            card.state.as_str().starts_with(&filter) || card.name.to_lowercase().contains(&filter)
        };
        let cards = &self.board.cards;
        self.shown = (0..cards.len()).filter(|&it| passes(&cards[it])).collect();
        let kept = (self.cards()).position(|card| Some(&card.id) == chosen.as_ref());
        self.chosen = kept.unwrap_or(0);

        let is_busy = |state| matches!(state, StateKind::Running | StateKind::Waiting);
        let may_move = self.is_following && self.mode == Mode::Browsing;
        let stays = kept.is_some() && self.card().is_some_and(|card| is_busy(card.state));
        if may_move && !stays {
            let states = [StateKind::Waiting, StateKind::Running, StateKind::Failed];
            let first = |state| self.cards().position(|card| card.state == state);
            self.chosen = states.into_iter().find_map(first).unwrap_or(self.chosen);
        }
    }
}
