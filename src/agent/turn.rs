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

use super::conversation::{Conversation, steering_prompt};
use super::dialect::{Dialect, DialectAction, DialectActions, ProcessExit, TurnCommand};
use super::lines::{Lines, OutputLine};
use super::{TurnOutcome, regex};
use crate::process::{Alarm, Child, Control, Controls, LogStream, Output, Tail, Watch};

/// A longer event is logged and not read. Only an echoed prompt or a tool's output gets so big.
const EVENT_BYTES: usize = 4 << 20;
const STDERR_LINE_BYTES: usize = 16 << 10;
/// How long an interrupted agent has to report its usage while a person waits.
const SHORT_GRACE: Duration = Duration::from_millis(600);
/// How long an agent has to exit when nobody waits.
const LONG_GRACE: Duration = Duration::from_secs(5);

/// Why a process ended.
#[derive(Debug, PartialEq)]
pub enum TurnEnd {
    Ended(TurnOutcome),
    /// The process was stopped for steering that it could not take while running.
    Steered,
}

pub struct TurnSummary {
    pub end: TurnEnd,
    /// The CLI opened a session. If a resume did not, the session is lost.
    pub session_opened: bool,
    /// The CLI's session has the prompt, so a resume need not send it again.
    pub prompt_saved: bool,
}

pub struct Turn<'c, 'a> {
    conversation: &'c mut Conversation<'a>,
    dialect: Box<dyn Dialect>,
    actions: DialectActions,
    /// Logs stdout lines that are not events, and messages that arrive in chunks.
    text_log: LogStream,
    raw_log: LogStream,
    stderr: LogStream,
    session: Option<String>,
    /// The model has written or called a tool, so the prompt has reached it.
    has_responded: bool,
    /// The model's latest output was a message chunk.
    mid_message: bool,
    /// Queue indexes of steering that the dialect has sent and the model has not yet received.
    in_flight: VecDeque<usize>,
    end: Option<TurnEnd>,
    /// When to signal the process if it has not exited.
    signal_at: Option<Instant>,
}

impl<'c, 'a> Turn<'c, 'a> {
    pub async fn run(
        conversation: &'c mut Conversation<'a>,
        program: &Path,
        command: TurnCommand,
        controls: &mut Controls,
    ) -> io::Result<TurnSummary> {
        let launch = conversation.launch;
        for (path, content) in &command.files {
            std::fs::write(path, content)?;
        }
        let mut child =
            (launch.supervisor).spawn(program, &command.args, launch.dir, &command.env)?;
        let mut turn = Self {
            conversation,
            dialect: command.dialect,
            actions: command.initial_actions,
            text_log: launch.log.stream(),
            raw_log: launch.log.raw().stream(),
            stderr: launch.log.stream(),
            session: None,
            has_responded: false,
            mid_message: false,
            in_flight: VecDeque::new(),
            end: None,
            signal_at: None,
        };
        let watch = Watch::new(controls, launch.deadline, launch.stall);
        let status = turn.run_to_exit(&mut child, watch).await?;
        turn.finish(&mut child, status)
    }

    async fn run_to_exit(
        &mut self,
        child: &mut Child,
        mut watch: Watch<'_>,
    ) -> io::Result<ExitStatus> {
        let (mut events, mut errors) = (Lines::new(EVENT_BYTES), Lines::new(STDERR_LINE_BYTES));
        let status = loop {
            self.apply_actions(child)?;
            if self.end.is_some() {
                watch.disarm();
            }
            let signal_at = self.signal_at;
            tokio::select! {
                output = child.next() => {
                    watch.heard();
                    match output? {
                        Output::Stdout(bytes) if self.dialect.is_plain_text() => {
                            self.conversation.message.push(bytes);
                            self.write_text(bytes)?;
                        }
                        Output::Stdout(bytes) => events.push(bytes, |line| self.read_stdout_line(line))?,
                        Output::Stderr(bytes) => self.read_stderr(bytes, &mut errors)?,
                        Output::Exited(status) => break status,
                    }
                }
                alarm = watch.alarm() => self.on_alarm(alarm)?,
                () = self.conversation.transcript.flush_when_due() => {}
                () = async { sleep_until(signal_at.unwrap_or_else(Instant::now)).await },
                    if signal_at.is_some() =>
                {
                    self.signal_at = None;
                    child.stop();
                }
            }
        };
        events
            .rest()
            .map_or(Ok(()), |line| self.read_stdout_line(line))?;
        Ok(status)
    }

