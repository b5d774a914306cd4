//! Asking the person at the terminal.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, channel};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::termios::{QueueSelector, tcflush};

use super::{CliError, Context};
use crate::view::{Console, Page, Tone};

const POLL: Duration = Duration::from_millis(100);

/// A read of standard input cannot be cancelled, so the next question reuses an abandoned one.
static UNFINISHED_READ: Mutex<Option<Receiver<String>>> = Mutex::new(None);

/// Reads one line and no more, since a background process that reads the terminal is stopped.
fn read_line() -> Receiver<String> {
    let (sender, receiver) = channel();
    thread::spawn(move || sender.send(io::stdin().lines().next()?.ok()?).ok());
    receiver
}

/// Drops the lines typed so far, which cannot be answers to a question that has yet to be asked.
pub fn discard_typeahead() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    let mut unfinished = UNFINISHED_READ.lock();
    unfinished.take_if(|read| read.try_recv() != Err(TryRecvError::Empty));
}

/// The answer, or `None` at the end of input or once `is_withdrawn` says that none is needed.
pub fn ask(console: &Console, question: &str, is_withdrawn: impl Fn() -> bool) -> Option<String> {
    let mut page = Page::default();
    console.remark(page.put(Tone::Strong, question).put(Tone::Plain, " "));
    let read = UNFINISHED_READ.lock().take().unwrap_or_else(read_line);
    loop {
        match read.recv_timeout(POLL) {
            Ok(line) => return Some(line.trim().into()),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) if is_withdrawn() => {
                *UNFINISHED_READ.lock() = Some(read);
                break;
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    console.remark(Page::default().end());
    None
}

/// How a command that changes things gets its go-ahead.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Given,
    MustAsk,
}

impl Consent {
    pub fn new(context: &Context, yes: bool) -> Result<Self, CliError> {
        match (yes, context.console.is_interactive()) {
            (true, _) => Ok(Self::Given),
            (false, true) => Ok(Self::MustAsk),
            (false, false) => Err(CliError::new(
                "there is no terminal to ask on, so nothing was done",
                "pass `--yes` to go ahead",
            )),
        }
    }

    pub fn confirm(self, console: &Console, question: &str) -> bool {
        let is_yes = |answer: String| matches!(answer.to_lowercase().as_str(), "y" | "yes");
        self == Self::Given
            || ask(console, &format!("{question} [y/N]"), || false).is_some_and(is_yes)
    }
}
