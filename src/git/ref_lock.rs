//! Telling a ref's lock that a killed git left from one that a live git holds.
//!
//! The lock file names no owner, and its age proves nothing: a hook can keep a person's git waiting
//! for minutes. So a lock is stale only while no other git is at work in the repository.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use bstr::ByteSlice;
use sysinfo::{Process, ProcessRefreshKind, RefreshKind, System, UpdateKind};

use super::Repo;

/// Tasks and editors run brief gits all the time, so one look is not enough.
const POLLS: u32 = 20;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Long-lived git commands that never lock a ref.
const READERS: [&str; 3] = ["cat-file", "hash-object", "fsmonitor--daemon"];

impl Repo {
    /// Removes the lock on `reference` if no git can be holding it. Says whether a lock has gone.
    pub(super) fn remove_stale_lock(&self, reference: &str) -> bool {
        let lock = self.common_dir().join(format!("{reference}.lock"));
        let identity = || {
            let about = fs::metadata(&lock).ok()?;
            Some((about.ino(), about.ctime(), about.ctime_nsec()))
        };
        let Some(found) = identity() else {
            return false;
        };
        for _ in 0..POLLS {
            let is_unowned = !self.is_other_git_running();
            if identity() != Some(found) {
                return true;
            } else if is_unowned {
                tracing::debug!(?lock, "removing a stale lock");
                return fs::remove_file(&lock).is_ok();
            }
            sleep(POLL_INTERVAL);
        }
        false
    }

    fn is_other_git_running(&self) -> bool {
        let details = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_cwd(UpdateKind::Always)
            .with_cmd(UpdateKind::Always)
            .with_environ(UpdateKind::Always);
        let Ok(system) = System::new_with_specifics(RefreshKind::nothing().with_processes(details))
        else {
            return true;
        };
        let folders = self.working_folders();
        let git_dir = self.common_dir().as_os_str().as_encoded_bytes();
        let works_here = |git: &Process| {
            let mut words = git.cmd().iter().chain(git.environ());
            git.cwd()
                .is_some_and(|cwd| folders.iter().any(|folder| cwd.starts_with(folder)))
                || words.any(|word| word.as_encoded_bytes().contains_str(git_dir))
        };
        system.processes().values().any(|process| {
            let is_git = process.name().as_encoded_bytes().starts_with(b"git");
            let is_ours = process.parent().map(|pid| pid.as_u32()) == Some(std::process::id());
            let only_reads = |reader: &&str| process.cmd().iter().any(|word| word == reader);
            is_git && !is_ours && !READERS.iter().any(only_reads) && works_here(process)
        })
    }

    /// The git folder, and every checkout of the repository.
    fn working_folders(&self) -> Vec<PathBuf> {
        let links = self
            .linked_git_dirs()
            .filter_map(|dir| fs::read(dir.join("gitdir")).ok());
        let git_dirs = links.map(|link| link.trim_end().to_path_lossy().into_owned());
        let git_dirs = git_dirs.chain([self.common_dir().into()]);
        let checkouts = git_dirs
            .filter(|it| it.ends_with(".git"))
            .filter_map(|it| it.parent().map(Path::to_owned));
        checkouts
            .chain([self.root().into(), self.common_dir().into()])
            .collect()
    }
}
