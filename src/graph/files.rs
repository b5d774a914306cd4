//! The files that a workflow is laid over.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::model::RepoPath;
use crate::workflow::Workflow;

/// The files of the base.
pub trait Files: Send + Sync {
    /// All of them, sorted. It may be slow the first time, so it is called only when needed.
    fn paths(&self) -> &[RepoPath];
    /// The files and folders directly in a folder. The root's path is empty.
    fn names_in(&self, folder: &RepoPath) -> Vec<Vec<u8>>;
    fn is_dir(&self, path: &RepoPath) -> bool;
    fn read(&self, path: &RepoPath) -> Option<Vec<u8>>;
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
    fn paths(&self) -> &[RepoPath] {
        self.paths.get_or_init(|| {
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
        })
    }

    fn names_in(&self, folder: &RepoPath) -> Vec<Vec<u8>> {
        let entries = self
            .root
            .join(folder.as_path())
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries
            .map(|entry| entry.file_name().into_encoded_bytes())
            .filter(|name| name != b".git")
            .collect()
    }

    fn is_dir(&self, path: &RepoPath) -> bool {
        self.root
            .join(path.as_path())
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
    }

    fn read(&self, path: &RepoPath) -> Option<Vec<u8>> {
        let full = self.root.join(path.as_path());
        // As in git, a link's content is where it points, and nothing lies beyond one.
        if !path
            .folders()
            .all(|folder| self.is_dir(&RepoPath::new(folder)))
        {
            None
        } else if let Ok(target) = full.read_link() {
            Some(target.as_os_str().as_bytes().to_vec())
        } else {
            full.is_file().then(|| std::fs::read(full).ok())?
        }
    }
}

/// The base, and which of its files are fleet's own.
pub struct BaseFiles {
    pub files: Arc<dyn Files>,
    lock: Option<RepoPath>,
    /// The workflow and its templates.
    sources: Vec<RepoPath>,
    texts: Mutex<HashMap<RepoPath, Option<Arc<str>>>>,
}

impl BaseFiles {
    /// Names that only fleet gives to a file.
    pub const LOCK_NAMES: [&str; 2] = ["**/fleet.lock", "**/*.fleet.lock"];

    pub fn new(workflow: &Workflow, files: Arc<dyn Files>) -> Self {
        Self {
            files,
            lock: workflow.lock_path(),
            sources: workflow
                .path
                .iter()
                .chain(workflow.template_files())
                .cloned()
                .collect(),
            texts: Mutex::default(),
        }
    }

    /// A file's text. Every member of a group may ask for the same one.
    pub fn text(&self, path: &RepoPath) -> Option<Arc<str>> {
        let read = || Some(encoding_rs::UTF_8.decode(&self.files.read(path)?).0.into());
        let mut texts = self.texts.lock();
        texts.entry(path.clone()).or_insert_with(read).clone()
    }

    pub fn is_source(&self, path: &RepoPath) -> bool {
        self.sources.contains(path)
    }

    /// Whether it is the lock file of this workflow or of another.
    pub fn is_lock(&self, path: &RepoPath) -> bool {
        let Some(stem) = path.as_bytes().strip_suffix(b".lock") else {
            return false;
        };
        let named_by_fleet = matches!(stem.strip_suffix(b"fleet"), Some([] | [.., b'/' | b'.']));
        // Other tools pair a lock with a YAML file too, such as `pubspec.lock`.
        let has_tasks = |extension: &[u8]| {
            let text = self.text(&RepoPath::new([stem, extension].concat()));
            text.is_some_and(|text| text.lines().any(|line| line.starts_with("tasks:")))
        };
        named_by_fleet
            || self.lock.as_ref() == Some(path)
            || has_tasks(b".yaml")
            || has_tasks(b".yml")
    }
}
