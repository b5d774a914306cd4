//! Taking a worktree from one tree to another.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Instant, SystemTime};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

use super::disk::{open_up, open_up_all, remove, stays_inside};
use super::entry::{PoolEntry, Verified};
use super::head::{abandon_operations, remove_locks, set_head};
use super::submodules;
use crate::git::checkout::files_on_disk;
use crate::git::error::At;
use crate::git::{Change, Repo, Result, TreeEntry};
use crate::model::{CommitId, RepoPath, TreeId};

/// Git reads fewer files than this in less time than it takes to start.
const WORTH_BACK_DATING: usize = 200;

/// `restore` matches each path that it is given against the whole index.
const MOST_RESTORED: usize = 48;

/// A file is read whole before `restore` may replace it. Past this size, that saves no time.
const LARGEST_RESTORED: u64 = 1 << 20;

/// For a call that may make a folder. Git's cache of untracked files goes by the time of the folder
/// above, to the second, and could overlook the new one and all that an agent then puts in it.
const FORGET_UNTRACKED: &str = "core.untrackedCache=false";

impl PoolEntry {
    /// Moves the files, which must all be in a ref, at a cost that follows what differs.
    pub fn move_to(&mut self, repo: &Repo, head: &CommitId, tree: &TreeId) -> Result<()> {
        let began = Instant::now();
        let is_whole = self.state.head.is_some() && self.index().exists();
        let git_dir = match self.git_dir(repo).filter(|_| is_whole) {
            Some(git_dir) => git_dir,
            None => self.register(repo, head)?,
        };
        self.keep_commits(repo)?;
        let submodules = submodules::wanted(repo, tree)?;
        let changes = self.changes_to(repo, tree)?;
        self.state.tree = None;
        self.state.holder = None;
        self.known = Verified::Nothing;
        self.save()?;
        if !self.state.set_aside {
            self.remove_submodules_except(repo, &submodules)?;
        }
        self.read_tree(repo, changes.as_deref(), tree)?;
        self.convert_again(repo, tree)?;
        if self.state.head.is_none() {
            self.back_date(repo)?;
            self.state.made_in = began.elapsed();
        }

        remove_locks(&git_dir)?;
        abandon_operations(&git_dir)?;
        // Git replaces an index and never rewrites it, so the two names part at the next change.
        // A copy would have a later time, and git would then trust an edit of the same second.
        let shown = git_dir.join("index");
        remove(&shown)?;
        fs::hard_link(self.index(), &shown).at(&shown)?;
        set_head(repo, &git_dir, head)?;
        self.check_out_submodules(repo, submodules)?;
        self.state.moved_at = Some(SystemTime::now());
        self.state.head = Some(head.clone());
        self.state.tree = Some(tree.clone());
        self.known = Verified::IndexAndFiles { at: Instant::now() };
        Ok(())
    }

    /// `None` if what the worktree holds is not known.
    fn changes_to(&mut self, repo: &Repo, to: &TreeId) -> Result<Option<Vec<Change>>> {
        let diff = |pooled: &Self| {
            let from = pooled.state.tree.as_ref();
            from.map(|from| repo.diff(from, to)).transpose()
        };
        let changes = diff(self)?;
        self.note_attributes(changes.iter().flatten().map(|it| it.path.clone()));
        if self.state.changed_attributes.is_empty() {
            return Ok(changes);
        }
        // Files will be replaced unseen, so an edit of a moment ago must be saved now.
        self.capture(repo)?;
        diff(self)
    }

