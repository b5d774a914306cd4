//! What can go wrong with a repository.

use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;

use crate::model::CommitId;

pub type Result<T> = std::result::Result<T, GitError>;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    #[diagnostic(code(no_git), help("install git 2.39 or later, and put it on PATH"))]
    Spawn(io::Error),

    #[error("git {0} is too old")]
    #[diagnostic(code(old_git), help("install git 2.39 or later"))]
    TooOld(String),

    #[error("`git {command}` failed: {stderr}")]
    #[diagnostic(code(git_failed))]
    Failed { command: String, stderr: String },

    #[error("this folder is not in a git checkout: {0}")]
    #[diagnostic(
        code(no_repository),
        help("run fleet in a repository's checkout, or make one with `git init`")
    )]
    NoRepository(String),

    #[error("the repository has no object {0}")]
    #[diagnostic(
        code(missing_object),
        help("in a shallow clone, run `git fetch --unshallow`")
    )]
    MissingObject(String),

    #[error("git does not know who you are, so fleet could not commit anything")]
    #[diagnostic(
        code(no_identity),
        help(
            "run `git config --global user.name NAME` and `git config --global user.email ADDRESS`"
        )
    )]
    NoIdentity,

    #[error("git is set to sign commits, and cannot: {0}")]
    #[diagnostic(
        code(cannot_sign),
        help("unlock or mend the signer, or run `git config commit.gpgsign false`")
    )]
    Signer(String),

    #[error("worktrees cannot live in `{}`, which is inside the checkout", .0.display())]
    #[diagnostic(
        code(pool_in_checkout),
        help(
            "set `workspace.root` to a folder outside it, where tools cannot find the checkout's packages"
        )
    )]
    PoolInCheckout(PathBuf),

    #[error("there is no home folder to keep worktrees in")]
    #[diagnostic(code(no_home), help("set HOME, or `workspace.root` in the workflow"))]
    NoHome,

    #[error("a git process that an earlier run started is still at work, and holds `{}`", .0.display())]
    #[diagnostic(
        code(git_still_running),
        help("let it finish or end it, then try again")
    )]
    StillRunning(PathBuf),

    #[error("the submodule in `{}` does not have commit {}", folder.display(), commit.short())]
    #[diagnostic(
        code(submodule_behind),
        help(
            "run `git submodule update --recursive`: worktrees take submodules from your checkout"
        )
    )]
    SubmoduleBehind { folder: PathBuf, commit: CommitId },

    #[error("`{}` holds something that no ref can, such as a nested repository", .0.display())]
    #[diagnostic(
        code(cannot_capture),
        help("save what you need from it, and delete the folder")
    )]
    CannotCapture(PathBuf),

    #[error("the files in `{}` cannot be saved: {cause}", worktree.display())]
    #[diagnostic(
        code(unsaved),
        help("they stay as they are; mend that there, then run `fleet apply`")
    )]
    Unsaved { worktree: PathBuf, cause: Box<Self> },

    #[error(transparent)]
    #[diagnostic(code(git_failed))]
    Files(crate::graph::FilesError),

    /// The content that a worktree reported could not be saved in a ref.
    #[error("{0}")]
    #[diagnostic(code(git_failed))]
    NotSaved(String),

    #[error("`{}`: {source}", path.display())]
    #[diagnostic(code(io))]
    Io { path: PathBuf, source: io::Error },
}

impl GitError {
    /// Whether the disk is full. Every task would then fail, so the run should stop.
    pub fn is_out_of_space(&self) -> bool {
        is_out_of_space(&self.to_string())
    }
}

/// Whether a message of git's or of the system's says that the disk is full.
pub fn is_out_of_space(message: &str) -> bool {
    let signs = ["No space left", "quota exceeded", "Out of diskspace"];
    signs.iter().any(|sign| message.contains(sign))
}

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| GitError::Io {
            path: path.as_ref().into(),
            source,
        })
    }
}
