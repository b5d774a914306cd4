//! Reports an agent's work: a transcript in the log, and events for the caller.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::AgentEvent;
use crate::process::Log;

const ACTIVITY_INTERVAL: Duration = Duration::from_millis(250);
const ACTIVITY_CHARS: usize = 120;
/// How much of a tool's output the transcript shows. The raw log has the rest.
const NOTE_LINES: usize = 12;
const NOTE_LINE_CHARS: usize = 300;

pub struct Transcript<'a> {
    log: &'a Log,
    root: String,
    on_event: &'a mut dyn FnMut(AgentEvent),
    /// The latest activity, if throttling has held it back.
    pending_activity: Option<String>,
    next_activity_at: Instant,
}

impl<'a> Transcript<'a> {
    pub fn new(log: &'a Log, root: &Path, on_event: &'a mut dyn FnMut(AgentEvent)) -> Self {
        Self {
            log,
            root: format!("{}/", root.display()),
            on_event,
            pending_activity: None,
            next_activity_at: Instant::now(),
        }
    }

    pub fn emit(&mut self, event: AgentEvent) {
        (self.on_event)(event);
    }

    pub fn message(&mut self, message: &str) -> io::Result<()> {
        self.set_activity(message);
        self.log.note(message)
    }

    pub fn tool_call(&mut self, call: &str) -> io::Result<()> {
        let call = self.log.masker().mask(call).replace(&self.root, "");
        self.set_activity(&call);
        self.log.note(&format!("> {call}"))
    }

    /// Writes the start of `text`, indented.
    pub fn note(&self, text: &str) -> io::Result<()> {
        // Masked first, since a secret that is cut or indented would no longer be recognised.
        let text = self.log.masker().mask(text.trim_end());
        let mut lines = text.lines();
        let mut shown = String::new();
        for line in lines.by_ref().take(NOTE_LINES) {
            shown += &format!("    {}\n", truncate(line, NOTE_LINE_CHARS));
        }
        match lines.count() {
            0 if shown.is_empty() => Ok(()),
            0 => self.log.note(&shown),
            more => self.log.note(&format!("{shown}    ({more} more lines)")),
        }
    }

    /// Reports the first line of `text` as the agent's activity, at most once per interval.
    pub fn set_activity(&mut self, text: &str) {
        let text = self.log.masker().mask(text);
        let line = text.trim_start().lines().next().unwrap_or_default();
        let plain = anstream::adapter::strip_str(line).to_string();
        let plain = truncate(plain.trim(), ACTIVITY_CHARS).replace(char::is_control, " ");
        if !plain.is_empty() {
            self.pending_activity = Some(plain);
        }
        if Instant::now() >= self.next_activity_at {
            self.flush_activity();
        }
    }

    /// Emits the pending activity once the interval has passed. Cancel safe.
    pub async fn flush_when_due(&mut self) {
        if self.pending_activity.is_none() {
            return std::future::pending().await;
        }
        sleep_until(self.next_activity_at).await;
        self.flush_activity();
    }

    fn flush_activity(&mut self) {
        if let Some(text) = self.pending_activity.take() {
            self.next_activity_at = Instant::now() + ACTIVITY_INTERVAL;
            self.emit(AgentEvent::Doing(text));
        }
    }
}

fn truncate(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
