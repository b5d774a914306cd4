//! The things that tasks take turns at, and who is waiting for each.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::graph::TaskIx;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Resource {
    Lock(String),
    /// A place among those that an agent's `concurrency` allows.
    Agent {
        name: String,
        most: usize,
    },
    /// A CLI, which is closed to all while it is rate limited.
    Cli(String),
    /// A shared file, for a task that has lost a race for it.
    File(String),
    /// The paths of a started task that others overlap.
    PathsOf(TaskIx),
}

impl Resource {
    fn capacity(&self) -> usize {
        match self {
            Self::Agent { most, .. } => *most,
            _ => 1,
        }
    }
}

/// A place in a queue. The greatest goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    /// Work under way goes before new work, so a retry keeps its place and its worktree.
    pub started: bool,
    pub remaining_path: u64,
    pub task: Reverse<TaskIx>,
}

#[derive(Default)]
pub(super) struct Resources {
    held: HashMap<Resource, usize>,
    parked: HashMap<Resource, BinaryHeap<Ticket>>,
}

impl Resources {
    pub fn has_room(&self, resource: &Resource) -> bool {
        self.held
            .get(resource)
            .is_none_or(|held| *held < resource.capacity())
    }

    pub fn take(&mut self, resource: Resource) {
        *self.held.entry(resource).or_default() += 1;
    }

    pub fn give_back(&mut self, resource: &Resource) {
        if let Some(held) = self.held.get_mut(resource) {
            *held -= 1;
        }
    }

    pub fn park(&mut self, resource: Resource, ticket: Ticket) {
        self.parked.entry(resource).or_default().push(ticket);
    }

    /// The first in line, if there is room for it. Waking one at a time keeps a long line cheap.
    pub fn wake(&mut self, resource: &Resource) -> Option<Ticket> {
        if !self.has_room(resource) {
            return None;
        }
        self.parked.get_mut(resource)?.pop()
    }
}
