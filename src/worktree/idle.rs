//! Which worktree a job gets.

use std::path::PathBuf;
use std::time::Instant;

use super::entry::PoolEntry;
use super::growth::GrowthPolicy;
use super::{CORES, SetupState};
use crate::model::WorkRef;

/// How many worktrees past the concurrency may be made to leave failed tasks' worktrees alone.
const SPARE: usize = 2;

pub(super) struct IdleWorktrees {
    /// Those given back last are at the end.
    pub entries: Vec<PoolEntry>,
    pub leased: usize,
    /// One of the leased is only being made ready, for whichever task comes next.
    pub is_prewarming: bool,
    pub growth: GrowthPolicy,
    concurrency: usize,
    /// The workflow's `workspace.root`.
    pub root: Option<PathBuf>,
}

impl IdleWorktrees {
    pub fn new(entries: Vec<PoolEntry>, concurrency: usize, root: Option<PathBuf>) -> Self {
        let cost = entries.iter().map(|entry| entry.record.made_in).min();
        let growth = GrowthPolicy::new(*CORES, cost.unwrap_or_default(), Instant::now());
        Self {
            entries,
            leased: 0,
            is_prewarming: false,
            growth,
            concurrency,
            root,
        }
    }

    fn is_usable(&self, entry: &PoolEntry) -> bool {
        !entry.record.set_aside && entry.record.root == self.root
    }

    fn usable(&self) -> impl Iterator<Item = &PoolEntry> {
        self.entries.iter().filter(|entry| self.is_usable(entry))
    }

    /// The worktrees that are in use or free for any task.
    pub fn available(&self) -> usize {
        self.leased + self.usable().filter(|entry| !entry.record.kept).count()
    }

    /// The holder's own worktree, else a free one whose setup fits, else any free one, and only when the pool
    /// may grow no further an unfinished task's.
    pub fn take_best(
        &mut self,
        work_ref: Option<&WorkRef>,
        setup: &SetupState,
    ) -> Option<PoolEntry> {
        let size = self.leased + self.usable().count();
        let rank = |entry: &PoolEntry| match &entry.record {
            _ if entry.is_held_by(work_ref) => Some(0),
            _ if !self.is_usable(entry) => None,
            record if record.kept => (size >= self.concurrency + SPARE).then_some(3),
            record => Some(if record.setup == *setup { 1 } else { 2 }),
        };
        let ranked = |(at, entry)| Some((rank(entry)?, at));
        let (_, best) = self.entries.iter().enumerate().filter_map(ranked).min()?;
        Some(self.entries.remove(best))
    }

    /// Counts a new lease. It starts as one that git is running in.
    pub fn lend(&mut self, entry: PoolEntry) -> PoolEntry {
        self.leased += 1;
        self.growth.count_in_git(1, Instant::now());
        entry
    }

    pub fn grows(&mut self) -> bool {
        let has_enough_coming = self.is_prewarming && self.leased >= self.concurrency;
        !has_enough_coming && self.growth.grows(self.leased, Instant::now())
    }
}