    fn finish(mut self, child: &mut Child, status: ExitStatus) -> io::Result<TurnSummary> {
        let stderr = &self.stderr.finish()?;
        let by_exit = (self.dialect).on_exit(&ProcessExit { status, stderr }, &mut self.actions);
        self.apply_actions(child)?;
        self.end_message()?;
        self.text_log.finish()?;
        self.raw_log.finish()?;
        let end = self.end.take().unwrap_or(TurnEnd::Ended(by_exit));
        let answered = end == TurnEnd::Ended(TurnOutcome::Answered);
        if answered && let Some(id) = &self.session {
            self.conversation.save_session(id);
        }
        Ok(TurnSummary {
            end,
            session_opened: self.session.is_some(),
            prompt_saved: answered || self.is_prompt_saved(),
        })
    }

    fn is_prompt_saved(&self) -> bool {
        self.has_responded && self.session.is_some() && self.dialect.keeps_unfinished_turns()
    }

    fn read_stdout_line(&mut self, line: OutputLine<'_>) -> io::Result<()> {
        match line {
            OutputLine::Overlong(part) => self.raw_log.write(part),
            OutputLine::Whole(line) => match parse_event(line) {
                None => self.text_log.write(line),
                Some(event) => {
                    self.dialect.on_event(&event, &mut self.actions);
                    if self.dialect.is_fragment(&event) {
                        return Ok(());
                    }
                    self.raw_log.write(line)
                }
            },
        }
    }

    fn read_stderr(&mut self, bytes: &[u8], lines: &mut Lines) -> io::Result<()> {
        self.stderr.write(bytes)?;
        if self.dialect.is_plain_text() {
            self.conversation
                .transcript
                .set_activity(&self.stderr.last_line());
            return Ok(());
        }
        lines.push(bytes, |line| {
            if let OutputLine::Whole(line) = line {
                (self.dialect).on_stderr(&String::from_utf8_lossy(line), &mut self.actions);
            }
            Ok(())
        })
    }

    fn write_text(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.text_log.write(bytes)?;
        self.conversation
            .transcript
            .set_activity(&self.text_log.last_line());
        Ok(())
    }

    fn on_alarm(&mut self, alarm: Alarm) -> io::Result<()> {
        match alarm {
            Alarm::TimedOut => self.end_early(TurnEnd::Ended(TurnOutcome::TimedOut), LONG_GRACE),
            Alarm::Stalled => self.end_early(TurnEnd::Ended(TurnOutcome::Stalled), LONG_GRACE),
            Alarm::Control(Control::Stop) => self.stop(SHORT_GRACE),
            Alarm::Control(Control::WindDown) => self.conversation.winding_down = true,
            Alarm::Control(Control::Steer(message)) => {
                let is_live = self.end.is_none()
                    && self
                        .dialect
                        .steer(&steering_prompt(&message), &mut self.actions);
                let index = self.conversation.add_steering(&message)?;
                if is_live {
                    self.in_flight.push_back(index);
                    self.conversation.announce_steering();
                } else {
                    self.end_early(TurnEnd::Steered, SHORT_GRACE);
                }
            }
        }
        Ok(())
    }

    fn stop(&mut self, grace: Duration) {
        self.conversation.stopped = true;
        self.end_early(TurnEnd::Ended(TurnOutcome::Stopped), grace);
    }

