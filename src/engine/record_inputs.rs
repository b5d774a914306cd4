//! Ending a change to a branch: taking the digests of inputs, and writing the lock file.

use super::{Project, Result};
use crate::branch::{BranchHead, InputDigests};
use crate::graph::Graph;
use crate::model::{CommitId, Digest, Receipt, TaskId, TaskRecord, TaskResult, TreeId};
use crate::plan::Facts;
use crate::store::Receipts;

impl Project {
    /// Settles the tasks in the branch's final tree, and commits the lock file if there is cause.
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
            let Some(finished) = facts
                .records
                .get_mut(&id)
                .and_then(|it| it.finished.as_mut())
            else {
                continue;
            };
            // What a reader saw at another revision is nothing that this tree can vouch for.
            if graph
                .task_named(&id)
                .is_some_and(|task| graph.spec(task).at.is_some())
            {
                changed.extend((!finished.inputs_recorded).then_some(id));
                finished.inputs_recorded = true;
                continue;
            }
            let digest = inputs_digest(graph, &id, finished, &mut inputs)?;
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
        let in_tree = record
            .finished
            .as_ref()
            .filter(|_| !facts.is_off_branch(id));
        let receipt = in_tree.map(|it| &it.receipt).or(merged.get(id))?;
        is_listed(graph, id, record, receipt).then(|| (id.clone(), *receipt))
    };
    facts.records.iter().filter_map(entry).collect()
}

/// Changes in the tree are always listed. A result without any is, if it can spare someone a run.
fn is_listed(graph: &Graph, id: &TaskId, record: &TaskRecord, receipt: &Receipt) -> bool {
    let has_changes = receipt.diff.is_some();
    let Some(need) = graph.find(id.group()) else {
        return has_changes && record.branch.is_none();
    };
    let spec = &graph[graph.group_of(need)].spec;
    spec.branch.is_none() && (has_changes || !(spec.always || spec.reads_checkout()))
}

/// With nothing landed, a branch is made only to bring the entry of a merged workflow's writer up
/// to date, which saves a teammate its cost.
fn is_worth_a_branch(graph: &Graph, receipts: &Receipts, merged: &Receipts) -> bool {
    let is_writer = |id| {
        graph
            .task_named(id)
            .is_some_and(|task| graph.spec(task).is_writer())
    };
    let mut news = receipts
        .iter()
        .filter(|(id, receipt)| merged.get(*id) != Some(receipt));
    !merged.is_empty() && news.any(|(id, _)| is_writer(id))
}

/// The tasks whose results the tree has, and whose inputs are not known to have changed. Any other
/// keeps its old digest, and so stays stale.
fn with_fresh_inputs(facts: &Facts) -> Vec<TaskId> {
    let is_fresh = |(id, record): &(&TaskId, &TaskRecord)| {
        record.changed_inputs.is_empty()
            && !facts.stale_inputs.contains_key(*id)
            && !facts.is_off_branch(id)
    };
    facts
        .records
        .iter()
        .filter(is_fresh)
        .map(|(id, _)| id.clone())
        .collect()
}

fn inputs_digest(
    graph: &Graph,
    id: &TaskId,
    finished: &TaskResult,
    inputs: &mut InputDigests,
) -> Result<Option<Digest>> {
    // With its patterns unknown, as for an item that has left its group, the old digest stands.
    let Some(task) = graph.task_named(id) else {
        return Ok(finished.receipt.inputs);
    };
    match &graph[task].inputs {
        Some(patterns) if !finished.is_skipped() => Ok(inputs.digest(patterns)?),
        _ => Ok(None),
    }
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
