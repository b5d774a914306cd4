//! Reading a worktree's files into a tree, and having that saved.

use bstr::ByteSlice;

use super::CORES;
use super::disk::{make_all_accessible, remove};
use super::entry::{InSync, PoolEntry};
use crate::git::{Git, GitError, Result, items};
use crate::model::{RepoPath, TreeId, UnsavedContent};
use crate::pattern::PatternSet;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Capture {
    pub tree: TreeId,
    /// Repositories inside the worktree with content that a tree cannot hold.
    pub nested: Vec<RepoPath>,
}

const FILE_MODES: &[u8] = b"100";
const SUBMODULE_MODE: &[u8] = b"160000";

/// A line of `status --porcelain=v2`. Only its column for the files counts: the other compares the
/// index with HEAD, which is the agent's to move.
#[derive(Default)]
struct StatusRow<'a> {
    change: u8,
    submodule: &'a [u8],
    /// In the index, and on disk.
    modes: [&'a [u8]; 2],
    path: &'a [u8],
}

impl<'a> StatusRow<'a> {
    fn parse(row: &'a [u8]) -> Option<Self> {
        if let Some(path) = row.strip_prefix(b"? ") {
            return Some(Self {
                change: b'?',
                path,
                ..Self::default()
            });
        }
        let fields: Vec<&[u8]> = row.splitn_str(9, " ").collect();
        let [b"1", &[_, change], submodule, _, was, is, _, _, path] = fields[..] else {
            return None;
        };
        Some(Self {
            change,
            submodule,
            modes: [was, is],
            path,
        })
    }
}

#[derive(Default)]
struct Scan<'a> {
    written: Vec<&'a [u8]>,
    deleted: Vec<&'a [u8]>,
    /// Tracked files under `discard`.
    discarded: Vec<&'a [u8]>,
    nested: Vec<RepoPath>,
    moved_submodules: Vec<&'a [u8]>,
}

impl PoolEntry {
    pub fn capture_if_checked_out(&mut self) -> Result<()> {
        if self.record.head.is_some() {
            self.capture()?;
        }
        Ok(())
    }

    /// Has the files saved as they are: as the holder's work while it is writing, or else as leftovers.
    pub fn capture(&mut self) -> Result<Capture> {
        let captured = self.scan().or_else(|error| {
            if error.is_out_of_space() || self.repair().is_err() {
                return Err(error);
            }
            self.scan()
        });
        self.record.set_aside |= captured.is_err();
        let saved = self.save();
        let capture = captured.map_err(|cause| GitError::Unsaved {
            worktree: self.record.path.clone(),
            cause: cause.into(),
        })?;
        saved.map(|()| capture)
    }

    /// Undoes what may keep git from reading the worktree: files that an agent made unreadable, and
    /// an index that a power cut damaged.
    fn repair(&self) -> Result<()> {
        make_all_accessible(&self.record.path);
        self.rebuild_index()
    }

    /// Without the old entries, tracked files that are also ignored would be taken as deleted.
    fn rebuild_index(&self) -> Result<()> {
        let tree = self.record.tree.as_ref().map(TreeId::as_str);
        let head = self.record.head.as_ref().map(|head| head.as_str());
        self.remove_index_lock()?;
        remove(&self.index())?;
        let tree = tree.or(head).unwrap_or("--empty");
        self.git("read-tree")?.arg(tree).execute()
    }

