//! One place in the pool: a lock, a private index and what is known about its worktree.
//!
//! These live in the repository's git folder, out of an agent's way. The state is written before
//! each step that it describes, so a later run can tell how far a killed one came.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::SetupState;
use super::disk::{is_registered, keeps_modes, link, linked_git_dir, remove, write_json};
use super::submodules::Submodule;
use crate::git::command::Git;
use crate::git::error::At;
use crate::git::{GitError, GitLock, Repo, Result, WorkRef};
use crate::model::{CommitId, Digest, TreeId};
use crate::process::try_lock;

/// A scan must see every edit and every file, whatever shortcuts the user has configured.
const SETTINGS: [&str; 11] = [
    "core.untrackedCache=true",
    "status.showUntrackedFiles=all",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustctime=true",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "worktree.useRelativePaths=false",
];

/// The version in the name is that of the format. Another version's slots are left alone.
const STATE_FILE: &str = "state-v1.json";

pub(super) struct PoolEntry {
    pub dir: PathBuf,
    lock: Option<Lock>,
    pub state: EntryRecord,
    pub known: Verified,
}

struct Lock {
    /// Before `_ownership`, so that it is free by the time another can ask for it.
    git: GitLock,
    _ownership: File,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim {
    Taken,
    /// Another process has it.
    InUse,
    /// Its worktree has been deleted, or is another repository's.
    Gone,
}

/// What this process knows to agree with `state.tree`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verified {
    Nothing,
    Index,
    IndexAndFiles { at: Instant },
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct EntryRecord {
    pub path: PathBuf,
    /// The `workspace.root` that it was made under.
    pub root: Option<PathBuf>,
    /// Its name under the repository's `worktrees` folder.
    pub registered_as: Option<PathBuf>,
    /// The commit that its holder started from. `None` until the first checkout is whole.
    pub head: Option<CommitId>,
    /// What its files were when last seen. `None` while they are being moved.
    pub tree: Option<TreeId>,
    /// The digest of the settings for line endings and filters that git wrote its files with.
    pub conversions: Option<Digest>,
    /// The `.gitattributes` that have changed since git wrote the files below them.
    pub changed_attributes: BTreeSet<BString>,
    /// Its file system has no executable bit.
    pub lacks_modes: bool,
    /// What its first checkout took.
    pub made_in: Duration,
    /// When git last finished writing its files.
    pub moved_at: Option<SystemTime>,
    pub holder: Option<WorkRef>,
    /// Changes are the holder's work, and not the leavings of a setup step, a check or a reviewer.
    pub writing: bool,
    /// Its holder is unfinished, so it is the last to be reused.
    pub kept: bool,
    /// It holds something that no ref does, so only its holder may have it.
    pub set_aside: bool,
    /// A submodule that an agent cloned for itself is at a commit that may exist nowhere else.
    pub holds_commits: bool,
    pub submodules: Vec<Submodule>,
    /// Sorted.
    pub copied: Vec<BString>,
    pub discard: Vec<String>,
    pub setup: SetupState,
    /// When a step in `setup` last ran. The format has it, and nothing is decided by it.
    pub set_up_at: Option<SystemTime>,
}

fn pool_dir(repo: &Repo) -> PathBuf {
    repo.state_dir().join("pool")
}

fn read_state(dir: &Path) -> Option<EntryRecord> {
    serde_json::from_slice(&fs::read(dir.join(STATE_FILE)).ok()?).ok()
}

impl PoolEntry {
    /// Every slot, unlocked, in the order that they were made.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let dirs = fs::read_dir(pool_dir(repo)).into_iter().flatten().flatten();
        let mut slots: Vec<Self> = dirs
            .filter_map(|dir| Some(Self::new(dir.path(), read_state(&dir.path())?)))
            .collect();
        slots.sort_by_key(|pooled| (pooled.dir.as_os_str().len(), pooled.dir.clone()));
        slots
    }

