//! Saved work: bringing it to where the branch is now, and sharing a batch's work out again.

use super::JobError;
use crate::branch::work_refs;
use crate::git::{Change, Repo, Result};
use crate::graph::Scope;
use crate::model::WorkRef;
use crate::model::{CapturedWork, CommitId, Hasher, RepoPath, TreeId, listing};

/// A longer diff is most likely of a generated file, which is better made again than read.
const QUOTED_DIFF_BYTES: usize = 16 << 10;

/// One of the tasks of an attempt. There are several only in a batch, which the first one leads.
#[derive(Clone)]
pub struct Member {
    pub line: WorkRef,
    pub scope: Scope,
    pub save: Option<RepoPath>,
    /// An earlier result to start from while the line has no capture of its own.
    pub seed: Option<CapturedWork>,
}

impl Member {
    pub(super) fn may_change(&self, path: &RepoPath) -> bool {
        self.scope.allows(path) || self.save.as_ref() == Some(path)
    }
}

/// The members' saved work, put on a new start.
pub(super) struct Carried {
    pub tree: TreeId,
    lost_races: Vec<RepoPath>,
    conflicts: Vec<RepoPath>,
    strays: Vec<RepoPath>,
    /// For each member that left changes behind, how its agent can see them.
    left_behind: Vec<String>,
}

/// What to do with changes to files that are not the task's own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strays {
    /// The checks will find them.
    Keep,
    /// The agent may have no tool with which to undo them.
    Undo,
}

pub(super) fn carry(
    repo: &Repo,
    members: &[Member],
    onto: &CommitId,
    strays: Strays,
) -> Result<Carried> {
    let tree = repo.tree_of(onto)?;
    let mut carried = Carried {
        tree,
        lost_races: Vec::new(),
        conflicts: Vec::new(),
        strays: Vec::new(),
        left_behind: Vec::new(),
    };
    for member in members {
        carried.add(repo, member, strays)?;
    }
    if carried.tree != repo.tree_of(onto)?
        && work_refs::tip(repo, &members[0].line)?.is_none_or(|tip| tip.tree != carried.tree)
    {
        work_refs::set_aside(
            repo,
            &repo.private_commit(&carried.tree, &[onto], "Carried to a new start")?,
        )?;
    }
    Ok(carried)
}

impl Carried {
    fn add(&mut self, repo: &Repo, member: &Member, strays: Strays) -> Result<()> {
        let saved = work_refs::tip(repo, &member.line)?;
        let seed = || member.seed.clone().map(|work| (work.start, work.commit));
        let Some((start, commit)) = saved.map(|it| (it.start, it.commit)).or_else(seed) else {
            return Ok(());
        };
        let from = repo.tree_of(&start)?;
        let mut changes = repo.diff_commits(&start, &commit)?;
        if strays == Strays::Undo {
            let undone = changes.extract_if(.., |change| !member.may_change(&change.path));
            self.strays.extend(undone.map(|change| change.path));
        }

        let (shared, own): (Vec<_>, Vec<_>) = (repo.disturbed(&changes, &self.tree)?.into_iter())
            .partition(|path| member.scope.is_shared(path));
        let mut left: Vec<Change> = changes
            .extract_if(.., |it| shared.contains(&it.path))
            .collect();
        self.lost_races.extend(shared);
        self.tree = match repo.replay(&from, &repo.apply(&changes, &from)?, &self.tree)? {
            Ok(merged) => merged,
            Err(_) => {
                left.extend(changes.extract_if(.., |it| own.contains(&it.path)));
                self.conflicts.extend(own);
                repo.apply(&changes, &self.tree)?
            }
        };

        if !left.is_empty() {
            let diff = repo.patch(from.as_str(), repo.apply(&left, &from)?.as_str())?;
            self.left_behind.push(if diff.len() > QUOTED_DIFF_BYTES {
                format!("Your own version is in commit {commit}.")
            } else {
                let quoted: String = diff.lines().flat_map(|line| ["\n    ", line]).collect();
                format!("This was your change:\n{quoted}")
            });
        }
        Ok(())
    }

    /// Fails unless all of the work came along.
    pub fn require_whole(&self) -> std::result::Result<(), JobError> {
        if !self.conflicts.is_empty() {
            return Err(JobError::Conflict(
                self.conflicts.iter().map(ToString::to_string).collect(),
            ));
        }
        if self.lost_races.is_empty() {
            Ok(())
        } else {
            Err(JobError::LostRace)
        }
    }

    /// Tells the agent what did not come along.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.strays.is_empty() {
            notes.push(format!(
                "Your changes to {} were undone, because those files are not yours.",
                listing(&self.strays)
            ));
        }
        if !self.left_behind.is_empty() {
            let files = listing(self.lost_races.iter().chain(&self.conflicts));
            notes.push(format!(
                "Someone else changed {files} while you worked, and you now have their version. \
                 Make your change there again. Your other changes are in place."
            ));
            notes.extend_from_slice(&self.left_behind);
        }
        notes
    }
}

/// Saves each member's part of `tree` on its own line. The leader gets whatever is nobody's.
pub(super) fn share_out(
    repo: &Repo,
    members: &[Member],
    start: &CommitId,
    tree: &TreeId,
) -> Result<Vec<Option<CapturedWork>>> {
    let from = repo.tree_of(start)?;
    let mut parts: Vec<Vec<Change>> = vec![Vec::new(); members.len()];
    for change in repo.diff(&from, tree)? {
        let owner = members
            .iter()
            .position(|member| member.may_change(&change.path));
        parts[owner.unwrap_or(0)].push(change);
    }
    // The leader last: until then its line has all of the work, and this can be done over.
    let mut works = Vec::new();
    for (member, changes) in members.iter().zip(parts).rev() {
        if changes.is_empty() && work_refs::tip(repo, &member.line)?.is_none() {
            works.push(None);
            continue;
        }
        let own = if members.len() == 1 {
            tree.clone()
        } else {
            repo.apply(&changes, &from)?
        };
        let commit = work_refs::save_work(repo, &member.line, start, &own)?;
        works
            .push((!changes.is_empty()).then(|| CapturedWork::of(start.clone(), commit, &changes)));
    }
    works.reverse();
    Ok(works)
}

/// Finishes the sharing out for a batch that a crash cut short.
pub fn split(repo: &Repo, members: &[Member]) -> Result<()> {
    let Some(all) = work_refs::tip(repo, &members[0].line)? else {
        return Ok(());
    };
    let changes = repo.diff_commits(&all.start, &all.commit)?;
    if changes.iter().any(|change| {
        !members[0].may_change(&change.path) && members.iter().any(|it| it.may_change(&change.path))
    }) {
        share_out(repo, members, &all.start, &all.tree)?;
    }
    Ok(())
}

impl CapturedWork {
    pub fn of(start: CommitId, commit: CommitId, changes: &[Change]) -> Self {
        let mut hasher = Hasher::default();
        for Change { path, new, .. } in changes {
            let (mode, id) = new
                .as_ref()
                .map_or((0, ""), |entry| (entry.mode, entry.id.as_str()));
            hasher
                .field(path.as_bytes())
                .field(mode.to_be_bytes())
                .field(id);
        }
        let files = changes
            .iter()
            .map(|change| change.path.to_string())
            .collect();
        Self {
            start,
            commit,
            files,
            changes: hasher.finish(),
        }
    }
}
