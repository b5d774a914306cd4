//! Who goes next, who holds each resource, and who is waiting for it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::Resource;
use crate::graph::TaskIx;

/// A task in the queue. The greatest goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueueEntry {
    /// Work under way goes before new work, so a retry keeps its place and its worktree.
    pub started: bool,
    pub remaining_path: u64,
    pub task: Reverse<TaskIx>,
}

/// What resources are taken for. All that one holder has is given back at once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    /// Until the job or the landing that the task is in has ended.
    Job(TaskIx),
    /// Until the task's work has landed or stopped.
    Claims(TaskIx),
    Paths(TaskIx),
    RateLimit(String),
}

#[derive(Default)]
pub(super) struct Queue {
    ready: BinaryHeap<QueueEntry>,
    parked: HashMap<Resource, BinaryHeap<QueueEntry>>,
    woken_by: HashMap<TaskIx, Vec<Resource>>,
    holdings: HashMap<Holder, Vec<Resource>>,
    in_use: HashMap<Resource, usize>,
}

impl Queue {
    pub fn push(&mut self, queue_entry: QueueEntry) {
        self.ready.push(queue_entry);
    }

    /// Call [`Self::pass_on`] once the task has had its turn.
    pub fn pop(&mut self) -> Option<TaskIx> {
        self.ready.pop().map(|queue_entry| queue_entry.task.0)
    }

    pub fn park(&mut self, queue_entry: QueueEntry, behind: Resource) {
        self.parked.entry(behind).or_default().push(queue_entry);
    }

    /// Wakes the next task in line for any resource that `task` was woken for and did not take.
    pub fn pass_on(&mut self, task: TaskIx) {
        for resource in self.woken_by.remove(&task).unwrap_or_default() {
            self.wake(resource);
        }
    }

    pub fn has_room(&self, resource: &Resource) -> bool {
        self.in_use.get(resource).copied().unwrap_or(0) < resource.capacity()
    }

    pub fn held_by(&self, holder: &Holder) -> &[Resource] {
        self.holdings.get(holder).map_or(&[], Vec::as_slice)
    }

    pub fn take(&mut self, holder: Holder, resources: impl IntoIterator<Item = Resource>) {
        let held = self.holdings.entry(holder).or_default();
        for resource in resources {
            if !held.contains(&resource) {
                *self.in_use.entry(resource.clone()).or_default() += 1;
                held.push(resource);
            }
        }
    }

    pub fn release(&mut self, holder: &Holder) {
        for resource in self.holdings.remove(holder).unwrap_or_default() {
            self.in_use
                .entry(resource.clone())
                .and_modify(|count| *count -= 1);
            self.wake(resource);
        }
    }

    /// Waking one at a time keeps a long line cheap.
    fn wake(&mut self, resource: Resource) {
        if self.has_room(&resource)
            && let Some(queue_entry) = self.parked.get_mut(&resource).and_then(BinaryHeap::pop)
        {
            let task = queue_entry.task.0;
            self.woken_by.entry(task).or_default().push(resource);
            self.ready.push(queue_entry);
        }
    }
}
