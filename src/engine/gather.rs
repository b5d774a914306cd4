//! Asking git and the database what has been done.

use std::collections::{BTreeMap, HashMap};

use super::{Project, Result};
use crate::branch::{BranchState, LandedCommit};
use crate::model::{CapturedWork, Receipt, RepoPath, TaskId, TaskRecord, TaskResult};
use crate::plan::{Facts, GitResult};
use crate::store::Receipts;

type Records = BTreeMap<TaskId, TaskRecord>;

/// What git shows of the workflow, on all of its branches.
struct GitResults {
    merged: Receipts,
    git_results: BTreeMap<TaskId, GitResult>,
    unmerged: HashMap<TaskId, LandedCommit>,
}

impl Project {
    pub(super) fn gather(&self, records: Records) -> Result<(BranchState, Facts)> {
        let mut branch_state = self.branch.state()?;
        // Nothing can be ruled out for a task that the file no longer has, or that a run made.
        let may_have_changed = |id: &TaskId, path: &RepoPath| {
            let task = self.graph.task_named(id);
            task.is_none_or(|task| self.graph.scope(task).covers(path))
        };
        self.branch
            .forget_dropped(&mut branch_state, may_have_changed)?;
        self.add_unlisted(&mut branch_state, &records)?;
        let mut in_git = self.results_in(&branch_state);
        self.add_own_branches(&mut in_git, &records)?;

        let key_of = |id: &TaskId| self.graph.task_named(id).map(|task| self.graph[task].key);
        let mut facts = Facts::reconcile(records, &in_git.git_results, in_git.merged, key_of);
        for landed in in_git.unmerged.into_values() {
            self.recover_work(&mut facts, landed)?;
        }
        Ok((branch_state, facts))
    }

    /// Adds the merged results that no lock file lists.
    fn add_unlisted(&self, branch_state: &mut BranchState, records: &Records) -> Result<()> {
        let keeps_lock = self.branch.lock_path.is_some();
        if keeps_lock && missing_from_git(records, branch_state).next().is_none() {
            return Ok(());
        }
        let mut found = self.branch.merged_by_history()?;
        found.retain(|id, _| keeps_lock || !branch_state.merged.contains_key(id));
        let mut own = Receipts::new();
        for (id, finished) in missing_from_git(records, branch_state) {
            let diff = finished.receipt.diff;
            let is_in_history = found.get(id).is_some_and(|it| it.diff == diff);
            if is_in_history || (!keeps_lock && self.base_contains_change(finished)?) {
                own.insert(id.clone(), finished.receipt);
            }
        }
        // Beside a lock file, history only vouches for results that this machine saw land.
        if !keeps_lock {
            branch_state.add_merged(found);
        }
        branch_state.add_merged(own);
        Ok(())
    }

    fn base_contains_change(&self, finished: &TaskResult) -> Result<bool> {
        let Some(CapturedWork { start, commit, .. }) = &finished.work else {
            return Ok(false);
        };
        Ok(self.branch.base_contains_change(start, commit)?)
    }

    fn results_in(&self, branch_state: &BranchState) -> GitResults {
        let by_task = |it: &LandedCommit| (it.task.clone(), it.clone());
        let unmerged: HashMap<_, _> = branch_state.unmerged.iter().map(by_task).collect();
        let listed = branch_state.lock.receipts(self.name());
        let git_result = |(id, receipt): (&TaskId, &Receipt)| {
            let landed = unmerged.get(id);
            let git_result = GitResult {
                receipt: *receipt,
                commit: landed.map(|it| it.commit.clone()),
                in_lock_file: listed.get(id) == Some(receipt)
                    && landed.is_none_or(|it| it.is_in_lock_file),
            };
            (id.clone(), git_result)
        };
        GitResults {
            merged: branch_state.merged.clone(),
            git_results: branch_state.receipts.iter().map(git_result).collect(),
            unmerged,
        }
    }

    /// Adds the tasks that land on branches of their own, which no lock file lists.
    fn add_own_branches(&self, in_git: &mut GitResults, records: &Records) -> Result<()> {
        let owners = self.branch_owners(records);
        let Some((_, any)) = owners.first() else {
            return Ok(());
        };
        let history = self.branch_named(Some(any)).merged_by_history()?;
        for (id, name) in owners {
            let mut branch_state = self.branch_named(Some(name)).state()?;
            let landed = branch_state.unmerged.into_iter().rfind(|it| it.task == *id);
            let merged = match records.get(id).and_then(|it| it.finished.as_ref()) {
                Some(own) if landed.is_none() && self.base_contains_change(own)? => {
                    Some(own.receipt)
                }
                _ => branch_state.merged.remove(id).or(history.get(id).copied()),
            };
            if let Some(receipt) = landed.as_ref().map(|it| it.receipt).or(merged) {
                let git_result = GitResult {
                    receipt,
                    commit: landed.as_ref().map(|it| it.commit.clone()),
                    in_lock_file: false,
                };
                in_git.git_results.insert(id.clone(), git_result);
            }
            in_git.merged.extend(merged.map(|it| (id.clone(), it)));
            in_git.unmerged.extend(landed.map(|it| (id.clone(), it)));
        }
        Ok(())
    }

    /// The tasks that have a `branch`, with its name. Only records know of those made at run time.
    fn branch_owners<'a>(&'a self, records: &'a Records) -> Vec<(&'a TaskId, &'a str)> {
        let graph = &self.graph;
        let declared = graph.tasks().map(|it| (&graph[it].id, &graph[it].branch));
        let others = records
            .iter()
            .filter(|(id, _)| graph.task_named(id).is_none());
        let all = declared.chain(others.map(|(id, record)| (id, &record.branch)));
        all.filter_map(|(id, branch)| Some((id, branch.as_deref()?)))
            .collect()
    }

    /// Fills in a result's work from its commit, for a task that another machine ran.
    fn recover_work(&self, facts: &mut Facts, landed: LandedCommit) -> Result<()> {
        let in_base = facts.diff_in_base(&landed.task);
        let record = facts.records.get_mut(&landed.task);
        let finished = record.and_then(|it| it.finished.as_mut());
        if let Some(finished) = finished.filter(|it| it.work.is_none()) {
            let changes = self.repo.diff_commits(&landed.parent, &landed.commit)?;
            finished.work = Some(CapturedWork::of(landed.parent, landed.commit, &changes));
            finished.earlier_diff = landed.earlier_diff.or(in_base);
        }
        Ok(())
    }
}

/// The results that landed on the result branch, and that git no longer shows.
fn missing_from_git<'a>(
    records: &'a Records,
    branch_state: &BranchState,
) -> impl Iterator<Item = (&'a TaskId, &'a TaskResult)> {
    let results = records.iter().filter(|(_, record)| record.branch.is_none());
    let results = results.filter_map(|(id, record)| Some((id, record.finished.as_ref()?)));
    results.filter(|(id, own)| {
        let in_tree = branch_state.receipts.get(*id).and_then(|it| it.diff);
        own.commit.is_some() && own.receipt.diff != in_tree
    })
}
