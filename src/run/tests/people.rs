//! People, who give orders to a live run and between runs.

use super::simulation::{Process, Simulation};
use crate::model::{StateKind, TaskId, UserOrder, WaitReason};
use crate::run::{Input, RunSettings};

impl Simulation {
    fn pick(
        &mut self,
        process: &Process,
        tasks: Vec<TaskId>,
        fits: impl Fn(StateKind) -> bool,
    ) -> Option<TaskId> {
        let state = |task| {
            process
                .coordinator
                .record(task)
                .map(|it| it.state())
                .unwrap_or_default()
        };
        let fitting = Vec::from_iter(tasks.iter().filter(|task| fits(state(task))));
        self.rng
            .choice(fitting)
            .filter(|_| process.coordinator.takes_orders())
            .cloned()
    }

    fn steer(&mut self, task: TaskId) -> UserOrder {
        UserOrder::Steer {
            task,
            message: format!("This way, {}", self.rng.u64(..)),
        }
    }

    pub fn answer_waiting(&mut self, process: &mut Process) {
        let tasks = process.oracle.real_tasks();
        if let Some(task) = self.pick(process, tasks, |state| state == StateKind::Waiting) {
            let order = self.answer_for(process, task);
            process.handle(Input::Order(order));
        }
    }

    fn answer_for(&mut self, process: &Process, task: TaskId) -> UserOrder {
        let reason = process
            .coordinator
            .record(&task)
            .and_then(|it| it.wait_reason());
        match self.rng.u8(..10) {
            _ if matches!(reason, Some(WaitReason::Question { .. })) => self.steer(task),
            0..3 if self.is_disrupted => UserOrder::Reject {
                task,
                message: "Not so".into(),
            },
            3 if self.is_disrupted => UserOrder::Defer { task },
            _ => UserOrder::Approve { task },
        }
    }

    /// Any order for any unfinished task, whether or not it makes sense.
    pub fn interfere(&mut self, process: &mut Process) {
        let tasks = process.oracle.real_tasks();
        if let Some(task) = self.pick(process, tasks, |state| !state.is_finished()) {
            let order = match self.rng.u8(..20) {
                0 => UserOrder::CancelRun,
                1..4 => self.answer_for(process, task),
                4..12 => self.steer(task),
                _ => UserOrder::Cancel { task },
            };
            process.handle(Input::Order(order));
        }
    }

    pub fn order_with_no_run(&mut self) {
        let mut facts = self.facts();
        facts.refresh_states(false);
        let tasks = Vec::from_iter(facts.records.keys().cloned());
        let mut process = Process::new(&self.graph, facts, RunSettings::default());
        if let Some(task) = self.pick(&process, tasks, |state| state == StateKind::Waiting) {
            self.happenings.insert("ordered with no run");
            let order = self.answer_for(&process, task);
            process.handle(Input::Order(order));
        }
        if self.chance(20) {
            self.interfere(&mut process);
        }
        self.checkpoint(&mut process);
    }
}