    fn new(dir: PathBuf, state: EntryRecord) -> Self {
        Self {
            dir,
            lock: None,
            state,
            known: Verified::Nothing,
        }
    }

    /// A new, locked slot whose worktree is still to be made.
    pub fn create(repo: &Repo, home: &Path, root: Option<PathBuf>) -> Result<Self> {
        let pool = pool_dir(repo);
        fs::create_dir_all(&pool).at(&pool)?;
        for number in 1.. {
            let (dir, path) = (
                pool.join(number.to_string()),
                home.join(format!("fleet-{number}")),
            );
            // A folder that is already there is not this slot's to use, or later to remove.
            if fs::symlink_metadata(&path).is_ok() {
                continue;
            }
            match fs::create_dir(&dir) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                made => made.at(&dir)?,
            }
            let mut pooled = Self::new(
                dir,
                EntryRecord {
                    path,
                    root,
                    ..EntryRecord::default()
                },
            );
            pooled.try_lock()?;
            pooled.save()?;
            return Ok(pooled);
        }
        unreachable!("the numbers do not run out")
    }

    fn try_lock(&mut self) -> Result<bool> {
        if let Some(ownership) = try_lock(&self.dir.join("lock")).at(&self.dir)? {
            self.lock = Some(Lock {
                git: GitLock::take(&self.dir.join("git.lock"))?,
                _ownership: ownership,
            });
        }
        Ok(self.lock.is_some())
    }

    /// Takes the slot for this process, unless another has it, and mends what happened meanwhile.
    pub fn claim(&mut self, repo: &Repo) -> Result<Claim> {
        if self.lock.is_none() {
            match self.try_lock() {
                Ok(true) => {}
                Ok(false) => return Ok(Claim::InUse),
                Err(_) if !self.dir.exists() => return Ok(Claim::Gone),
                Err(error) => return Err(error),
            }
            let Some(state) = read_state(&self.dir) else {
                return Ok(Claim::Gone);
            };
            self.state = state;
            self.remove_index_lock()?;
        }
        // A copy of a repository comes with records of the original's worktrees.
        let git_dir = linked_git_dir(&self.state.path);
        let is_anothers = git_dir.is_some_and(|it| !it.starts_with(repo.common_dir()));
        // A missing folder may be on a disk that comes back, so its place is not used again.
        if is_anothers || !self.state.path.is_dir() {
            self.forget(repo)?;
            return Ok(Claim::Gone);
        }
        Ok(Claim::Taken)
    }

    /// Removes the worktree, whose content the caller knows to be safe, and keeps the slot.
    pub fn start_over(&mut self, repo: &Repo) -> Result<()> {
        if self.state.set_aside {
            return Err(GitError::CannotCapture(self.state.path.clone()));
        }
        let EntryRecord {
            path,
            root,
            submodules,
            ..
        } = self.state.clone();
        // A half-removed worktree must not be captured as its holder's deletions.
        self.state = EntryRecord {
            path,
            root,
            submodules,
            ..EntryRecord::default()
        };
        self.known = Verified::Nothing;
        self.save()?;
        remove(&self.state.path)?;
        remove(&self.index())?;
        self.unregister(repo)
    }

    /// Drops the slot, and leaves its folder alone.
    pub fn forget(&self, repo: &Repo) -> Result<()> {
        self.unregister(repo)?;
        remove(&self.dir)
    }

    fn unregister(&self, repo: &Repo) -> Result<()> {
        for submodule in &self.state.submodules {
            self.unregister_submodule(repo, submodule)?;
        }
        self.registrations(repo)
            .try_for_each(|git_dir| remove(&git_dir))
    }

    fn registrations(&self, repo: &Repo) -> impl Iterator<Item = PathBuf> {
        let all = fs::read_dir(repo.common_dir().join("worktrees"))
            .into_iter()
            .flatten();
        all.flatten()
            .map(|entry| entry.path())
            .filter(|git_dir| is_registered(&self.state.path, git_dir))
    }

    /// Two `worktree add` at once can each trip over the other's half-written files.
    pub fn turn_to_register(repo: &Repo) -> Result<File> {
        let path = pool_dir(repo).join("add.lock");
        let file = File::create(&path).at(&path)?;
        file.lock().at(&path).map(|()| file)
    }

    /// Makes an empty worktree, and gives its git folder.
    pub fn register(&mut self, repo: &Repo, head: &CommitId) -> Result<PathBuf> {
        self.start_over(repo)?;
        let _turn = Self::turn_to_register(repo)?;
        (self.git_in(repo.root(), "worktree")?)
            .args(["add", "--quiet", "--detach", "--no-checkout"])
            .arg(&self.state.path)
            .arg(head.as_str())
            .run()?;
        let git_dir = self
            .registrations(repo)
            .next()
            .ok_or(ErrorKind::NotFound.into());
        let git_dir = git_dir.at(self.state.path.join(".git"))?;
        self.state.lacks_modes = !keeps_modes(&self.state.path)?;
        self.state.registered_as = git_dir.file_name().map(PathBuf::from);
        self.save().map(|()| git_dir)
    }

    /// Its own git folder, unless `git worktree prune` has removed that.
    pub fn git_dir(&self, repo: &Repo) -> Option<PathBuf> {
        let git_dir = repo
            .common_dir()
            .join("worktrees")
            .join(self.state.registered_as.as_ref()?);
        is_registered(&self.state.path, &git_dir).then_some(git_dir)
    }

    pub fn relink(&self, repo: &Repo) -> Result<()> {
        if let Some(git_dir) = self.git_dir(repo) {
            link(&self.state.path, &git_dir)?;
        }
        self.relink_submodules(repo)
    }

    pub fn index(&self) -> PathBuf {
        self.dir.join("index")
    }

    /// Only a git that held the slot can have made it, and none is left.
    pub fn remove_index_lock(&self) -> Result<()> {
        remove(&self.index().with_extension("lock"))
    }

    /// Git on this worktree and its private index. Everything is spelled out, so that it does not
    /// matter what an agent did to the `.git` file, HEAD or the index that it sees.
    pub fn git(&self, repo: &Repo, name: &'static str) -> Result<Git> {
        Ok((self.git_in(&self.state.path, name)?)
            // The repository's own values tell of the checkout's file system, which may not be this
            // one. They could hide a `chmod +x`, or a new name that differs from another only in case.
            .settings([
                format!("core.ignoreCase={}", self.ignores_case()),
                format!("core.fileMode={}", !self.state.lacks_modes),
            ])
            // `status` must keep what it learns, or its cache of untracked files can miss a new folder.
            .env("GIT_OPTIONAL_LOCKS", "1")
            .env(
                "GIT_DIR",
                self.git_dir(repo).as_deref().unwrap_or(repo.common_dir()),
            )
            .env("GIT_WORK_TREE", &self.state.path)
            .env("GIT_INDEX_FILE", self.index()))
    }

    fn ignores_case(&self) -> bool {
        let name = self.state.path.file_name().unwrap_or_default();
        let other_case = self.state.path.with_file_name(name.to_ascii_uppercase());
        other_case.exists()
    }

    /// Git in any folder, on this slot's account.
    pub fn git_in(&self, dir: &Path, name: &'static str) -> Result<Git> {
        let git = Git::new(dir, name).settings(SETTINGS);
        match &self.lock {
            Some(lock) => git.holding(&lock.git),
            None => Ok(git),
        }
    }

    pub fn is_held_by(&self, line: Option<&WorkRef>) -> bool {
        line.is_some() && self.state.holder.as_ref() == line
    }

    pub fn save(&self) -> Result<()> {
        write_json(&self.dir.join(STATE_FILE), &self.state)
    }
}
