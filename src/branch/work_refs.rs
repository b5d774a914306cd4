//! The refs under `refs/fleet/`, which keep work that is on no branch.

use crate::git::{Repo, Result};
use crate::model::{CommitId, TreeId, UnsavedContent, WorkRef, slug};

/// The version in the name is that of the layout below it.
const NAMESPACE: &str = "refs/fleet/v1";

/// The latest capture in a [`WorkRef`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkRefTip {
    pub start: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
}

fn full_name(work_ref: &WorkRef) -> String {
    let (workflow, task) = (
        slug(work_ref.workflow.as_str()),
        slug(work_ref.task.as_str()),
    );
    format!("{NAMESPACE}/work/{workflow}/{task}/{}", work_ref.number)
}

pub fn tip(repo: &Repo, work_ref: &WorkRef) -> Result<Option<WorkRefTip>> {
    let Some(commit) = repo.resolve(&full_name(work_ref))? else {
        return Ok(None);
    };
    let tree = repo.tree_of(&commit)?;
    let start = repo.resolve(&format!("{commit}^"))?;
    Ok(start.map(|start| WorkRefTip {
        start,
        commit,
        tree,
    }))
}

/// Records `tree` as the latest capture, and gives its commit. The capture before it becomes its
/// second parent, so that every capture stays reachable.
pub fn save_work(
    repo: &Repo,
    work_ref: &WorkRef,
    start: &CommitId,
    tree: &TreeId,
) -> Result<CommitId> {
    loop {
        let previous = match tip(repo, work_ref)? {
            Some(tip) if tip.start == *start && tip.tree == *tree => return Ok(tip.commit),
            other => other.map(|tip| tip.commit),
        };
        let parents: Vec<&CommitId> = [start].into_iter().chain(&previous).collect();
        let commit = repo.private_commit(tree, &parents, &format!("Work on {}", work_ref.task))?;
        if repo.swap_ref(&full_name(work_ref), previous.as_ref(), &commit)? {
            return Ok(commit);
        }
    }
}

/// Keeps a commit that belongs to no task's work.
pub fn set_aside(repo: &Repo, commit: &CommitId) -> Result<()> {
    repo.swap_ref(&format!("{NAMESPACE}/aside/{commit}"), None, commit)
        .map(drop)
}

/// Puts what a worktree has reported in the ref where it belongs.
pub fn save(repo: &Repo, unsaved: &UnsavedContent) -> Result<()> {
    match unsaved {
        UnsavedContent::Work {
            work_ref,
            start,
            tree,
        } => save_work(repo, work_ref, start, tree).map(drop),
        UnsavedContent::Leftovers(commit) => set_aside(repo, commit),
        UnsavedContent::Submodule { path, commit } => {
            set_aside(&Repo::discover(&repo.root().join(path.as_path()))?, commit)
        }
    }
}
