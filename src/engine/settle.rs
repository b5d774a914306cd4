//! Taking the digests of inputs in a final tree, and saying what its lock file lists.

use super::gather::task_named;
use super::{Project, Result};
use crate::branch::{Head, Inputs};
use crate::graph::Graph;
use crate::model::{CommitId, TaskId, TreeId};
use crate::plan::Facts;
use crate::store::Receipts;
use crate::workflow::Isolation;

impl Project {
    /// Takes each up-to-date task's inputs as they are in `tree`, so that the workflow's own changes
    /// make nothing stale. Gives the tasks whose records changed.
    pub(super) fn settle(
        &self,
        graph: &Graph,
        facts: &mut Facts,
        tree: TreeId,
        commit: &CommitId,
    ) -> Result<Vec<TaskId>> {
        let mut inputs = Inputs::new(&self.repo, tree);
        let current: Vec<TaskId> = (facts.records.keys())
            .filter(|id| !facts.is_off_branch(id) && !facts.stale_inputs.contains_key(*id))
            .cloned()
            .collect();
        let mut changed = Vec::new();
        for id in current {
            let record = facts
                .records
                .get_mut(&id)
                .filter(|record| record.changed_inputs.is_empty());
            let Some(finished) = record.and_then(|record| record.finished.as_mut()) else {
                continue;
            };
            let digest = match task_named(graph, &id).map(|task| &graph[task].inputs) {
                Some(Some(patterns)) if !finished.is_skipped() => inputs.digest(patterns)?,
                Some(_) => None,
                None => finished.receipt.inputs,
            };
            if finished.settled && finished.receipt.inputs == digest {
                continue;
            }
            if digest.is_some() || finished.seen.is_none() {
                finished.seen = Some(commit.clone());
            }
            finished.receipt.inputs = digest;
            finished.settled = true;
            finished.published = false;
            changed.push(id);
        }
        Ok(changed)
    }

    /// What the lock file of a tree with these facts lists. `merged` is what the base's does.
    pub(super) fn receipts(&self, graph: &Graph, facts: &Facts, merged: &Receipts) -> Receipts {
        let receipt = |(id, record): (&TaskId, &crate::model::TaskRecord)| {
            let finished = record
                .finished
                .as_ref()
                .filter(|_| !facts.is_off_branch(id));
            let receipt = finished
                .map(|it| it.receipt)
                .or_else(|| merged.get(id).copied())?;
            let is_listed = match graph.find(id.group()).map(|need| graph.group_of(need)) {
                Some(group) => {
                    let spec = &graph[group].spec;
                    let is_never_up_to_date = spec.always
                        || (spec.isolation == Isolation::Shared && spec.agent().is_none());
                    spec.branch.is_none() && (receipt.made.is_some() || !is_never_up_to_date)
                }
                None => receipt.made.is_some() && record.branch.is_none(),
            };
            is_listed.then(|| (id.clone(), receipt))
        };
        facts.records.iter().filter_map(receipt).collect()
    }

    /// Ends a change to the result branch: settles, and commits the lock file if there is cause.
    /// Gives the tasks whose records changed.
    pub(super) fn close_branch(
        &self,
        graph: &Graph,
        facts: &mut Facts,
        head: &Head,
    ) -> Result<Vec<TaskId>> {
        let head = self.branch.catch_up(head)?;
        let mut changed =
            self.settle(graph, facts, self.repo.tree_of(&head.commit)?, &head.commit)?;
        let survey = self.branch.survey()?;
        let receipts = self.receipts(graph, facts, &survey.merged);
        // A reader's new result alone is not worth a branch; a writer's saves a teammate its cost.
        let is_writers_news = |(id, receipt): (&TaskId, &crate::model::Receipt)| {
            task_named(graph, id).is_some_and(|task| graph.spec(task).is_writer())
                && survey.merged.get(id) != Some(receipt)
        };
        let is_live = head.commit != self.branch.base.commit;
        let is_written =
            is_live || (!survey.merged.is_empty() && receipts.iter().any(is_writers_news));
        if is_written {
            self.branch
                .commit_lock(&head, receipts.clone(), !survey.unsettled.is_empty())?;
        }
        let listed = if is_written && self.branch.lock_path.is_some() {
            &receipts
        } else {
            survey.lock.receipts(self.name())
        };
        for (id, record) in &mut facts.records {
            if let Some(finished) = record
                .finished
                .as_mut()
                .filter(|it| !it.published && listed.get(id) == Some(&it.receipt))
            {
                finished.published = true;
                changed.push(id.clone());
            }
        }
        Ok(changed)
    }
}
