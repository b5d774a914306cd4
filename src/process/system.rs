//! What running many children at once asks of the operating system.

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The most that macOS grants, whatever its hard limit says.
const OPEN_FILES: u64 = 10_240;

/// Runs `spawn`, which starts a process, while no other thread is starting one.
///
/// macOS makes a pipe and marks it close-on-exec in two steps. A child that another thread starts in
/// between inherits the pipe, and whoever reads it to its end then waits for that child too.
pub fn with_spawn_lock<T>(spawn: impl FnOnce() -> T) -> T {
    static LOCK: Mutex<()> = Mutex::new(());
    let _lock = cfg!(target_os = "macos").then(|| LOCK.lock());
    spawn()
}

/// Each task holds several pipes, logs and locks, and macOS starts a program with room for 256.
pub(super) fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(limit.maximum.unwrap_or(u64::MAX).min(OPEN_FILES));
        // Few tasks do well enough with the limit as it is.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
