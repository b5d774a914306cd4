//! Saved results that changed one shared file each build on the one before. Put back in that order,
//! they lose no race and cost no agent.

use super::Run;
use crate::engine::Result;
use crate::graph::TaskIx;
use crate::model::TaskState;
use crate::plan::{Action, Decision};

impl Run<'_> {
    /// Whether the task is to be restored, and should let another land first.
    pub(super) fn is_out_of_turn(&mut self, task: TaskIx, decision: &Decision) -> Result<bool> {
        if decision.action != Action::Restore {
            return Ok(false);
        }
        let is_coming = |other: &TaskIx| !self.postponed.contains(other);
        let Some(other) = self.forerunners(task)?.into_iter().find(is_coming) else {
            return Ok(false);
        };
        let why = format!("lands after `{}`: they share a file", self.graph[other].id);
        self.journal
            .note_live(&self.graph[task].id, None, Some(why));
        Ok(true)
    }

    /// With nothing else going on, sets going the tasks that have waited for their turn in vain. One that
    /// a person's answer could still spare its agent is left. Says whether there was any.
    pub(super) fn release_postponed(&mut self) -> bool {
        if !self.jobs.is_empty() || self.ending.is_some() {
            return false;
        }
        let waits_for_person = |&other: &TaskIx| self.state(other) == TaskState::Waiting;
        let (left, going): (Vec<_>, Vec<_>) = self.postponed.iter().partition(|&&task| {
            self.forerunners(task)
                .is_ok_and(|others| others.iter().any(waits_for_person))
        });
        self.postponed = left;
        for &task in &going {
            match self.overrides.remove(&self.graph[task].id) {
                Some(it) if self.state(task) != TaskState::Cancelled => self.open(task, &it),
                _ => self.gave_up(task),
            }
        }
        !going.is_empty()
    }

    /// The tasks of this run that may yet bring a shared file to where this one's result found it.
    fn forerunners(&self, task: TaskIx) -> Result<Vec<TaskIx>> {
        let (graph, facts, repo) = (&self.graph, &self.facts, &self.project.repo);
        let result = |task: TaskIx| {
            let id = &graph[task].id;
            let is_sharer = !graph[task].shares.is_empty() && graph[task].branch.is_none();
            (facts.finished(id)?.work.as_ref()).filter(|_| is_sharer && facts.is_off_branch(id))
        };
        let Some(work) = result(task) else {
            return Ok(Vec::new());
        };
        let changes = repo.diff_commits(&work.start, &work.commit)?;
        let tip = repo.tree_of(&self.heads[&None].commit)?;
        let (scope, mut files) = (graph.scope(task), repo.disturbed(&changes, &tip)?);
        files.retain(|file| scope.is_shared(file));
        let files: Vec<String> = files.iter().map(ToString::to_string).collect();
        let is_forerunner = |&other: &TaskIx| {
            other != task
                && result(other).is_some_and(|it| it.files.iter().any(|it| files.contains(it)))
                && !self.scheduler.is_over(other)
                && self.request.covers(graph, other)
        };
        Ok(graph.tasks().filter(is_forerunner).collect())
    }
}
