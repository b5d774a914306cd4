//! Giving an order from any terminal, with or without a live run.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Error, Project, Result, RunLock, TaskStatus};
use crate::model::{Order, TaskRecord};
use crate::schedule::{Life, Tries};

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

impl Project {
    /// Fails if the order makes no sense for the task as it stands.
    pub fn check_order(&self, task: &TaskStatus, order: &Order) -> Result<()> {
        self.obeyed(task, task.record.clone(), order).map(drop)
    }

    fn obeyed(
        &self,
        task: &TaskStatus,
        mut record: TaskRecord,
        order: &Order,
    ) -> Result<TaskRecord> {
        let group = &self.graph[task.group];
        record.state = task.record.state;
        let mut tries = Tries::default();
        let mut life = Life::new(&mut record, group, &mut tries);
        life.obey(order).map_err(|refusal| Error::Refused {
            task: task.id.clone(),
            refusal,
        })?;
        Ok(record)
    }

    /// Leaves orders in the database, and sees them carried out: by the live run, or else here.
    pub fn give(&self, orders: &[Order]) -> Result<Delivery> {
        let (store, _) = self.open_store()?;
        let last = store.checkpoint(self.name(), |to| {
            orders.iter().try_fold(0, |_, order| to.order(order))
        })?;
        let given = Instant::now();
        while given.elapsed() < PATIENCE {
            if store
                .orders(self.name())?
                .iter()
                .all(|(number, _)| *number > last)
            {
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
        let delivery = self.give(&[Order::CancelRun])?;
        let given = Instant::now();
        while delivery == Delivery::Live && self.is_live() && given.elapsed() < WINDING_UP {
            sleep(POLL);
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
        Ok(store.checkpoint(self.name(), |to| {
            for (number, order) in &orders {
                // One that has stopped making sense since it was given is dropped.
                if let Some(task) = status
                    .tasks
                    .iter()
                    .find(|task| Some(&task.id) == order.task())
                    && let Ok(record) = self.obeyed(
                        task,
                        records.get(&task.id).cloned().unwrap_or_default(),
                        order,
                    )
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
