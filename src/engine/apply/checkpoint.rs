//! The next checkpoint: all that has happened since the last one.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::engine::{Project, Result};
use crate::model::{Event, EventKind, LiveStep, TaskId, Usage, UserOrder};
use crate::run::{Coordinator, Effect};
use crate::store::{RunId, RunRow, Store, WorkflowRow};

/// Progress events are batched with the next checkpoint, or for this long.
const PROGRESS_DELAY: Duration = Duration::from_millis(20);

pub(in crate::engine) struct CheckpointWriter<'a> {
    project: &'a Project,
    store: Store,
    /// `None` while orders are carried out with no live run.
    run: Option<(RunId, RunRow, WorkflowRow)>,
    is_run_changed: bool,
    changed_records: BTreeSet<TaskId>,
    events: Vec<Event>,
    live: HashMap<TaskId, LiveStep>,
    /// The number of the last order that was taken. It leaves the database with the next checkpoint.
    last_order: Option<i64>,
    committed: Instant,
}

impl<'a> CheckpointWriter<'a> {
    /// Also gives a warning if the database was damaged.
    pub fn open(project: &'a Project) -> Result<(Self, Option<String>)> {
        let (store, damaged) = project.open_store()?;
        let checkpoint = Self {
            project,
            store,
            run: None,
            is_run_changed: false,
            changed_records: BTreeSet::new(),
            events: Vec::new(),
            live: HashMap::new(),
            last_order: None,
            committed: Instant::now(),
        };
        let warning = damaged.map(|aside| {
            format!(
                "the database was damaged, and is now `{}`; git says what has landed",
                aside.display()
            )
        });
        Ok((checkpoint, warning))
    }

    /// Puts a new run on record. `spent` counts against its budget already.
    pub fn for_run(project: &'a Project, spent: Option<Usage>) -> Result<(Self, Option<String>)> {
        let ((mut checkpoint, warning), now) = (Self::open(project)?, Timestamp::now());
        let run = RunRow {
            started: now,
            ended: None,
            outcome: None,
            pause: None,
            usage: Usage::default(),
        };
        let workflow = WorkflowRow {
            name: project.name().clone(),
            file: project.file_key(),
            vars: project.args.vars.clone(),
            base: project.args.base.clone(),
            branch: project.args.branch.clone(),
            finished: false,
            spent: spent.unwrap_or_default(),
            last_run: now,
        };
        let id = checkpoint.store.checkpoint(project.name(), |to| {
            to.workflow(&workflow).and_then(|()| to.start_run(&run))
        })?;
        checkpoint.run = Some((id, run, workflow));
        Ok((checkpoint, warning))
    }

    /// Takes what belongs in a checkpoint, and gives back an effect that is still to be performed.
    pub fn take(&mut self, effect: Effect) -> Option<Effect> {
        match (effect, &mut self.run) {
            (Effect::SaveRecord(task), _) => drop(self.changed_records.insert(task)),
            (Effect::Emit(event), _) => self.add(event),
            (Effect::End(end), Some((_, run, workflow))) => {
                (run.ended, run.outcome, run.pause) =
                    (Some(Timestamp::now()), Some(end.outcome), end.pause.clone());
                (workflow.finished, self.is_run_changed) = (end.is_finished, true);
                return Some(Effect::End(end));
            }
            (other, _) => return Some(other),
        }
        None
    }

    fn add(&mut self, event: Event) {
        match (&event.kind, &mut self.run) {
            (EventKind::Spent { usage }, Some((_, run, workflow))) => {
                run.usage += *usage;
                workflow.spent += *usage;
                self.is_run_changed = true;
            }
            // A run whose end could not be written down ends again, as paused.
            (EventKind::RunEnded { .. }, _) => self
                .events
                .retain(|it| !matches!(it.kind, EventKind::RunEnded { .. })),
            _ => {}
        }
        if let Some(task) = &event.task {
            let live = LiveStep::after(self.live.remove(task), event.time, &event.kind);
            self.live.extend(live.map(|live| (task.clone(), live)));
        }
        self.events.push(event);
    }

    /// The orders that have come since the last call.
    pub fn take_orders(&mut self) -> Result<Vec<UserOrder>> {
        let mut orders = self.store.orders(self.project.name())?;
        orders.retain(|(number, _)| Some(*number) > self.last_order);
        self.last_order = orders.last().map(|(number, _)| *number).or(self.last_order);
        Ok(orders.into_iter().map(|(_, order)| order).collect())
    }

    fn is_due(&self) -> bool {
        let may_wait =
            |event: &Event| event.kind.is_progress() && self.committed.elapsed() < PROGRESS_DELAY;
        !self.changed_records.is_empty()
            || self.is_run_changed
            || self.last_order.is_some()
            || !self.events.iter().all(may_wait)
    }

    /// Writes a checkpoint, and gives its events, masked. If that fails, the next one has it all again.
    pub fn commit(&mut self, coordinator: &Coordinator) -> Result<Vec<Event>> {
        if !self.is_due() {
            return Ok(Vec::new());
        }
        let masker = &self.project.masker;
        let events: Vec<Event> = self
            .events
            .iter()
            .map(|it| masker.masked(it.clone()))
            .collect::<Result<_, _>>()?;
        let with_progress = self.events.iter().filter(|it| it.kind.is_progress());
        let busy: BTreeSet<&TaskId> = with_progress.filter_map(|it| it.task.as_ref()).collect();
        self.store.checkpoint(self.project.name(), |to| {
            for task in &self.changed_records {
                to.task(task, coordinator.record(task))?;
            }
            for event in events
                .iter()
                .filter(|it| !matches!(it.kind, EventKind::Doing { .. } | EventKind::Queued { .. }))
            {
                to.event(self.run.as_ref().map(|(id, ..)| *id), event)?;
            }
            for (task, live) in busy
                .into_iter()
                .filter_map(|it| self.live.get_key_value(it))
            {
                to.live(task, live)?;
            }
            if let Some((id, run, workflow)) = self.run.as_ref().filter(|_| self.is_run_changed) {
                to.workflow(workflow)?;
                to.update_run(*id, run)?;
            }
            self.last_order
                .map_or(Ok(()), |last| to.orders_carried_out(last))
        })?;
        self.events.clear();
        self.changed_records.clear();
        (self.is_run_changed, self.last_order, self.committed) = (false, None, Instant::now());
        Ok(events)
    }

    /// Why and how the run ended, which people must hear even though it could not be stored.
    pub fn unsaved_ending(&mut self) -> impl Iterator<Item = Event> {
        let is_ending = |it: &Event| {
            matches!(
                it.kind,
                EventKind::Paused { .. } | EventKind::RunEnded { .. }
            )
        };
        let events = mem::take(&mut self.events).into_iter().filter(is_ending);
        events.filter_map(|event| self.project.masker.masked(event).ok())
    }
}
