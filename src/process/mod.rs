//! Children: their environment, their logs, and making sure that none outlives its task.

mod child;
mod clock;
mod daemons;
mod env;
mod lock;
mod log;
mod shell;
mod supervisor;
mod system;
mod tail;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod watch;

pub use child::{Child, Output};
pub use clock::awake_now;
pub use env::{Env, GIT_REPOSITORY_VARS, unicode_vars};
pub use lock::{try_lock, wait_for_lock};
pub use log::{Log, LogFile, LogKind, LogStream};
pub use shell::{Shell, ShellEnd};
pub use supervisor::Supervisor;
pub use system::with_spawn_lock;
pub use tail::Tail;
pub use watch::{Alarm, Control, Controls, Watch};
