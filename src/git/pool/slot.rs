//! One place in the pool: a lock, a private index and what is known about its worktree.
//!
//! These live in the repository's git folder, out of an agent's way. The state is written before
//! each step that it describes, so a later run can tell how far a killed one came.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::SetupState;
use crate::git::command::Git;
use crate::git::error::At;
use crate::git::{GitError, Line, Repo, Result};
use crate::model::{CommitId, TreeId};

/// A scan must see every edit and every file, whatever shortcuts the user has configured.
const SETTINGS: [&str; 9] = [
    "core.untrackedCache=true",
    "status.showUntrackedFiles=all",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.safecrlf=false",
    "submodule.recurse=false",
];

/// The version in the name is that of the format. Another version's slots are left alone.
const STATE_FILE: &str = "state-v1.json";

pub(super) struct Slot {
    dir: PathBuf,
    lock: Option<File>,
    pub state: State,
    pub known: Known,
}

/// What this process knows to agree with `state.tree`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    Nothing,
    Index,
    IndexAndFiles { at: Instant },
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub path: PathBuf,
    /// The `workspace.root` that it was made under.
    pub root: Option<PathBuf>,
    /// Its name under the repository's `worktrees` folder.
    pub registered_as: Option<PathBuf>,
    /// The commit that its holder started from. `None` until the first checkout is whole.
    pub head: Option<CommitId>,
    /// What its files were when last seen. `None` while they are being moved.
    pub tree: Option<TreeId>,
    pub holder: Option<Line>,
    /// Changes are the holder's work, and not the leavings of a setup step, a check or a reviewer.
    pub writing: bool,
    /// Its holder is unfinished, so it is the last to be reused.
    pub kept: bool,
    /// It holds something that no ref does, so only its holder may have it.
    pub set_aside: bool,
    /// A submodule of it has been moved to a commit that may exist nowhere else.
    pub holds_commits: bool,
    /// Sorted.
    pub copied: Vec<BString>,
    pub discard: Vec<String>,
    pub setup: SetupState,
    /// When a step in `setup` last ran.
    pub set_up_at: Option<SystemTime>,
}

fn pool_dir(repo: &Repo) -> PathBuf {
    repo.state_dir().join("pool")
}

fn read_state(dir: &Path) -> Option<State> {
    serde_json::from_slice(&fs::read(dir.join(STATE_FILE)).ok()?).ok()
}

/// Removes a file, a link or a whole folder. Links are never followed.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.at(path)
}

