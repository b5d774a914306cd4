//! The words that every layer shares: ids, records and events. No I/O.

mod digest;
mod event;
mod id;
mod mask;
mod object;
mod path;
mod record;
mod state;
mod usage;

pub use digest::{Digest, Hasher};
pub use event::{Event, EventKind, RunEnd};
pub use id::{TaskId, WorkflowName};
pub use mask::{MaskStream, Masker};
pub use object::{CommitId, ObjectId, TreeId};
pub use path::RepoPath;
pub use record::{
    Answer, CheckRun, Failure, FailureKind, Finished, Note, Progress, Receipt, Session, Step,
    TaskRecord, Verdict, Work,
};
pub use state::{Activity, Hold, Pause, TaskState};
pub use usage::Usage;
