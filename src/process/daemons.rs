//! Processes that an agent's tools left behind in sessions of their own.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, getpgid, getpgrp};
use tokio::time::timeout;

use super::Supervisor;
use super::child::KILL_TIMEOUT;
use super::supervisor::stop_groups;

impl Supervisor {
    /// Ends the processes that work under `root` and have inherited the variable `name=value`.
    ///
    /// No group or parent ties these to their task any more. The variable rules out a person's
    /// shell in the same folder; the folder rules out shared daemons, such as a compiler cache,
    /// which move away. Only Linux shows both, so elsewhere this finds nothing.
    pub async fn stop_daemons(&self, root: &Path, name: &str, value: &Path) -> io::Result<()> {
        let (Ok(root), Ok(processes)) = (root.canonicalize(), fs::read_dir("/proc")) else {
            return Ok(());
        };
        let mark = [name.as_bytes(), b"=", value.as_os_str().as_bytes()].concat();
        let groups: Vec<Pid> = processes
            .filter_map(|entry| group_of_daemon(&entry.ok()?, &root, &mark))
            .collect();
        if !groups.is_empty() {
            // One that cannot be killed is no reason to fail the task.
            let _ = timeout(KILL_TIMEOUT, stop_groups(&groups)?.wait()).await;
        }
        Ok(())
    }
}

fn group_of_daemon(process: &fs::DirEntry, root: &Path, mark: &[u8]) -> Option<Pid> {
    let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
    let folder = process.path();
    if !fs::read_link(folder.join("cwd")).ok()?.starts_with(root) {
        return None;
    }
    let environment = fs::read(folder.join("environ")).ok()?;
    let is_marked = environment.split(|&byte| byte == 0).any(|set| set == mark);
    let group = is_marked.then(|| getpgid(Some(pid)))?.ok()?;
    (group != getpgrp()).then_some(group)
}
