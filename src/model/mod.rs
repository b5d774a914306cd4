//! The words that every layer shares: ids, records and events. No I/O.

mod digest;
mod event;
mod id;
mod mask;
mod object;
mod order;
mod path;
mod phrase;
mod record;
mod slug;
mod state;
mod usage;
mod work_ref;

pub use digest::{Digest, Hasher};
pub use event::{Event, EventKind, RunOutcome};
pub use id::{TaskId, WorkflowName};
pub use mask::{MaskStream, Masker};
pub use object::{CommitId, ObjectId, TreeId};
pub use order::UserOrder;
pub use path::RepoPath;
pub use phrase::{bulleted, counted, listing, shell_word};
pub use record::{
    AgentNote, AgentSession, Answer, CapturedWork, CheckResult, Failure, FailureKind, Receipt,
    Stage, TaskProgress, TaskRecord, TaskResult, Verdict, WorkPurpose,
};
pub use slug::slug;
pub use state::{PauseReason, Step, TaskState, WaitReason};
pub use usage::Usage;
pub use work_ref::{Unsaved, WorkRef};
