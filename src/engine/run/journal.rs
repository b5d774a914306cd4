//! What has happened since the last checkpoint.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Observer;
use crate::engine::{Project, Result};
use crate::model::{Event, EventKind, PauseReason, RunOutcome, Step, TaskId, Usage, UserOrder};
use crate::plan::Facts;
use crate::store::{LiveStep, RunId, RunRow, Store, WorkflowRow};

const PASSING_NEWS_WAITS: Duration = Duration::from_millis(20);

pub(super) struct Journal<'a> {
    project: &'a Project,
    store: Store,
    pub observer: &'a mut dyn Observer,
    id: RunId,
    run: RunRow,
    row: WorkflowRow,
    /// The run before this one left the workflow unfinished.
    pub follows_unfinished: bool,
    is_summary_stale: bool,
    touched: BTreeSet<TaskId>,
    events: Vec<Event>,
    live: HashMap<TaskId, LiveStep>,
    /// When each task that is at a step left the queue.
    busy_since: HashMap<TaskId, Timestamp>,
    orders_taken: Option<i64>,
    committed: Instant,
}

impl<'a> Journal<'a> {
    pub fn open(
        project: &'a Project,
        earlier: Option<WorkflowRow>,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        let (store, damaged) = project.open_store()?;
        let now = Timestamp::now();
        let run = RunRow {
            started: now,
            ended: None,
            outcome: None,
            pause: None,
            usage: Usage::default(),
        };
        let unfinished = earlier.filter(|row| !row.finished);
        let row = WorkflowRow {
            name: project.name().clone(),
            file: project.file_key(),
            vars: project.args.vars.clone(),
            base: project.args.base.clone(),
            branch: project.args.branch.clone(),
            finished: false,
            spent: unfinished.as_ref().map(|row| row.spent).unwrap_or_default(),
            last_run: now,
        };
        let id = store.checkpoint(project.name(), |to| {
            to.workflow(&row).and_then(|()| to.start_run(&run))
        })?;
        let mut journal = Self {
            project,
            store,
            observer,
            id,
            run,
            row,
            follows_unfinished: unfinished.is_some(),
            is_summary_stale: false,
            touched: BTreeSet::new(),
            events: Vec::new(),
            live: HashMap::new(),
            busy_since: HashMap::new(),
            orders_taken: None,
            committed: Instant::now(),
        };
        if let Some(aside) = damaged {
            journal.warn(format!(
                "the database was damaged, and is now `{}`; git says what has landed",
                aside.display()
            ));
        }
        Ok(journal)
    }

    /// The task's record has changed.
    pub fn touch(&mut self, task: &TaskId) {
        self.touched.insert(task.clone());
    }

    pub fn note(&mut self, task: Option<&TaskId>, kind: EventKind) {
        let event = Event::now(task.cloned(), kind);
        self.events.push(self.project.masker.masked(event));
    }

    /// The run's first event, whatever has been noted already.
    pub fn note_start(&mut self, kind: EventKind) {
        let (time, task) = (self.run.started, None);
        let event = self.project.masker.masked(Event { time, kind, task });
        self.events.insert(0, event);
    }

    pub fn warn(&mut self, message: String) {
        self.note(None, EventKind::Warning { message });
    }

    pub fn note_live(&mut self, task: &TaskId, step: Option<Step>, text: Option<String>) {
        let now = Timestamp::now();
        let since = if step.is_some() {
            *self.busy_since.entry(task.clone()).or_insert(now)
        } else {
            self.busy_since.remove(task);
            now
        };
        let text = text.map(|text| self.project.masker.mask(&text).into());
        self.live
            .insert(task.clone(), LiveStep { since, step, text });
    }

    pub fn spend(&mut self, usage: Usage) {
        self.run.usage += usage;
        self.row.spent += usage;
        self.is_summary_stale = true;
    }

    /// What counts against the budget.
    pub fn spent(&self) -> Usage {
        self.row.spent
    }

    pub fn close(&mut self, outcome: RunOutcome, pause: Option<PauseReason>, is_finished: bool) {
        self.run = RunRow {
            ended: Some(Timestamp::now()),
            outcome: Some(outcome),
            pause,
            ..self.run
        };
        self.row.finished = is_finished;
        self.is_summary_stale = true;
        let usage = self.run.usage;
        self.note(None, EventKind::RunEnded { outcome, usage });
    }

    /// New orders. They leave the database in the checkpoint that records their effect.
    pub fn take_orders(&mut self) -> Result<Vec<UserOrder>> {
        let mut orders = self.store.orders(self.project.name())?;
        orders.retain(|(number, _)| Some(*number) > self.orders_taken);
        if let Some((last, _)) = orders.last() {
            self.orders_taken = Some(*last);
        }
        Ok(orders.into_iter().map(|(_, order)| order).collect())
    }

    /// What only says how a task is getting on rides with the next change that matters.
    fn is_due(&self) -> bool {
        let is_passing =
            |event: &Event| matches!(event.kind, EventKind::Step { .. } | EventKind::Doing { .. });
        let has_passing_news = !self.events.is_empty() || !self.live.is_empty();
        !self.touched.is_empty()
            || self.is_summary_stale
            || self.orders_taken.is_some()
            || !self.events.iter().all(is_passing)
            || (has_passing_news && self.committed.elapsed() >= PASSING_NEWS_WAITS)
    }

    /// Writes a checkpoint, then shows its events. If it fails, the next one tries the records again.
    pub fn commit(&mut self, facts: &Facts) -> Result<()> {
        if !self.is_due() {
            return Ok(());
        }
        self.committed = Instant::now();
        let (events, live) = (mem::take(&mut self.events), mem::take(&mut self.live));
        let written = self.store.checkpoint(self.project.name(), |to| {
            for task in &self.touched {
                to.task(task, facts.records.get(task))?;
            }
            for event in &events {
                if !matches!(event.kind, EventKind::Doing { .. }) {
                    to.event(self.id, event)?;
                }
            }
            for (task, live) in &live {
                to.live(task, live)?;
            }
            if self.is_summary_stale {
                to.workflow(&self.row)?;
                to.update_run(self.id, &self.run)?;
            }
            self.orders_taken
                .map_or(Ok(()), |last| to.orders_carried_out(last))
        });
        // A run whose end could not be written down has not ended as that event says.
        let is_true = |event: &&Event| {
            written.is_ok()
                || !matches!(
                    event.kind,
                    EventKind::RunEnded {
                        outcome: RunOutcome::Done,
                        ..
                    }
                )
        };
        events
            .iter()
            .filter(is_true)
            .for_each(|event| self.observer.event(event));
        written?;
        self.touched.clear();
        self.is_summary_stale = false;
        self.orders_taken = None;
        Ok(())
    }
}
