//! Asking the person at the terminal about waiting tasks, while the run goes on.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::prompt::{ask, discard_typeahead};
use crate::engine::{Project, RunHandle};
use crate::model::{Event, EventKind, TaskId, UserOrder, WaitReason};
use crate::view::{Console, ProgressDisplay, decision_page, patch_page};

/// One wait of a task. An answer holds only for this wait, since the work may differ at the next.
struct Wait {
    task: TaskId,
    since: Timestamp,
}

/// The waits that have not been answered, from this terminal or another.
#[derive(Clone, Default)]
struct OpenWaits(Arc<Mutex<HashMap<TaskId, Timestamp>>>);

impl OpenWaits {
    fn contains(&self, wait: &Wait) -> bool {
        self.0.lock().get(&wait.task) == Some(&wait.since)
    }
}

pub struct ApprovalPrompt {
    waiting: OpenWaits,
    to_ask: Sender<Wait>,
    thread: JoinHandle<()>,
}

impl ApprovalPrompt {
    pub fn start(
        project: &Arc<Project>,
        console: &Console,
        progress: &ProgressDisplay,
        run: RunHandle,
    ) -> Self {
        let (to_ask, queue) = channel::<Wait>();
        let waiting = OpenWaits::default();
        let asker = Asker {
            project: Arc::clone(project),
            console: console.clone(),
            waiting: waiting.clone(),
        };
        let progress = progress.clone();
        let thread = thread::spawn(move || {
            for wait in queue.into_iter().filter(|it| asker.waiting.contains(it)) {
                let order = progress.hold(|| asker.ask_about(&wait));
                if asker.waiting.contains(&wait) {
                    run.order(order.unwrap_or(UserOrder::Defer { task: wait.task }));
                }
            }
        });
        Self {
            waiting,
            to_ask,
            thread,
        }
    }

    pub fn event(&self, event: &Event) {
        let Some(task) = &event.task else { return };
        match event.kind {
            EventKind::Waiting { .. } => {
                let (task, since) = (task.clone(), event.time);
                self.waiting.0.lock().insert(task.clone(), since);
                let _ = self.to_ask.send(Wait { task, since });
            }
            EventKind::Approved
            | EventKind::Rejected { .. }
            | EventKind::Steered { .. }
            | EventKind::Cancelled => {
                self.waiting.0.lock().remove(task);
            }
            _ => {}
        }
    }
    /// Withdraws the open questions, and waits for the thread that asks them.
    pub fn finish(self) {
        self.waiting.0.lock().clear();
        drop(self.to_ask);
        let _ = self.thread.join();
    }
}

struct Asker {
    project: Arc<Project>,
    console: Console,
    waiting: OpenWaits,
}

impl Asker {
    /// `None` leaves the task waiting.
    fn ask_about(&self, wait: &Wait) -> Option<UserOrder> {
        let task = wait.task.clone();
        let status = self.project.status().ok()?;
        let found = status.tasks.iter().find(|it| it.id == task)?;
        let is_question = match found.record.wait_reason()? {
            WaitReason::Conflict { .. } => return None,
            reason => matches!(reason, WaitReason::Question { .. }),
        };
        let ask = |question| ask(&self.console, question, || !self.waiting.contains(wait));
        let message = |question| ask(question).filter(|message| !message.is_empty());
        discard_typeahead();
        self.console.remark(&decision_page(found));
        if is_question {
            let message = message("Your answer, or nothing to leave it for later:")?;
            return Some(UserOrder::Steer { task, message });
        }
        loop {
            let answer = ask("[a]pprove, [r]eject, see the [d]iff, or decide [l]ater?")?;
            match answer.to_lowercase().as_str() {
                "a" | "approve" | "y" | "yes" => return Some(UserOrder::Approve { task }),
                "r" | "reject" | "n" | "no" => {
                    let message = message("What should change?")?;
                    return Some(UserOrder::Reject { task, message });
                }
                "l" | "later" => return None,
                "d" | "diff" => match self.project.diff_to_judge(found) {
                    Ok(patch) => self.console.remark(&patch_page(&patch)),
                    Err(error) => self.console.error(&error),
                },
                _ => {}
            }
        }
    }
}
