//! What tests that start children have in common.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::{Log, LogFile, Supervisor};
use crate::model::Masker;

pub const SECRET: &str = "hunter2\"hunter2";

/// A folder to work in, with a supervisor and a log that masks [`SECRET`].
pub struct TestBed {
    pub supervisor: Supervisor,
    pub log: Log,
    pub dir: PathBuf,
    pub outside: TempDir,
}

impl TestBed {
    pub fn new() -> Self {
        let outside = TempDir::new().unwrap();
        let dir = outside.path().canonicalize().unwrap().join("work");
        fs::create_dir(&dir).unwrap();
        let secrets = [("TEST_KEY".to_owned(), SECRET.to_owned())];
        let masker = Masker::new(secrets.into_iter(), &[]);
        Self {
            supervisor: Supervisor::start(&outside.path().join("lock")).unwrap(),
            log: log_to(outside.path().join("logs/task.log"), masker),
            dir,
            outside,
        }
    }

    pub fn log_path(&self) -> PathBuf {
        self.outside.path().join("logs/task.log")
    }

    pub fn logged(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap_or_default()
    }

    /// Waits until a child has written a line to the file `name`.
    pub async fn written(&self, name: &str) {
        until(|| self.read(name).ends_with('\n')).await;
    }
}

pub fn log_to(path: impl Into<PathBuf>, masker: Masker) -> Log {
    let file = LogFile::new(path.into());
    Log::new(masker, move |kind, bytes| file.append(kind, bytes))
}

/// A deadline that only a hang reaches.
pub fn far_off() -> Instant {
    Instant::now() + Duration::from_secs(120)
}

pub async fn until(condition: impl Fn() -> bool) {
    let deadline = far_off();
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        sleep(Duration::from_millis(5)).await;
    }
}

/// Whether the process whose id is in `pid_file` still runs.
pub fn is_alive(pid_file: &Path) -> bool {
    let pid = fs::read_to_string(pid_file).unwrap();
    let mut ps = Command::new("ps");
    let state = ps.args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
    !matches!(state.stdout.trim_ascii().first(), None | Some(b'Z'))
}
