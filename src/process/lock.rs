//! File locks. Children can inherit one, which is then held until the last of them has ended.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long to wait for what an earlier run left, which normally ends within a second.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The file, made if need be and locked, unless another has it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Like [`try_lock`], but waits for the children of an earlier holder to end.
pub fn wait_for_lock(path: &Path) -> io::Result<Option<File>> {
    let began = Instant::now();
    loop {
        match try_lock(path)? {
            None if began.elapsed() < LOCK_TIMEOUT => sleep(POLL_INTERVAL),
            outcome => return Ok(outcome),
        }
    }
}
