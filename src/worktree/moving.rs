//! Taking a worktree from one tree to another.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Instant, SystemTime};

use super::disk::{make_accessible, make_all_accessible, remove, stays_inside};
use super::entry::{InSync, PoolEntry};
use super::head::{abandon_operations, remove_locks, set_head};
use super::submodules;
use crate::git::{At, Change, Result};
use crate::model::{CommitId, RepoPath, TreeId};

impl PoolEntry {
    /// Moves the files, which must all be in a ref, at a cost that follows what differs.
    pub fn move_to(&mut self, head: &CommitId, tree: &TreeId) -> Result<()> {
        let began = Instant::now();
        let is_whole = self.record.head.is_some() && self.index().exists();
        let git_dir = match self.git_dir().filter(|_| is_whole) {
            Some(git_dir) => git_dir,
            None => self.register(head)?,
        };
        self.save_agent_commits()?;
        let submodules = submodules::wanted(&self.repo, tree)?;
        let changes = self.changes_to(tree)?;
        self.record.tree = None;
        self.record.holder = None;
        self.in_sync = InSync::Nothing;
        self.save()?;
        if !self.record.set_aside {
            self.remove_submodules_except(&submodules)?;
        }
        self.read_tree(changes.as_deref(), tree)?;
        self.reapply_attributes(tree)?;
        if self.record.head.is_none() {
            self.record.made_in = began.elapsed();
        }

        remove_locks(&git_dir)?;
        abandon_operations(&git_dir)?;
        // Git replaces an index and never rewrites it, so the hard link is broken at the next change.
        // A copy would have a later time, and git would then trust an edit of the same second.
        let shown = git_dir.join("index");
        remove(&shown)?;
        fs::hard_link(self.index(), &shown).at(&shown)?;
        set_head(&self.repo, &git_dir, head)?;
        self.check_out_submodules(submodules)?;
        self.record.moved_at = Some(SystemTime::now());
        self.record.head = Some(head.clone());
        self.record.tree = Some(tree.clone());
        self.in_sync = InSync::IndexAndFiles;
        Ok(())
    }

    /// `None` if what the worktree holds is not known.
    fn changes_to(&mut self, to: &TreeId) -> Result<Option<Vec<Change>>> {
        let diff = |entry: &Self| {
            let from = entry.record.tree.as_ref();
            from.map(|from| entry.repo.diff(from, to)).transpose()
        };
        let changes = diff(self)?;
        self.note_attributes(changes.iter().flatten().map(|it| it.path.clone()));
        if self.record.changed_attributes.is_empty() {
            return Ok(changes);
        }
        // Files will be replaced unseen, so an edit of a moment ago must be saved now.
        self.capture()?;
        diff(self)
    }

    /// Git refuses to overwrite a file that it does not know. It is forced to only after a capture.
    pub fn read_tree(&mut self, changes: Option<&[Change]>, to: &TreeId) -> Result<()> {
        let read = |entry: &Self, how| {
            entry
                .git("read-tree -u")?
                .args([how, to.as_str()])
                .execute()
        };
        let Some(changes) = changes else {
            make_all_accessible(&self.record.path);
            return read(self, "--reset");
        };
        // Where a folder is read-only, git only warns that a file could not be removed.
        let folders: BTreeSet<&[u8]> = changes.iter().flat_map(|it| it.path.folders()).collect();
        make_accessible(&self.record.path);
        for folder in folders.into_iter().map(RepoPath::new) {
            if stays_inside(&self.record.path, &folder) {
                make_accessible(&self.record.path.join(folder.as_path()));
            }
        }
        self.remove_stale_clones(changes)?;
        if read(self, "-m").is_err() {
            // A file is in the way: a copied or discarded one, or an edit of a moment ago.
            self.capture()?;
            self.record.tree = None;
            self.save()?;
            read(self, "--reset")?;
        }
        // Files that only the old rules ignored would be taken for the next holder's work.
        let is_ignore_file = |change: &Change| change.path.as_path().ends_with(".gitignore");
        if changes.iter().any(is_ignore_file) {
            self.remove_untracked()?;
        }
        Ok(())
    }

    /// Removes the files that are neither tracked nor ignored. Setup may have made some of them.
    pub fn remove_untracked(&mut self) -> Result<()> {
        // A nested repository that the last capture did not find was ignored, such as a dependency.
        let repositories_too = (!self.record.set_aside).then_some("--force");
        let removed = self.git("clean --force -d")?.args(repositories_too).run()?;
        if !removed.is_empty() {
            self.record.setup.clear();
        }
        Ok(())
    }
}
