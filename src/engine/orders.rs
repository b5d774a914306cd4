//! Giving an order from any terminal, with or without a live run.

use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;

use super::apply::CheckpointWriter;
use super::project::file_key;
use super::{Error, Project, Result, RunLock, TaskStatus, WorkflowArgs};
use crate::git::Repo;
use crate::model::{StateKind, TaskId, UserOrder, WorkflowName};
use crate::run::{self, Coordinator, Input, RunSettings};
use crate::store::Store;

const POLL: Duration = Duration::from_millis(20);
/// A live run takes orders ten times a second, but not while it waits for a person to confirm it.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);
/// A run that takes longer to stop is left to do so alone.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// A live run has taken it.
    Live,
    /// No run is live. It is on record for the next one.
    Recorded,
    /// The live run has yet to take it.
    Queued,
}

/// What came of giving an order. The order commands print it for `--json`.
#[derive(Debug, Serialize)]
pub struct OrderOutcome {
    /// The tasks that took it.
    pub tasks: Vec<TaskId>,
    pub delivery: Delivery,
    /// Some of them had yet to end, so that a live run acts on the order.
    #[serde(skip)]
    pub reached_open_task: bool,
}

impl OrderOutcome {
    fn for_run(delivery: Delivery) -> Self {
        Self {
            tasks: Vec::new(),
            delivery,
            reached_open_task: false,
        }
    }
}

impl WorkflowArgs {
    /// Stops the live run of a workflow whose file cannot be read now: it is being edited, or another
    /// branch is checked out. `None` unless just one run can be meant.
    pub fn cancel_run_unread(&self) -> Result<Option<OrderOutcome>> {
        let repo = Repo::discover(&self.cwd)?;
        let file = (self.workflow_file(repo.root()).ok()).map(|file| file_key(&repo, &file));
        let mut rows = Store::peek(&repo.state_dir())?.workflows()?;
        rows.retain(|row| {
            file.as_ref().is_none_or(|file| *file == row.file)
                && self.vars.iter().all(|given| row.vars.contains(given))
                && RunLock::is_held(&repo, &row.name)
        });
        let [row] = &rows[..] else {
            return Ok(None);
        };
        Store::open(&repo.state_dir())?
            .checkpoint(&row.name, |to| to.order(&UserOrder::CancelRun))?;
        Ok(Some(OrderOutcome::for_run(wait_for_stop(&repo, &row.name))))
    }
}

/// Waits for a run that has been told to stop.
fn wait_for_stop(repo: &Repo, workflow: &WorkflowName) -> Delivery {
    let given = Instant::now();
    while RunLock::is_held(repo, workflow) {
        if given.elapsed() > STOP_TIMEOUT {
            return Delivery::Queued;
        }
        sleep(POLL);
    }
    Delivery::Live
}

impl Project {
    /// Fails if the order makes no sense for the task as it stands.
    pub fn check_order(&self, task: &TaskStatus, order: &UserOrder) -> Result<()> {
        let refused = |refusal| Error::Refused {
            task: task.id.clone(),
            refusal,
        };
        run::check_order(&self.graph[task.group], &task.record, order).map_err(refused)
    }

    /// Gives an order to each of `tasks` that can take it. If none can, says why the first cannot.
    pub fn order(
        &self,
        tasks: &[&TaskStatus],
        order: impl Fn(TaskId) -> UserOrder,
    ) -> Result<OrderOutcome> {
        let check = |task: &TaskStatus| self.check_order(task, &order(task.id.clone()));
        let mut taking = tasks.to_vec();
        taking.retain(|task| check(task).is_ok());
        if taking.is_empty() {
            tasks.iter().try_for_each(|task| check(task))?;
            return Ok(OrderOutcome::for_run(Delivery::Live));
        }
        let ids: Vec<TaskId> = taking.iter().map(|task| task.id.clone()).collect();
        Ok(OrderOutcome {
            delivery: self.give(&Vec::from_iter(ids.iter().cloned().map(&order)))?,
            reached_open_task: taking.iter().any(|task| task.record.state().is_open()),
            tasks: ids,
        })
    }

    /// Cancels the tasks that the last run left waiting or interrupted.
    pub fn cancel_unfinished(&self) -> Result<OrderOutcome> {
        let status = self.status()?;
        let is_unfinished = |state| matches!(state, StateKind::Waiting | StateKind::Interrupted);
        let mut tasks = Vec::from_iter(&status.tasks);
        tasks.retain(|task| is_unfinished(task.record.state()));
        self.order(&tasks, |task| UserOrder::Cancel { task })
    }

    /// Leaves orders in the database, and sees them carried out: by the live run, or else here.
    fn give(&self, orders: &[UserOrder]) -> Result<Delivery> {
        let (store, _) = self.open_store()?;
        let last = store.checkpoint(self.name(), |to| {
            orders.iter().try_fold(0, |_, order| to.order(order))
        })?;
        let given = Instant::now();
        while given.elapsed() < DELIVERY_TIMEOUT {
            let untaken = store.orders(self.name())?;
            if untaken.iter().all(|(number, _)| *number > last) {
                return Ok(Delivery::Live);
            }
            if let Some(lock) = RunLock::try_take(&self.repo, self.name())? {
                return self.take_orders(&lock).map(|()| Delivery::Recorded);
            }
            sleep(POLL);
        }
        Ok(Delivery::Queued)
    }

    /// Stops the live run, and waits for it to save its work, so that `apply` can follow at once.
    pub fn cancel_run(&self) -> Result<OrderOutcome> {
        let delivery = self.give(&[UserOrder::CancelRun])?;
        if delivery == Delivery::Live {
            wait_for_stop(&self.repo, self.name());
        }
        Ok(OrderOutcome::for_run(delivery))
    }

    /// Applies the queued orders to the records, through a coordinator that starts no jobs.
    pub(super) fn take_orders(&self, _lock: &RunLock) -> Result<()> {
        if self.read(|store| store.orders(self.name()))?.0.is_empty() {
            return Ok(());
        }
        let (mut checkpoint, _) = CheckpointWriter::open(self)?;
        let (records, _) = self.read(|store| store.records(self.name()))?;
        let (facts, _) = self.current_facts(records, false)?;
        let mut coordinator = Coordinator::new(self.graph.clone(), facts, RunSettings::default());
        for order in checkpoint.take_orders()? {
            for effect in coordinator.handle(Timestamp::now(), Input::Order(order)) {
                checkpoint.take(effect);
            }
        }
        checkpoint.commit(&coordinator).map(drop)
    }
}