    /// Ends the process, by an interrupt if the dialect has one. The first reason given is kept.
    fn end_early(&mut self, end: TurnEnd, grace: Duration) {
        let will_exit = self.end.is_some() || self.dialect.interrupt(&mut self.actions);
        self.end.get_or_insert(end);
        self.signal_within(if will_exit { grace } else { Duration::ZERO });
    }

    fn signal_within(&mut self, grace: Duration) {
        let time = Instant::now() + grace;
        self.signal_at = Some(self.signal_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn apply_actions(&mut self, child: &mut Child) -> io::Result<()> {
        while !self.actions.is_empty() {
            for action in std::mem::take(&mut self.actions) {
                self.apply(action, child)?;
            }
        }
        // The session is saved only once the model responds: a CLI stopped earlier may resume
        // without the prompt.
        if self.is_prompt_saved()
            && let Some(id) = &self.session
        {
            self.conversation.save_session(id);
        }
        Ok(())
    }

    fn apply(&mut self, action: DialectAction, child: &mut Child) -> io::Result<()> {
        match action {
            DialectAction::Send(text) => child.send(text.as_bytes()),
            DialectAction::CloseInput => child.close_stdin(),
            DialectAction::Session(id) => self.session = Some(id).filter(|id| !id.is_empty()),
            DialectAction::Message(message) if message.trim().is_empty() => {}
            DialectAction::Message(message) => {
                self.has_responded = true;
                self.conversation.message = Tail::default();
                self.conversation.message.push(message.as_bytes());
                self.conversation.transcript.message(&message)?;
            }
            DialectAction::MessageChunk(piece) => {
                self.has_responded = true;
                if !std::mem::replace(&mut self.mid_message, true) {
                    self.conversation.message = Tail::default();
                }
                self.conversation.message.push(piece.as_bytes());
                self.write_text(piece.as_bytes())?;
            }
            DialectAction::Call(call) => {
                self.has_responded = true;
                self.end_message()?;
                self.conversation.transcript.tool_call(&call.to_string())?;
                if self.conversation.winding_down {
                    self.stop(LONG_GRACE);
                }
            }
            DialectAction::Note(text) => {
                self.end_message()?;
                self.conversation.transcript.note(&text)?;
            }
            DialectAction::Denied(denial) => self.conversation.record_denial(&denial)?,
            DialectAction::Question(question) => {
                let line = format!("\n\nQUESTION: {}", question.replace('\n', " "));
                self.conversation.message.push(line.as_bytes());
                self.conversation.transcript.message(line.trim_start())?;
                self.end_early(TurnEnd::Ended(TurnOutcome::Answered), LONG_GRACE);
            }
            DialectAction::Usage(usage) => self.conversation.report_usage(usage),
            DialectAction::TotalUsage(total) => self.conversation.report_total(total),
            DialectAction::SteeringDelivered => {
                self.end_message()?;
                if let Some(index) = self.in_flight.pop_front() {
                    self.conversation.mark_delivered(index);
                }
            }
            DialectAction::Ended(outcome) => {
                child.close_stdin();
                self.end.get_or_insert(TurnEnd::Ended(outcome));
                self.signal_within(LONG_GRACE);
            }
            DialectAction::Abort(outcome) => self.end_early(TurnEnd::Ended(outcome), LONG_GRACE),
        }
        Ok(())
    }

    /// Ends a chunked message, so that the next chunk starts a new one.
    fn end_message(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.mid_message) {
            self.text_log.write(b"\n")?;
        }
        Ok(())
    }
}

pub(super) fn parse_event(line: &[u8]) -> Option<Value> {
    static SURROGATE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\\u[dD][89a-fA-F][[:xdigit:]]{2}"));
    if !line.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let line = String::from_utf8_lossy(line);
    // JavaScript writes half of a surrogate pair where it has cut a string short.
    let repaired = || serde_json::from_str(&SURROGATE.replace_all(&line, r"\ufffd")).ok();
    serde_json::from_str(&line).ok().or_else(repaired)
}
