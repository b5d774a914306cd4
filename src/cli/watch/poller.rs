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

/// Waits before the next look. The longer one takes the longer that is, to leave the machine to the run.
pub(super) fn rest(last_look: Duration) {
    sleep(POLL.max(last_look * 2));
}

pub(super) fn start(
    args: WorkflowArgs,
    mut snapshot: Arc<Snapshot>,
    sender: Sender<DashboardInput>,
) {
    thread::spawn(move || {
        let (mut took, mut looked) = (Duration::ZERO, Instant::now());
        let mut last_error = None;
        loop {
            rest(took);
            if !snapshot.status.is_live
                && !snapshot.project.is_live()
                && looked.elapsed() < IDLE_POLL
            {
                continue;
            }
            let began = Instant::now();
            let (seen, error) = look(&args, &snapshot);
            if let Some(seen) = seen {
                snapshot = Arc::new(seen);
                let _ = sender.send(DashboardInput::Snapshot(
                    Arc::clone(&snapshot),
                    snapshot.board(),
                ));
            }
            if error != last_error {
                let notice = match &error {
                    Some(error) => {
                        DashboardUpdate::Notice(Tone::Bad, format!("Out of date: {error}"))
                    }
                    None => DashboardUpdate::Notice(Tone::Good, "Up to date again.".into()),
                };
                let _ = sender.send(DashboardInput::Update(notice));
                last_error = error;
            }
            (took, looked) = (began.elapsed(), Instant::now());
        }
    });
}

/// A run keeps the file and the values that it began with, so those are read again only between runs.
fn look(args: &WorkflowArgs, last: &Snapshot) -> (Option<Snapshot>, Option<String>) {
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
