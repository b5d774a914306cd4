//! A CLI, and the way in which it is driven.

use std::fmt;

use fleet::workflow::Cli;
use serde_json::{Value, json};

use crate::model::model_of;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Native(Cli),
    CodexExec,
    Acp(Cli),
}

impl Subject {
    pub fn named(name: &str) -> Self {
        match name.split_once('_') {
            None => Self::Native(name.parse().unwrap()),
            Some((_, "exec")) => Self::CodexExec,
            Some((cli, _)) => Self::Acp(cli.parse().unwrap()),
        }
    }

    pub fn cli(self) -> Cli {
        match self {
            Self::Native(cli) | Self::Acp(cli) => cli,
            Self::CodexExec => Cli::Codex,
        }
    }

    /// Its entry under a workflow's `agents`.
    pub fn agent(self) -> Value {
        let mut agent = match self {
            Self::Native(cli) => json!({ "cli": cli }),
            Self::CodexExec => json!({ "cli": "codex", "args": ["--color=never"] }),
            Self::Acp(Cli::Gemini) => {
                json!({ "command": ["gemini", "--acp", "--skip-trust"], "protocol": "acp" })
            }
            Self::Acp(cli) => json!({ "command": [cli, "--acp"], "protocol": "acp" }),
        };
        agent["model"] = model_of(self.cli()).into();
        agent
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native(cli) => write!(f, "{cli}"),
            Self::CodexExec => f.write_str("codex-exec"),
            Self::Acp(cli) => write!(f, "{cli}-acp"),
        }
    }
}
