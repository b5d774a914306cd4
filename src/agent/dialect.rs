//! The interface between one kind of agent and the code that runs its process.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use serde_json::Value;

use super::TurnOutcome;
use super::access::{Access, ToolCall};
use crate::model::Usage;
use crate::process::Env;

/// The inputs from which a dialect builds the command for one turn.
#[derive(Clone, Copy)]
pub struct TurnRequest<'a> {
    pub prompt: &'a str,
    pub model: Option<&'a str>,
    pub profile: Option<&'a str>,
    /// The user's own arguments.
    pub args: &'a [String],
    pub access: &'a Access,
    /// The id of the session to resume.
    pub resume: Option<&'a str>,
    /// An id for a new session, for CLIs that report their own too late.
    pub new_id: &'a str,
    pub root: &'a Path,
    pub dir: &'a Path,
    pub scratch: &'a Path,
    pub env: &'a Env,
}

impl TurnRequest<'_> {
    pub fn var(&self, name: &str) -> Option<String> {
        let value = self.env.get(name)?.into_string().ok()?;
        (!value.is_empty()).then_some(value)
    }

    /// The worktree, if the agent works in a folder below it.
    pub fn outer_root(&self) -> Option<&Path> {
        (self.root != self.dir).then_some(self.root)
    }

    /// The user's OpenTelemetry collector, if this task is being traced.
    pub fn collector(&self) -> Option<String> {
        // An inherited `TRACEPARENT` does not mean that fleet was asked to trace.
        self.env.sets("TRACEPARENT").then_some(())?;
        let base = self.var("OTEL_EXPORTER_OTLP_ENDPOINT").or_else(|| {
            let traces = self.var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")?;
            Some(traces.strip_suffix("/v1/traces")?.to_owned())
        })?;
        Some(base.trim_end_matches('/').to_owned())
    }
}

/// How to start a process, and the dialect that it then speaks.
pub struct TurnCommand {
    pub args: Vec<String>,
    pub env: Env,
    /// Files to write before the process starts.
    pub files: Vec<(PathBuf, String)>,
    /// Actions to apply as soon as the process starts, such as sending the prompt.
    pub initial_actions: DialectActions,
    pub dialect: Box<dyn Dialect>,
}

impl TurnCommand {
    pub fn new(request: &TurnRequest<'_>, dialect: impl Dialect + 'static) -> Self {
        Self {
            args: Vec::new(),
            env: request.env.clone(),
            files: Vec::new(),
            initial_actions: DialectActions::new(),
            dialect: Box::new(dialect),
        }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<String>>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    /// Adds `--name=value`, in which a value that starts with a dash stays a value.
    pub fn option(&mut self, name: &str, value: Option<impl std::fmt::Display>) {
        self.args
            .extend(value.map(|value| format!("{name}={value}")));
    }

    /// Sets variables that the user has not set.
    pub fn default_env(&mut self, defaults: &[(&str, &str)]) {
        for (name, value) in defaults {
            if self.env.get(name).is_none() {
                self.env.set(name, value);
            }
        }
    }

    /// Sends `prompt` on stdin, then closes stdin.
    pub fn set_stdin(&mut self, prompt: impl Into<String>) {
        let send = DialectAction::Send(prompt.into());
        self.initial_actions = vec![send, DialectAction::CloseInput];
    }
}

/// What a dialect asks its `Turn` to do or record.
#[derive(Debug, PartialEq)]
pub enum DialectAction {
    Send(String),
    CloseInput,
    /// The conversation with this id is open.
    Session(String),
    /// A whole message of the model's.
    Message(String),
    /// More of the message that the model is writing.
    MessageChunk(String),
    Call(ToolCall),
    /// A tool's output or the CLI's remark, for the transcript.
    Note(String),
    Denied(ToolCall),
    /// A question for the user, which ends the turn.
    Question(String),
    /// Usage that no earlier action included.
    Usage(Usage),
    /// The conversation's usage so far, earlier processes included.
    TotalUsage(Usage),
    /// The oldest message given to [`Dialect::steer`] has reached the model.
    SteeringDelivered,
    /// The turn is over, and the process will exit by itself.
    Ended(TurnOutcome),
    /// The turn cannot succeed, though the process would go on trying.
    Abort(TurnOutcome),
}

pub type DialectActions = Vec<DialectAction>;

/// The protocol state of one agent process. Unknown events are ignored.
pub trait Dialect {
    /// Whether stdout is the answer itself. Otherwise it is one JSON event a line.
    fn is_plain_text(&self) -> bool {
        false
    }

    fn on_event(&mut self, event: &Value, actions: &mut DialectActions);

    /// Whether `event` holds a piece of a longer text. Those stay out of the raw log, where a
    /// secret that is spread over several of them could not be masked.
    fn is_fragment(&self, _event: &Value) -> bool {
        false
    }

    fn on_stderr(&mut self, _line: &str, _actions: &mut DialectActions) {}

    /// Passes a message to the running turn. Returns false if the CLI cannot take one now.
    fn steer(&mut self, _message: &str, _actions: &mut DialectActions) -> bool {
        false
    }

    /// Asks the CLI to end the turn, which unlike a signal lets it report usage. Returns false if
    /// the CLI cannot be asked.
    fn interrupt(&mut self, _actions: &mut DialectActions) -> bool {
        false
    }

    /// Whether the conversation keeps a turn that did not finish.
    fn keeps_unfinished_turns(&self) -> bool {
        true
    }

    /// Called last. The result is used only if the turn has no outcome yet.
    fn on_exit(&mut self, exit: &ProcessExit<'_>, _actions: &mut DialectActions) -> TurnOutcome {
        exit.outcome()
    }
}

pub struct ProcessExit<'a> {
    pub status: ExitStatus,
    /// The end of the process's stderr.
    pub stderr: &'a str,
}

impl ProcessExit<'_> {
    /// The outcome that the exit status and stderr imply.
    pub fn outcome(&self) -> TurnOutcome {
        if self.status.success() {
            return TurnOutcome::Answered;
        }
        let lines = self.stderr.lines().filter(|line| !line.trim().is_empty());
        let limit = lines.rev().take(3).find_map(super::limit::from_error_line);
        limit.unwrap_or_else(|| self.failure())
    }

    /// Like `outcome`, but a clean exit is a failure: a server must answer before it exits.
    pub fn server_outcome(&self) -> TurnOutcome {
        match self.outcome() {
            TurnOutcome::Answered => self.failure(),
            outcome => outcome,
        }
    }

    fn failure(&self) -> TurnOutcome {
        let how = match self.status.code() {
            Some(0) => "exited before it had answered".into(),
            Some(code) => format!("exited with code {code}"),
            None => format!("was killed ({})", self.status),
        };
        TurnOutcome::Failed(match self.stderr.trim() {
            "" => format!("the agent {how}"),
            stderr => format!("the agent {how}:\n{stderr}"),
        })
    }
}
