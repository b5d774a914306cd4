//! Ending a change to a branch: taking the digests of inputs, and writing the lock file.

use super::{Project, Result};
use crate::branch::{BranchHead, InputDigests};
use crate::graph::Graph;
use crate::model::{CommitId, Digest, Receipt, TaskId, TaskRecord, TaskResult, TreeId};
use crate::plan::Facts;
use crate::store::Receipts;

impl Project {
    /// Records the tasks' inputs in the branch's final tree, and commits the lock file if needed.
    /// Gives the tasks whose records changed.
    pub(super) fn close_branch(
        &self,
        graph: &Graph,
        facts: &mut Facts,
        head: &BranchHead,
    ) -> Result<Vec<TaskId>> {
        let head = self.branch.catch_up(head)?;
        let tree = self.repo.tree_of(&head.commit)?;
        let mut changed = self.record_inputs(graph, facts, tree, &head.commit)?;
        let listed = self.write_lock(graph, facts, &head)?;
        changed.extend(mark_listed(facts, &listed));
        Ok(changed)
    }

    /// Takes each up-to-date task's inputs as they are in `tree`, so that the workflow's own changes
    /// make nothing stale. Gives the tasks whose records changed.
    pub(super) fn record_inputs(
        &self,
        graph: &Graph,
        facts: &mut Facts,
        tree: TreeId,
        commit: &CommitId,
    ) -> Result<Vec<TaskId>> {
        let mut inputs = InputDigests::new(&self.repo, tree);
        let mut changed = Vec::new();
        for id in with_fresh_inputs(facts) {
            let record = facts.records.get_mut(&id);
            let Some(finished) = record.and_then(|it| it.finished.as_mut()) else {
                continue;
            };
            // A reader with `at` read another revision, so this tree says nothing of its inputs.
            let task = graph.task_named(&id);
            if task.is_some_and(|task| graph.spec(task).at.is_some()) {
                changed.extend((!finished.inputs_recorded).then_some(id));
                finished.inputs_recorded = true;
                continue;
            }
            let digest = match task.map(|task| &graph[task].inputs) {
                // With its patterns unknown, as for an item that has left its group, the old digest stands.
                None => finished.receipt.inputs,
                Some(Some(patterns)) if !finished.is_skipped() => inputs.digest(patterns)?,
                Some(_) => None,
            };
            if !finished.inputs_recorded || finished.receipt.inputs != digest {
                record_inputs_at(finished, digest, commit);
                changed.push(id);
            }
        }
        Ok(changed)
    }

    /// Gives what the lock file lists afterwards.
    fn write_lock(&self, graph: &Graph, facts: &Facts, head: &BranchHead) -> Result<Receipts> {
        if self.branch.lock_path.is_none() {
            return Ok(Receipts::new());
        }
        let branch_state = self.branch.state()?;
        let receipts = receipts(graph, facts, &branch_state.merged);
        let has_commits = head.commit != self.branch.base.commit;
        if !has_commits && !is_worth_a_branch(graph, &receipts, &branch_state.merged) {
            return Ok(branch_state.lock.receipts(self.name()).clone());
        }
        self.branch
            .commit_lock(head, receipts.clone(), branch_state.has_open_run)?;
        Ok(receipts)
    }
}

/// What the lock file of a tree with these facts lists. `merged` is what the base's does.
pub(super) fn receipts(graph: &Graph, facts: &Facts, merged: &Receipts) -> Receipts {
    let entry = |(id, record): (&TaskId, &TaskRecord)| {
        let in_tree = facts.finished(id).filter(|_| !facts.is_off_branch(id));
        let receipt = in_tree.map(|it| &it.receipt).or(merged.get(id))?;
        is_listed(graph, id, record, receipt).then(|| (id.clone(), *receipt))
    };
    facts.records.iter().filter_map(entry).collect()
}

/// Whether the lock file lists a result. One without changes is listed only if that can save a run.
fn is_listed(graph: &Graph, id: &TaskId, record: &TaskRecord, receipt: &Receipt) -> bool {
    let has_changes = receipt.diff.is_some();
    let Some(need) = graph.find(id.group()) else {
        return has_changes && record.branch.is_none();
    };
    let spec = &graph[graph.group_of(need)].spec;
    spec.branch.is_none() && (has_changes || !(spec.always || spec.reads_checkout()))
}

/// Whether to make a branch just for the lock file. That pays only when a merged workflow's writer
/// has a new receipt, which saves teammates from running it again.
fn is_worth_a_branch(graph: &Graph, receipts: &Receipts, merged: &Receipts) -> bool {
    let changed = receipts
        .iter()
        .filter(|(id, receipt)| merged.get(*id) != Some(receipt));
    let mut tasks = changed.filter_map(|(id, _)| graph.task_named(id));
    !merged.is_empty() && tasks.any(|task| graph.spec(task).is_writer())
}

/// The tasks whose results the tree has, and whose inputs are not known to have changed. Any other
/// keeps its old digest, and so stays stale.
fn with_fresh_inputs(facts: &Facts) -> Vec<TaskId> {
    let is_fresh = |(id, record): &(&TaskId, &TaskRecord)| {
        record.changed_inputs.is_empty()
            && !facts.stale_inputs.contains_key(*id)
            && !facts.is_off_branch(id)
    };
    let fresh = facts.records.iter().filter(is_fresh);
    fresh.map(|(id, _)| id.clone()).collect()
}

fn record_inputs_at(finished: &mut TaskResult, inputs: Option<Digest>, commit: &CommitId) {
    // With no inputs, `seen` stays the commit that the task looked at, which gives a report its age.
    if inputs.is_some() || finished.seen.is_none() {
        finished.seen = Some(commit.clone());
    }
    finished.receipt.inputs = inputs;
    finished.inputs_recorded = true;
    finished.in_lock_file = false;
}

/// Gives the tasks whose receipts a lock file now carries for the first time.
fn mark_listed(facts: &mut Facts, listed: &Receipts) -> Vec<TaskId> {
    let mut marked = Vec::new();
    for (id, record) in &mut facts.records {
        if let Some(finished) = &mut record.finished
            && !finished.in_lock_file
            && listed.get(id) == Some(&finished.receipt)
        {
            finished.in_lock_file = true;
            marked.push(id.clone());
        }
    }
    marked
}
