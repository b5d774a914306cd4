//! Queries, and the rows that are not part of the shared model.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::types::FromSql;
use rusqlite::{Params, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Result, Store};
use crate::model::{
    Event, LiveStep, PauseReason, RunOutcome, TaskId, TaskRecord, Usage, UserOrder, WorkflowName,
};

/// How a workflow was last run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkflowRow {
    pub name: WorkflowName,
    /// From the repository's root where it is inside, so that the repository can be moved.
    pub file: String,
    pub vars: Vec<(String, String)>,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub finished: bool,
    /// What counts against its budget.
    pub spent: Usage,
    pub last_run: Timestamp,
}

pub type RunId = i64;

/// One `apply`. With no `outcome`, it is either live or was killed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunRow {
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub outcome: Option<RunOutcome>,
    pub pause: Option<PauseReason>,
    pub usage: Usage,
}

impl Store {
    /// The workflows that have been run here, the latest first.
    pub fn workflows(&self) -> Result<Vec<WorkflowRow>> {
        let mut rows: Vec<WorkflowRow> = self.values("SELECT json FROM workflows", [])?;
        rows.sort_by_key(|row| std::cmp::Reverse(row.last_run));
        Ok(rows)
    }

    pub fn records(&self, workflow: &WorkflowName) -> Result<BTreeMap<TaskId, TaskRecord>> {
        self.by_task("SELECT id, json FROM tasks WHERE workflow = ?", workflow)
    }

    pub fn live(&self, workflow: &WorkflowName) -> Result<BTreeMap<TaskId, LiveStep>> {
        self.by_task("SELECT id, json FROM live WHERE workflow = ?", workflow)
    }

    /// The oldest first.
    pub fn runs(&self, workflow: &WorkflowName) -> Result<Vec<(RunId, RunRow)>> {
        let sql = "SELECT id, json FROM runs WHERE workflow = ? ORDER BY id";
        self.rows(sql, [workflow.as_str()])
    }

    pub fn events(&self, run: RunId) -> Result<Vec<Event>> {
        self.values("SELECT json FROM events WHERE run = ? ORDER BY id", [run])
    }

    /// The orders that have not been carried out, the oldest first, each with its number.
    pub fn orders(&self, workflow: &WorkflowName) -> Result<Vec<(i64, UserOrder)>> {
        let sql = "SELECT id, json FROM orders WHERE workflow = ? ORDER BY id";
        self.rows(sql, [workflow.as_str()])
    }

    fn by_task<T: DeserializeOwned>(
        &self,
        sql: &str,
        workflow: &WorkflowName,
    ) -> Result<BTreeMap<TaskId, T>> {
        let rows: Vec<(String, T)> = self.rows(sql, [workflow.as_str()])?;
        let rows = rows.into_iter().map(|(id, row)| (TaskId::new(id), row));
        Ok(rows.collect())
    }

    fn values<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let decode = |row: &Row| self.decode(&row.get::<_, String>(0)?);
        statement.query_and_then(params, decode)?.collect()
    }

    fn rows<K: FromSql, T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<(K, T)>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_and_then(params, |row| {
            Ok((row.get(0)?, self.decode(&row.get::<_, String>(1)?)?))
        })?;
        rows.collect()
    }
}
