//! Changes to the database, which are made together or not at all.

use rusqlite::{Params, Transaction, TransactionBehavior, params};

use super::{Result, RunId, RunRow, Store, WorkflowRow};
use crate::model::{Digest, Event, LiveStep, TaskId, TaskRecord, UserOrder, WorkflowName};

/// One transaction on one workflow's rows.
pub struct Checkpoint<'a> {
    store: &'a Store,
    workflow: &'a str,
    transaction: Transaction<'a>,
}

impl Store {
    /// Commits all that `write` does, or none of it if it fails.
    pub fn checkpoint<T>(
        &self,
        workflow: &WorkflowName,
        write: impl FnOnce(&Checkpoint) -> Result<T>,
    ) -> Result<T> {
        // Taking the write lock at once lets the busy timeout apply; upgrading a read would not.
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let checkpoint = Checkpoint {
            store: self,
            workflow: workflow.as_str(),
            transaction,
        };
        let value = write(&checkpoint)?;
        checkpoint.transaction.commit()?;
        Ok(value)
    }
}

impl Checkpoint<'_> {
    pub fn workflow(&self, row: &WorkflowRow) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO workflows VALUES (?, ?)";
        self.run(sql, [self.workflow, &self.store.encode(row)?])
    }

    /// Writes a task's record, or with `None` forgets the task.
    pub fn task(&self, id: &TaskId, record: Option<&TaskRecord>) -> Result<()> {
        let Some(record) = record else {
            let sql = "DELETE FROM tasks WHERE workflow = ? AND id = ?";
            return self.run(sql, [self.workflow, id.as_str()]);
        };
        let sql =
            "INSERT INTO tasks VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
        let json = self.store.encode(record)?;
        self.run(sql, [self.workflow, id.as_str(), &json])
    }

    pub fn live(&self, id: &TaskId, live: &LiveStep) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO live VALUES (?, ?, ?)";
        self.run(sql, [self.workflow, id.as_str(), &self.store.encode(live)?])
    }

    pub fn start_run(&self, run: &RunRow) -> Result<RunId> {
        self.run("DELETE FROM live WHERE workflow = ?", [self.workflow])?;
        let sql = "INSERT INTO runs (workflow, json) VALUES (?, ?)";
        self.run(sql, [self.workflow, &self.store.encode(run)?])?;
        let id = self.transaction.last_insert_rowid();
        let sql = "UPDATE events SET run = ? WHERE run = ?";
        self.run(sql, [id, self.between_runs()])?;
        Ok(id)
    }

    /// The events of orders that came with no live run are filed under this number, which is no run's,
    /// until the workflow's next run takes them as its own.
    fn between_runs(&self) -> RunId {
        Digest::of(self.workflow).to_i64() | i64::MIN
    }

    pub fn update_run(&self, id: RunId, run: &RunRow) -> Result<()> {
        let sql = "UPDATE runs SET json = ? WHERE id = ?";
        self.run(sql, params![self.store.encode(run)?, id])
    }

    pub fn event(&self, run: Option<RunId>, event: &Event) -> Result<()> {
        let run = run.unwrap_or_else(|| self.between_runs());
        let sql = "INSERT INTO events (run, json) VALUES (?, ?)";
        self.run(sql, params![run, self.store.encode(event)?])
    }

    /// Leaves an order for whoever holds the run lock, and gives its number.
    pub fn order(&self, order: &UserOrder) -> Result<i64> {
        let sql = "INSERT INTO orders (workflow, json) VALUES (?, ?)";
        self.run(sql, [self.workflow, &self.store.encode(order)?])?;
        Ok(self.transaction.last_insert_rowid())
    }

    pub fn orders_carried_out(&self, through: i64) -> Result<()> {
        let sql = "DELETE FROM orders WHERE workflow = ? AND id <= ?";
        self.run(sql, params![self.workflow, through])
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.transaction.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }
}
