//! What a call of an agent takes and gives.

use std::path::Path;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{AgentSession, Usage};
use crate::process::{Env, Log, Supervisor};

#[derive(Clone, Copy)]
pub struct AgentLaunch<'a> {
    pub supervisor: &'a Supervisor,
    /// All that a new conversation needs.
    pub brief: &'a str,
    /// Sent alone when `resume` works, else after the brief.
    pub follow_up: Option<&'a str>,
    pub resume: Option<&'a AgentSession>,
    /// Replaces the agent's own model.
    pub model: Option<&'a str>,
    /// Makes the agent read-only even if it is not declared so.
    pub readonly: bool,
    /// Commands that it may run besides its own `allow`.
    pub allowed: &'a [String],
    /// The worktree.
    pub root: &'a Path,
    /// The working folder, within `root`.
    pub dir: &'a Path,
    /// A folder outside the worktree that no other live agent uses, and that is removed afterwards.
    /// If it is the same at the next launch, that one also ends any daemons that a killed run left.
    pub scratch: &'a Path,
    pub env: &'a Env,
    pub log: &'a Log,
    pub deadline: Instant,
    /// How long it may print nothing before it is nudged.
    pub stall: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum AgentEvent {
    /// The conversation can be resumed. Sent again as it changes: resume with the latest.
    Session(AgentSession),
    /// One short line, masked and free of control characters, at most four times a second.
    Doing(String),
    /// What was spent since the last such update.
    Spent(Usage),
    /// This message was handed to the agent.
    Steered(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct AgentReply {
    pub end: TurnOutcome,
    /// Its last message, not masked.
    pub message: String,
    /// What it was not allowed to do, each with the setting that would allow it.
    pub denied: Vec<String>,
    /// Steering that the model may not have seen, as the call ended early. Send it again.
    pub undelivered: Vec<String>,
    /// It was told to stop, perhaps too late to change how it ended.
    pub was_stopped: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnOutcome {
    Answered,
    Failed(String),
    RateLimited { retry_after: Option<Duration> },
    Quota(String),
    Login(String),
    TimedOut,
    Stalled,
    Stopped,
}
