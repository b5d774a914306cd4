//! Giving an order from any terminal, with or without a live run.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::project::file_key;
use super::{Error, Project, Result, RunLock, TaskStatus, WorkflowArgs};
use crate::git::Repo;
use crate::model::{TaskRecord, UserOrder, WorkflowName};
use crate::schedule::{AttemptCounts, TaskMachine};
use crate::store::Store;

const POLL: Duration = Duration::from_millis(20);
/// A live run takes orders ten times a second, but not while it waits for a person to confirm it.
const PATIENCE: Duration = Duration::from_secs(5);
/// A run that takes longer to stop is left to do so alone.
const WINDING_UP: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// A live run has taken it.
    Live,
    /// No run is live. It is on record for the next one.
    Recorded,
    /// The live run has yet to take it.
    Queued,
}

impl WorkflowArgs {
    /// Stops the live run of a workflow whose file cannot be read now: it is being edited, or another
    /// branch is checked out. `None` unless just one run can be meant.
    pub fn cancel_run_unread(&self) -> Result<Option<Delivery>> {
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
        Ok(Some(if has_ended(&repo, &row.name) {
            Delivery::Live
        } else {
            Delivery::Queued
        }))
    }
}

/// Waits for a run that has been told to stop.
fn has_ended(repo: &Repo, workflow: &WorkflowName) -> bool {
    let given = Instant::now();
    while RunLock::is_held(repo, workflow) {
        if given.elapsed() > WINDING_UP {
            return false;
        }
        sleep(POLL);
    }
    true
}

impl Project {
    /// Fails if the order makes no sense for the task as it stands.
    pub fn check_order(&self, task: &TaskStatus, order: &UserOrder) -> Result<()> {
        self.after_order(task, task.record.clone(), order).map(drop)
    }

    fn after_order(
        &self,
        task: &TaskStatus,
        mut record: TaskRecord,
        order: &UserOrder,
    ) -> Result<TaskRecord> {
        let group = &self.graph[task.group];
        record.state = task.record.state;
        let mut tries = AttemptCounts::default();
        let mut machine = TaskMachine::new(&mut record, group, &mut tries);
        machine.on_order(order).map_err(|refusal| Error::Refused {
            task: task.id.clone(),
            refusal,
        })?;
        Ok(record)
    }

    /// Leaves orders in the database, and sees them carried out: by the live run, or else here.
    pub fn give(&self, orders: &[UserOrder]) -> Result<Delivery> {
        let (store, _) = self.open_store()?;
        let last = store.checkpoint(self.name(), |to| {
            orders.iter().try_fold(0, |_, order| to.order(order))
        })?;
        let given = Instant::now();
        while given.elapsed() < PATIENCE {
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
    pub fn cancel_run(&self) -> Result<Delivery> {
        let delivery = self.give(&[UserOrder::CancelRun])?;
        if delivery == Delivery::Live {
            has_ended(&self.repo, self.name());
        }
        Ok(delivery)
    }

    /// Carries out on the records the orders that no run has taken.
    pub fn take_orders(&self, lock: &RunLock) -> Result<()> {
        if self.read(|store| store.orders(self.name()))?.0.is_empty() {
            return Ok(());
        }
        let (store, _) = self.open_store()?;
        let (orders, mut records) = (store.orders(self.name())?, store.records(self.name())?);
        let status = self.status_holding(lock)?;
        let tasks: HashMap<_, _> = status.tasks.iter().map(|task| (&task.id, task)).collect();
        Ok(store.checkpoint(self.name(), |to| {
            for (number, order) in &orders {
                // One that has stopped making sense since it was given is dropped.
                if let Some(task) = order.task().and_then(|id| tasks.get(id))
                    && let record = records.get(&task.id).cloned().unwrap_or_default()
                    && let Ok(record) = self.after_order(task, record, order)
                {
                    to.task(&task.id, Some(&record))?;
                    records.insert(task.id.clone(), record);
                }
                to.orders_carried_out(*number)?;
            }
            Ok(())
        })?)
    }
}
