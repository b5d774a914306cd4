//! Putting commits on a branch.

use super::trailers::Trailers;
use super::{Branch, BranchError, Result, work_refs};
use crate::model::{CapturedWork, CommitId, Receipt, TaskId};
use crate::store::Receipts;

/// Where the next commit goes, and what the branch must still be for it to go there.
#[derive(Debug, Clone, PartialEq)]
pub struct BranchHead {
    /// The local branch, as last seen.
    pub reference: Option<CommitId>,
    pub commit: CommitId,
}

impl BranchHead {
    fn at(tip: CommitId) -> Self {
        Self {
            reference: Some(tip.clone()),
            commit: tip,
        }
    }
}

/// Checked work that is ready to land.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub task: TaskId,
    pub subject: String,
    pub ticket: Option<String>,
    pub receipt: Receipt,
    pub work: CapturedWork,
}

/// Commits that are made, and not yet on the branch.
pub struct Staged {
    pub tip: CommitId,
    /// For each candidate its commit, or `None` if a file that it changed has changed since it began.
    pub commits: Vec<Option<CommitId>>,
}

impl Branch {
    /// `head`, moved past any commits that a person has added since.
    pub fn catch_up(&self, head: &BranchHead) -> Result<BranchHead> {
        match self.repo.branch_tip(&self.name)? {
            now if now == head.reference => Ok(head.clone()),
            Some(now) if self.repo.contains(&now, &head.commit)? => Ok(BranchHead::at(now)),
            _ => Err(BranchError::Moved(self.name.clone())),
        }
    }

    /// Makes a commit of each candidate, one on top of another. Whole files are put in place and
    /// nothing is merged, so each file that lands is the one that was checked.
    pub fn stage(&self, onto: &CommitId, candidates: &[Candidate]) -> Result<Staged> {
        let mut staged = Staged {
            tip: onto.clone(),
            commits: Vec::new(),
        };
        for Candidate {
            task,
            subject,
            ticket,
            receipt,
            work,
        } in candidates
        {
            let changes = self.repo.diff_commits(&work.start, &work.commit)?;
            let tree = self.repo.tree_of(&staged.tip)?;
            if !self.repo.disturbed(&changes, &tree)?.is_empty() {
                staged.commits.push(None);
                continue;
            }
            let message = self.message(
                subject,
                ticket.as_deref(),
                &Trailers::Task(task.clone(), *receipt),
            );
            staged.tip =
                self.repo
                    .commit(&self.repo.apply(&changes, &tree)?, &[&staged.tip], &message)?;
            staged.commits.push(Some(staged.tip.clone()));
        }
        Ok(staged)
    }

    /// Moves the branch to `commit` by compare-and-swap. Gives `None` if someone moved it first.
    pub fn advance(&self, head: &BranchHead, commit: CommitId) -> Result<Option<BranchHead>> {
        if head.reference.as_ref() == Some(&commit) {
            return Ok(Some(BranchHead::at(commit)));
        }
        self.require_not_in_use()?;
        // The branch starts again from the base. Its content is merged; its history is kept too.
        if let Some(old) = head.reference.as_ref().filter(|old| **old != head.commit)
            && !self.repo.contains(&commit, old)?
        {
            work_refs::set_aside(&self.repo, old)?;
        }
        let moved = self
            .repo
            .swap_ref(&self.name.full(), head.reference.as_ref(), &commit)?;
        Ok(moved.then(|| BranchHead::at(commit)))
    }

    pub fn require_not_in_use(&self) -> Result<()> {
        match self.repo.checkout_using(&self.name)? {
            Some(checkout) => Err(BranchError::InUse {
                branch: self.name.clone(),
                checkout,
            }),
            None => Ok(()),
        }
    }

    /// Commits a lock file that lists `receipts`, unless the branch ends in just that already.
    pub fn commit_lock(
        &self,
        head: &BranchHead,
        receipts: Receipts,
        is_unsettled: bool,
    ) -> Result<BranchHead> {
        let old = self.lock_in(&head.commit)?;
        let lock = old.clone().with(&self.workflow, receipts);
        if self.lock_path.is_none() || (lock == old && !is_unsettled) {
            return Ok(head.clone());
        }
        let tree = self.with_lock(&self.repo.tree_of(&head.commit)?, &lock)?;
        let commit = self
            .repo
            .commit(&tree, &[&head.commit], &self.lock_message())?;
        self.advance(head, commit)?
            .ok_or_else(|| BranchError::Moved(self.name.clone()))
    }

    pub(super) fn lock_message(&self) -> String {
        self.message(
            &format!("Record the finished tasks of {}", self.workflow),
            None,
            &Trailers::Lock,
        )
    }
}
