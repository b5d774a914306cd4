//! A repository: where it is, and how git is pointed at it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

use bstr::ByteSlice;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::command::Git;
use super::error::At;
use super::objects::Objects;
use super::{GitError, GitLock, Result, paths_in};

const OLDEST_GIT: [u32; 2] = [2, 39];

/// A handle on the user's repository. Clones share their git helper processes.
#[derive(Clone)]
pub struct Repo(Arc<Shared>);

#[derive(Default)]
struct Shared {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    objects: Objects,
    signs: OnceLock<bool>,
    changes: Mutex<Weak<GitLock>>,
    // Last, so that the helpers that use it have ended when it is removed.
    scratch_objects: Option<TempDir>,
}

impl Repo {
    /// The repository whose checkout holds `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let found = Git::new(dir, "rev-parse --path-format=absolute --show-toplevel")
            .args(["--git-dir", "--git-common-dir"])
            .run()
            .map_err(|error| match error {
                GitError::Failed { stderr, .. } => GitError::NoRepository(stderr),
                other => other,
            })?;
        let paths: Vec<_> = found.lines().map(|line| line.to_path_lossy()).collect();
        // A git too old to know `--path-format` prints it back as a fourth line.
        let [root, git_dir, common_dir] = &paths[..] else {
            Self::require_recent_git()?;
            return Err(GitError::NoRepository("its path holds a line break".into()));
        };
        Ok(Self::at(root, git_dir, common_dir, None))
    }

    /// Makes a repository in `dir` that commits as fleet, whatever the user has configured.
    pub fn init(dir: &Path) -> Result<Self> {
        Git::new(dir, "init --quiet --initial-branch=main").execute()?;
        for setting in [
            ["user.name", "fleet demo"],
            ["user.email", "demo@fleet.invalid"],
            ["commit.gpgsign", "false"],
        ] {
            Git::new(dir, "config").args(setting).run()?;
        }
        Self::discover(dir)
    }

    fn at(root: &Path, git_dir: &Path, common_dir: &Path, scratch: Option<TempDir>) -> Self {
        Self(Arc::new(Shared {
            root: root.into(),
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            scratch_objects: scratch,
            ..Shared::default()
        }))
    }

    /// The same repository, except that new objects go to a temporary folder. `plan` works out
    /// trees with the code that `apply` uses, and leaves nothing behind.
    pub fn scratch(&self) -> Result<Self> {
        let scratch = TempDir::with_prefix("fleet-").at(std::env::temp_dir())?;
        let alternates = scratch.path().join("info/alternates");
        let real = self.common_dir().join("objects");
        fs::create_dir(scratch.path().join("info"))
            .and_then(|()| fs::write(&alternates, real.as_os_str().as_encoded_bytes()))
            .at(&alternates)?;
        let (root, git_dir) = (self.root(), self.git_dir());
        Ok(Self::at(root, git_dir, self.common_dir(), Some(scratch)))
    }

    /// The installed git's version, if fleet can work with it.
    pub fn require_recent_git() -> Result<String> {
        let line = Git::new(Path::new("/"), "version").line()?;
        let version = line.trim_start_matches("git version ");
        let numbers = version.split('.').map_while(|it| it.parse::<u32>().ok());
        if numbers.lt(OLDEST_GIT) {
            return Err(GitError::TooOld(version.into()));
        }
        Ok(version.into())
    }

    /// The top of the user's checkout.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// The git folder that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.0.common_dir
    }

    /// Where fleet keeps its database, logs and locks.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir().join("fleet")
    }

    pub(super) fn git_dir(&self) -> &Path {
        &self.0.git_dir
    }

    /// The git folders of the linked worktrees.
    pub fn linked_git_dirs(&self) -> impl Iterator<Item = PathBuf> + use<> {
        paths_in(&self.common_dir().join("worktrees"))
    }

    pub fn git(&self, words: &'static str) -> Git {
        let git = Git::new(self.root(), words);
        match &self.0.scratch_objects {
            Some(scratch) => git.env("GIT_OBJECT_DIRECTORY", scratch.path()),
            None => git,
        }
    }

    /// Waits for any change to a ref or the checkout that an earlier holder of `path` began. While the
    /// lock is kept, this handle's changes hold it in turn.
    pub fn lock_changes(&self, path: &Path) -> Result<Arc<GitLock>> {
        let lock = Arc::new(GitLock::take(path)?);
        *self.0.changes.lock() = Arc::downgrade(&lock);
        Ok(lock)
    }

    /// For a call that changes a ref or the checkout.
    pub(super) fn changing(&self, words: &'static str) -> Result<Git> {
        match self.0.changes.lock().upgrade() {
            Some(held) => self.git(words).holding(&held),
            None => Ok(self.git(words)),
        }
    }

    pub(super) fn objects(&self) -> &Objects {
        &self.0.objects
    }

    /// Whether the user wants commits signed. `commit-tree` does not look for itself.
    pub fn signs(&self) -> Result<bool> {
        if let Some(&signs) = self.0.signs.get() {
            return Ok(signs);
        }
        let setting = self.git("config --type=bool commit.gpgsign").answer()?;
        let signs = setting.as_deref() == Some("true");
        Ok(*self.0.signs.get_or_init(|| signs))
    }
}
