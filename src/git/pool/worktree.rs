//! A leased worktree: moving it, and telling work from what checks leave behind.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{Instant, SystemTime};

use super::disk::{open_up, open_up_all, remove, stays_inside};
use super::head::{abandon_operations, remove_locks};
use super::slot::{Known, Slot};
use super::{Capture, Pool, SetupState, submodules};
use crate::git::error::At;
use crate::git::{Change, Line, Repo, Result};
use crate::model::{CommitId, Digest, RepoPath, TreeId};

/// Goes back to the pool when dropped.
pub struct Worktree {
    pub(super) pool: Pool,
    slot: Option<Slot>,
}

impl Worktree {
    pub(super) fn new(pool: Pool, slot: Slot) -> Self {
        Self {
            pool,
            slot: Some(slot),
        }
    }

    pub(super) fn slot(&self) -> &Slot {
        self.slot.as_ref().expect("taken only on drop")
    }

    pub(super) fn parts(&mut self) -> (&Repo, &mut Slot) {
        (
            &self.pool.0.repo,
            self.slot.as_mut().expect("taken only on drop"),
        )
    }

    pub fn path(&self) -> &Path {
        &self.slot().state.path
    }

    pub(super) fn secure(&mut self) -> Result<()> {
        let (repo, slot) = self.parts();
        slot.secure(repo)
    }

    pub(super) fn is_set_aside(&self) -> bool {
        self.slot().state.set_aside
    }

    /// Gives the worktree to `holder` with HEAD at `head` and the files of `tree`. Ignored files
    /// stay. Says whether anything had to change: a retry finds all as its agent left it.
    pub fn check_out(
        &mut self,
        holder: Option<&Line>,
        head: &CommitId,
        tree: &TreeId,
    ) -> Result<bool> {
        let discard: Vec<String> = self
            .pool
            .0
            .workspace
            .discard
            .texts()
            .map(String::from)
            .collect();
        let (repo, slot) = self.parts();
        let state = &slot.state;
        let in_place = slot.is_held_by(holder)
            && (state.head.as_ref(), state.tree.as_ref()) == (Some(head), Some(tree))
            && slot.git_dir(repo).is_some();
        if !in_place {
            slot.move_to(repo, head, tree)?;
            if slot.state.discard.iter().any(|old| !discard.contains(old)) {
                slot.remove_untracked(repo)?;
            }
        } else if let Some(git_dir) = slot.git_dir(repo) {
            remove_locks(&git_dir)?;
        }
        slot.relink(repo)?;
        slot.state.holder = holder.cloned();
        slot.state.writing = false;
        slot.state.kept = holder.is_some();
        slot.state.discard = discard;
        if !in_place {
            self.remove_stale_files()?;
        }
        self.copy_in()?;
        Ok(!in_place)
    }

    /// From now until [`Self::capture`], what changes is the holder's work.
    pub fn begin_work(&mut self) -> Result<()> {
        self.parts().1.expect_changes(true)
    }

    /// Records the holder's work, as the files are, in the ref of its line.
    pub fn capture(&mut self) -> Result<Capture> {
        let (repo, slot) = self.parts();
        slot.capture(repo)
    }

    /// From now until [`Self::undo_checks`], what changes is nobody's work.
    pub fn begin_checks(&mut self) -> Result<()> {
        self.parts().1.expect_changes(false)
    }

    /// Sets aside whatever changed since [`Self::begin_checks`], puts the files back, and says what
    /// had changed.
    pub fn undo_checks(&mut self) -> Result<Vec<Change>> {
        let (repo, slot) = self.parts();
        let before = slot.state.head.clone().zip(slot.state.tree.clone());
        let after = slot.capture(repo)?.tree;
        match before {
            Some((head, tree)) if tree != after => {
                let holder = slot.state.holder.clone();
                slot.move_to(repo, &head, &tree)?;
                slot.state.holder = holder;
                repo.diff(&tree, &after)
            }
            _ => Ok(Vec::new()),
        }
    }

    pub fn setup(&self) -> &SetupState {
        &self.slot().state.setup
    }

    /// Notes that a setup step is about to run, so that one cut short is not taken as done.
    pub fn forget_setup(&mut self, step: &str) -> Result<()> {
        let (_, slot) = self.parts();
        slot.state.setup.remove(step);
        slot.save()
    }

