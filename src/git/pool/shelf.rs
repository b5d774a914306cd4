//! Which worktree a job gets.

use std::path::PathBuf;
use std::time::Instant;

use super::growth::Growth;
use super::slot::Slot;
use super::{CORES, SetupState};
use crate::git::Line;

/// How many worktrees past the concurrency may be made to leave failed tasks' worktrees alone.
const SPARE: usize = 2;

pub(super) struct Shelf {
    /// Those given back last are at the end.
    pub idle: Vec<Slot>,
    pub leased: usize,
    /// One of the leased is only being made ready, for whichever task comes next.
    pub is_preparing: bool,
    pub growth: Growth,
    concurrency: usize,
    root: Option<PathBuf>,
}

impl Shelf {
    pub fn new(idle: Vec<Slot>, concurrency: usize, root: Option<PathBuf>) -> Self {
        let cost = idle
            .iter()
            .map(|slot| slot.state.made_in)
            .min()
            .unwrap_or_default();
        let growth = Growth::new(*CORES, cost, Instant::now());
        Self {
            idle,
            leased: 0,
            is_preparing: false,
            growth,
            concurrency,
            root,
        }
    }

    fn is_usable(&self, slot: &Slot) -> bool {
        !slot.state.set_aside && slot.state.root == self.root
    }

    /// The worktrees that are in use or free for any task.
    pub fn at_hand(&self) -> usize {
        self.leased
            + self
                .idle
                .iter()
                .filter(|slot| self.is_usable(slot) && !slot.state.kept)
                .count()
    }

    /// The line's own, else a free one whose setup fits, else any free one, and only when the pool
    /// may grow no further an unfinished task's.
    pub fn take_best(&mut self, line: Option<&Line>, setup: &SetupState) -> Option<Slot> {
        let size = self.leased + self.idle.iter().filter(|slot| self.is_usable(slot)).count();
        let rank = |slot: &Slot| match &slot.state {
            _ if slot.is_held_by(line) => Some(0),
            _ if !self.is_usable(slot) => None,
            state if state.kept => (size >= self.concurrency + SPARE).then_some(3),
            state => Some(if state.setup == *setup { 1 } else { 2 }),
        };
        let (_, best) = self
            .idle
            .iter()
            .enumerate()
            .filter_map(|(at, slot)| Some((rank(slot)?, at)))
            .min()?;
        Some(self.idle.remove(best))
    }

    pub fn grows(&mut self) -> bool {
        let has_enough_coming = self.is_preparing && self.leased >= self.concurrency;
        !has_enough_coming && self.growth.grows(self.leased, Instant::now())
    }
}
