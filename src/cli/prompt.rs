//! Asking the person at the terminal.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::Context;
use super::exit::Trouble;
use crate::view::{Console, Page, Tone};

const POLL: Duration = Duration::from_millis(100);

/// A read of standard input cannot be called off, so one thread does it for every question.
static LINES: LazyLock<Mutex<Receiver<String>>> = LazyLock::new(|| {
    let (sender, receiver) = channel();
    thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    Mutex::new(receiver)
});

/// Drops the lines typed so far, which cannot be answers to a question that has yet to be asked.
pub fn forget_typing() {
    let lines = LINES.lock().unwrap_or_else(PoisonError::into_inner);
    lines.try_iter().for_each(drop);
}

/// The answer, or `None` at the end of input or once `is_moot` says that none is needed.
pub fn ask(console: &Console, question: &str, is_moot: impl Fn() -> bool) -> Option<String> {
    let lines = LINES.lock().unwrap_or_else(PoisonError::into_inner);
    console.remark(
        Page::default()
            .put(Tone::Strong, question)
            .put(Tone::Plain, " "),
    );
    loop {
        match lines.recv_timeout(POLL) {
            Ok(line) => return Some(line.trim().into()),
            Err(RecvTimeoutError::Timeout) if !is_moot() => {}
            Err(_) => {
                console.remark(Page::default().end());
                return None;
            }
        }
    }
}

/// How a command that changes things gets its go-ahead.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Given,
    MustAsk,
}

impl Consent {
    pub fn new(context: &Context, yes: bool) -> Result<Self, Trouble> {
        match (yes, context.console.is_interactive()) {
            (true, _) => Ok(Self::Given),
            (false, true) => Ok(Self::MustAsk),
            (false, false) => Err(Trouble::new(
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
