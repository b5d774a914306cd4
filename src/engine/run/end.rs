//! The end of a run.

use super::{Run, StopReason};
use crate::engine::Result;
use crate::graph::TaskIx;
use crate::model::{RunOutcome, TaskState, listing};

impl Run<'_> {
    pub(super) fn end(mut self) -> RunOutcome {
        for task in self.graph.tasks().collect::<Vec<_>>() {
            if self.state(task) == TaskState::Running {
                self.with_machine(task, |machine| machine.interrupt());
            }
        }
        self.record_finished_groups();
        if let Err(error) = self.close_branch() {
            self.obstructed(&error);
        }
        if let Err(error) = self.report_strays() {
            self.journal.warn(format!(
                "could not tell whether your checkout changed during the run: {error}"
            ));
        }
        self.record_outcome()
    }

    /// A run is not done until that is written down. If it cannot be, the run ends as paused.
    fn record_outcome(mut self) -> RunOutcome {
        let outcome = self.outcome();
        let is_finished = outcome == RunOutcome::Done
            && self.graph.tasks().all(|task| self.is_out_of_the_way(task));
        let pause = match self.ending.take() {
            Some(StopReason::Paused(pause)) => Some(pause),
            _ => None,
        };
        self.journal.close(outcome, pause, is_finished);
        match self.journal.commit(&self.facts) {
            Err(error) if outcome == RunOutcome::Done => {
                self.obstructed(&error);
                self.record_outcome()
            }
            _ => outcome,
        }
    }

    /// Whether the workflow can be called finished with the task as it is.
    fn is_out_of_the_way(&self, task: TaskIx) -> bool {
        if self.state(task).is_given_up() {
            self.graph.spec(task).optional
        } else {
            self.scheduler.is_over(task) || self.state(task).is_finished()
        }
    }

    fn outcome(&self) -> RunOutcome {
        let open: Vec<TaskIx> = self
            .graph
            .tasks()
            .filter(|&task| self.request.covers(&self.graph, task) && !self.is_out_of_the_way(task))
            .collect();
        let has_failure = open.iter().any(|&task| self.state(task).is_given_up());
        match &self.ending {
            Some(StopReason::Interrupted) => RunOutcome::Interrupted,
            Some(StopReason::Refused) => RunOutcome::Refused,
            Some(StopReason::Paused(_)) => RunOutcome::Paused,
            _ if has_failure => RunOutcome::Failed,
            _ if open.is_empty() => RunOutcome::Done,
            _ => RunOutcome::Paused,
        }
    }

    /// Gives each run-time group whose items have all finished a result of its own, by which a clone
    /// that cannot list the items knows that they are done.
    fn record_finished_groups(&mut self) {
        for group in self.graph.groups().collect::<Vec<_>>() {
            let Some(placeholder) = self.graph[group].placeholder else {
                continue;
            };
            let members = &self.graph[group].members;
            if !members.contains(&placeholder)
                && members.iter().all(|&task| self.state(task).is_finished())
            {
                let finished = self.opening(placeholder).group_result();
                let record = self.record(&self.graph[placeholder].id.clone());
                record.state = TaskState::Done;
                record.finished = Some(finished);
            }
        }
    }

    fn close_branch(&mut self) -> Result<()> {
        // The records must hold every result before a lock file lists it.
        self.journal.commit(&self.facts)?;
        if let Some(head) = self.heads.get(&None) {
            let changed = self
                .project
                .close_branch(&self.graph, &mut self.facts, head)?;
            changed.iter().for_each(|task| self.journal.touch(task));
        }
        Ok(())
    }

    /// Worktrees share the stash and the configuration, and nothing keeps an agent inside one.
    fn report_strays(&mut self) -> Result<()> {
        let Some(before) = self.checkout_snapshot.take() else {
            return Ok(());
        };
        let after = self.project.repo.checkout_snapshot()?;
        let files = after.files_changed_since(&before);
        let checkout = format!("your checkout ({})", listing(&files));
        for (is_changed, what) in [
            (!files.is_empty(), checkout.as_str()),
            (after.stash_changed_since(&before), "the stash"),
            (
                after.config_changed_since(&before),
                "the repository's config",
            ),
        ] {
            if is_changed {
                self.journal.warn(format!(
                    "{what} changed during the run; if that was not you, \
                     a task strayed from its worktree; fleet reverted nothing"
                ));
            }
        }
        Ok(())
    }
}
