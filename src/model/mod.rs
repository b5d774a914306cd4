//! The types that every layer shares: ids, records and events. No I/O.

mod digest;
mod event;
mod failure;
mod history;
mod id;
mod mask;
mod object;
mod order;
mod path;
mod phrase;
mod progress;
mod receipt;
mod record;
mod result;
mod slug;
mod state;
mod usage;
mod work_ref;

pub use digest::{Digest, Hasher};
pub use event::{Event, EventKind, RunOutcome};
pub use failure::{Failure, FailureKind};
pub use history::{
    AgentNote, CheckResult, LiveStep, RevisionRange, RunTimeline, StepSpan, TaskHistory,
    TaskTimeline, Verdict,
};
pub use id::{TaskId, WorkflowName};
pub use mask::{MaskStream, Masker};
pub use object::{CommitId, ObjectId, TreeId};
pub use order::UserOrder;
pub use path::RepoPath;
pub use phrase::{bulleted, counted, listing, shell_word};
pub use progress::{Stage, TaskProgress, WorkPurpose};
pub use receipt::Receipt;
pub use record::{StoredState, TaskRecord, TaskState, Transition};
pub use result::{AgentSession, Answer, CapturedWork, TaskResult};
pub use slug::slug;
pub use state::{PauseReason, StateKind, Step, WaitReason};
pub use usage::Usage;
pub use work_ref::{UnsavedContent, WorkRef};
