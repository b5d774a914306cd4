//! Saved work: carrying it to where the branch is now, and dividing a batch's among its items.

use crate::branch::work_refs;
use crate::engine::Project;
use crate::git::{Change, GitError, Result};
use crate::job::JobError;
use crate::model::{CapturedWork, CommitId, RepoPath, TreeId, listing};
use crate::run::AttemptTask;

/// A longer diff is most likely of a generated file, which is better made again than read.
const QUOTED_DIFF_BYTES: usize = 16 << 10;

/// The place of the first member that may change `path`.
pub(super) fn owner_of(
    project: &Project,
    members: &[AttemptTask],
    path: &RepoPath,
) -> Result<Option<usize>> {
    let Some(place) = members.iter().position(|it| it.scope.covers(path)) else {
        return Ok(None);
    };
    let is_allowed = members[place]
        .scope
        .allows(path, &*project.files)
        .map_err(GitError::Files)?;
    Ok(is_allowed.then_some(place))
}

/// The members' saved work, put on a new start.
pub(super) struct Carried {
    pub tree: TreeId,
    lost_races: Vec<RepoPath>,
    conflicts: Vec<RepoPath>,
    out_of_scope: Vec<RepoPath>,
    /// For each member that left changes behind, how its agent can see them.
    left_behind: Vec<String>,
}

impl Carried {
    /// Changes outside a member's scope are undone before its agent is called again, which may have no
    /// tool to undo them with. Work that `has_answer` is only checked, and keeps them to be found.
    pub fn onto(
        project: &Project,
        members: &[AttemptTask],
        start: &CommitId,
        has_answer: bool,
    ) -> Result<Self> {
        let (repo, bare) = (&project.repo, project.repo.tree_of(start)?);
        let mut carried = Self {
            tree: bare.clone(),
            lost_races: Vec::new(),
            conflicts: Vec::new(),
            out_of_scope: Vec::new(),
            left_behind: Vec::new(),
        };
        for member in members {
            carried.add(project, member, has_answer)?;
        }
        // `git gc` could prune a tree that no ref has while the agent works on it.
        let tree = &carried.tree;
        if *tree != bare
            && work_refs::tip(repo, &members[0].work_ref)?.is_none_or(|it| it.tree != *tree)
        {
            work_refs::set_aside(
                repo,
                &repo.private_commit(tree, &[start], "Carried to a new start")?,
            )?;
        }
        Ok(carried)
    }

    fn add(&mut self, project: &Project, member: &AttemptTask, has_answer: bool) -> Result<()> {
        let repo = &project.repo;
        let saved = work_refs::tip(repo, &member.work_ref)?.map(|it| (it.start, it.commit));
        let Some((start, commit)) =
            saved.or_else(|| member.recorded_work.clone().map(|it| (it.start, it.commit)))
        else {
            return Ok(());
        };
        let (from, mut changes) = (repo.tree_of(&start)?, Vec::new());
        for change in repo.diff_commits(&start, &commit)? {
            if has_answer
                || owner_of(project, std::slice::from_ref(member), &change.path)?.is_some()
            {
                changes.push(change);
            } else {
                self.out_of_scope.push(change.path);
            }
        }

        let disturbed = repo.disturbed(&changes, &self.tree)?.into_iter();
        let (shared, own): (Vec<_>, Vec<_>) = disturbed.partition(|it| member.scope.is_shared(it));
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
        match (&self.conflicts[..], &self.lost_races[..]) {
            ([], []) => Ok(()),
            ([], _) => Err(JobError::LostRace),
            (files, _) => Err(JobError::Conflict(
                files.iter().map(ToString::to_string).collect(),
            )),
        }
    }

    /// Tells the agent what did not come along.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.out_of_scope.is_empty() {
            let files = listing(&self.out_of_scope);
            notes.push(format!(
                "Your changes to {files} were undone, because those files are not yours."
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

/// For each member, its changes in `tree`. The leader gets those that are nobody's.
fn changes_by_member(
    project: &Project,
    members: &[AttemptTask],
    from: &TreeId,
    tree: &TreeId,
) -> Result<Vec<Vec<Change>>> {
    let mut parts = vec![Vec::new(); members.len()];
    for change in project.repo.diff(from, tree)? {
        parts[owner_of(project, members, &change.path)?.unwrap_or(0)].push(change);
    }
    Ok(parts)
}

/// Saves each member's part of `tree` in its own ref.
pub(super) fn divide_among(
    project: &Project,
    members: &[AttemptTask],
    start: &CommitId,
    tree: &TreeId,
) -> Result<Vec<Option<CapturedWork>>> {
    let (repo, from) = (&project.repo, project.repo.tree_of(start)?);
    let mut works = vec![None; members.len()];
    // The leader goes last: until then its ref has all of the work, and this can be done over.
    for (place, changes) in changes_by_member(project, members, &from, tree)?
        .iter()
        .enumerate()
        .rev()
    {
        let work_ref = &members[place].work_ref;
        if !changes.is_empty() || work_refs::tip(repo, work_ref)?.is_some() {
            let own = if members.len() == 1 {
                tree.clone()
            } else {
                repo.apply(changes, &from)?
            };
            let commit = work_refs::save_work(repo, work_ref, start, &own)?;
            works[place] =
                (!changes.is_empty()).then(|| CapturedWork::of(start.clone(), commit, changes));
        }
    }
    Ok(works)
}

/// Finishes dividing the work of a batch that a crash cut short.
pub fn split_batch(project: &Project, members: &[AttemptTask]) -> Result<()> {
    if let [leader, _, ..] = members
        && let Some(all) = work_refs::tip(&project.repo, &leader.work_ref)?
    {
        let parts = changes_by_member(
            project,
            members,
            &project.repo.tree_of(&all.start)?,
            &all.tree,
        )?;
        if parts[1..].iter().any(|changes| !changes.is_empty()) {
            divide_among(project, members, &all.start, &all.tree)?;
        }
    }
    Ok(())
}
