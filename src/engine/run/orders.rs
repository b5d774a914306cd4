//! Orders that reach a live run.

use super::Run;
use crate::graph::TaskIx;
use crate::model::{EventKind, Stage, TaskState, UserOrder};
use crate::process::Control;
use crate::schedule::NextAction;

impl Run<'_> {
    pub(super) fn poll_orders(&mut self) {
        match self.journal.take_orders() {
            Ok(orders) => orders.iter().for_each(|order| self.on_order(order)),
            Err(error) => self.obstructed(&error),
        }
    }

    pub(super) fn on_order(&mut self, order: &UserOrder) {
        let Some(id) = order.task() else {
            return self.cancel_run();
        };
        let Some(task) = self.graph.task_named(id) else {
            return self.journal.warn(format!(
                "an order for `{id}` was dropped: this run has no such task yet"
            ));
        };
        let was_waiting = self.state(task) == TaskState::Waiting;
        if let Err(refusal) = self.with_machine(task, |machine| machine.on_order(order)) {
            let message = refusal.to_string();
            return self.journal.note(Some(id), EventKind::Warning { message });
        }
        self.unanswered.remove(&task);
        let is_in_line = self.scheduler.is_in_line(task);
        let is_idle =
            is_in_line || self.scheduler.is_held(task) && self.request.covers(&self.graph, task);
        match (order, self.jobs.with(task)) {
            (UserOrder::Steer { message, .. }, Some(job)) if job.step == Stage::Work => {
                job.send(Control::Steer(message.clone()))
            }
            // Work that is to change must not get through the gate meanwhile.
            (UserOrder::Steer { .. }, Some(job)) if job.step == Stage::Land => {
                job.send(Control::Stop)
            }
            (UserOrder::Cancel { .. }, Some(job)) => job.send(Control::Stop),
            (UserOrder::Cancel { .. }, None) if is_idle => self.follow(task, NextAction::Stopped),
            // It no longer needs the job, the batch or the landing that it was in line for.
            (UserOrder::Steer { .. }, None) if is_in_line => self.advance(task),
            (
                UserOrder::Steer { .. } | UserOrder::Approve { .. } | UserOrder::Reject { .. },
                None,
            ) if is_idle && was_waiting => self.go_on(task),
            _ => {}
        }
    }

    fn cancel_run(&mut self) {
        self.interrupt();
        for task in self.jobs.at_work() {
            let task = self.graph[task].id.clone();
            self.on_order(&UserOrder::Cancel { task });
        }
    }

    fn go_on(&mut self, task: TaskIx) {
        let id = self.graph[task].id.clone();
        if self.facts.records[&id].state == TaskState::Failed {
            return self.follow(task, NextAction::Failed);
        }
        self.recover_worktree(&id, self.progress(task).line);
        if let Err(error) = self.notice_edits(&id) {
            return self.obstructed(&error);
        }
        self.advance(task);
    }
}
