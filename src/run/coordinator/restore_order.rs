//! The order in which saved results are restored.
//!
//! Results that changed one shared file each build on the one before. Restored in that order, they
//! lose no race and cost no agent.

use super::Coordinator;
use crate::graph::TaskIx;
use crate::model::{CapturedWork, RepoPath, StateKind};
use crate::plan::{Action, Decision};
use crate::run::GitRequest;

impl Coordinator {
    /// Whether the task is to be restored, and should let another land first.
    pub(super) fn is_out_of_turn(
        &mut self,
        task: TaskIx,
        decision: &Decision,
    ) -> Result<bool, GitRequest> {
        let is_patient = decision.action == Action::Restore && !self.task_run(task).skips_its_turn;
        let Some(work) = self.saved_shared_work(task).filter(|_| is_patient).cloned() else {
            return Ok(false);
        };
        let tip = self.tip().clone();
        if self
            .task_run(task)
            .changed_shared
            .as_ref()
            .is_none_or(|(at, _)| *at != tip)
        {
            return Err(GitRequest::ChangedSince { work, tip });
        }
        let Some(other) = self
            .predecessors(task)
            .find(|it| !self.postponed.contains(it))
        else {
            return Ok(false);
        };
        let reason = format!("lands after `{}`: they share a file", self.graph[other].id);
        self.emit_queued(task, Some(reason));
        Ok(true)
    }

    /// With nothing else going on, the postponed tasks go ahead out of turn, except those whose
    /// predecessor only waits for a person. Says whether any does.
    pub(super) fn release_postponed(&mut self) -> bool {
        if !self.jobs.is_empty() || self.stop_reason.is_some() {
            return false;
        }
        let stays = |&task: &TaskIx| {
            self.predecessors(task)
                .any(|it| self.state(it) == StateKind::Waiting)
        };
        let (staying, going): (Vec<_>, Vec<_>) = self.postponed.iter().copied().partition(stays);
        self.postponed = staying;
        for &task in &going {
            self.task_run(task).skips_its_turn = true;
        }
        self.undecided.extend(&going);
        !going.is_empty()
    }

    /// The task's result, if that is off the result branch and may have changed a shared file.
    fn saved_shared_work(&self, task: TaskIx) -> Option<&CapturedWork> {
        let node = &self.graph[task];
        let may_share =
            !node.shares.is_empty() && node.branch.is_none() && self.facts.is_off_branch(&node.id);
        self.facts
            .finished(&node.id)
            .filter(|_| may_share)?
            .work
            .as_ref()
    }

    /// The tasks of this run that may yet bring a shared file to where this one's result found it.
    fn predecessors(&self, task: TaskIx) -> impl Iterator<Item = TaskIx> {
        let scope = self.graph.scope(task);
        let changed = self.tasks[&task]
            .changed_shared
            .iter()
            .flat_map(|(_, files)| files);
        let files: Vec<&String> = changed
            .filter(|it| scope.is_shared(&RepoPath::new(it)))
            .collect();
        self.graph.tasks().filter(move |&other| {
            other != task
                && self
                    .saved_shared_work(other)
                    .is_some_and(|it| it.files.iter().any(|it| files.contains(&it)))
                && !self.scheduler.has_ended(other)
                && self.request.covers(&self.graph, other)
        })
    }
}
