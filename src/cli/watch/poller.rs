//! Keeping the dashboard's status fresh.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::DashboardInput;
use crate::engine::{Project, RememberedArgs, Result, Status, TaskStatus, WorkflowArgs};
use crate::model::TaskId;
use crate::view::Tone;
use crate::view::dashboard::{Board, DashboardUpdate};

const POLL: Duration = Duration::from_millis(400);
/// Between runs only orders, merges and edits change anything.
const IDLE_POLL: Duration = Duration::from_secs(2);

pub(super) struct Snapshot {
    pub project: Arc<Project>,
    pub status: Status,
}

impl Snapshot {
    pub fn of(project: Arc<Project>) -> Result<Self> {
        let status = project.status()?;
        Ok(Self { project, status })
    }

    pub fn board(&self) -> Board {
        Board::of(&self.project, &self.status)
    }

    pub fn task(&self, id: &TaskId) -> Option<&TaskStatus> {
        self.status.tasks.iter().find(|task| task.id == *id)
    }
}

/// Waits before the next poll: longer after a slow one, to leave the machine to the run.
pub(super) fn back_off(last_poll: Duration) {
    sleep(POLL.max(last_poll * 2));
}

pub(super) fn start(args: WorkflowArgs, mut last: Arc<Snapshot>, sender: Sender<DashboardInput>) {
    thread::spawn(move || {
        let (mut took, mut polled) = (Duration::ZERO, Instant::now());
        let mut last_error = None;
        loop {
            back_off(took);
            if !last.status.is_live && !last.project.is_live() && polled.elapsed() < IDLE_POLL {
                continue;
            }
            let began = Instant::now();
            let (snapshot, error) = poll(&args, &last);
            if let Some(snapshot) = snapshot {
                last = Arc::new(snapshot);
                let _ = sender.send(DashboardInput::Snapshot(Arc::clone(&last), last.board()));
            }
            if error != last_error {
                let (tone, text) = match &error {
                    Some(error) => (Tone::Bad, format!("Out of date: {error}")),
                    None => (Tone::Good, "Up to date again.".into()),
                };
                let _ = sender.send(DashboardInput::Update(DashboardUpdate::Notice(tone, text)));
                last_error = error;
            }
            (took, polled) = (began.elapsed(), Instant::now());
        }
    });
}

/// A run keeps the file and the values that it began with, so those are read again only between runs.
fn poll(args: &WorkflowArgs, last: &Snapshot) -> (Option<Snapshot>, Option<String>) {
    let run_count = last.project.runs().map_or(0, |runs| runs.len());
    let is_same_run = last.status.is_live && run_count == last.status.runs.len();
    let opened = (!is_same_run).then(|| Project::open(args, RememberedArgs::LastRun));
    let (project, last_error) = match opened {
        Some(Ok(project)) => (Arc::new(project), None),
        unopened => (Arc::clone(&last.project), unopened.and_then(Result::err)),
    };
    match Snapshot::of(project) {
        Ok(snapshot) => (Some(snapshot), last_error.map(|error| error.to_string())),
        Err(error) => (None, Some(error.to_string())),
    }
}
