//! Where a branch left its base, and what has been committed to it since.

use super::trailer_log::{LandedCommit, TrailerLog};
use super::trailers::Trailers;
use super::{Base, Branch, BranchError, Result};
use crate::git::{BranchName, LoggedCommit, MessageFilter};
use crate::model::{CommitId, shell_word};

/// What a branch is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReadPurpose {
    /// More work will land on the branch, so it must belong to this base.
    Continue,
    /// The branch will be merged into this base, wherever it started.
    MergeIn,
}

/// The commits that a branch has and its base lacks.
pub(super) struct CommitRange {
    pub tip: CommitId,
    /// The fork point. `None` if this clone's history does not reach it.
    pub fork: Option<CommitId>,
    pub commits: Vec<LoggedCommit>,
    pub log: TrailerLog,
    /// The results that the base lost, if it was amended or rewound and no longer has `fork`.
    pub abandoned: Option<Vec<LandedCommit>>,
}

impl Branch {
    /// `None` if there is no `tip`, or if the base has all of its commits.
    pub(super) fn range(
        &self,
        tip: Option<CommitId>,
        purpose: ReadPurpose,
    ) -> Result<Option<CommitRange>> {
        let base = &self.base.commit;
        let Some(tip) = tip.filter(|tip| tip != base) else {
            return Ok(None);
        };
        let commits = self.repo.log(&tip, &[base], MessageFilter::Any)?;
        if commits.is_empty() {
            return Ok(None);
        }
        let mut range = CommitRange {
            tip,
            fork: None,
            log: self.trailer_log(&commits)?,
            commits,
            abandoned: None,
        };
        match self.abandoned_base(&range, purpose) {
            Some(old) => self.exclude_old_base(old, &mut range)?,
            None => range.fork = self.fork_point(&range)?,
        }
        Ok(Some(range))
    }

    /// The commit that fleet last built on, if the base no longer has it.
    fn abandoned_base(&self, range: &CommitRange, purpose: ReadPurpose) -> Option<CommitId> {
        let old = range.last_base()?;
        // A merge into another base brings the old base's commits too, as `git merge` would.
        let is_ours = purpose == ReadPurpose::Continue || old.branch == self.base.branch;
        let is_gone = range.commits.iter().any(|commit| commit.id == old.commit);
        (is_ours && is_gone).then(|| old.commit.clone())
    }

    /// Drops an abandoned base's commits from `range`. They are still on the branch, but are
    /// neither a task's work nor a user's.
    fn exclude_old_base(&self, old_base: CommitId, range: &mut CommitRange) -> Result<()> {
        let bases = [&self.base.commit, &old_base];
        range.commits = self.repo.log(&range.tip, &bases, MessageFilter::Any)?;
        range.log = self.trailer_log(&range.commits)?;
        let lost = self.repo.log(&old_base, &bases[..1], MessageFilter::Any)?;
        range.abandoned = Some(self.trailer_log(&lost)?.landed);
        range.fork = Some(old_base);
        Ok(())
    }

    fn fork_point(&self, range: &CommitRange) -> Result<Option<CommitId>> {
        let base = &self.base.commit;
        let follows_base = range.commits.iter().any(|it| it.parents.contains(base));
        let was_built_on_base = range.last_base().is_some_and(|old| old.commit == *base);
        // In a shallow clone, only the trailers can tell.
        if follows_base || (range.is_shallow() && was_built_on_base) {
            return Ok(Some(base.clone()));
        }
        Ok(self.repo.merge_base(base, &range.tip)?)
    }

    /// Whether the branch started from another base, which has merged it. Fails if that base has
    /// not. A detached HEAD or a renamed base is judged by history alone.
    pub(super) fn is_merged_elsewhere(&self, range: &CommitRange) -> Result<bool> {
        let Some(old) = range.last_base() else {
            return Ok(false);
        };
        let tips = match &old.branch {
            Some(name) if Some(name) == self.base.branch.as_ref() => return Ok(false),
            Some(name) => self.tips_of(name)?,
            None => Vec::new(),
        };
        if range.abandoned.is_none() && (tips.is_empty() || self.base.branch.is_none()) {
            return Ok(false);
        }
        for (_, commit) in &tips {
            let mut there = self.clone();
            there.base.commit = commit.clone();
            there.base.branch = old.branch.clone();
            if there.is_fully_merged(&range.tip) {
                return Ok(true);
            }
        }
        let started_from = tips.into_iter().next().map(|(name, _)| name);
        Err(self.other_base_error(range, started_from.unwrap_or(old.commit.short().into()))?)
    }

    /// The tips of the local and the remote branch `name`, each with its revision name.
    fn tips_of(&self, name: &BranchName) -> Result<Vec<(String, CommitId)>> {
        let local = self.repo.branch_tip(name)?.map(|it| (name.to_string(), it));
        let remote = self.repo.pushed_tip(name)?;
        Ok(local.into_iter().chain(remote).collect())
    }

    fn other_base_error(&self, range: &CommitRange, started_from: String) -> Result<BranchError> {
        let branch = &self.name;
        // Deleting the branch would lose users' commits, or only make fleet adopt the remote one.
        let is_disposable = !range.log.has_user_commits && self.repo.pushed_tip(branch)?.is_none();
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

    /// If the base lacks the commit that the branch was built on, fails unless a reflog shows that
    /// the base lost it. The base may only need a pull, and a revert would then undo it for
    /// everyone.
    pub(super) fn require_base_not_behind(&self, range: &CommitRange) -> Result<()> {
        let (Some(_), Some(old), Some(base)) = (&range.abandoned, &range.fork, &self.base.branch)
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
    pub(super) fn has_amended_lock(&self, range: &CommitRange) -> Result<bool> {
        for commit in &range.commits {
            if let (Some((Trailers::Lock, _)), [parent]) =
                (self.trailers(commit)?, &commit.parents[..])
                && self.content(parent)? != self.content(&commit.id)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The base that fleet last built the branch on.
    pub fn last_base(&self, tip: &CommitId) -> Result<Option<Base>> {
        let log = self.trailer_log(&self.workflow_commits(tip, &[])?)?;
        Ok(log.provenance.map(|it| it.base))
    }
}

impl CommitRange {
    /// Whether a shallow clone lacks the start of the range.
    pub fn is_shallow(&self) -> bool {
        self.commits.first().is_some_and(|it| it.parents.is_empty())
    }

    fn last_base(&self) -> Option<&Base> {
        Some(&self.log.provenance.as_ref()?.base)
    }
}
