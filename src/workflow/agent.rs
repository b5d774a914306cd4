//! Who does the work: a CLI or a program, and what it may do.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub program: Program,
    pub model: Option<String>,
    /// More arguments for the program.
    pub args: Vec<String>,
    /// `None` unsets the variable.
    pub env: BTreeMap<String, Option<String>>,
    /// One of the CLI's own named agents.
    pub profile: Option<String>,
    /// Text that opens each of its briefs.
    pub role: Option<String>,
    pub readonly: bool,
    pub allow: Allow,
    pub concurrency: Option<NonZeroUsize>,
}

impl Agent {
    /// An agent with every key at its default.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            program: Program::Cli(None),
            model: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            profile: None,
            role: None,
            readonly: false,
            allow: Allow::Commands(Vec::new()),
            concurrency: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// `None` leaves the choice to `--cli`, then `FLEET_CLI`, then what is installed.
    Cli(Option<Cli>),
    /// `argv` is never empty.
    Command {
        argv: Vec<String>,
        protocol: Protocol,
    },
}

/// A coding agent's command-line program.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Cli {
    Claude,
    Copilot,
    Codex,
    Gemini,
    Opencode,
}

impl Cli {
    /// In the order in which fleet looks for one that is installed.
    pub const ALL: [Self; 5] = [
        Self::Claude,
        Self::Copilot,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
    ];

    /// Its name in a workflow, which is also the name of its program.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Copilot => "copilot",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }
}

impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a CLI that fleet knows; use one of {all}", all = Cli::ALL.map(Cli::as_str).join(", "))]
pub struct UnknownCli(String);

impl FromStr for Cli {
    type Err = UnknownCli;

    fn from_str(name: &str) -> Result<Self, UnknownCli> {
        let found = Self::ALL.into_iter().find(|cli| cli.as_str() == name);
        found.ok_or_else(|| UnknownCli(name.to_owned()))
    }
}

/// How fleet talks to a `command`: `text` puts the brief on stdin and takes the answer from
/// stdout, and `acp` is the Agent Client Protocol.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Text,
    Acp,
}

/// The shell commands that an agent may run besides its task's `verify`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Allow {
    /// Lifts the CLI's limits, its own sub-agents included.
    All,
    Commands(Vec<String>),
}
