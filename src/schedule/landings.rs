//! The results that wait to land. One landing runs at a time, and takes all that it can.

use std::mem;

use super::Resource;
use super::queue::{Holder, Queue};
use crate::graph::TaskIx;

/// Checked work, as far as the order of landings goes.
#[derive(Debug, Clone)]
pub struct Parcel {
    pub task: TaskIx,
    /// A branch of its own, or `None` for the result branch.
    pub branch: Option<String>,
    /// The shared files that it changed.
    pub shared: Vec<String>,
}

#[derive(Default)]
pub(super) struct Landings {
    waiting: Vec<Parcel>,
    is_in_flight: bool,
}

impl Landings {
    pub fn add(&mut self, parcel: Parcel) {
        self.waiting.push(parcel);
    }

    pub fn remove(&mut self, task: TaskIx) {
        self.waiting.retain(|parcel| parcel.task != task);
    }

    /// The tasks of the next landing, which are all for one branch.
    pub fn begin(&mut self, queue: &mut Queue) -> Option<Vec<TaskIx>> {
        if self.is_in_flight {
            return None;
        }
        let mut going: Vec<Parcel> = Vec::new();
        for parcel in mem::take(&mut self.waiting) {
            let fits = going.first().is_none_or(|it| it.branch == parcel.branch);
            if fits && parcel.take_files(queue) {
                going.push(parcel);
            } else {
                self.waiting.push(parcel);
            }
        }
        self.is_in_flight = !going.is_empty();
        self.is_in_flight
            .then(|| going.iter().map(|parcel| parcel.task).collect())
    }

    pub fn end(&mut self) {
        self.is_in_flight = false;
    }
}

impl Parcel {
    /// Holds its shared files for the landing, so that no claimant starts from a tip that is about to
    /// change under it. Says whether it may land now.
    fn take_files(&self, queue: &mut Queue) -> bool {
        let claims = queue.held_by(&Holder::Claims(self.task));
        let (free, taken): (Vec<_>, Vec<_>) = (self.shared.iter().cloned().map(Resource::File))
            .filter(|file| !claims.contains(file))
            .partition(|file| queue.has_room(file));
        // One that holds a claim never waits for another, so two cannot wait for each other.
        let may_land = taken.is_empty() || !claims.is_empty();
        if may_land {
            queue.take(Holder::Job(self.task), free);
        }
        may_land
    }
}
