//! Fetching what the dashboard's pane shows.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use super::DashboardInput;
use super::poller::Snapshot;
use crate::view::dashboard::{DashboardUpdate, Focus, Tab, diff_view, log_view};
use crate::view::{Page, Tone, task_page};

pub(super) fn start(sender: Sender<DashboardInput>) -> Sender<(Arc<Snapshot>, Focus)> {
    let (asker, asked) = channel::<(Arc<Snapshot>, Focus)>();
    thread::spawn(move || {
        while let Ok(first) = asked.recv() {
            // A held key passes over tasks faster than git can show them.
            let (snapshot, focus) = asked.try_iter().last().unwrap_or(first);
            let page = read(&snapshot, &focus);
            let _ = sender.send(DashboardInput::Update(DashboardUpdate::Pane(focus, page)));
        }
    });
    asker
}

fn read(snapshot: &Snapshot, focus: &Focus) -> Page {
    let (project, Some(task)) = (&snapshot.project, snapshot.task(&focus.task)) else {
        return Page::default();
    };
    match focus.tab {
        Tab::Log => log_view(&project.log_path(Some(&task.id))),
        Tab::Details => task_page(task),
        Tab::Diff => match project.diff_to_judge(task) {
            Ok(patch) => diff_view(&patch),
            Err(error) => Page::of(Tone::Bad, error),
        },
    }
}