    fn scan(&mut self) -> Result<Capture> {
        let index_was_known =
            std::mem::replace(&mut self.in_sync, InSync::Nothing) != InSync::Nothing;
        if !self.index().exists() {
            self.rebuild_index()?;
        }
        self.relink_submodules()?;
        let status = self
            .scanning_git("status --porcelain=v2 -z --no-renames --untracked-files=all")?
            // Git's threads cost more than they gain where other scans fill the cores.
            .settings((*CORES <= 2).then_some("core.preloadIndex=false"))
            .arg("--ignore-submodules=none")
            .output()?;
        // For a folder that it cannot read, git warns and goes on as if nothing were there.
        if status.output.stderr.lines().any(is_unreadable_folder) {
            return Err(status.error());
        }
        let status = status.success()?;
        let scan = self.classify(&status)?;
        self.note_attributes(scan.written.iter().chain(&scan.deleted).map(RepoPath::new));
        for (words, paths) in [
            ("checkout-index --force --index", &scan.discarded),
            ("update-index --force-remove", &scan.deleted),
            ("update-index --add --replace", &scan.written),
        ] {
            if !paths.is_empty() {
                self.scanning_git(words)?.input_list(paths).execute()?;
            }
        }
        let unchanged = index_was_known && scan.written.is_empty() && scan.deleted.is_empty();
        let tree = match &self.record.tree {
            Some(tree) if unchanged => tree.clone(),
            _ => TreeId::new(self.scanning_git("write-tree")?.line()?),
        };
        if !scan.moved_submodules.is_empty() {
            self.save_submodule_commits()?;
        }
        if self.record.tree.as_ref() != Some(&tree) {
            self.report_changes(tree.clone())?;
        }
        self.record.tree = Some(tree.clone());
        self.detach()?;
        let mut moved = scan.moved_submodules.iter();
        self.record.holds_commits |= moved.any(|path| !self.has_submodule(path));
        self.record.set_aside = self.record.holds_commits || !scan.nested.is_empty();
        self.in_sync = InSync::IndexAndFiles;
        Ok(Capture {
            tree,
            nested: scan.nested,
        })
    }

    /// Git for a step of a scan, which skips the index's checksum for speed.
    fn scanning_git(&self, words: &'static str) -> Result<Git> {
        Ok(self.git(words)?.settings(["index.skipHash=true"]))
    }

    /// Has `tree` saved as the holder's work, or else as leftovers.
    fn report_changes(&self, tree: TreeId) -> Result<()> {
        let Some(start) = self.record.head.clone() else {
            return Ok(());
        };
        if let Some(work_ref) = self.record.holder.clone().filter(|_| self.record.writing) {
            return self.report(UnsavedContent::Work {
                work_ref,
                start,
                tree,
            });
        }
        let message = format!("Found in {}", self.record.path.display());
        let commit = self.repo.private_commit(&tree, &[&start], &message)?;
        self.report(UnsavedContent::Leftovers(commit))
    }

    fn classify<'a>(&self, status: &'a [u8]) -> Result<Scan<'a>> {
        let discard = PatternSet::parse(&self.record.discard)
            .unwrap_or_default()
            .with_folders(|_| true);
        let mut scan = Scan::default();
        let rows: Vec<StatusRow> = items(status).filter_map(StatusRow::parse).collect();
        let is_edited = |row: &&StatusRow| {
            row.change == b'M'
                && row.modes[0] == row.modes[1]
                && row.modes[0].starts_with(FILE_MODES)
        };
        let untouched =
            self.unchanged_on_disk(rows.iter().filter(is_edited).map(|row| row.path).collect())?;
        for row in rows {
            let (change, modes, path) = (row.change, row.modes, row.path);
            if change == b'.' || self.record.is_copy(path) || untouched.contains(path) {
                continue;
            }
            if discard.matches(&RepoPath::new(path)) {
                scan.discarded.extend((change != b'?').then_some(path));
            } else if let Some(repository) = path.strip_suffix(b"/") {
                scan.nested.push(RepoPath::new(repository));
            } else if modes[1] == SUBMODULE_MODE && modes[0] != SUBMODULE_MODE {
                scan.nested.push(RepoPath::new(path));
            } else if change == b'D' {
                scan.deleted.push(path);
            } else {
                if let &[b'S', commit, modified, untracked] = row.submodule {
                    scan.moved_submodules
                        .extend((commit == b'C').then_some(path));
                    if modified == b'M' || untracked == b'U' {
                        scan.nested.push(RepoPath::new(path));
                    }
                }
                scan.written.push(path);
            }
        }
        Ok(scan)
    }
}

/// The user's own files of settings may be unreadable too, and that does no harm.
fn is_unreadable_folder(warning: &[u8]) -> bool {
    warning.ends_with(b"Permission denied") && !warning.contains_str("unable to access")
}
