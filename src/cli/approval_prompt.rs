//! Putting waiting tasks to the person at the terminal, while the run goes on.

use std::collections::HashMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::prompt::{ask, forget_typing};
use crate::engine::Project;
use crate::model::{Event, EventKind, TaskId, UserOrder, WaitReason};
use crate::view::{Console, ProgressDisplay, decision_page, patch_page};

/// One time that a task waits. An answer is to one such wait, and so to the work as it then was.
struct Wait {
    task: TaskId,
    since: Timestamp,
}

/// The waits that still stand. One leaves when it is answered, from this terminal or another.
#[derive(Clone, Default)]
struct Waiting(Arc<Mutex<HashMap<TaskId, Timestamp>>>);

impl Waiting {
    fn tasks(&self) -> MutexGuard<'_, HashMap<TaskId, Timestamp>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stands(&self, wait: &Wait) -> bool {
        self.tasks().get(&wait.task) == Some(&wait.since)
    }
}

pub struct ApprovalPrompt {
    waiting: Waiting,
    asker: Option<(Sender<Wait>, JoinHandle<()>)>,
}

impl ApprovalPrompt {
    pub fn start(
        project: &Arc<Project>,
        console: &Console,
        progress: &ProgressDisplay,
    ) -> (Self, UnboundedReceiver<UserOrder>) {
        let ((to_ask, queue), (orders, answers)) = (channel::<Wait>(), unbounded_channel());
        let waiting = Waiting::default();
        let asker = Asker {
            project: Arc::clone(project),
            console: console.clone(),
            waiting: waiting.clone(),
        };
        let progress = progress.clone();
        let thread = thread::spawn(move || {
            for wait in queue.into_iter().filter(|it| asker.waiting.stands(it)) {
                let order = progress.hold(|| asker.ask_about(&wait));
                if asker.waiting.stands(&wait) {
                    let _ = orders.send(order.unwrap_or(UserOrder::Defer { task: wait.task }));
                }
            }
        });
        (
            Self {
                waiting,
                asker: Some((to_ask, thread)),
            },
            answers,
        )
    }

    pub fn event(&self, event: &Event) {
        let (Some(task), Some((to_ask, _))) = (&event.task, &self.asker) else {
            return;
        };
        match event.kind {
            EventKind::Waiting { .. } => {
                let (task, since) = (task.clone(), event.time);
                self.waiting.tasks().insert(task.clone(), since);
                let _ = to_ask.send(Wait { task, since });
            }
            EventKind::Approved
            | EventKind::Rejected { .. }
            | EventKind::Steered { .. }
            | EventKind::Cancelled => {
                self.waiting.tasks().remove(task);
            }
            _ => {}
        }
    }
}

impl Drop for ApprovalPrompt {
    fn drop(&mut self) {
        self.waiting.tasks().clear();
        if let Some((to_ask, thread)) = self.asker.take() {
            drop(to_ask);
            let _ = thread.join();
        }
    }
}

struct Asker {
    project: Arc<Project>,
    console: Console,
    waiting: Waiting,
}

impl Asker {
    /// `None` leaves the task waiting.
    fn ask_about(&self, wait: &Wait) -> Option<UserOrder> {
        let id = &wait.task;
        let status = self.project.status().ok()?;
        let found = status.tasks.iter().find(|task| task.id == *id)?;
        let hold = found
            .record
            .hold
            .as_ref()
            .filter(|hold| !matches!(hold, WaitReason::Conflict { .. }))?;
        let ask = |question| ask(&self.console, question, || !self.waiting.stands(wait));
        let message = |question| ask(question).filter(|message| !message.is_empty());
        let task = id.clone();
        forget_typing();
        self.console.remark(&decision_page(found));
        if matches!(hold, WaitReason::Question { .. }) {
            return Some(UserOrder::Steer {
                task,
                message: message("Your answer, or nothing to leave it for later:")?,
            });
        }
        loop {
            match ask("[a]pprove, [r]eject, see the [d]iff, or decide [l]ater?")?
                .to_lowercase()
                .as_str()
            {
                "a" | "approve" | "y" | "yes" => return Some(UserOrder::Approve { task }),
                "r" | "reject" | "n" | "no" => {
                    return Some(UserOrder::Reject {
                        task,
                        message: message("What should change?")?,
                    });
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