    pub fn record_setup(&mut self, step: &str, inputs: Option<Digest>) {
        let (_, slot) = self.parts();
        slot.state.setup.insert(step.into(), inputs);
        slot.state.set_up_at = Some(SystemTime::now());
    }

    /// The holder has no more use for it, so it need not be the last to be reused.
    pub fn release(mut self) {
        self.parts().1.state.kept = false;
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let Some(mut slot) = self.slot.take() else {
            return;
        };
        // What a person changes from here on is the holder's work, unless checks were cut short.
        slot.state.writing |= matches!(slot.known, Known::IndexAndFiles { .. });
        // Unsaved, the older state only makes the next run set more aside.
        let _ = slot.save();
        self.pool.give_back(slot);
    }
}

impl Slot {
    fn expect_changes(&mut self, are_work: bool) -> Result<()> {
        self.state.writing = are_work;
        if self.known != Known::Nothing {
            self.known = Known::Index;
        }
        self.save()
    }

    /// Moves the files, which must all be in a ref, at a cost that follows what differs.
    fn move_to(&mut self, repo: &Repo, head: &CommitId, tree: &TreeId) -> Result<()> {
        let is_whole = self.state.head.is_some() && self.index().exists();
        let git_dir = match self.git_dir(repo).filter(|_| is_whole) {
            Some(git_dir) => git_dir,
            None => self.register(repo, head)?,
        };
        self.keep_commits(repo)?;
        let submodules = submodules::wanted(repo, tree)?;
        let from = self.state.tree.take();
        self.state.holder = None;
        self.known = Known::Nothing;
        self.save()?;
        if !self.state.set_aside {
            self.remove_submodules_except(repo, &submodules)?;
        }
        self.read_tree(repo, from.as_ref(), tree)?;

        remove_locks(&git_dir)?;
        abandon_operations(&git_dir)?;
        // Git replaces an index and never rewrites it, so the two names part at the next change.
        // A copy would have a later time, and git would then trust an edit of the same second.
        let shown = git_dir.join("index");
        remove(&shown)?;
        fs::hard_link(self.index(), &shown).at(&shown)?;
        self.set_head(repo, head)?;
        self.check_out_submodules(repo, submodules)?;
        self.state.moved_at = Some(SystemTime::now());
        self.state.head = Some(head.clone());
        self.state.tree = Some(tree.clone());
        self.known = Known::IndexAndFiles { at: Instant::now() };
        Ok(())
    }

    fn read_tree(&mut self, repo: &Repo, from: Option<&TreeId>, to: &TreeId) -> Result<()> {
        let read = |slot: &Self, how: &[&str]| {
            slot.git(repo, "read-tree")?
                .arg("-u")
                .args(how)
                .arg(to.as_str())
                .run()
        };
        let Some(from) = from else {
            open_up_all(&self.state.path);
            return read(self, &["--reset"]).map(drop);
        };
        // Where a folder is read-only, git only warns that a file could not be removed.
        let changes = repo.diff(from, to)?;
        let folders: BTreeSet<&[u8]> = changes.iter().flat_map(|it| it.path.folders()).collect();
        open_up(&self.state.path);
        for folder in folders.into_iter().map(RepoPath::new) {
            if stays_inside(&self.state.path, &folder) {
                open_up(&self.state.path.join(folder.as_path()));
            }
        }
        if read(self, &["-m", from.as_str()]).is_err() {
            // A file is in the way: a copied or discarded one, or an edit of a moment ago.
            self.capture(repo)?;
            self.state.tree = None;
            self.save()?;
            read(self, &["--reset"])?;
        }
        // Files that only the old rules ignored would be taken for the next holder's work.
        if changes
            .iter()
            .any(|change| change.old.is_some() && change.path.as_path().ends_with(".gitignore"))
        {
            self.remove_untracked(repo)?;
        }
        Ok(())
    }

    /// Removes the files that are neither tracked nor ignored. Setup may have made some of them.
    fn remove_untracked(&mut self, repo: &Repo) -> Result<()> {
        let removed = self.git(repo, "clean")?.args(["--force", "-d"]).run()?;
        if !removed.is_empty() {
            self.state.setup.clear();
        }
        Ok(())
    }
}
