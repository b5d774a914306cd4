//! The files that a workflow is laid over.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::model::RepoPath;

/// The base could not be read. That must never pass for a file that is not there.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct FilesError(pub String);

type Result<T> = std::result::Result<T, FilesError>;

/// The files of the base. A graph keeps no handle on them: each function that reads them takes them.
pub trait Files {
    /// All of them, sorted. It may be slow the first time, so it is called only when needed.
    fn paths(&self) -> Result<&[RepoPath]>;
    /// The files and folders directly in a folder. The root's path is empty.
    fn names_in(&self, folder: &RepoPath) -> Result<Vec<Vec<u8>>>;
    fn is_dir(&self, path: &RepoPath) -> Result<bool>;
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>>;

    fn text(&self, path: &RepoPath) -> Result<Option<String>> {
        let decode = |bytes: Vec<u8>| encoding_rs::UTF_8.decode(&bytes).0.into();
        Ok(self.read(path)?.map(decode))
    }
}

/// The items that pass a test which reads the base.
pub(super) fn try_filter<T>(
    items: impl Iterator<Item = T>,
    test: impl Fn(&T) -> Result<bool>,
) -> Result<Vec<T>> {
    items
        .filter_map(|item| test(&item).map(|passes| passes.then_some(item)).transpose())
        .collect()
}

/// The files in a folder that git would not ignore, for checking a workflow without git.
#[derive(Debug)]
pub struct DiskFiles {
    root: PathBuf,
    paths: OnceLock<Vec<RepoPath>>,
}

impl DiskFiles {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            paths: OnceLock::new(),
        }
    }
}

impl Files for DiskFiles {
    fn paths(&self) -> Result<&[RepoPath]> {
        Ok(self.paths.get_or_init(|| {
            let walk = ignore::WalkBuilder::new(&self.root)
                .hidden(false)
                .ignore(false)
                .parents(false)
                .require_git(false)
                .filter_entry(|entry| entry.file_name() != ".git")
                .build();
            let files = walk
                .flatten()
                .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
            let relative = |entry: ignore::DirEntry| {
                let path = entry.path().strip_prefix(&self.root).ok()?;
                Some(RepoPath::new(path.as_os_str().as_bytes()))
            };
            let mut paths: Vec<_> = files.filter_map(relative).collect();
            paths.sort_unstable();
            paths
        }))
    }

    fn names_in(&self, folder: &RepoPath) -> Result<Vec<Vec<u8>>> {
        let entries = self.root.join(folder.as_path()).read_dir();
        let entries = entries.into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().into_encoded_bytes());
        Ok(names.filter(|name| name != b".git").collect())
    }

    fn is_dir(&self, path: &RepoPath) -> Result<bool> {
        let about = self.root.join(path.as_path()).symlink_metadata();
        Ok(about.is_ok_and(|about| about.is_dir()))
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        // As in git, a link's content is where it points, and nothing lies beyond one.
        for folder in path.folders() {
            if !self.is_dir(&RepoPath::new(folder))? {
                return Ok(None);
            }
        }
        let full = self.root.join(path.as_path());
        if let Ok(target) = full.read_link() {
            return Ok(Some(target.as_os_str().as_bytes().to_vec()));
        }
        let content = full.is_file().then(|| std::fs::read(&full)).transpose();
        content.map_err(|error| FilesError(format!("cannot read `{}`: {error}", full.display())))
    }
}
