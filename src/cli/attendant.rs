//! Putting waiting tasks to the person at the terminal, while the run goes on.

use std::collections::HashSet;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::prompt::ask;
use crate::engine::Project;
use crate::model::{Event, EventKind, Hold, Order, TaskId};
use crate::view::{Console, Progress, decision_page, patch_page};

/// The tasks that still wait. One leaves when it is answered, from this terminal or another.
#[derive(Clone, Default)]
struct Waiting(Arc<Mutex<HashSet<TaskId>>>);

impl Waiting {
    fn tasks(&self) -> MutexGuard<'_, HashSet<TaskId>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Attendant {
    waiting: Waiting,
    asker: Option<(Sender<TaskId>, JoinHandle<()>)>,
}

impl Attendant {
    pub fn start(
        project: &Arc<Project>,
        console: &Console,
        progress: &Progress,
    ) -> (Self, UnboundedReceiver<Order>) {
        let ((to_ask, queue), (orders, answers)) = (channel::<TaskId>(), unbounded_channel());
        let waiting = Waiting::default();
        let asker = Asker {
            project: Arc::clone(project),
            console: console.clone(),
            waiting: waiting.clone(),
        };
        let progress = progress.clone();
        let thread = thread::spawn(move || {
            for task in queue
                .into_iter()
                .filter(|task| asker.waiting.tasks().contains(task))
            {
                let order = progress.hold(|| asker.ask_about(&task));
                let _ = orders.send(order.unwrap_or(Order::Defer { task }));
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
                self.waiting.tasks().insert(task.clone());
                let _ = to_ask.send(task.clone());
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

impl Drop for Attendant {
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
    fn ask_about(&self, id: &TaskId) -> Option<Order> {
        let status = self.project.status().ok()?;
        let found = status.tasks.iter().find(|task| task.id == *id)?;
        let hold = found
            .record
            .hold
            .as_ref()
            .filter(|hold| !matches!(hold, Hold::Conflict { .. }))?;
        let ask = |question| {
            ask(&self.console, question, || {
                !self.waiting.tasks().contains(id)
            })
        };
        let message = |question| ask(question).filter(|message| !message.is_empty());
        let task = id.clone();
        self.console.remark(&decision_page(found));
        if matches!(hold, Hold::Question { .. }) {
            return Some(Order::Steer {
                task,
                message: message("Your answer, or nothing to leave it for later:")?,
            });
        }
        loop {
            match ask("[a]pprove, [r]eject, see the [d]iff, or decide [l]ater?")?
                .to_lowercase()
                .as_str()
            {
                "a" | "approve" | "y" | "yes" => return Some(Order::Approve { task }),
                "r" | "reject" | "n" | "no" => {
                    return Some(Order::Reject {
                        task,
                        message: message("What should change?")?,
                    });
                }
                "l" | "later" => return None,
                "d" | "diff" => {
                    let is_of_all = self.project.graph[found.group].is_final_review();
                    match if is_of_all {
                        self.project.whole_diff()
                    } else {
                        self.project.task_diff(found)
                    } {
                        Ok(patch) => self.console.remark(&patch_page(&patch)),
                        Err(error) => self.console.error(&error),
                    }
                }
                _ => {}
            }
        }
    }
}