impl Slot {
    /// Every slot, unlocked, in the order that they were made.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let dirs = fs::read_dir(pool_dir(repo)).into_iter().flatten().flatten();
        let mut slots: Vec<Self> = dirs
            .filter_map(|dir| Some(Self::new(dir.path(), read_state(&dir.path())?)))
            .collect();
        slots.sort_by_key(|slot| (slot.dir.as_os_str().len(), slot.dir.clone()));
        slots
    }

    fn new(dir: PathBuf, state: State) -> Self {
        Self {
            dir,
            lock: None,
            state,
            known: Known::Nothing,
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
            let mut slot = Self::new(
                dir,
                State {
                    path,
                    root,
                    ..State::default()
                },
            );
            slot.try_lock()?;
            slot.save()?;
            return Ok(slot);
        }
        unreachable!("the numbers do not run out")
    }

    fn try_lock(&mut self) -> Result<bool> {
        let path = self.dir.join("lock");
        let file = match File::options()
            .append(true)
            .read(true)
            .create(true)
            .open(&path)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened.at(&path)?,
        };
        match file.try_lock() {
            Ok(()) => self.lock = Some(file),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error).at(&path),
        }
        Ok(self.lock.is_some())
    }

    /// Takes the slot for this process, unless another has it, and mends what happened meanwhile.
    pub fn claim(&mut self, repo: &Repo) -> Result<bool> {
        if self.lock.is_none() {
            if !self.try_lock()? {
                return Ok(false);
            }
            let Some(state) = read_state(&self.dir) else {
                return Ok(false);
            };
            self.state = state;
            remove(&self.index().with_extension("lock"))?;
        }
        if self.belongs_to_another_repository(repo) {
            self.forget(repo)?;
            return Ok(false);
        }
        if !self.state.path.is_dir() {
            self.start_over(repo)?;
        }
        Ok(true)
    }

    /// A copy of a repository comes with records of the original's worktrees.
    fn belongs_to_another_repository(&self, repo: &Repo) -> bool {
        let link = fs::read_to_string(self.state.path.join(".git")).unwrap_or_default();
        let linked = link
            .trim_end()
            .strip_prefix("gitdir: ")
            .map(|to| self.state.path.join(to));
        let linked = linked.and_then(|git_dir| git_dir.canonicalize().ok());
        linked.is_some_and(|git_dir| !git_dir.starts_with(repo.common_dir()))
    }

    /// Removes the worktree, whose content the caller knows to be safe, and keeps the slot.
    pub fn start_over(&mut self, repo: &Repo) -> Result<()> {
        let State { path, root, .. } = self.state.clone();
        // A half-removed worktree must not be captured as its holder's deletions.
        self.state = State {
            path,
            root,
            ..State::default()
        };
        self.known = Known::Nothing;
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
        self.registrations(repo)
            .try_for_each(|git_dir| remove(&git_dir))
    }

    fn registrations(&self, repo: &Repo) -> impl Iterator<Item = PathBuf> {
        let all = fs::read_dir(repo.common_dir().join("worktrees"))
            .into_iter()
            .flatten();
        all.flatten()
            .map(|entry| entry.path())
            .filter(|git_dir| self.is_registered_in(git_dir))
    }

    fn is_registered_in(&self, git_dir: &Path) -> bool {
        let link = fs::read_to_string(git_dir.join("gitdir")).unwrap_or_default();
        Path::new(link.trim_end()) == self.state.path.join(".git")
    }

    /// Makes an empty worktree, and gives its git folder.
    pub fn register(&mut self, repo: &Repo, head: &CommitId) -> Result<PathBuf> {
        self.start_over(repo)?;
        // Two `worktree add` at once can each trip over the other's half-written files.
        let turn = pool_dir(repo).join("add.lock");
        let turn = File::create(&turn)
            .and_then(|file| file.lock().map(|()| file))
            .at(&turn)?;
        (repo.git("worktree").settings(SETTINGS))
            .settings(["worktree.useRelativePaths=false"])
            .args(["add", "--quiet", "--detach", "--no-checkout"])
            .arg(&self.state.path)
            .arg(head.as_str())
            .holding(self.lock.as_ref().unwrap_or(&turn))?
            .run()?;
        let git_dir = self
            .registrations(repo)
            .next()
            .ok_or(ErrorKind::NotFound.into());
        let git_dir = git_dir.at(self.state.path.join(".git"))?;
        self.state.registered_as = git_dir.file_name().map(PathBuf::from);
        self.save().map(|()| git_dir)
    }

    /// Its own git folder, unless `git worktree prune` has removed that.
    pub fn git_dir(&self, repo: &Repo) -> Option<PathBuf> {
        let git_dir = repo
            .common_dir()
            .join("worktrees")
            .join(self.state.registered_as.as_ref()?);
        self.is_registered_in(&git_dir).then_some(git_dir)
    }

    pub fn index(&self) -> PathBuf {
        self.dir.join("index")
    }

    /// Git on this worktree and its private index. Everything is spelled out, so that it does not
    /// matter what an agent did to the `.git` file, HEAD or the index that it sees.
    pub fn git(&self, repo: &Repo, name: &'static str) -> Result<Git> {
        let git = Git::new(&self.state.path, name)
            .settings(SETTINGS)
            .env(
                "GIT_DIR",
                self.git_dir(repo).as_deref().unwrap_or(repo.common_dir()),
            )
            .env("GIT_WORK_TREE", &self.state.path)
            .env("GIT_INDEX_FILE", self.index());
        match &self.lock {
            Some(lock) => git.holding(lock),
            None => Ok(git),
        }
    }

    pub fn is_held_by(&self, line: Option<&Line>) -> bool {
        line.is_some() && self.state.holder.as_ref() == line
    }

    pub fn save(&self) -> Result<()> {
        let (next, path) = (self.dir.join("state.next"), self.dir.join(STATE_FILE));
        let json = serde_json::to_vec(&self.state).map_err(|error| GitError::Io {
            path: self.state.path.clone(),
            source: error.into(),
        })?;
        fs::write(&next, json)
            .and_then(|()| fs::rename(&next, &path))
            .at(&path)
    }
}
