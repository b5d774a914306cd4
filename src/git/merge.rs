//! Putting changes on a tree that they were not made on.

use std::collections::{BTreeSet, HashSet};

use super::command::{items, text};
use super::{Change, Repo, Result};
use crate::model::{RepoPath, TreeId};

/// A tree, or the files that conflict.
pub type Merged = std::result::Result<TreeId, Vec<RepoPath>>;

impl Repo {
    /// `onto`, with what changed between `from` and `to`. Conflicts are never resolved by guessing.
    pub fn replay(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Merged> {
        if from == onto || to == onto {
            return Ok(Ok(to.clone()));
        }
        let changes = self.diff(from, to)?;
        if self.disturbed(&changes, onto)?.is_empty() {
            return self.apply(&changes, onto).map(Ok);
        }
        // Git 2.39 to 2.47 follow renames whatever they are told, and would move an edit to another path.
        let mut conflicts = self.edited_and_removed(&changes, onto)?;
        match self.merge_lines(from, to, onto)? {
            Ok(tree) if conflicts.is_empty() => return Ok(Ok(tree)),
            Ok(_) => {}
            Err(files) => conflicts.extend(files),
        }
        Ok(Err(conflicts.into_iter().collect()))
    }

    /// The files that one of `changes` and `onto` has edited, and the other has removed.
    fn edited_and_removed(&self, changes: &[Change], onto: &TreeId) -> Result<BTreeSet<RepoPath>> {
        let mut found = BTreeSet::new();
        for Change { path, old, new } in changes {
            let there = self.entry(onto, path.as_bytes())?;
            let there = there.filter(|entry| !entry.is_folder());
            if old.is_some() && there != *old && there.is_some() != new.is_some() {
                found.insert(path.clone());
            }
        }
        Ok(found)
    }

    /// `onto` with each changed file replaced, whatever it held.
    pub fn apply(&self, changes: &[Change], onto: &TreeId) -> Result<TreeId> {
        self.edit(onto, changes.iter().map(|it| (&it.path, it.new.as_ref())))
    }

    /// The paths of `changes` that `onto` does not hold as they were found, or that cannot be made
    /// there because one side has a file where the other has a folder.
    pub fn disturbed(&self, changes: &[Change], onto: &TreeId) -> Result<Vec<RepoPath>> {
        let removed: HashSet<&[u8]> = (changes.iter())
            .filter(|change| change.new.is_none())
            .map(|change| change.path.as_bytes())
            .collect();
        let mut disturbed = Vec::new();
        for change in changes {
            let path = change.path.as_bytes();
            let undisturbed = match self.entry(onto, path)? {
                Some(there) if there.is_folder() => {
                    let below = self.files_at(onto, path)?;
                    let is_removed = |(file, _): &(RepoPath, _)| removed.contains(file.as_bytes());
                    change.old.is_none() && below.iter().all(is_removed)
                }
                None if change.old.is_none() => self.has_room_for(&change.path, onto, &removed)?,
                there => there == change.old,
            };
            if !undisturbed {
                disturbed.push(change.path.clone());
            }
        }
        Ok(disturbed)
    }

    /// Whether no file of `tree` is where `path` needs a folder, those `removed` aside.
    fn has_room_for(
        &self,
        path: &RepoPath,
        tree: &TreeId,
        removed: &HashSet<&[u8]>,
    ) -> Result<bool> {
        for folder in path.folders().filter(|folder| !removed.contains(folder)) {
            if self.entry(tree, folder)?.is_some_and(|it| !it.is_folder()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn merge_lines(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Merged> {
        // Before 2.40 `merge-tree` cannot be told its base, so it is given a history with only one.
        let base = self.private_commit(from, &[], "base")?;
        let ours = self.private_commit(onto, &[&base], "ours")?;
        let theirs = self.private_commit(to, &[&base], "theirs")?;
        let exit = self
            .git("merge-tree --write-tree -z --name-only --no-messages")
            .settings(["merge.directoryRenames=false", "merge.renames=false"])
            .args([ours.as_str(), theirs.as_str()])
            .output()?;
        let mut said = items(&exit.output.stdout);
        // It exits 1 for some errors too, but prints a tree only when it has merged.
        match (exit.code(), said.next()) {
            (Some(0), Some(tree)) => Ok(Ok(TreeId::new(text(tree)))),
            (Some(1), Some(_)) => {
                // A file in a folder's way is listed under a made-up name, `<path>~<commit>`.
                let sides = [format!("~{ours}"), format!("~{theirs}")];
                let real_name = |path: &[u8]| {
                    let strip = |side: &String| path.strip_suffix(side.as_bytes());
                    RepoPath::new(sides.iter().find_map(strip).unwrap_or(path))
                };
                Ok(Err(said.map(real_name).collect()))
            }
            _ => Err(exit.error()),
        }
    }
}
