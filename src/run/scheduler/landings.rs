//! The results that wait to land. One landing runs at a time, and takes all that it can.

use std::collections::HashMap;
use std::mem;

use super::Resource;
use super::queue::{Holder, Queue};
use crate::graph::TaskIx;

/// Checked work, as far as the order of landings goes.
#[derive(Debug, Clone)]
pub struct LandRequest {
    pub task: TaskIx,
    /// A branch of its own, or `None` for the result branch.
    pub branch: Option<String>,
    /// The shared files that it changed.
    pub shared: Vec<String>,
}

#[derive(Default)]
pub(super) struct Landings {
    waiting: Vec<LandRequest>,
    /// The file that each was last said to be waiting for.
    parked: HashMap<TaskIx, Resource>,
    is_in_flight: bool,
}

impl Landings {
    pub fn add(&mut self, request: LandRequest) {
        self.waiting.push(request);
    }

    pub fn remove(&mut self, task: TaskIx) {
        self.waiting.retain(|request| request.task != task);
        self.parked.remove(&task);
    }

    /// The tasks of the next landing, which are all for one branch. Those that have come to wait
    /// for a shared file are added to `parked`.
    pub fn begin(
        &mut self,
        queue: &mut Queue,
        parked: &mut Vec<(TaskIx, Resource)>,
    ) -> Option<Vec<TaskIx>> {
        if self.is_in_flight {
            return None;
        }
        let mut going: Vec<LandRequest> = Vec::new();
        for request in mem::take(&mut self.waiting) {
            if going.first().is_some_and(|it| it.branch != request.branch) {
                self.waiting.push(request);
            } else if let Err(behind) = request.take_files(queue) {
                let task = request.task;
                if self.parked.insert(task, behind.clone()).as_ref() != Some(&behind) {
                    parked.push((task, behind));
                }
                self.waiting.push(request);
            } else {
                going.push(request);
            }
        }
        self.is_in_flight = !going.is_empty();
        self.is_in_flight
            .then(|| going.iter().map(|request| request.task).collect())
    }

    pub fn end(&mut self) {
        self.is_in_flight = false;
    }
}

impl LandRequest {
    /// Holds its shared files for the landing, so that no claimant starts from a tip that is about to
    /// change under it. The error is a file that it must wait for.
    fn take_files(&self, queue: &mut Queue) -> Result<(), Resource> {
        let claims = queue.held_by(&Holder::Claims(self.task));
        let (free, taken): (Vec<_>, Vec<_>) = (self.shared.iter().cloned().map(Resource::File))
            .filter(|file| !claims.contains(file))
            .partition(|file| queue.has_room(file));
        // One that holds a claim never waits for another, so two cannot wait for each other.
        if let Some(file) = taken.into_iter().next().filter(|_| claims.is_empty()) {
            return Err(file);
        }
        queue.take(Holder::Job(self.task), free);
        Ok(())
    }
}
