//! `fleet revert`: taking a task's unmerged work off the branch.

use std::collections::BTreeSet;

use super::planned::resolve_removals;
use super::{Error, PlanOptions, PreparedPlan, Project, Result, RunLock};
use crate::model::{TaskId, TaskRecord, TaskResult};
use crate::plan::{Selection, with_dependents};

/// The tasks whose work a revert would take off.
#[derive(serde::Serialize)]
pub struct RevertPreview {
    #[serde(rename = "reverted")]
    pub named: Vec<TaskId>,
    pub dependents: Vec<TaskId>,
    /// These changed a shared file afterwards. They keep their results, to land again.
    pub lifted: Vec<TaskId>,
}

impl Project {
    /// Gives `None` if `confirm` says no. The work stays in the branch's history and in its refs.
    pub fn revert(
        &self,
        _lock: &RunLock,
        targets: &[String],
        confirm: impl FnOnce(&RevertPreview) -> bool,
    ) -> Result<Option<RevertPreview>> {
        let mut planned = self.plan(&PlanOptions::default())?;
        let named = self.named_to_revert(&planned, targets)?;
        let mut all = with_dependents(&planned.plan.graph, &planned.facts, named.iter().cloned());
        all.retain(|id| is_unmerged(&planned, id));
        let mut stuck = planned.branch_state.tasks_without_commits();
        stuck.retain(|id| all.contains(id));
        if !stuck.is_empty() {
            return Err(Error::NoCommitToRevert(stuck));
        }
        let (plan, branch_state) = (&mut planned.plan, &planned.branch_state);
        plan.removed = all.clone();
        // A conflict that is left is met again below.
        resolve_removals(&self.branch, branch_state, plan, &planned.facts)?;
        let removed = plan.removed.clone();
        let preview = RevertPreview {
            lifted: removed.difference(&all).cloned().collect(),
            dependents: all.difference(&named).cloned().collect(),
            named: named.into_iter().collect(),
        };

        let (graph, mut facts) = (&planned.plan.graph, planned.facts);
        let own_branch = |id: &TaskId| match graph.task_named(id) {
            Some(task) => graph[task].branch.as_deref(),
            None => facts.records[id].branch.as_deref(),
        };
        // The result branch sorts first.
        let names: BTreeSet<Option<&str>> = all.iter().map(own_branch).chain([None]).collect();
        let mut rebuilds = Vec::new();
        for name in names {
            let branch = self.branch_named(name);
            let branch_state = branch.state()?;
            let rebuild = branch.plan_rebuild(&branch_state, removed.clone())?;
            rebuilds.push((rebuild, branch, branch_state));
        }
        if !confirm(&preview) {
            return Ok(None);
        }
        self.repo.check_committing(&self.branch.base.commit)?;
        for (_, branch, _) in &rebuilds {
            branch.require_not_in_use()?;
        }

        // The records go first: after a kill, work that is on record but off the branch would be restored.
        let (store, _) = self.open_store()?;
        store.checkpoint(self.name(), |to| {
            all.iter().try_for_each(|id| to.task(id, None))
        })?;
        let mut heads = Vec::new();
        for (rebuild, branch, branch_state) in rebuilds {
            heads.push(branch.commit_rebuild(&branch_state, rebuild)?);
        }
        removed.iter().for_each(|id| facts.note_taken_off(id));
        for id in &all {
            facts.records.insert(id.clone(), TaskRecord::default());
        }
        let changed = self.close_branch(graph, &mut facts, &heads[0])?;
        store.checkpoint(self.name(), |to| {
            changed
                .iter()
                .try_for_each(|id| to.task(id, facts.records.get(id)))
        })?;
        Ok(Some(preview))
    }

    /// Those of `targets` that have unmerged work. There is at least one.
    fn named_to_revert(
        &self,
        planned: &PreparedPlan,
        targets: &[String],
    ) -> Result<BTreeSet<TaskId>> {
        let PreparedPlan { plan, facts, .. } = planned;
        // A task that the file no longer has can be named too.
        let is_gone = |name: &String| {
            facts.unmerged.contains(name.as_str()) && plan.graph.find(name).is_none()
        };
        let (gone, present): (Vec<_>, Vec<_>) = targets.iter().cloned().partition(is_gone);
        let selection = Selection::named(&self.graph, &present)?;
        let is_named = |id: &&TaskId| {
            selection.contains_id(&self.graph, id) || gone.iter().any(|name| name == id.as_str())
        };
        let mut named: BTreeSet<TaskId> = facts.records.keys().filter(is_named).cloned().collect();
        named.retain(|id| is_unmerged(planned, id));
        if named.is_empty() {
            return Err(Error::NothingToRevert(targets.into()));
        }
        Ok(named)
    }
}

/// Whether the task has work, or a result, that the base does not.
fn is_unmerged(planned: &PreparedPlan, id: &TaskId) -> bool {
    let facts = &planned.facts;
    let in_base = planned.branch_state.merged.get(id);
    let is_in_base = |own: &TaskResult| in_base.is_some_and(|it| it.same_result(&own.receipt));
    facts.unmerged.contains(id)
        || facts.records[id].progress().is_some()
        || facts.finished(id).is_some_and(|own| !is_in_base(own))
}
