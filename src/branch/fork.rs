//! Where a branch left its base, and what has been committed to it since.

use super::ledger::{Landed, Ledger};
use super::stamp::Stamp;
use super::{Base, Branch, BranchError, Result};
use crate::git::{BranchName, LoggedCommit, MessageFilter};
use crate::model::{CommitId, shell_word};

/// What a branch is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Approach {
    /// More work will be put on it, so it must belong to this base.
    Continue,
    /// It is to be merged here, wherever it started.
    MergeIn,
}

/// The commits that are a branch's own.
pub(super) struct Stretch {
    pub tip: CommitId,
    /// The commit that they start from. `None` if the history here does not reach it.
    pub fork: Option<CommitId>,
    pub commits: Vec<LoggedCommit>,
    pub ledger: Ledger,
    /// If the base was amended or rewound, so that it no longer has `fork`: the results that it lost.
    pub abandoned: Option<Vec<Landed>>,
}

impl Branch {
    /// `None` if the base has every commit of `tip`.
    pub(super) fn stretch(&self, tip: CommitId, approach: Approach) -> Result<Option<Stretch>> {
        let commits = self
            .repo
            .log(&tip, &[&self.base.commit], MessageFilter::Any)?;
        if commits.is_empty() {
            return Ok(None);
        }
        let mut stretch = Stretch {
            tip,
            fork: None,
            ledger: self.ledger(&commits)?,
            commits,
            abandoned: None,
        };
        match self.abandoned_base(&stretch, approach) {
            Some(old) => self.leave_out(old, &mut stretch)?,
            None => stretch.fork = self.fork_of(&stretch)?,
        }
        Ok(Some(stretch))
    }

    /// The commit that fleet last built on, if the base no longer has it.
    fn abandoned_base(&self, stretch: &Stretch, approach: Approach) -> Option<CommitId> {
        let old = stretch.built_on()?;
        // Merging into another branch brings all that this one has, as it would with git.
        let is_ours = approach == Approach::Continue || old.branch == self.base.branch;
        let is_gone = stretch.commits.iter().any(|commit| commit.id == old.commit);
        (is_ours && is_gone).then(|| old.commit.clone())
    }

    /// The commits of an abandoned base are still on the branch, and are nobody's work.
    fn leave_out(&self, old_base: CommitId, stretch: &mut Stretch) -> Result<()> {
        let bases = [&self.base.commit, &old_base];
        stretch.commits = self.repo.log(&stretch.tip, &bases, MessageFilter::Any)?;
        stretch.ledger = self.ledger(&stretch.commits)?;
        let lost = self.repo.log(&old_base, &bases[..1], MessageFilter::Any)?;
        stretch.abandoned = Some(self.ledger(&lost)?.landed);
        stretch.fork = Some(old_base);
        Ok(())
    }

    fn fork_of(&self, stretch: &Stretch) -> Result<Option<CommitId>> {
        let base = &self.base.commit;
        let follows_base = stretch
            .commits
            .iter()
            .any(|commit| commit.parents.contains(base));
        // In a shallow clone, only the trailers can tell.
        if follows_base
            || (stretch.is_cut_off() && stretch.built_on().is_some_and(|old| old.commit == *base))
        {
            return Ok(Some(base.clone()));
        }
        Ok(self.repo.merge_base(base, &stretch.tip)?)
    }

    /// Whether the work belongs to another branch, which has merged it. It is refused if that has
    /// not. A detached HEAD, or a branch that has since been renamed, has only its history to go by.
    pub(super) fn is_merged_elsewhere(&self, stretch: &Stretch) -> Result<bool> {
        let Some(old) = stretch.built_on() else {
            return Ok(false);
        };
        let copies = match &old.branch {
            Some(name) if Some(name) == self.base.branch.as_ref() => return Ok(false),
            Some(name) => self.copies_of(name)?,
            None => Vec::new(),
        };
        if stretch.abandoned.is_none() && (copies.is_empty() || self.base.branch.is_none()) {
            return Ok(false);
        }
        for (_, commit) in &copies {
            let there = Self {
                base: Base {
                    commit: commit.clone(),
                    branch: old.branch.clone(),
                },
                ..self.clone()
            };
            if there.has_merged(&stretch.tip) {
                return Ok(true);
            }
        }
        let started_from = copies.into_iter().next().map(|(name, _)| name);
        Err(self.other_base(stretch, started_from.unwrap_or(old.commit.short().into()))?)
    }

    /// The local and the pushed branch of that name, as revisions with their commits.
    fn copies_of(&self, name: &BranchName) -> Result<Vec<(String, CommitId)>> {
        let local = self
            .repo
            .branch_tip(name)?
            .map(|tip| (name.to_string(), tip));
        Ok(local
            .into_iter()
            .chain(self.repo.pushed_tip(name)?)
            .collect())
    }

    fn other_base(&self, stretch: &Stretch, started_from: String) -> Result<BranchError> {
        let branch = &self.name;
        // Deleting it would lose people's commits, or only have the pushed one adopted again.
        let is_disposable =
            !stretch.ledger.has_peoples_commits && self.repo.pushed_tip(branch)?.is_none();
        Ok(BranchError::OtherBase {
            branch: branch.clone(),
            started_from,
            way_here: if is_disposable {
                format!("run `git branch -D {}`", shell_word(branch))
            } else {
                "give it another branch with `--branch NAME`".into()
            },
        })
    }

    /// A base that lacks the commit which the work was built on has either lost it or not yet
    /// pulled it. Taking its changes off the branch in the second case would undo them for everyone,
    /// so that takes proof that this clone saw the base lose it.
    pub(super) fn require_base_not_behind(&self, stretch: &Stretch) -> Result<()> {
        let (Some(_), Some(old), Some(base)) =
            (&stretch.abandoned, &stretch.fork, &self.base.branch)
        else {
            return Ok(());
        };
        let repo = &self.repo;
        let was_here = repo.branch_once_had(base, old)?;
        let is_lost = match repo.pushed_tip(base)? {
            Some((_, tip)) if repo.contains(&tip, old)? => {
                was_here && !repo.contains(old, &self.base.commit)?
            }
            Some((name, _)) => was_here || repo.pushed_once_had(&name, old)?,
            None => was_here,
        };
        if is_lost {
            return Ok(());
        }
        Err(BranchError::BaseBehind {
            branch: self.name.clone(),
            base: base.clone(),
            commit: old.short().into(),
        })
    }

    /// Whether a person has put changes of their own into a lock commit, as `--amend` does.
    pub(super) fn has_amended_lock(&self, stretch: &Stretch) -> Result<bool> {
        for commit in &stretch.commits {
            if let (Some((Stamp::Lock, _)), [parent]) = (self.stamp(commit)?, &commit.parents[..])
                && self.content(parent)? != self.content(&commit.id)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The base that fleet last built the branch on.
    pub fn last_base(&self, tip: &CommitId) -> Result<Option<Base>> {
        let mark = self.mark();
        let commits = self.repo.log(tip, &[], MessageFilter::Containing(&mark))?;
        Ok(self.ledger(&commits)?.origin.map(|origin| origin.base))
    }
}

impl Stretch {
    /// Whether a shallow clone has only its later commits.
    pub fn is_cut_off(&self) -> bool {
        self.commits.first().is_some_and(|it| it.parents.is_empty())
    }

    fn built_on(&self) -> Option<&Base> {
        self.ledger.origin.as_ref().map(|origin| &origin.base)
    }
}
