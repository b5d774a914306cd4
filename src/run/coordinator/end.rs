//! The end of a run.

use super::jobs::JobPurpose;
use super::{Awaited, Coordinator, RunPhase, StopReason};
use crate::graph::TaskIx;
use crate::model::{EventKind, PauseReason, RunOutcome, StateKind, Transition};
use crate::run::{Effect, GitRequest, RunEnd};

impl Coordinator {
    /// Called when no task can be taken further for now.
    pub(super) fn end_if_idle(&mut self) {
        // Worktrees that are made ready are of use only while other jobs run.
        if let (1, Some((&id, job))) = (self.jobs.len(), self.jobs.first_key_value())
            && job.purpose == JobPurpose::Prewarm
        {
            self.stop_job(id);
        }
        let waits_for_cli = self.rate_limits.is_any_closed() && self.scheduler.is_busy();
        let waits_for_person = self.settings.is_attended && !self.unanswered.is_empty();
        if !self.jobs.is_empty()
            || (self.stop_reason.is_none() && (waits_for_cli || waits_for_person))
        {
            return;
        }
        self.phase = RunPhase::Closing;
        for task in Vec::from_iter(self.graph.tasks()) {
            if self.state(task) == StateKind::Running {
                self.with_machine(task, |machine| machine.interrupt());
            }
        }
        self.record_finished_groups();
        let (graph, facts) = (self.graph.clone(), Box::new(self.facts.clone()));
        let head = self.heads.get(&None).cloned();
        self.request_git(GitRequest::Close { graph, facts, head }, Awaited::Close);
    }

    /// Gives each run-time group whose items have all finished a result of its own, by which a clone
    /// that cannot list the items knows that they are done.
    fn record_finished_groups(&mut self) {
        for group in Vec::from_iter(self.graph.groups()) {
            if let Some(placeholder) = self.graph[group].placeholder
                && !self.graph.awaits_items(group)
                && self.graph[group]
                    .members
                    .iter()
                    .all(|&task| self.state(task).is_finished())
            {
                let result = self.record_builder(placeholder).renewed(None, false);
                let record = self.record_mut(&self.graph[placeholder].id.clone());
                record.finished =
                    Some(result.expect("its texts were supplied before it was expanded"));
                record.transition(Transition::Keep);
            }
        }
    }

    pub(super) fn end(&mut self) {
        self.phase = RunPhase::Ended;
        let (outcome, usage) = (self.outcome(), self.spent);
        let is_finished =
            outcome == RunOutcome::Done && self.graph.tasks().all(|task| self.is_settled(task));
        let pause = match &self.stop_reason {
            Some(StopReason::Paused(pause)) => Some(pause.clone()),
            _ => None,
        };
        self.emit(None, EventKind::RunEnded { outcome, usage });
        self.effects.push(Effect::End(RunEnd {
            outcome,
            pause,
            is_finished,
        }));
    }

    /// Work that cannot be written down must not go on, and a run whose end cannot be is not done.
    pub(super) fn on_store_failure(&mut self, reason: PauseReason) {
        self.pause(reason);
        self.stop_jobs();
        if self.phase == RunPhase::Ended {
            self.end();
        }
    }

    /// Whether the workflow can be called finished with the task as it is.
    fn is_settled(&self, task: TaskIx) -> bool {
        if self.state(task).is_given_up() {
            self.graph.spec(task).optional
        } else {
            self.scheduler.has_ended(task) || self.state(task).is_finished()
        }
    }

    fn outcome(&self) -> RunOutcome {
        let is_open =
            |&task: &TaskIx| self.request.covers(&self.graph, task) && !self.is_settled(task);
        let open: Vec<TaskIx> = self.graph.tasks().filter(is_open).collect();
        match &self.stop_reason {
            Some(StopReason::Interrupted(_)) => RunOutcome::Interrupted,
            Some(StopReason::Refused) => RunOutcome::Refused,
            Some(StopReason::Paused(_)) => RunOutcome::Paused,
            _ if open.iter().any(|&task| self.state(task).is_given_up()) => RunOutcome::Failed,
            _ if open.is_empty() => RunOutcome::Done,
            _ => RunOutcome::Paused,
        }
    }
}
