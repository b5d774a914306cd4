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

pub use digest::{Digest, Hasher};
pub use event::{Event, EventKind, RunEnd};
pub use id::{TaskId, WorkflowName};
pub use mask::{MaskStream, Masker};
pub use object::{CommitId, ObjectId, TreeId};
pub use order::Order;
pub use path::RepoPath;
pub use phrase::{bulleted, counted, listing, shell_word};
pub use record::{
    Answer, CheckRun, Failure, FailureKind, Finished, Note, Progress, Purpose, Receipt, Session,
    Step, TaskRecord, Verdict, Work,
};
pub use slug::slug;
pub use state::{Activity, Hold, Pause, TaskState};
pub use usage::Usage;
