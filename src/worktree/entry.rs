//! One entry of the pool: a lock, a private index and a record of its worktree.
//!
//! These live in the repository's git folder, out of an agent's way. The record is written before
//! each step that it describes, so a later run can tell how far a killed one came.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::disk::{is_registered, keeps_modes, link, linked_git_dir, remove, write_json};
use super::submodules::Submodule;
use super::{Saver, SetupState};
use crate::git::{At, Git, GitError, GitLock, Repo, Result, paths_in};
use crate::model::{CommitId, Digest, TreeId, UnsavedContent, WorkRef};
use crate::process::try_lock;

/// A scan must see every edit and every file, whatever shortcuts the user has configured.
const SETTINGS: [&str; 11] = [
    "core.untrackedCache=false",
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

/// The version in the name is that of the format. Another version's entries are left alone.
const STATE_FILE: &str = "state-v1.json";

pub(super) struct PoolEntry {
    pub repo: Repo,
    /// Set while the entry is leased.
    pub saver: Option<Saver>,
    pub dir: PathBuf,
    lock: Option<Lock>,
    pub record: EntryRecord,
    pub in_sync: InSync,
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

/// Which of the index and the files this process knows to match the record's `tree`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InSync {
    Nothing,
    Index,
    IndexAndFiles,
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
    /// When git last wrote its files. The format has it, and nothing is decided by it.
    pub moved_at: Option<SystemTime>,
    pub holder: Option<WorkRef>,
    /// Changes are the holder's work, and not the leftovers of a setup step, a check or a reviewer.
    pub writing: bool,
    /// The holder's task is unfinished, so this worktree is the last to be reused.
    pub kept: bool,
    /// The worktree has content that is in no ref, so only its holder may lease it.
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

impl EntryRecord {
    fn new(path: PathBuf, root: Option<PathBuf>) -> Self {
        Self {
            path,
            root,
            ..Self::default()
        }
    }

    /// Whether `workspace.copy` brought the file in.
    pub fn is_copy(&self, path: &[u8]) -> bool {
        self.copied.binary_search_by_key(&path, |it| it).is_ok()
    }
}

fn pool_dir(repo: &Repo) -> PathBuf {
    repo.state_dir().join("pool")
}

fn read_record(dir: &Path) -> Option<EntryRecord> {
    serde_json::from_slice(&fs::read(dir.join(STATE_FILE)).ok()?).ok()
}

impl PoolEntry {
    /// Every entry, unlocked, in the order that they were made.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let read = |dir: PathBuf| read_record(&dir).map(|record| Self::new(repo, dir, record));
        let mut entries: Vec<Self> = paths_in(&pool_dir(repo)).filter_map(read).collect();
        entries.sort_by_key(|entry| (entry.dir.as_os_str().len(), entry.dir.clone()));
        entries
    }

    fn new(repo: &Repo, dir: PathBuf, record: EntryRecord) -> Self {
        Self {
            repo: repo.clone(),
            saver: None,
            dir,
            lock: None,
            record,
            in_sync: InSync::Nothing,
        }
    }

    /// A new, locked entry whose worktree is still to be made.
    pub fn create(repo: &Repo, home: &Path, root: Option<PathBuf>) -> Result<Self> {
        let pool = pool_dir(repo);
        fs::create_dir_all(&pool).at(&pool)?;
        for number in 1.. {
            let dir = pool.join(number.to_string());
            let path = home.join(format!("fleet-{number}"));
            // A folder that is already there is not this entry's to use, or later to remove.
            if fs::symlink_metadata(&path).is_ok() {
                continue;
            }
            match fs::create_dir(&dir) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                made => made.at(&dir)?,
            }
            let mut entry = Self::new(repo, dir, EntryRecord::new(path, root));
            entry.try_lock()?;
            entry.save()?;
            return Ok(entry);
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

    /// Takes the entry for this process, unless another has it, and mends what happened meanwhile.
    pub fn claim(&mut self) -> Result<Claim> {
        if self.lock.is_none() {
            match self.try_lock() {
                Ok(true) => {}
                Ok(false) => return Ok(Claim::InUse),
                Err(_) if !self.dir.exists() => return Ok(Claim::Gone),
                Err(error) => return Err(error),
            }
            let Some(record) = read_record(&self.dir) else {
                return Ok(Claim::Gone);
            };
            self.record = record;
            self.remove_index_lock()?;
        }
        // A copy of a repository comes with records of the original's worktrees.
        let git_dir = linked_git_dir(&self.record.path);
        let is_anothers = git_dir.is_some_and(|it| !it.starts_with(self.repo.common_dir()));
        // A missing folder may be on a disk that comes back, so its place is not used again.
        if is_anothers || !self.record.path.is_dir() {
            self.forget()?;
            return Ok(Claim::Gone);
        }
        Ok(Claim::Taken)
    }

    /// Removes the worktree, whose content the caller knows to be safe, and keeps the entry.
    pub fn remove_worktree(&mut self) -> Result<()> {
        if self.record.set_aside {
            return Err(GitError::CannotCapture(self.record.path.clone()));
        }
        let old = std::mem::take(&mut self.record);
        // A half-removed worktree must not be captured as its holder's deletions.
        self.record = EntryRecord::new(old.path, old.root);
        self.record.submodules = old.submodules;
        self.in_sync = InSync::Nothing;
        self.save()?;
        remove(&self.record.path)?;
        remove(&self.index())?;
        self.unregister()
    }

    /// Drops the entry, and leaves its folder alone.
    pub fn forget(&self) -> Result<()> {
        self.unregister()?;
        remove(&self.dir)
    }

    fn unregister(&self) -> Result<()> {
        for submodule in &self.record.submodules {
            self.unregister_submodule(submodule)?;
        }
        self.registrations()
            .try_for_each(|git_dir| remove(&git_dir))
    }

    fn registrations(&self) -> impl Iterator<Item = PathBuf> {
        let all = self.repo.linked_git_dirs();
        all.filter(|git_dir| is_registered(&self.record.path, git_dir))
    }

    /// Two `worktree add` at once can each trip over the other's half-written files.
    pub fn lock_for_adding(repo: &Repo) -> Result<File> {
        let path = pool_dir(repo).join("add.lock");
        let file = File::create(&path).at(&path)?;
        file.lock().at(&path).map(|()| file)
    }

    /// Makes an empty worktree, and gives its git folder.
    pub fn register(&mut self, head: &CommitId) -> Result<PathBuf> {
        self.remove_worktree()?;
        let _lock = Self::lock_for_adding(&self.repo)?;
        self.git_in(
            self.repo.root(),
            "worktree add --quiet --detach --no-checkout",
        )?
        .arg(&self.record.path)
        .arg(head.as_str())
        .run()?;
        let git_dir = self.registrations().next();
        let git_dir = git_dir.ok_or(ErrorKind::NotFound.into());
        let git_dir = git_dir.at(self.record.path.join(".git"))?;
        self.record.lacks_modes = !keeps_modes(&self.record.path)?;
        self.record.registered_as = git_dir.file_name().map(PathBuf::from);
        self.save().map(|()| git_dir)
    }

    /// Its own git folder, unless `git worktree prune` has removed that.
    pub fn git_dir(&self) -> Option<PathBuf> {
        let name = self.record.registered_as.as_ref()?;
        let git_dir = self.repo.common_dir().join("worktrees").join(name);
        is_registered(&self.record.path, &git_dir).then_some(git_dir)
    }

    pub fn relink(&self) -> Result<()> {
        if let Some(git_dir) = self.git_dir() {
            link(&self.record.path, &git_dir)?;
        }
        self.relink_submodules()
    }

    pub fn index(&self) -> PathBuf {
        self.dir.join("index")
    }

    /// The lock is stale: only a git that held this entry can have made it, and none is running.
    pub fn remove_index_lock(&self) -> Result<()> {
        remove(&self.index().with_extension("lock"))
    }

    /// Git on this worktree and its private index. Everything is spelled out, so that it does not
    /// matter what an agent did to the `.git` file, HEAD or the index that it sees.
    pub fn git(&self, words: &'static str) -> Result<Git> {
        let git_dir = self.git_dir();
        let git_dir = git_dir.as_deref().unwrap_or(self.repo.common_dir());
        Ok(self
            .git_in(&self.record.path, words)?
            // The repository's own values tell of the checkout's file system, which may not be this
            // one. They could hide a `chmod +x`, or a new name that differs from another only in case.
            .settings([
                format!("core.ignoreCase={}", self.ignores_case()),
                format!("core.fileMode={}", !self.record.lacks_modes),
            ])
            // `status` must refresh the index, or it reads each new file again at every scan.
            .env("GIT_OPTIONAL_LOCKS", "1")
            .env("GIT_DIR", git_dir)
            .env("GIT_WORK_TREE", &self.record.path)
            .env("GIT_INDEX_FILE", self.index()))
    }

    fn ignores_case(&self) -> bool {
        let name = self.record.path.file_name().unwrap_or_default();
        let other_case = self.record.path.with_file_name(name.to_ascii_uppercase());
        other_case.exists()
    }

    /// Git in any folder, holding this entry's lock.
    pub fn git_in(&self, dir: &Path, words: &'static str) -> Result<Git> {
        let git = Git::new(dir, words).settings(SETTINGS);
        match &self.lock {
            Some(lock) => git.holding(&lock.git),
            None => Ok(git),
        }
    }

    pub fn is_held_by(&self, work_ref: Option<&WorkRef>) -> bool {
        work_ref.is_some() && self.record.holder.as_ref() == work_ref
    }

    /// Returns once `unsaved` is in a ref.
    pub fn report(&self, unsaved: UnsavedContent) -> Result<()> {
        let saver = self.saver.as_ref();
        saver.expect("only a leased entry is captured")(unsaved)
    }

    pub fn save(&self) -> Result<()> {
        write_json(&self.dir.join(STATE_FILE), &self.record)
    }
}
