//! Why work was not accepted.

use serde::{Deserialize, Serialize};

/// Why an attempt did not succeed, in words fit for both the person and the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// No brief, or a failed `setup`: nothing was launched.
    Setup,
    /// Git or the system failed, which says nothing about the work.
    System,
    Agent,
    Command,
    Timeout,
    Blocked,
    Scope,
    Output,
    Verify,
    Review,
    Gate,
}
