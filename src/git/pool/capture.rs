//! Recording a worktree's files in a ref.

use std::fs;
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use super::CORES;
use super::disk::{open_up_all, remove};
use super::entry::{PoolEntry, Verified};
use crate::git::command::items;
use crate::git::{GitError, Repo, Result};
use crate::model::{ObjectId, RepoPath, TreeId};
use crate::pattern::PatternSet;

/// A scan this recent still stands. Should someone edit within it, nothing is lost: git refuses to
/// overwrite the file, or the next capture finds it.
const SCAN_STANDS_FOR: Duration = Duration::from_secs(1);

pub struct Capture {
    pub tree: TreeId,
    /// Repositories inside the worktree with content that a tree cannot hold.
    pub nested: Vec<RepoPath>,
}

const SUBMODULE_MODE: &[u8] = b"160000";

/// A line of `status --porcelain=v2`. Only its column for the files counts: the other compares the
/// index with HEAD, which is the agent's to move.
#[derive(Default)]
struct StatusRow<'a> {
    change: u8,
    submodule: &'a [u8],
    /// In the index, and on disk.
    modes: [&'a [u8]; 2],
    /// What the index has.
    id: &'a [u8],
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
        let [b"1", &[_, change], submodule, _, was, is, _, id, path] = fields[..] else {
            return None;
        };
        Some(Self {
            change,
            submodule,
            modes: [was, is],
            id,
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
    /// Captures the worktree, unless that has only just been done.
    pub fn snapshot_if_stale(&mut self, repo: &Repo) -> Result<()> {
        let fresh =
            matches!(self.known, Verified::IndexAndFiles { at } if at.elapsed() < SCAN_STANDS_FOR);
        if fresh || self.state.head.is_none() {
            return Ok(());
        }
        self.capture(repo).map(drop)
    }

    /// Puts the files as they are in a ref: the holder's if they are its work, else one aside.
    pub fn capture(&mut self, repo: &Repo) -> Result<Capture> {
        let captured = self.record(repo).or_else(|error| {
            if error.is_out_of_space() || self.mend(repo).is_err() {
                return Err(error);
            }
            self.record(repo)
        });
        self.state.set_aside |= captured.is_err();
        let saved = self.save();
        let capture = captured.map_err(|cause| GitError::Unsaved {
            worktree: self.state.path.clone(),
            cause: cause.into(),
        })?;
        saved.map(|()| capture)
    }

    /// Undoes what may keep git from reading the worktree: files that an agent made unreadable, and
    /// an index that a power cut damaged.
    fn mend(&self, repo: &Repo) -> Result<()> {
        open_up_all(&self.state.path);
        self.rebuild_index(repo)
    }

    /// Without the old entries, tracked files that are also ignored would be taken as deleted.
    fn rebuild_index(&self, repo: &Repo) -> Result<()> {
        let tree = self.state.tree.as_ref().map(TreeId::as_str);
        let head = self.state.head.as_ref().map(|head| head.as_str());
        self.remove_index_lock()?;
        remove(&self.index())?;
        let git = self.git(repo, "read-tree")?;
        git.arg(tree.or(head).unwrap_or("--empty")).run().map(drop)
    }

    fn record(&mut self, repo: &Repo) -> Result<Capture> {
        let index_was_known =
            std::mem::replace(&mut self.known, Verified::Nothing) != Verified::Nothing;
        if !self.index().exists() {
            self.rebuild_index(repo)?;
        }
        self.relink_submodules(repo)?;
        let status = (self.git(repo, "status")?)
            .settings(["index.skipHash=true"])
            // Git's threads cost more than they gain where other scans fill the cores.
            .settings((*CORES <= 2).then_some("core.preloadIndex=false"))
            .args([
                "--porcelain=v2",
                "-z",
                "--no-renames",
                "--untracked-files=all",
            ])
            .arg("--ignore-submodules=none")
            .output()?;
        // For a folder that it cannot read, git warns and goes on as if nothing were there.
        if status.output.stderr.lines().any(is_unreadable_folder) {
            return Err(status.error());
        }
        let status = status.success()?;
        let scan = self.sort_out(repo, &status)?;
        self.note_attributes(scan.written.iter().chain(&scan.deleted).map(RepoPath::new));
        let steps: [(_, &[&str], _); 3] = [
            ("checkout-index", &["--force", "--index"], &scan.discarded),
            ("update-index", &["--force-remove"], &scan.deleted),
            ("update-index", &["--add", "--replace"], &scan.written),
        ];
        for (name, options, paths) in steps.into_iter().filter(|(.., paths)| !paths.is_empty()) {
            let git = self
                .git(repo, name)?
                .settings(["index.skipHash=true"])
                .args(options);
            git.args(["-z", "--stdin"]).input_list(paths).run()?;
        }
        let unchanged = index_was_known && scan.written.is_empty() && scan.deleted.is_empty();
        let tree = match &self.state.tree {
            Some(tree) if unchanged => tree.clone(),
            _ => TreeId::new(
                self.git(repo, "write-tree")?
                    .settings(["index.skipHash=true"])
                    .line()?,
            ),
        };
        if !scan.moved_submodules.is_empty() {
            self.keep_submodule_commits()?;
        }
        if let Some(head) = self
            .state
            .head
            .as_ref()
            .filter(|_| self.state.tree.as_ref() != Some(&tree))
        {
            match self.state.holder.as_ref().filter(|_| self.state.writing) {
                Some(line) => drop(repo.save_work(line, head, &tree)?),
                None => {
                    let message = format!("Found in {}", self.state.path.display());
                    repo.set_aside(&repo.private_commit(&tree, &[head], &message)?)?;
                }
            }
        }
        self.state.tree = Some(tree.clone());
        self.detach(repo)?;
        let mut moved = scan.moved_submodules.iter();
        self.state.holds_commits |= moved.any(|path| !self.has_submodule(path));
        self.state.set_aside = self.state.holds_commits || !scan.nested.is_empty();
        self.known = Verified::IndexAndFiles { at: Instant::now() };
        Ok(Capture {
            tree,
            nested: scan.nested,
        })
    }

    fn sort_out<'a>(&self, repo: &Repo, status: &'a [u8]) -> Result<Scan<'a>> {
        let discard = PatternSet::parse(&self.state.discard)
            .unwrap_or_default()
            .with_folders(|_| true);
        let mut scan = Scan::default();
        for row in items(status).filter_map(StatusRow::parse) {
            let StatusRow {
                change,
                submodule,
                modes,
                path,
                ..
            } = row;
            let copied = self
                .state
                .copied
                .binary_search_by(|copy| copy.as_slice().cmp(path))
                .is_ok();
            if change == b'.' || copied || self.is_as_checked_out(repo, &row)? {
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
                if let &[b'S', commit, modified, untracked] = submodule {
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

    /// Git calls a file modified, though nobody touched it, if it was committed without the line
    /// endings or the filter that its attributes ask for.
    fn is_as_checked_out(&self, repo: &Repo, row: &StatusRow) -> Result<bool> {
        if row.change != b'M' || row.modes[0] != row.modes[1] {
            return Ok(false);
        }
        let path = RepoPath::new(row.path);
        let file = self.state.path.join(path.as_path());
        let about = fs::symlink_metadata(&file).ok().filter(|it| it.is_file());
        let written = about.and_then(|about| about.modified().ok());
        if written.is_none() || written > self.state.moved_at {
            return Ok(false);
        }
        let id = ObjectId::new(row.id.to_str_lossy());
        if self.holds_blob(repo, &path, &id)? {
            return Ok(true);
        }
        let converted = (self.git(repo, "cat-file")?)
            .args(["--filters", "--path"])
            .arg(path.as_path())
            .arg(id.as_str())
            .run()?;
        Ok(fs::read(file).is_ok_and(|content| content == converted))
    }

    /// Whether a plain file is, byte for byte, what git has.
    pub fn holds_blob(&self, repo: &Repo, file: &RepoPath, id: &ObjectId) -> Result<bool> {
        let blob = repo.read_blob(id)?;
        let file = self.state.path.join(file.as_path());
        let is_as_long = fs::metadata(&file).is_ok_and(|it| it.len() == blob.len() as u64);
        Ok(is_as_long && fs::read(file).is_ok_and(|content| content == blob))
    }
}

/// The user's own files of settings may be unreadable too, and that does no harm.
fn is_unreadable_folder(warning: &[u8]) -> bool {
    warning.ends_with(b"Permission denied") && !warning.contains_str("unable to access")
}
