//! Asking the person at the terminal.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::termios::{QueueSelector, tcflush};

use super::Context;
use super::exit::CliError;
use crate::view::{Console, Page, Tone};

const POLL: Duration = Duration::from_millis(100);

/// A read cannot be called off, so one whose question was withdrawn serves the next.
static UNFINISHED_READ: Mutex<Option<Receiver<String>>> = Mutex::new(None);

fn unfinished_read() -> MutexGuard<'static, Option<Receiver<String>>> {
    (UNFINISHED_READ.lock()).unwrap_or_else(PoisonError::into_inner)
}

/// No more than a question needs: a program that reads the terminal is stopped in the background.
fn read_line() -> Receiver<String> {
    let (sender, receiver) = channel();
    thread::spawn(move || sender.send(io::stdin().lines().next()?.ok()?).ok());
    receiver
}

/// Drops the lines typed so far, which cannot be answers to a question that has yet to be asked.
pub fn forget_typing() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    unfinished_read().take_if(|read| read.try_recv() != Err(TryRecvError::Empty));
}

/// The answer, or `None` at the end of input or once `is_moot` says that none is needed.
pub fn ask(console: &Console, question: &str, is_moot: impl Fn() -> bool) -> Option<String> {
    let mut page = Page::default();
    console.remark(page.put(Tone::Strong, question).put(Tone::Plain, " "));
    let read = unfinished_read().take().unwrap_or_else(read_line);
    loop {
        match read.recv_timeout(POLL) {
            Ok(line) => return Some(line.trim().into()),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) if is_moot() => {
                *unfinished_read() = Some(read);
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
