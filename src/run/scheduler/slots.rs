//! The slots that `concurrency` allows. A slot's number is its holder's `FLEET_SLOT`.

use std::collections::{BTreeSet, HashMap};

use crate::graph::TaskIx;

pub(super) struct Slots {
    count: usize,
    taken: HashMap<TaskIx, usize>,
    /// Slots that were used and are free again. With `taken`, they make up the lowest numbers.
    vacated: BTreeSet<usize>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            taken: HashMap::new(),
            vacated: BTreeSet::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_full(&self) -> bool {
        self.taken.len() == self.count
    }

    /// The lowest free number.
    pub fn take(&mut self, task: TaskIx) -> usize {
        let slot = self.vacated.pop_first().unwrap_or(self.taken.len());
        self.taken.insert(task, slot);
        slot
    }

    pub fn vacate(&mut self, task: TaskIx) {
        self.vacated.extend(self.taken.remove(&task));
    }
}
