//! Which worktree a job gets.

use std::path::PathBuf;
use std::time::Instant;

use super::entry::PoolEntry;
use super::growth::GrowthPolicy;
use super::{CORES, SetupState};
use crate::git::WorkRef;

/// How many worktrees past the concurrency may be made to leave failed tasks' worktrees alone.
const SPARE: usize = 2;

pub(super) struct IdleWorktrees {
    /// Those given back last are at the end.
    pub idle: Vec<PoolEntry>,
    pub leased: usize,
    /// One of the leased is only being made ready, for whichever task comes next.
    pub is_preparing: bool,
    pub growth: GrowthPolicy,
    concurrency: usize,
    root: Option<PathBuf>,
}

impl IdleWorktrees {
    pub fn new(idle: Vec<PoolEntry>, concurrency: usize, root: Option<PathBuf>) -> Self {
        let cost = idle
            .iter()
            .map(|pooled| pooled.state.made_in)
            .min()
            .unwrap_or_default();
        let growth = GrowthPolicy::new(*CORES, cost, Instant::now());
        Self {
            idle,
            leased: 0,
            is_preparing: false,
            growth,
            concurrency,
            root,
        }
    }

    fn is_usable(&self, pooled: &PoolEntry) -> bool {
        !pooled.state.set_aside && pooled.state.root == self.root
    }

    /// The worktrees that are in use or free for any task.
    pub fn at_hand(&self) -> usize {
        self.leased
            + self
                .idle
                .iter()
                .filter(|pooled| self.is_usable(pooled) && !pooled.state.kept)
                .count()
    }

    /// The line's own, else a free one whose setup fits, else any free one, and only when the pool
    /// may grow no further an unfinished task's.
    pub fn take_best(&mut self, line: Option<&WorkRef>, setup: &SetupState) -> Option<PoolEntry> {
        let size = self.leased
            + self
                .idle
                .iter()
                .filter(|pooled| self.is_usable(pooled))
                .count();
        let rank = |pooled: &PoolEntry| match &pooled.state {
            _ if pooled.is_held_by(line) => Some(0),
            _ if !self.is_usable(pooled) => None,
            state if state.kept => (size >= self.concurrency + SPARE).then_some(3),
            state => Some(if state.setup == *setup { 1 } else { 2 }),
        };
        let (_, best) = self
            .idle
            .iter()
            .enumerate()
            .filter_map(|(at, pooled)| Some((rank(pooled)?, at)))
            .min()?;
        Some(self.idle.remove(best))
    }

    pub fn grows(&mut self) -> bool {
        let has_enough_coming = self.is_preparing && self.leased >= self.concurrency;
        !has_enough_coming && self.growth.grows(self.leased, Instant::now())
    }
}
