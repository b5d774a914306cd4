//! The queued tasks that could share an agent.

use std::collections::{BTreeSet, HashMap};

use crate::graph::{GroupIx, TaskIx};
use crate::model::Digest;

type Kind = (GroupIx, Digest);

#[derive(Default)]
pub(super) struct Batches {
    alike: HashMap<Kind, BTreeSet<TaskIx>>,
    kinds: HashMap<TaskIx, Kind>,
}

impl Batches {
    pub fn add(&mut self, task: TaskIx, kind: Kind) {
        self.alike.entry(kind).or_default().insert(task);
        self.kinds.insert(task, kind);
    }

    pub fn remove(&mut self, task: TaskIx) {
        if let Some(kind) = self.kinds.remove(&task) {
            self.alike.entry(kind).or_default().remove(&task);
        }
    }

    /// In the order of their items.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = TaskIx> {
        self.alike.get(&kind).into_iter().flatten().copied()
    }
}
