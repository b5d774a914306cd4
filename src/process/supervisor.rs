//! Starts children so that none can outlive the run, however the run ends.
//!
//! Each child leads a process group. One guard process per run is told of the groups over a pipe
//! that only fleet holds, and ends those that are left when the pipe closes. The guard shares the
//! run's file lock, so the next run cannot start until it has finished.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use rustix::process::Pid;
use tokio::process::Command;

use super::system::allow_many_open_files;
use super::{Child, Env, wait_for_lock, with_spawn_lock};

/// By its full path, which keeps `Command` on `posix_spawn` when a task sets `PATH`.
const SH: &str = "/bin/sh";

/// Opens every child's script.
///
/// The child waits for a line that is sent once the guard knows of it, so if fleet is killed in
/// between it ends without having done anything. With the two signals ignored, a read of the
/// terminal from this background group fails where it would have suspended the child for ever.
const START_BARRIER: &str = "trap '' TTIN TTOU; read -r _ || exit; ";

#[derive(Debug, Clone)]
pub struct Supervisor(Arc<Guard>);

#[derive(Debug)]
struct Guard {
    pipe: PipeWriter,
    /// After `pipe`, which must be dropped first.
    _process: WaitOnDrop,
    _lock: File,
}

#[derive(Debug)]
struct WaitOnDrop(std::process::Child);

impl Drop for WaitOnDrop {
    fn drop(&mut self) {
        // Nothing is left to do about a guard that cannot be waited for.
        let _ = self.0.wait();
    }
}

impl Supervisor {
    /// Blocks until the children of any earlier run that used `lock_file` are gone.
    pub fn start(lock_file: &Path) -> io::Result<Self> {
        allow_many_open_files();
        let lock = take_lock(lock_file)?;
        let (lines, pipe) = io::pipe()?;
        let process = groups_script("guard")
            .stdin(lines)
            .stdout(lock.try_clone()?)
            .spawn()?;
        Ok(Self(Arc::new(Guard {
            pipe,
            _process: WaitOnDrop(process),
            _lock: lock,
        })))
    }

    /// Starts `program` in `dir`, with a pipe on each of its three streams.
    pub fn spawn(
        &self,
        program: &Path,
        args: &[impl AsRef<OsStr>],
        dir: &Path,
        env: &Env,
    ) -> io::Result<Child> {
        let mut command = behind_barrier(r#"exec "$@""#, dir, env);
        command.arg(program).args(args);
        let words = || Vec::from_iter(args.iter().map(AsRef::as_ref)).join(OsStr::new(" "));
        tracing::debug!(dir = %dir.display(), "start {} {}", program.display(), words().display());
        self.launch(command, dir).inspect(Child::widen_stdout)
    }

    pub(super) fn spawn_script(&self, script: &str, dir: &Path, env: &Env) -> io::Result<Child> {
        tracing::debug!(dir = %dir.display(), "start sh: {script}");
        self.launch(behind_barrier(script, dir, env), dir)
    }

    fn launch(&self, mut command: Command, dir: &Path) -> io::Result<Child> {
        let process = with_spawn_lock(|| command.spawn()).map_err(|error| {
            let message = format!("cannot start a command in `{}`: {error}", dir.display());
            io::Error::new(error.kind(), message)
        })?;
        Child::adopt(process, self.clone())
    }

    pub(super) fn register(&self, group: Pid) -> io::Result<()> {
        self.notify_guard('+', group).map_err(|error| {
            let message = "the process that cleans up after this run was killed; run it again";
            io::Error::new(error.kind(), message)
        })
    }

    pub(super) fn release(&self, group: Pid) {
        // A guard that has gone has no list to correct.
        let _ = self.notify_guard('-', group);
    }

    fn notify_guard(&self, sign: char, group: Pid) -> io::Result<()> {
        // One short write, which a pipe never mixes with another thread's.
        (&self.0.pipe).write_all(format!("{sign}{group}\n").as_bytes())
    }
}

fn behind_barrier(script: &str, dir: &Path, env: &Env) -> Command {
    let mut command = Command::new(SH);
    command
        .args(["-ec", &format!("{START_BARRIER}{script}"), "sh"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    env.apply(&mut command, dir);
    command
}

fn groups_script(action: &str) -> std::process::Command {
    let mut command = std::process::Command::new(SH);
    command
        .args(["-c", include_str!("groups.sh"), "sh", action])
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    command
}

/// Starts a process that sends TERM to `groups`, then KILL, and exits when they are gone.
pub(super) fn stop_groups(groups: &[Pid]) -> io::Result<tokio::process::Child> {
    let mut command = Command::from(groups_script("stop"));
    with_spawn_lock(|| command.args(groups.iter().map(Pid::to_string)).spawn())
}

fn take_lock(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    wait_for_lock(path)?.ok_or_else(|| {
        let message = format!(
            "an earlier run left a process that cannot be killed, such as one run with `sudo`; \
             end it and try again (`{}` is locked until then)",
            path.display()
        );
        io::Error::new(io::ErrorKind::TimedOut, message)
    })
}