    pub fn read_tree(
        &mut self,
        repo: &Repo,
        changes: Option<&[Change]>,
        to: &TreeId,
    ) -> Result<()> {
        let read = |pooled: &Self, how: &[&str]| {
            pooled
                .git(repo, "read-tree")?
                .settings([FORGET_UNTRACKED])
                .arg("-u")
                .args(how)
                .arg(to.as_str())
                .run()
        };
        let Some(changes) = changes else {
            open_up_all(&self.state.path);
            return read(self, &["--reset"]).map(drop);
        };
        // Where a folder is read-only, git only warns that a file could not be removed.
        let folders: BTreeSet<&[u8]> = changes.iter().flat_map(|it| it.path.folders()).collect();
        open_up(&self.state.path);
        for folder in folders.into_iter().map(RepoPath::new) {
            if stays_inside(&self.state.path, &folder) {
                open_up(&self.state.path.join(folder.as_path()));
            }
        }
        self.remove_stale_clones(changes)?;
        let moved = if self.can_restore(repo, changes)? {
            self.restore(repo, changes, to)
        } else {
            read(self, &["-m"])
        };
        if moved.is_err() {
            // A file is in the way: a copied or discarded one, or an edit of a moment ago.
            self.capture(repo)?;
            self.state.tree = None;
            self.save()?;
            read(self, &["--reset"])?;
        }
        // Files that only the old rules ignored would be taken for the next holder's work.
        if changes
            .iter()
            .any(|change| change.path.as_path().ends_with(".gitignore"))
        {
            self.remove_untracked(repo)?;
        }
        Ok(())
    }

    /// `read-tree` reads every folder of the tree, and `restore` only those that differ. But it
    /// overwrites whatever it finds, so it is given only plain files that are just as expected.
    fn can_restore(&self, repo: &Repo, changes: &[Change]) -> Result<bool> {
        if !(1..=MOST_RESTORED).contains(&changes.len()) {
            return Ok(false);
        }
        let root = &self.state.path;
        for Change { path, old, new } in changes {
            let is_plain =
                old.iter().chain(new).all(TreeEntry::is_file) && stays_inside(root, path);
            let is_as_expected = match (old, fs::symlink_metadata(root.join(path.as_path()))) {
                (Some(old), Ok(about)) if is_plain && about.is_file() => {
                    about.len() <= LARGEST_RESTORED && self.holds_blob(repo, path, &old.id)?
                }
                (None, Err(error)) => is_plain && error.kind() == ErrorKind::NotFound,
                _ => false,
            };
            if !is_as_expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn restore(&self, repo: &Repo, changes: &[Change], to: &TreeId) -> Result<Vec<u8>> {
        let makes_folder = |change: &Change| {
            let file = self.state.path.join(change.path.as_path());
            !file.parent().is_some_and(Path::is_dir)
        };
        (self.git(repo, "restore")?)
            .settings(changes.iter().any(makes_folder).then_some(FORGET_UNTRACKED))
            .settings(["core.preloadIndex=false"])
            .args(["--staged", "--worktree", "--source", to.as_str(), "--"])
            .args(changes.iter().map(|change| change.path.as_path()))
            .run()
    }

    /// Git cannot trust the time of a file that is no older than the index, to the second, and reads
    /// each such file at every call. A new worktree has nothing else, and no build that could mind.
    fn back_date(&self, repo: &Repo) -> Result<()> {
        let root = &self.state.path;
        let second = fs::metadata(self.index()).at(self.index())?.mtime();
        let earlier = Timespec {
            tv_sec: second - 1,
            tv_nsec: 0,
        };
        let times = Timestamps {
            last_access: earlier,
            last_modification: earlier,
        };
        let files = files_on_disk(root, Path::new("")).map(|file| root.join(file.as_path()));
        let doubted: Vec<_> = files
            .filter(|file| fs::symlink_metadata(file).is_ok_and(|it| it.mtime() >= second))
            .collect();
        if doubted.len() < WORTH_BACK_DATING {
            return Ok(());
        }
        for file in doubted {
            utimensat(CWD, &file, &times, AtFlags::SYMLINK_NOFOLLOW)
                .map_err(Into::into)
                .at(&file)?;
        }
        self.git(repo, "update-index")?
            .args(["-q", "--refresh"])
            .run()
            .map(drop)
    }

    /// Removes the files that are neither tracked nor ignored. Setup may have made some of them.
    pub fn remove_untracked(&mut self, repo: &Repo) -> Result<()> {
        // A nested repository that the last capture did not find was ignored, such as a dependency.
        let repositories_too = (!self.state.set_aside).then_some("--force");
        let git = self.git(repo, "clean")?.args(["--force", "-d"]);
        let removed = git.args(repositories_too).run()?;
        if !removed.is_empty() {
            self.state.setup.clear();
        }
        Ok(())
    }
}
