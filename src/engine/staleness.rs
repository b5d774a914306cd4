//! Finding the finished tasks whose inputs have changed, other than by the workflow's own doing.

use std::collections::{HashMap, HashSet};

use super::Result;
use crate::branch::{Branch, BranchState, InputDigests};
use crate::graph::{Graph, TaskIx};
use crate::model::{CommitId, TaskId, TaskResult};
use crate::pattern::PatternSet;
use crate::plan::Facts;

pub(super) struct StaleInputs {
    branch: Branch,
    /// The tree that the run starts from, and the earlier ones that it has been compared with.
    now: InputDigests,
    earlier: HashMap<CommitId, Option<InputDigests>>,
    /// The commits in which a lock file's digests may have been taken, found when first needed.
    lock_commits: Option<Vec<CommitId>>,
    lock_commit: Option<CommitId>,
    /// The files of results that are not in the tree, or whose inputs have not been recorded yet.
    unrecorded_files: HashSet<String>,
}

impl StaleInputs {
    pub fn new(branch: &Branch, state: &BranchState, facts: &Facts) -> Result<Self> {
        let mut unrecorded_files = HashSet::new();
        for (id, record) in &facts.records {
            if let Some(finished) = &record.finished
                && (!finished.inputs_recorded || facts.is_off_branch(id))
            {
                unrecorded_files.extend(finished.files().iter().cloned());
            }
        }
        Ok(Self {
            branch: branch.clone(),
            now: InputDigests::new(&branch.repo, branch.merged_tree(state)?),
            earlier: HashMap::new(),
            lock_commits: None,
            lock_commit: state.lock_commit.clone(),
            unrecorded_files,
        })
    }

    /// Those of `tasks` whose `finished` result is stale, each with the inputs that have changed.
    pub fn find<'a>(
        &mut self,
        graph: &Graph,
        tasks: impl Iterator<Item = TaskIx>,
        finished: impl Fn(&TaskId) -> Option<&'a TaskResult>,
    ) -> Result<HashMap<TaskId, Vec<String>>> {
        let mut stale = HashMap::new();
        for task in tasks {
            let id = &graph[task].id;
            let Some(finished) = finished(id).filter(|it| !it.is_skipped()) else {
                continue;
            };
            let files = match &graph[task].inputs {
                _ if graph.spec(task).at.is_some() => {
                    self.changed_at_revision(graph, task, finished)?
                }
                Some(patterns) => self.changed(patterns, finished)?,
                None => None,
            };
            stale.extend(files.map(|it| (id.clone(), it)));
        }
        Ok(stale)
    }

    /// For a reader with `at`, the inputs that differ between the commit it saw and the one `at` names now.
    fn changed_at_revision(
        &self,
        graph: &Graph,
        task: TaskIx,
        finished: &TaskResult,
    ) -> Result<Option<Vec<String>>> {
        let repo = &self.branch.repo;
        let revision = graph.preview(task).at.unwrap_or_default();
        let seen = (finished.work.as_ref().map(|work| &work.start)).or(finished.seen.as_ref());
        let (Some(seen), Some(now)) = (seen, repo.resolve(&revision)?) else {
            return Ok(None);
        };
        if *seen == now {
            return Ok(None);
        }
        // After a forced push, git may have collected it.
        if repo.resolve(seen.as_str())?.is_none() {
            return Ok(Some(Vec::new()));
        }
        let patterns = graph[task].inputs.clone();
        let patterns = patterns.unwrap_or_else(PatternSet::everything);
        let changed = InputDigests::new(repo, repo.tree_of(&now)?)
            .changed_since(&repo.tree_of(seen)?, &patterns)?;
        Ok((!changed.is_empty()).then(|| changed.iter().map(ToString::to_string).collect()))
    }

    fn changed(
        &mut self,
        patterns: &PatternSet,
        finished: &TaskResult,
    ) -> Result<Option<Vec<String>>> {
        let seen = finished.seen.as_ref().or(finished.commit.as_ref());
        let then = if !finished.inputs_recorded {
            match seen {
                Some(seen) if self.inputs_in(seen)?.is_some() => seen.clone(),
                _ => return Ok(None),
            }
        } else if finished.receipt.inputs == self.now.digest(patterns)? {
            return Ok(None);
        } else {
            match self.commit_with_digest(patterns, finished, seen)? {
                Some(commit) => commit,
                None => return Ok(Some(Vec::new())),
            }
        };
        let then = self.branch.repo.tree_of(&then)?;
        let changed = self.now.changed_since(&then, patterns)?;
        let mut files: Vec<String> = changed.iter().map(ToString::to_string).collect();
        files.retain(|file| !self.unrecorded_files.contains(file));
        Ok((!files.is_empty()).then_some(files))
    }

    /// A commit in which the inputs had the digest that the receipt holds.
    fn commit_with_digest(
        &mut self,
        patterns: &PatternSet,
        finished: &TaskResult,
        seen: Option<&CommitId>,
    ) -> Result<Option<CommitId>> {
        for commit in seen.cloned().into_iter().chain(self.lock_commits()?) {
            if let Some(inputs) = self.inputs_in(&commit)?
                && inputs.digest(patterns)? == finished.receipt.inputs
            {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    fn lock_commits(&mut self) -> Result<Vec<CommitId>> {
        if let Some(known) = &self.lock_commits {
            return Ok(known.clone());
        }
        let mut commits = Vec::from_iter(self.lock_commit.clone());
        if let Some(lock) = &self.branch.lock_path {
            let base = self.branch.base.commit.as_str();
            commits.extend(self.branch.repo.commits_changing(base, lock, 1)?);
        }
        Ok(self.lock_commits.insert(commits).clone())
    }

    /// `None` for a commit that git has since collected.
    fn inputs_in(&mut self, commit: &CommitId) -> Result<Option<&mut InputDigests>> {
        if !self.earlier.contains_key(commit) {
            let repo = &self.branch.repo;
            let inputs = match repo.resolve(commit.as_str())? {
                Some(commit) => Some(InputDigests::new(repo, repo.tree_of(&commit)?)),
                None => None,
            };
            self.earlier.insert(commit.clone(), inputs);
        }
        Ok(self.earlier.get_mut(commit).and_then(Option::as_mut))
    }
}
