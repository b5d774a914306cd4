//! People's orders. With no live run no task is queued or in a job, so only the records change.

use super::jobs::JobPurpose;
use super::{Awaited, Coordinator};
use crate::graph::TaskIx;
use crate::model::{EventKind, Stage, StateKind, TaskId, UserOrder};
use crate::process::Control;
use crate::run::machine::NextAction;
use crate::run::{Effect, GitRequest};

impl Coordinator {
    pub(super) fn on_order(&mut self, order: &UserOrder) {
        let Some(id) = order.task() else {
            return self.cancel_run();
        };
        let Some(task) = self.task_for_order(id) else {
            let message = format!("an order for `{id}` was dropped: this run has no such task yet");
            return self.emit(None, EventKind::Warning { message });
        };
        let was_waiting = self.state(task) == StateKind::Waiting;
        if let Err(refusal) =
            self.with_machine_of(id.clone(), task, |machine| machine.on_order(order))
        {
            let message = refusal.to_string();
            return self.emit(Some(id.clone()), EventKind::Warning { message });
        }
        if self.graph[task].id != *id {
            return;
        }
        self.unanswered.remove(&task);
        let is_queued = self.scheduler.is_queued(task);
        let is_held = self.scheduler.is_held(task) && self.request.covers(&self.graph, task);
        let job = self.jobs.iter().find(|(_, job)| job.tasks.contains(&task));
        match (order, job.map(|(id, job)| (*id, job.purpose))) {
            (UserOrder::Steer { message, .. }, Some((job, JobPurpose::Task(Stage::Work)))) => {
                self.effects
                    .push(Effect::Control(job, Control::Steer(message.clone())));
            }
            // Work that is to change must not get through the gate meanwhile.
            (UserOrder::Steer { .. }, Some((job, JobPurpose::Task(Stage::Land))))
            | (UserOrder::Cancel { .. }, Some((job, _))) => self.stop_job(job),
            (UserOrder::Cancel { .. }, None) if is_queued || is_held => {
                self.follow(task, NextAction::Stopped)
            }
            // It no longer needs the job, the batch or the landing that it was queued for.
            (UserOrder::Steer { .. }, None) if is_queued => {
                self.drive(task, |machine| machine.advance())
            }
            (UserOrder::Defer { .. }, _) => {}
            (_, None) if is_held && was_waiting && self.state(task) == StateKind::Failed => {
                self.follow(task, NextAction::Failed)
            }
            (_, None) if is_held && was_waiting => self.answered.push_back(task),
            _ => {}
        }
    }

    /// An item that an earlier run made has a record before its group is expanded again. Until then
    /// the group's placeholder stands for it.
    fn task_for_order(&self, id: &TaskId) -> Option<TaskIx> {
        self.graph.task_named(id).or_else(|| {
            let group = self.graph.group_of(self.graph.find(id.group())?);
            self.record(id).and(self.graph[group].placeholder)
        })
    }

    fn cancel_run(&mut self) {
        self.stop_run();
        let working = self
            .jobs
            .values()
            .filter(|job| job.purpose != JobPurpose::Task(Stage::Land));
        let tasks = working
            .flat_map(|job| &job.tasks)
            .map(|&task| self.graph[task].id.clone());
        for task in Vec::from_iter(tasks) {
            self.on_order(&UserOrder::Cancel { task });
        }
    }

    /// A person who has answered for a task may have edited its worktree too.
    pub(super) fn look_for_edits(&mut self, task: TaskIx) {
        let work = Vec::from_iter(self.unfinished_work(&self.graph, task));
        self.request_git(GitRequest::Recover(work), Awaited::Edits(task));
    }

    pub(super) fn resume(&mut self, task: TaskIx, is_edited: bool) {
        // It may have been cancelled meanwhile.
        if self.scheduler.is_held(task) && self.state(task) == StateKind::Pending {
            self.drive(task, |machine| {
                if let Some(progress) = machine.record.progress_mut().filter(|_| is_edited) {
                    progress.check_again();
                }
                machine.advance()
            });
        }
    }
}
