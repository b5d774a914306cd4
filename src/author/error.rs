use std::io;
use std::path::{Path, PathBuf};

use crate::engine;
use crate::git::GitError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Engine(#[from] engine::Error),
    #[error("cannot write `{}`: {reason}", path.display())]
    #[diagnostic(help("choose a place that you can write to"))]
    Unwritable { path: PathBuf, reason: io::Error },
    #[error("`{}` is not empty, and the demo overwrites nothing", .0.display())]
    #[diagnostic(help("name a new folder, or none to let fleet choose"))]
    FolderInUse(PathBuf),
    #[error("`{}` exists, and fleet does not overwrite it", .0.display())]
    #[diagnostic(help("name a new file with `-f`, as in `-f docs.fleet.yaml`"))]
    FileExists(PathBuf),
    #[error("tickets are read with `gh`, which is not on `PATH`")]
    #[diagnostic(help("install the GitHub CLI, or put the tasks in a file for `--from`"))]
    NoGh,
    #[error("`gh` could not read ticket {number}: {reason}")]
    #[diagnostic(help("`gh issue view {number}` must work in this repository"))]
    Ticket { number: u64, reason: String },
}

impl Error {
    pub fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        |reason| Self::Unwritable { path, reason }
    }
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        Self::Engine(error.into())
    }
}
