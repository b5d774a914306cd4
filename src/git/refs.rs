//! Reading and moving refs.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::Serialize;

use super::command::items;
use super::{Repo, Result};
use crate::model::CommitId;

/// How long git waits for a ref's lock, which another git normally holds for a millisecond.
const LOCK_TIMEOUTS: [&str; 2] = ["core.filesRefLockTimeout=1000", "reftable.lockTimeout=1000"];

/// A local branch, without `refs/heads/`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct BranchName(String);

impl BranchName {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// With `refs/heads/`.
    pub fn full(&self) -> String {
        format!("refs/heads/{self}")
    }
}

impl fmt::Display for BranchName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Repo {
    pub fn branch_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.resolve(&branch.full())
    }

    /// A remote's copy of `branch`, and its name. `origin` wins where several have one.
    pub fn pushed_tip(&self, branch: &BranchName) -> Result<Option<(String, CommitId)>> {
        let format = "--format=%(refname:lstrip=2) %(objectname)";
        let git = self.git("for-each-ref").arg(format);
        let listing = git.arg(format!("refs/remotes/*/{branch}")).line()?;
        let copies = listing.lines().filter_map(|line| line.split_once(' '));
        let chosen = copies.min_by_key(|(name, _)| !name.starts_with("origin/"));
        Ok(chosen.map(|(name, id)| (name.into(), CommitId::new(id))))
    }

    /// Whether `branch` has `commit`, or had it before it was rewritten in this clone.
    pub fn branch_once_had(&self, branch: &BranchName, commit: &CommitId) -> Result<bool> {
        self.once_had(&branch.full(), commit)
    }

    /// [`Self::branch_once_had`] for a remote's branch, by the name that [`Self::pushed_tip`] gives.
    pub fn pushed_once_had(&self, name: &str, commit: &CommitId) -> Result<bool> {
        self.once_had(&format!("refs/remotes/{name}"), commit)
    }

    fn once_had(&self, reference: &str, commit: &CommitId) -> Result<bool> {
        if self.resolve(reference)?.is_none() {
            return Ok(false);
        }
        let git = self.git("rev-list --walk-reflogs");
        let log = git.args([reference, "--"]).line()?;
        // The log lists what each change led to. Only a date reaches what the first started from.
        let first = (!log.is_empty()).then(|| format!("{reference}@{{1980-01-01}}"));
        let tips = log.lines().chain(first.as_deref()).chain([reference]);
        let git = self.git("rev-list --max-count=1 --stdin");
        let git = git.input(tips.map(|tip| format!("^{tip}\n")).collect::<String>());
        Ok(git.args([commit.as_str(), "--"]).line()?.is_empty())
    }

    /// The branch that `revision` names, a remote's being known by its local name.
    pub fn branch_named_by(&self, revision: &str) -> Result<Option<BranchName>> {
        let git = self.git("rev-parse --verify --quiet --symbolic-full-name --end-of-options");
        let full = git.arg(revision).answer()?.unwrap_or_default();
        let remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        let name = full.strip_prefix("refs/heads/").or_else(remote);
        Ok(name.map(BranchName::new))
    }

    /// A branch that keeps `branch` from being made, as `fleet` does `fleet/work`.
    pub fn branch_in_the_way(&self, branch: &BranchName) -> Result<Option<BranchName>> {
        let name = branch.as_str();
        let top = name.split('/').next().unwrap_or(name);
        let git = self.git("for-each-ref --format=%(refname:lstrip=2)");
        let listing = git.arg(format!("refs/heads/{top}")).line()?;
        let clashes = |other: &&str| {
            *other != name
                && (Path::new(name).starts_with(other) || Path::new(other).starts_with(name))
        };
        Ok(listing.lines().find(clashes).map(BranchName::new))
    }

    /// The checkout that has `branch` checked out, or is rebasing or bisecting it.
    pub fn checkout_using(&self, branch: &BranchName) -> Result<Option<PathBuf>> {
        let full = branch.full();
        let mut reftable = false;
        for git_dir in self.linked_git_dirs().chain([self.common_dir().into()]) {
            let bytes = |file: &str| fs::read(git_dir.join(file)).unwrap_or_default();
            let read = |file: &str| bytes(file).to_str_lossy().into_owned();
            let head = read("HEAD");
            reftable |= head.contains("refs/heads/.invalid");
            let others = [
                "rebase-merge/head-name",
                "rebase-merge/update-refs",
                "rebase-apply/head-name",
                "BISECT_START",
            ];
            let names_it = |text: &str| text.lines().any(|name| name == full || name == branch.0);
            if names_it(&head.replace("ref: ", "")) || others.iter().any(|it| names_it(&read(it))) {
                let linked = bytes("gitdir").trim_end().to_path_lossy().into_owned();
                return Ok(linked.parent().or(git_dir.parent()).map(Path::to_path_buf));
            }
        }
        // Reading files spares a process at each landing, but a reftable keeps HEAD elsewhere.
        if !reftable {
            return Ok(None);
        }
        let git = self.git("for-each-ref --format=%(worktreepath)%00");
        let listing = git.arg(&full).run()?;
        let path = items(listing.trim_end()).next();
        Ok(path.map(|path| path.to_path_lossy().into()))
    }

    /// Moves a ref only if it is still at `old`. Says whether it is now at `new`.
    pub fn swap_ref(&self, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<bool> {
        let absent = "0".repeat(new.as_str().len());
        let words = [name, new.as_str(), old.map_or(&absent, CommitId::as_str)];
        let Err(error) = self.update_ref(&words) else {
            return Ok(true);
        };
        let now = self.resolve(name)?;
        if now.as_ref() != old {
            Ok(now.as_ref() == Some(new))
        } else if self.remove_stale_lock(name) {
            self.update_ref(&words).map(|()| true)
        } else {
            Err(error)
        }
    }

    /// Detaches the HEAD of a linked worktree at `commit`. `head` is `worktrees/NAME/HEAD`.
    pub fn set_worktree_head(&self, head: &str, commit: &CommitId) -> Result<()> {
        self.update_ref(&[head, commit.as_str()])
    }

    /// `words` are a ref, its new value and perhaps the value that it must have now.
    fn update_ref(&self, words: &[&str]) -> Result<()> {
        let git = self.changing("update-ref -m fleet --no-deref")?;
        git.settings(LOCK_TIMEOUTS).args(words).execute()
    }
}
