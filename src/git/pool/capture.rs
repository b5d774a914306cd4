//! Recording a worktree's files in a ref.

use std::time::{Duration, Instant};

use bstr::ByteSlice;

use super::slot::{Known, Slot};
use crate::git::command::items;
use crate::git::{Repo, Result};
use crate::model::{RepoPath, TreeId};
use crate::pattern::PatternSet;

/// A scan this recent still stands. Should someone edit within it, nothing is lost: git refuses to
/// overwrite the file, or the next capture finds it.
const SCAN_STANDS_FOR: Duration = Duration::from_secs(1);

pub struct Capture {
    pub tree: TreeId,
    /// Repositories inside the worktree with content that a tree cannot hold.
    pub nested: Vec<RepoPath>,
}

#[derive(Default)]
struct Scan<'a> {
    written: Vec<&'a [u8]>,
    deleted: Vec<&'a [u8]>,
    /// Tracked files under `discard`.
    discarded: Vec<&'a [u8]>,
    nested: Vec<RepoPath>,
    submodule_moved: bool,
}

impl Slot {
    /// Captures the worktree, unless that has only just been done.
    pub fn secure(&mut self, repo: &Repo) -> Result<()> {
        let fresh =
            matches!(self.known, Known::IndexAndFiles { at } if at.elapsed() < SCAN_STANDS_FOR);
        if fresh || self.state.head.is_none() {
            return Ok(());
        }
        self.capture(repo).map(drop)
    }

    /// Puts the files as they are in a ref: the holder's if they are its work, else one aside.
    pub fn capture(&mut self, repo: &Repo) -> Result<Capture> {
        let captured = self.record(repo);
        self.state.set_aside |= captured.is_err();
        let saved = self.save();
        captured.and_then(|capture| saved.map(|()| capture))
    }

    fn record(&mut self, repo: &Repo) -> Result<Capture> {
        let index_was_known = std::mem::replace(&mut self.known, Known::Nothing) != Known::Nothing;
        let status = (self.git(repo, "status")?)
            .settings(["index.skipHash=true"])
            .args([
                "--porcelain=v2",
                "-z",
                "--no-renames",
                "--untracked-files=all",
            ])
            .arg("--ignore-submodules=none")
            .run()?;
        let scan = self.sort_out(&status);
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
        // A commit made in a submodule exists only in this worktree's copy of that submodule.
        self.state.holds_commits |= scan.submodule_moved;
        self.state.set_aside = self.state.holds_commits || !scan.nested.is_empty();
        self.known = Known::IndexAndFiles { at: Instant::now() };
        Ok(Capture {
            tree,
            nested: scan.nested,
        })
    }

    /// Reads `status --porcelain=v2`. Only its column for the files counts: the other compares the
    /// index with HEAD, which is the agent's to move.
    fn sort_out<'a>(&self, status: &'a [u8]) -> Scan<'a> {
        let discard = PatternSet::parse(&self.state.discard)
            .unwrap_or_default()
            .with_folders(|_| true);
        let mut scan = Scan::default();
        for row in items(status) {
            let (change, submodule, path) = match row.strip_prefix(b"? ") {
                Some(path) => (b'?', &b"N..."[..], path),
                None => match row.splitn_str(9, " ").collect::<Vec<_>>()[..] {
                    [b"1", &[_, change], submodule, .., path] => (change, submodule, path),
                    _ => continue,
                },
            };
            let copied = self
                .state
                .copied
                .binary_search_by(|copy| copy.as_slice().cmp(path))
                .is_ok();
            if change == b'.' || copied {
                continue;
            }
            if discard.matches(&RepoPath::new(path)) {
                scan.discarded.extend((change != b'?').then_some(path));
            } else if let Some(repository) = path.strip_suffix(b"/") {
                scan.nested.push(RepoPath::new(repository));
            } else if change == b'D' {
                scan.deleted.push(path);
            } else {
                if let &[b'S', commit, modified, untracked] = submodule {
                    scan.submodule_moved |= commit == b'C';
                    if modified == b'M' || untracked == b'U' {
                        scan.nested.push(RepoPath::new(path));
                    }
                }
                scan.written.push(path);
            }
        }
        scan
    }
}
