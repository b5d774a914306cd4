//! Runs one process of an agent.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::TurnOutcome;
use super::conversation::{Conversation, framed};
use super::dialect::{Dialect, DialectAction, DialectActions, ProcessExit, Stdout, TurnCommand};
use super::lines::{Lines, OutputLine};
use crate::process::{Alarm, Child, Control, Controls, LogStream, Output, Tail, Watch};

/// A longer event is logged and not read. Only an echo of the prompt or a tool's output gets so big.
const EVENT_BYTES: usize = 4 << 20;
const STDERR_LINE_BYTES: usize = 16 << 10;
/// How long an interrupted agent has to report its usage while a person waits.
const HURRIED: Duration = Duration::from_millis(600);
/// How long an agent has to exit when nobody waits.
const UNHURRIED: Duration = Duration::from_secs(5);

/// Why a process ended.
#[derive(Debug, PartialEq)]
pub enum TurnEnd {
    Ended(TurnOutcome),
    /// It was stopped to be given a message that it could not take while running.
    ForMessage,
}

pub struct TurnSummary {
    pub close: TurnEnd,
    /// The CLI opened a conversation. If a resumed one did not, the session is lost.
    pub opened: bool,
    /// The conversation holds the prompt.
    pub kept: bool,
}

pub struct Turn<'c, 'a> {
    conversation: &'c mut Conversation<'a>,
    dialect: Box<dyn Dialect>,
    effects: DialectActions,
    /// Its stdout that is not events, and its messages that come in pieces.
    words: LogStream,
    raw: LogStream,
    stderr: LogStream,
    session: Option<String>,
    /// The model has done something, so the prompt has reached it.
    answering: bool,
    /// The last thing that it did was to write a piece of a message.
    mid_message: bool,
    /// Messages given to the dialect that the model has not taken yet, by their place.
    in_flight: VecDeque<usize>,
    close: Option<TurnEnd>,
    /// When to stop waiting for it to exit.
    signal_at: Option<Instant>,
}

impl<'c, 'a> Turn<'c, 'a> {
    pub async fn run(
        conversation: &'c mut Conversation<'a>,
        program: &Path,
        start: TurnCommand,
        controls: &mut Controls,
    ) -> io::Result<TurnSummary> {
        let launch = conversation.launch;
        for (path, content) in &start.files {
            std::fs::write(path, content)?;
        }
        let mut child = (launch.supervisor).spawn(program, &start.args, launch.dir, &start.env)?;
        let mut turn = Self {
            conversation,
            dialect: start.dialect,
            effects: start.opening,
            words: launch.log.stream(),
            raw: launch.log.sibling("jsonl").stream(),
            stderr: launch.log.stream(),
            session: None,
            answering: false,
            mid_message: false,
            in_flight: VecDeque::new(),
            close: None,
            signal_at: None,
        };
        let watch = Watch::new(controls, launch.deadline, launch.stall);
        let status = turn.follow(&mut child, watch).await?;
        turn.finish(&mut child, status)
    }

    async fn follow(&mut self, child: &mut Child, mut watch: Watch<'_>) -> io::Result<ExitStatus> {
        let (mut events, mut errors) = (Lines::new(EVENT_BYTES), Lines::new(STDERR_LINE_BYTES));
        let status = loop {
            self.carry_out(child)?;
            if self.close.is_some() {
                watch.disarm();
            }
            let signal_at = self.signal_at;
            tokio::select! {
                output = child.next() => {
                    watch.heard();
                    match output? {
                        Output::Stdout(bytes) if self.dialect.stdout() == Stdout::Answer => {
                            self.conversation.message.push(bytes);
                            self.write_words(bytes)?;
                        }
                        Output::Stdout(bytes) => events.push(bytes, |line| self.read(line))?,
                        Output::Stderr(bytes) => self.read_stderr(bytes, &mut errors)?,
                        Output::Exited(status) => break status,
                    }
                }
                alarm = watch.alarm() => self.on_alarm(alarm)?,
                () = self.conversation.reporter.catch_up() => {}
                () = async { sleep_until(signal_at.unwrap_or_else(Instant::now)).await },
                    if signal_at.is_some() =>
                {
                    self.signal_at = None;
                    child.stop();
                }
            }
        };
        events.rest().map_or(Ok(()), |line| self.read(line))?;
        Ok(status)
    }

    fn finish(mut self, child: &mut Child, status: ExitStatus) -> io::Result<TurnSummary> {
        let stderr = &self.stderr.finish()?;
        let by_exit = (self.dialect).exited(&ProcessExit { status, stderr }, &mut self.effects);
        self.carry_out(child)?;
        self.end_message()?;
        self.words.finish()?;
        self.raw.finish()?;
        let close = self.close.take().unwrap_or(TurnEnd::Ended(by_exit));
        let answered = close == TurnEnd::Ended(TurnOutcome::Answered);
        if answered && let Some(id) = &self.session {
            self.conversation.resumable(id);
        }
        Ok(TurnSummary {
            close,
            opened: self.session.is_some(),
            kept: answered || self.is_kept(),
        })
    }

    fn is_kept(&self) -> bool {
        self.answering && self.session.is_some() && self.dialect.keeps_unfinished_turns()
    }

    fn read(&mut self, line: OutputLine<'_>) -> io::Result<()> {
        match line {
            OutputLine::Overlong(part) => self.raw.write(part),
            OutputLine::Whole(line) => match parse_event(line) {
                None => self.words.write(line),
                Some(event) => {
                    self.dialect.event(&event, &mut self.effects);
                    if self.dialect.is_fragment(&event) {
                        return Ok(());
                    }
                    self.raw.write(line)
                }
            },
        }
    }

