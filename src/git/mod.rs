//! The only code that knows git.
//!
//! fleet drives the `git` program, so the user's filters, signing and configuration apply. Calls
//! block: most take a millisecond or two, and jobs have threads of their own.

mod checkout;
mod command;
mod commit;
mod conflict;
mod error;
mod files;
mod history;
mod lock;
mod merge;
mod objects;
mod ref_lock;
mod refs;
mod repo;
mod server;
mod tree;

pub use checkout::{CheckoutSnapshot, files_on_disk, paths_in};
pub use command::{Git, items};
pub use conflict::MergeSource;
pub use error::{At, GitError, Result, is_out_of_space};
pub use files::TreeFiles;
pub use history::{LoggedCommit, MessageFilter};
pub use lock::GitLock;
pub use merge::Merged;
pub use refs::BranchName;
pub use repo::Repo;
pub use tree::{Change, TreeEntry};
