//! The one operation behind a moved base, `redo`, `drop` and `revert`.
//!
//! The new tree is the base, plus the unmerged results that are still wanted, plus people's own
//! commits. It is worked out by undoing the unwanted results and then merging the base, which costs
//! what changes and keeps any conflict that a person has resolved on the branch.

use std::collections::{BTreeMap, BTreeSet};

use super::stamp::Stamp;
use super::{Branch, BranchError, Head, Landed, Result, Survey};
use crate::git::Change;
use crate::model::{CommitId, RepoPath, TaskId, TreeId, listing, shell_word};

/// A rebuild that is known to apply.
pub struct Rebuild {
    content: TreeId,
    removed: BTreeSet<TaskId>,
}

impl Branch {
    /// Works out the branch on the present base without the unmerged results of `removed`.
    pub fn rebuilt(&self, survey: &Survey, removed: BTreeSet<TaskId>) -> Result<Rebuild> {
        let (unwanted, wanted): (Vec<_>, Vec<_>) = survey
            .unmerged
            .iter()
            .partition(|it| removed.contains(&it.task));
        let undoings = unwanted.iter().rev().map(|it| (&it.commit, &it.parent));
        let mut content = self.replay_all(
            self.content(&survey.head.commit)?,
            undoings,
            |commit, files| {
                let task = unwanted
                    .iter()
                    .filter(|it| it.commit == *commit)
                    .map(|it| &it.task);
                let situation = format!(
                    "the work of {} cannot be taken off `{}`, because later commits changed",
                    listing(task),
                    self.name
                );
                let by_hand = format!("undo those later changes on `{}`", self.name);
                Err(self.conflict(situation, files, &wanted, &by_hand)?)
            },
        )?;
        if let Some(behind) = &survey.behind {
            content = match self.repo.replay(
                &behind.common,
                &content,
                &self.content(&self.base.commit)?,
            )? {
                Ok(content) => content,
                Err(files) => {
                    let situation = format!(
                        "the base has moved, and it and `{}` both changed",
                        self.name
                    );
                    let by_hand = format!(
                        "merge the base into `{}` yourself, or run `fleet merge` and resolve it there",
                        self.name
                    );
                    return Err(self.conflict(situation, files, &wanted, &by_hand)?);
                }
            };
        }
        Ok(Rebuild { content, removed })
    }

    /// The files as they would be with the base and all of the branch. Where the two conflict, the
    /// base's version stands in: this is for comparing inputs, and never lands.
    pub fn combined(&self, survey: &Survey) -> Result<TreeId> {
        let Some(behind) = &survey.behind else {
            return Ok(self.repo.tree_of(&survey.head.commit)?);
        };
        let (ours, base) = (
            self.content(&survey.head.commit)?,
            self.content(&self.base.commit)?,
        );
        match self.repo.replay(&behind.common, &ours, &base)? {
            Ok(tree) => Ok(tree),
            Err(_) => Ok(self
                .repo
                .apply(&self.repo.diff(&behind.common, &base)?, &ours)?),
        }
    }

    /// Commits a rebuild on top of the old tip, if it changes anything.
    pub fn rebuild(&self, survey: &Survey, rebuild: Rebuild) -> Result<Head> {
        let Rebuild { content, removed } = rebuild;
        let undone: Vec<&Landed> = survey
            .unmerged
            .iter()
            .filter(|it| removed.contains(&it.task))
            .collect();
        if undone.is_empty() && survey.behind.is_none() {
            return Ok(survey.head.clone());
        }
        let mut receipts = survey.lock.receipts(&self.workflow).clone();
        for it in &undone {
            receipts.remove(&it.task);
            receipts.extend(
                survey
                    .merged
                    .get(&it.task)
                    .map(|merged| (it.task.clone(), *merged)),
            );
        }
        let tree = self.with_lock(
            &content,
            &survey.lock.clone().with(&self.workflow, receipts),
        )?;

        let mut parents = vec![&survey.head.commit];
        let mut retired: Vec<_> = undone.iter().filter_map(|it| it.identity()).collect();
        if let Some(behind) = &survey.behind {
            parents.push(&self.base.commit);
            retired.extend(behind.retired.iter().cloned());
        }
        let subject = match &undone[..] {
            [] => format!("Bring {} up to date with its base", self.name),
            [one] => format!("Take {} off {}", one.task, self.name),
            many => format!("Take {} tasks off {}", many.len(), self.name),
        };
        let message = self.message(&subject, None, &Stamp::Rebuild(retired));
        let commit = self.repo.commit(&tree, &parents, &message)?;
        self.advance(&survey.head, commit)?
            .ok_or_else(|| BranchError::Moved(self.name.clone()))
    }

    /// `tree` with what changed from each first commit to its second. `on_conflict` gets the first
    /// commit of one that does not apply, which is then left out.
    pub(super) fn replay_all<'a>(
        &self,
        mut tree: TreeId,
        steps: impl Iterator<Item = (&'a CommitId, &'a CommitId)>,
        mut on_conflict: impl FnMut(&CommitId, Vec<RepoPath>) -> Result<()>,
    ) -> Result<TreeId> {
        // Most steps touch files that no other does, and one edit of the tree does for all of them.
        let mut pending: BTreeMap<RepoPath, Change> = BTreeMap::new();
        let flush = |pending: &mut BTreeMap<_, Change>, tree: &TreeId| {
            self.repo.apply(
                &std::mem::take(pending).into_values().collect::<Vec<_>>(),
                tree,
            )
        };
        for (from, to) in steps {
            let changes = self.repo.diff_commits(from, to)?;
            let meets_pending = |change: &Change| {
                let path = change.path.as_bytes();
                let below = RepoPath::new([path, b"/"].concat());
                change
                    .path
                    .folders()
                    .chain([path])
                    .any(|path| pending.contains_key(path))
                    || pending
                        .range(below.clone()..)
                        .next()
                        .is_some_and(|(next, _)| next.as_bytes().starts_with(below.as_bytes()))
            };
            if !changes.iter().any(meets_pending)
                && self.repo.disturbed(&changes, &tree)?.is_empty()
            {
                pending.extend(
                    changes
                        .into_iter()
                        .map(|change| (change.path.clone(), change)),
                );
                continue;
            }
            tree = flush(&mut pending, &tree)?;
            match self
                .repo
                .replay(&self.repo.tree_of(from)?, &self.repo.tree_of(to)?, &tree)?
            {
                Ok(next) => tree = next,
                Err(files) => on_conflict(from, files)?,
            }
        }
        Ok(flush(&mut pending, &tree)?)
    }

    fn conflict(
        &self,
        situation: String,
        files: Vec<RepoPath>,
        wanted: &[&Landed],
        by_hand: &str,
    ) -> Result<BranchError> {
        let mut forces = String::new();
        for it in wanted {
            if self
                .repo
                .diff_commits(&it.parent, &it.commit)?
                .iter()
                .any(|change| files.contains(&change.path))
            {
                forces += &format!(" --force {}", shell_word(&it.task));
            }
        }
        let help = match forces.as_str() {
            "" => format!("nothing was changed; {by_hand}"),
            _ => format!(
                "nothing was changed; do that work again with `fleet apply{forces}`, or {by_hand}"
            ),
        };
        Ok(BranchError::Conflict {
            situation,
            files,
            help,
        })
    }
}
