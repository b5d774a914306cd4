//! Branches, and the refs under `refs/fleet/` that keep work safe.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::command::items;
use super::server::Server;
use super::{Repo, Result};
use crate::model::{CommitId, TaskId, TreeId, WorkflowName, slug};

/// The version in the name is that of the layout below it.
const NAMESPACE: &str = "refs/fleet/v1";

/// Git holds a ref's lock for a millisecond. One that outlasts this was left by a crash.
const STALE_LOCK: Duration = Duration::from_secs(1);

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

    fn full(&self) -> String {
        format!("refs/heads/{self}")
    }
}

impl fmt::Display for BranchName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A line of work: a task's attempts from one clean start. Each has a ref of its own, so starting
/// again never overwrites what came before.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkRef {
    pub workflow: WorkflowName,
    pub task: TaskId,
    pub number: i64,
}

impl WorkRef {
    pub fn reference(&self) -> String {
        let (workflow, task) = (slug(self.workflow.as_str()), slug(self.task.as_str()));
        format!("{NAMESPACE}/work/{workflow}/{task}/{}", self.number)
    }
}

/// The latest capture of a [`WorkRef`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkRefTip {
    pub start: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
}

impl Repo {
    pub fn branch_tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.resolve(&branch.full())
    }

    /// A remote's copy of `branch`, and its name. `origin` wins where several have one.
    pub fn pushed_tip(&self, branch: &BranchName) -> Result<Option<(String, CommitId)>> {
        let git = self
            .git("for-each-ref")
            .arg("--format=%(refname:lstrip=2) %(objectname)");
        let listing = git.arg(format!("refs/remotes/*/{branch}")).line()?;
        let copies = listing.lines().filter_map(|line| line.split_once(' '));
        let chosen = copies.min_by_key(|(name, _)| !name.starts_with("origin/"));
        Ok(chosen.map(|(name, id)| (name.into(), CommitId::new(id))))
    }

    /// Whether `branch` has `commit`, or had it before it was rewritten in this clone.
    pub fn branch_once_had(&self, branch: &BranchName, commit: &CommitId) -> Result<bool> {
        self.once_had(&branch.full(), commit)
    }

    /// The same of a remote's branch, by the name that [`Self::pushed_tip`] gives.
    pub fn pushed_once_had(&self, name: &str, commit: &CommitId) -> Result<bool> {
        self.once_had(&format!("refs/remotes/{name}"), commit)
    }

    fn once_had(&self, reference: &str, commit: &CommitId) -> Result<bool> {
        if self.resolve(reference)?.is_none() {
            return Ok(false);
        }
        let git = self.git("rev-list").arg("--walk-reflogs");
        let log = git.args([reference, "--"]).line()?;
        // The log lists what each change led to. Only a date reaches what the first started from.
        let first = (!log.is_empty()).then(|| format!("{reference}@{{1980-01-01}}"));
        let tips = log.lines().chain(first.as_deref()).chain([reference]);
        let git = self.git("rev-list").args(["--max-count=1", "--stdin"]);
        let git = git.input(tips.map(|tip| format!("^{tip}\n")).collect::<String>());
        Ok(git.args([commit.as_str(), "--"]).line()?.is_empty())
    }

    /// The branch that `revision` names, a remote's being known by its local name.
    pub fn branch_named_by(&self, revision: &str) -> Result<Option<BranchName>> {
        let git = self
            .git("rev-parse")
            .args(["--verify", "--quiet", "--symbolic-full-name"]);
        let full = git
            .args(["--end-of-options", revision])
            .answer()?
            .unwrap_or_default();
        let remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        let name = full.strip_prefix("refs/heads/").or_else(remote);
        Ok(name.map(BranchName::new))
    }

    /// A branch that keeps `branch` from being made, as `fleet` does `fleet/work`.
    pub fn branch_in_the_way(&self, branch: &BranchName) -> Result<Option<BranchName>> {
        let name = branch.as_str();
        let top = name.split('/').next().unwrap_or(name);
        let git = self.git("for-each-ref").arg("--format=%(refname:lstrip=2)");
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
        let linked = fs::read_dir(self.common_dir().join("worktrees"))
            .into_iter()
            .flatten();
        let git_dirs = linked.flatten().map(|entry| entry.path());
        let mut reftable = false;
        for git_dir in git_dirs.chain([self.common_dir().into()]) {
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
            let mut texts = others
                .map(read)
                .into_iter()
                .chain([head.replace("ref: ", "")]);
            if texts.any(|text| text.lines().any(|name| name == full || name == branch.0)) {
                let linked = bytes("gitdir").trim_end().to_path_lossy().into_owned();
                return Ok(linked.parent().or(git_dir.parent()).map(Path::to_path_buf));
            }
        }
        // Reading files spares a process at each landing, but a reftable keeps HEAD elsewhere.
        if !reftable {
            return Ok(None);
        }
        let git = self
            .git("for-each-ref")
            .arg("--format=%(worktreepath)%00")
            .arg(&full);
        let path = git.run()?;
        Ok(items(path.trim_end())
            .next()
            .map(|path| path.to_path_lossy().into()))
    }

    /// Moves `branch` only if it is still at `old`. Says whether it is now at `new`.
    pub fn swap_branch(
        &self,
        branch: &BranchName,
        old: Option<&CommitId>,
        new: &CommitId,
    ) -> Result<bool> {
        self.swap_ref(&branch.full(), old, new)
    }

    /// `words` are a ref, its new value and perhaps the one that it must have.
    pub(super) fn update_ref(&self, words: &[&str]) -> Result<()> {
        let git = || {
            Ok(self
                .changing("update-ref")?
                .args(["-m", "fleet", "--no-deref"]))
        };
        let ask = |server: &mut Server| {
            server.ask(b"start")?;
            server.ask(format!("update {}\ncommit", words.join(" ")).as_bytes())
        };
        let start = || git().map(|git| git.arg("--stdin"));
        if let Some(held) = self.change_lock()
            && Server::with(&held.updater, "update-ref", start, ask).is_ok()
        {
            return Ok(());
        }
        // A git of its own can wait for the ref's lock, and say what is wrong.
        let limits = ["core.filesRefLockTimeout", "reftable.lockTimeout"];
        let limits = limits.map(|limit| format!("{limit}={}", STALE_LOCK.as_millis()));
        git()?.settings(limits).args(words).run().map(drop)
    }

    fn swap_ref(&self, name: &str, old: Option<&CommitId>, new: &CommitId) -> Result<bool> {
        let absent = "0".repeat(new.as_str().len());
        let update =
            || self.update_ref(&[name, new.as_str(), old.map_or(&absent, CommitId::as_str)]);
        let Err(error) = update() else {
            return Ok(true);
        };
        let now = self.resolve(name)?;
        if now.as_ref() != old {
            return Ok(now.as_ref() == Some(new));
        }
        let lock = self.common_dir().join(format!("{name}.lock"));
        let age = fs::metadata(&lock)
            .and_then(|about| about.modified())
            .map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age >= STALE_LOCK) && fs::remove_file(&lock).is_ok() {
            return update().map(|()| true);
        }
        Err(error)
    }

    pub fn saved_work(&self, line: &WorkRef) -> Result<Option<WorkRefTip>> {
        let Some(commit) = self.resolve(&line.reference())? else {
            return Ok(None);
        };
        let tree = self.tree_of(&commit)?;
        let start = self.resolve(&format!("{commit}^"))?;
        Ok(start.map(|start| WorkRefTip {
            start,
            commit,
            tree,
        }))
    }

    /// Records `tree` as the line's latest state. The capture before it becomes its second parent,
    /// so nothing that was ever captured is unreachable.
    pub fn save_work(&self, line: &WorkRef, start: &CommitId, tree: &TreeId) -> Result<WorkRefTip> {
        loop {
            let previous = match self.saved_work(line)? {
                Some(saved) if saved.start == *start && saved.tree == *tree => return Ok(saved),
                other => other.map(|saved| saved.commit),
            };
            let parents: Vec<&CommitId> = [start].into_iter().chain(&previous).collect();
            let commit = self.private_commit(tree, &parents, &format!("Work on {}", line.task))?;
            if self.swap_ref(&line.reference(), previous.as_ref(), &commit)? {
                let (start, tree) = (start.clone(), tree.clone());
                return Ok(WorkRefTip {
                    start,
                    commit,
                    tree,
                });
            }
        }
    }

    /// Keeps a commit that belongs to no task's work. Gives the ref's name.
    pub fn set_aside(&self, commit: &CommitId) -> Result<String> {
        let name = format!("{NAMESPACE}/aside/{commit}");
        self.swap_ref(&name, None, commit)?;
        Ok(name)
    }
}
