//! Reading and changing tasks' records. Every change is written down at the next checkpoint.

use super::Run;
use crate::graph::TaskIx;
use crate::model::{TaskId, TaskProgress, TaskRecord, TaskState};
use crate::schedule::TaskMachine;

impl Run<'_> {
    /// The record of a task, which the caller is about to change.
    pub(super) fn record(&mut self, id: &TaskId) -> &mut TaskRecord {
        self.journal.touch(id);
        self.facts.records.entry(id.clone()).or_default()
    }

    pub(super) fn with_machine<T>(
        &mut self,
        task: TaskIx,
        change: impl FnOnce(&mut TaskMachine) -> T,
    ) -> T {
        let id = &self.graph[task].id;
        let mut machine = TaskMachine::new(
            self.facts.records.entry(id.clone()).or_default(),
            &self.graph[self.graph[task].group],
            self.tries.entry(task).or_default(),
        );
        let result = change(&mut machine);
        self.journal.touch(id);
        for event in machine.events {
            self.journal.note(Some(id), event);
        }
        result
    }

    pub(super) fn state(&self, task: TaskIx) -> TaskState {
        let record = self.facts.records.get(&self.graph[task].id);
        record.map(|record| record.state).unwrap_or_default()
    }

    pub(super) fn progress(&self, task: TaskIx) -> &TaskProgress {
        self.facts.records[&self.graph[task].id].in_progress()
    }
}
