//! What a job is asked to do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{AgentSession, CommitId, TaskId, TreeId, WorkRef, WorkflowName};
use crate::pattern::PatternSet;
use crate::workflow::{Agent, Cli, Workspace};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobRequest {
    pub workflow: WorkflowName,
    /// The task that it works for, or another name that no live job has.
    pub name: TaskId,
    pub checkout: CheckoutRequest,
    /// Added to the worker's own environment.
    pub env: BTreeMap<String, String>,
    /// The working folder, from the repository's root.
    pub dir: Option<String>,
    /// Holds for the setup, the work and the checks, each by itself: a slow agent must not leave
    /// its checks too little time.
    pub timeout: Duration,
    pub stall: Option<Duration>,
    pub kind: JobKind,
}

/// The worktree that a job needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckoutRequest {
    /// Where HEAD is.
    pub start: CommitId,
    /// The files, where they are not those of `start`.
    pub tree: Option<TreeId>,
    /// The work that the files are. Its next job gets the same worktree, if that is still free.
    pub holder: Option<WorkRef>,
    pub workspace: Arc<Workspace>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum JobKind {
    /// Does a task's work, captures it and verifies it.
    Attempt(Box<Attempt>),
    /// Asks a read-only agent about the files, and undoes any edit.
    Review(Box<AgentCall>),
    /// Runs the gate's commands.
    Check { commands: Vec<String> },
    /// Makes worktrees ready until the pool has this many.
    Prewarm { worktrees: usize },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// `None` when the work is done, and only its checks are left.
    pub work: Option<WorkStep>,
    pub verify: Vec<String>,
    /// The `owns` of each of its tasks, in which to look for new files that git ignores.
    pub owns: Vec<PatternSet>,
    /// It runs in the user's checkout, and nothing is captured.
    pub is_in_checkout: bool,
}

/// An agent, a command, or a command with an agent to fix it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkStep {
    pub command: Option<String>,
    pub agent: Option<AgentCall>,
    /// What became of the agent's earlier work. Unlike feedback, this is no reason to call a fixer.
    pub notes: Vec<String>,
    /// After a fix, the answer is the command's output and not the fixer's last message.
    pub has_output: bool,
    /// The items of an agent's batch, of which `BLOCKED:` may name only some.
    pub batch: Vec<TaskId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentCall {
    pub agent: Arc<Agent>,
    /// For an agent that names no CLI.
    pub default_cli: Option<Cli>,
    /// Replaces the agent's own model.
    pub model: Option<String>,
    pub brief: String,
    /// What the agent is told after its brief, or alone if `session` can be resumed.
    pub feedback: Vec<String>,
    pub session: Option<AgentSession>,
    /// Commands that it may run besides its own `allow`.
    pub allowed: Vec<String>,
}

impl AgentCall {
    /// The start of a new conversation.
    pub fn new(agent: Arc<Agent>, default_cli: Option<Cli>, brief: String) -> Self {
        Self {
            agent,
            default_cli,
            model: None,
            brief,
            feedback: Vec::new(),
            session: None,
            allowed: Vec::new(),
        }
    }
}