    fn read_stderr(&mut self, bytes: &[u8], lines: &mut Lines) -> io::Result<()> {
        self.stderr.write(bytes)?;
        if self.dialect.stdout() == Stdout::Answer {
            self.conversation.reporter.doing(&self.stderr.last_line());
            return Ok(());
        }
        lines.push(bytes, |line| {
            if let OutputLine::Whole(line) = line {
                (self.dialect).stderr_line(&String::from_utf8_lossy(line), &mut self.effects);
            }
            Ok(())
        })
    }

    fn write_words(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.words.write(bytes)?;
        self.conversation.reporter.doing(&self.words.last_line());
        Ok(())
    }

    fn on_alarm(&mut self, alarm: Alarm) -> io::Result<()> {
        match alarm {
            Alarm::TimedOut => self.cut_short(TurnEnd::Ended(TurnOutcome::TimedOut), UNHURRIED),
            Alarm::Stalled => self.cut_short(TurnEnd::Ended(TurnOutcome::Stalled), UNHURRIED),
            Alarm::Control(Control::Stop) => self.stop(HURRIED),
            Alarm::Control(Control::WindDown) => self.conversation.winding_down = true,
            Alarm::Control(Control::Steer(message)) => {
                let is_live = self.close.is_none()
                    && self.dialect.steer(&framed(&message), &mut self.effects);
                let place = self.conversation.add_steering(&message)?;
                if is_live {
                    self.in_flight.push_back(place);
                    self.conversation.hand_over();
                } else {
                    self.cut_short(TurnEnd::ForMessage, HURRIED);
                }
            }
        }
        Ok(())
    }

    fn stop(&mut self, patience: Duration) {
        self.conversation.stopped = true;
        self.cut_short(TurnEnd::Ended(TurnOutcome::Stopped), patience);
    }

    /// Ends the process, gently if its dialect has a way. The first reason given stands.
    fn cut_short(&mut self, close: TurnEnd, patience: Duration) {
        let is_leaving = self.close.is_some() || self.dialect.interrupt(&mut self.effects);
        self.close.get_or_insert(close);
        self.signal_within(if is_leaving { patience } else { Duration::ZERO });
    }

    fn signal_within(&mut self, patience: Duration) {
        let time = Instant::now() + patience;
        self.signal_at = Some(self.signal_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn carry_out(&mut self, child: &mut Child) -> io::Result<()> {
        while !self.effects.is_empty() {
            for effect in std::mem::take(&mut self.effects) {
                self.apply(effect, child)?;
            }
        }
        // Not sooner: a CLI stopped before the model answers may resume without the prompt.
        if self.is_kept()
            && let Some(id) = &self.session
        {
            self.conversation.resumable(id);
        }
        Ok(())
    }

    fn apply(&mut self, effect: DialectAction, child: &mut Child) -> io::Result<()> {
        match effect {
            DialectAction::Send(text) => child.send(text.as_bytes()),
            DialectAction::CloseInput => child.close_stdin(),
            DialectAction::Session(id) => self.session = Some(id).filter(|id| !id.is_empty()),
            DialectAction::Said(message) if message.trim().is_empty() => {}
            DialectAction::Said(message) => {
                self.answering = true;
                self.conversation.message = Tail::default();
                self.conversation.message.push(message.as_bytes());
                self.conversation.reporter.said(&message)?;
            }
            DialectAction::Saying(piece) => {
                self.answering = true;
                if !std::mem::replace(&mut self.mid_message, true) {
                    self.conversation.message = Tail::default();
                }
                self.conversation.message.push(piece.as_bytes());
                self.write_words(piece.as_bytes())?;
            }
            DialectAction::Tool(call) => {
                self.answering = true;
                self.end_message()?;
                self.conversation.reporter.tool(&call)?;
                if self.conversation.winding_down {
                    self.stop(UNHURRIED);
                }
            }
            DialectAction::Note(text) => {
                self.end_message()?;
                self.conversation.reporter.note(&text)?;
            }
            DialectAction::Denied(denial) => self.conversation.deny(&denial)?,
            DialectAction::Asked(question) => {
                let line = format!("\n\nQUESTION: {}", question.replace('\n', " "));
                self.conversation.message.push(line.as_bytes());
                self.conversation.reporter.said(line.trim_start())?;
                self.cut_short(TurnEnd::Ended(TurnOutcome::Answered), UNHURRIED);
            }
            DialectAction::Spent(usage) => self.conversation.spend(usage),
            DialectAction::Total(total) => self.conversation.reach_total(total),
            DialectAction::Took => {
                self.end_message()?;
                if let Some(place) = self.in_flight.pop_front() {
                    self.conversation.taken(place);
                }
            }
            DialectAction::Ended(ending) => {
                child.close_stdin();
                self.close.get_or_insert(TurnEnd::Ended(ending));
                self.signal_within(UNHURRIED);
            }
            DialectAction::GaveUp(ending) => self.cut_short(TurnEnd::Ended(ending), UNHURRIED),
        }
        Ok(())
    }

    /// The model has moved on, so any further piece starts a new message.
    fn end_message(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.mid_message) {
            self.words.write(b"\n")?;
        }
        Ok(())
    }
}

pub(super) fn parse_event(line: &[u8]) -> Option<Value> {
    static SURROGATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\u[dD][89a-fA-F][[:xdigit:]]{2}").expect("a test uses the pattern")
    });
    if !line.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let line = String::from_utf8_lossy(line);
    // JavaScript writes half of a surrogate pair where it has cut a string short.
    let mended = || serde_json::from_str(&SURROGATE.replace_all(&line, r"\ufffd")).ok();
    serde_json::from_str(&line).ok().or_else(mended)
}
