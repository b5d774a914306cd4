//! What a person can tell a task or a run to do.

use serde::{Deserialize, Serialize};

use super::TaskId;

/// From `steer`, `approve`, `reject` or `cancel`, the dashboard or the approval prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum UserOrder {
    Steer {
        task: TaskId,
        message: String,
    },
    Approve {
        task: TaskId,
    },
    Reject {
        task: TaskId,
        message: String,
    },
    Cancel {
        task: TaskId,
    },
    CancelRun,
    /// The person at the terminal will decide about this waiting task some other time.
    Defer {
        task: TaskId,
    },
}

impl UserOrder {
    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Steer { task, .. }
            | Self::Approve { task }
            | Self::Reject { task, .. }
            | Self::Cancel { task }
            | Self::Defer { task } => Some(task),
            Self::CancelRun => None,
        }
    }
}
