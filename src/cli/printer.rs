//! Printing on a thread of its own, so that a reader who stalls does not stall the run.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{process, thread};

use super::Exit;

/// After an interrupt, fleet waits this long for a stalled reader of its output.
const STALL_LIMIT: Duration = Duration::from_secs(2);

pub struct Printer<T> {
    queue: Sender<T>,
    backlog: Backlog,
}

/// What a printer has yet to print. Nothing is sent on the channel, which closes when the thread ends.
pub struct Backlog(Receiver<()>);

impl<T: Send + 'static> Printer<T> {
    pub fn start(print_all: impl FnOnce(Receiver<T>) + Send + 'static) -> Self {
        let ((queue, items), (alive, ended)) = (channel(), channel());
        thread::spawn(move || {
            print_all(items);
            drop(alive);
        });
        Self {
            queue,
            backlog: Backlog(ended),
        }
    }

    pub fn print(&self, item: T) {
        let _ = self.queue.send(item);
    }

    pub fn close(self) -> Backlog {
        self.backlog
    }
}

impl Backlog {
    /// Waits until all is printed. An interrupted fleet exits if its reader takes too long.
    pub fn wait(self, is_interrupted: bool) {
        if !is_interrupted {
            let _ = self.0.recv();
        } else if self.0.recv_timeout(STALL_LIMIT) == Err(RecvTimeoutError::Timeout) {
            process::exit(Exit::Interrupted as i32);
        }
    }
}
