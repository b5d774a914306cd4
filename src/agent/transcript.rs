//! Tells of an agent's work: a transcript in the log, and updates for whoever launched it.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::AgentEvent;
use crate::process::Log;

const DOING_GAP: Duration = Duration::from_millis(250);
const DOING_CHARS: usize = 120;
/// How much of a tool's output the transcript shows. The raw log has the rest.
const NOTE_LINES: usize = 12;
const NOTE_LINE_CHARS: usize = 300;

pub struct Transcript<'a> {
    log: &'a Log,
    root: String,
    progress: &'a mut dyn FnMut(AgentEvent),
    /// What it is doing, if that has not been told yet.
    untold: Option<String>,
    quiet_until: Instant,
}

impl<'a> Transcript<'a> {
    pub fn new(
        log: &'a Log,
        root: &std::path::Path,
        progress: &'a mut dyn FnMut(AgentEvent),
    ) -> Self {
        Self {
            log,
            root: format!("{}/", root.display()),
            progress,
            untold: None,
            quiet_until: Instant::now(),
        }
    }

    pub fn update(&mut self, update: AgentEvent) {
        (self.progress)(update);
    }

    pub fn said(&mut self, message: &str) -> io::Result<()> {
        self.doing(message);
        self.log.note(message)
    }

    pub fn tool(&mut self, call: &str) -> io::Result<()> {
        let call = self.log.masker().mask(call).replace(&self.root, "");
        self.doing(&call);
        self.log.note(&format!("> {call}"))
    }

    /// Writes the start of `text`, indented.
    pub fn note(&self, text: &str) -> io::Result<()> {
        // Masked first, since a secret that is cut or indented would no longer be recognised.
        let text = self.log.masker().mask(text.trim_end());
        let mut lines = text.lines();
        let mut shown = String::new();
        for line in lines.by_ref().take(NOTE_LINES) {
            shown += &format!("    {}\n", clip(line, NOTE_LINE_CHARS));
        }
        match lines.count() {
            0 if shown.is_empty() => Ok(()),
            0 => self.log.note(&shown),
            more => self.log.note(&format!("{shown}    ({more} more lines)")),
        }
    }

    /// Tells the first line of `text` as what the agent is doing, now or when it is time.
    pub fn doing(&mut self, text: &str) {
        let text = self.log.masker().mask(text);
        let line = text.trim_start().lines().next().unwrap_or_default();
        let plain = anstream::adapter::strip_str(line).to_string();
        let plain = clip(plain.trim(), DOING_CHARS).replace(char::is_control, " ");
        if !plain.is_empty() {
            self.untold = Some(plain);
        }
        if Instant::now() >= self.quiet_until {
            self.tell();
        }
    }

    /// Waits until an activity that was held back can be told, and tells it. Cancel safe.
    pub async fn catch_up(&mut self) {
        if self.untold.is_none() {
            return std::future::pending().await;
        }
        sleep_until(self.quiet_until).await;
        self.tell();
    }

    fn tell(&mut self) {
        if let Some(text) = self.untold.take() {
            self.quiet_until = Instant::now() + DOING_GAP;
            self.update(AgentEvent::Doing(text));
        }
    }
}

fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
