//! Drives coding agents: five CLIs, any ACP agent and any plain program, behind one interface.
//!
//! Each kind of agent is a `Dialect`, which knows its flags and events and touches no process.
//! A `Turn` runs one process in a dialect, and a `Conversation` runs as many turns as steering,
//! stalls and lost sessions call for.
//!
//! To add an agent CLI:
//! 1. Add a variant to `workflow::Cli` and to `Cli::ALL`.
//! 2. Write a module here with a `Dialect`, and a `start` that builds its `TurnCommand`.
//! 3. List it in `driver.rs` (`start`, `reports_dollars`), `installed.rs` and `fuzzing.rs`, and add
//!    any variables that it sets for its own commands to `NESTING_VARS` in `conversation.rs`.
//! 4. Record it with `scripts/test-real-clis` for `agent/tests/replay.rs`, and describe it in `docs/agents.md`.

mod access;
mod acp;
mod answer;
mod claude;
mod codex;
mod codex_exec;
mod conversation;
mod copilot;
mod dialect;
mod driver;
#[cfg(any(feature = "fuzzing", test))]
pub mod fuzzing;
mod gemini;
mod gemini_chat;
mod installed;
mod json;
mod launch;
mod limit;
mod lines;
mod opencode;
#[cfg(test)]
mod tests;
mod text;
mod transcript;
mod turn;

pub use answer::{AnswerMarkers, structured, verdict};
pub use conversation::steering_prompt;
pub use driver::{Driver, MissingAgent, command_line, label, reports_dollars};
pub use installed::{api_keys_set, install_command, installed, version};
pub use launch::{AgentEvent, AgentLaunch, AgentReply, TurnOutcome};

fn regex(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a test uses each pattern")
}
