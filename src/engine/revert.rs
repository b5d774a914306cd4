//! `fleet revert`: taking a task's unmerged work off the branch.

use std::collections::BTreeSet;

use super::gather::task_named;
use super::{Choice, Error, Project, Result, RunLock};
use crate::model::{TaskId, TaskRecord};
use crate::plan::{Selection, with_dependents};

/// The tasks that a revert would make pending again.
pub struct RevertPreview {
    pub named: Vec<TaskId>,
    pub dependents: Vec<TaskId>,
}

impl Project {
    /// Gives `None` if `confirm` says no. The work stays in the branch's history and in its refs.
    pub fn revert(
        &self,
        _lock: &RunLock,
        targets: &[String],
        confirm: impl FnOnce(&RevertPreview) -> bool,
    ) -> Result<Option<RevertPreview>> {
        let planned = self.plan(&Choice::default())?;
        let (graph, mut facts) = (&planned.plan.graph, planned.facts);
        // A task that the file no longer has can be named too.
        let (exact, patterns): (Vec<String>, Vec<String>) = targets
            .iter()
            .cloned()
            .partition(|name| facts.unmerged.contains(name.as_str()) && graph.find(name).is_none());
        let selection = Selection::named(&self.graph, &patterns)?;
        let is_named = |id: &&TaskId| {
            selection.contains_id(&self.graph, id) || exact.iter().any(|name| name == id.as_str())
        };
        let is_unmerged = |id: &TaskId| {
            let in_base = |finished: &crate::model::Finished| {
                planned
                    .survey
                    .merged
                    .get(id)
                    .is_some_and(|it| it.same_result(&finished.receipt))
            };
            facts.unmerged.contains(id)
                || facts.records[id].progress.is_some()
                || facts.finished(id).is_some_and(|it| !in_base(it))
        };
        let named: Vec<TaskId> = facts
            .records
            .keys()
            .filter(is_named)
            .filter(|id| is_unmerged(id))
            .cloned()
            .collect();
        if named.is_empty() {
            return Err(Error::NothingToRevert(
                targets
                    .iter()
                    .map(|name| TaskId::new(name.as_str()))
                    .collect(),
            ));
        }
        let mut all = with_dependents(graph, &facts, named.iter().cloned());
        all.retain(is_unmerged);
        let mut stuck = planned.survey.without_commits();
        stuck.retain(|id| all.contains(id));
        if !stuck.is_empty() {
            return Err(Error::NoCommitToRevert(stuck));
        }
        let preview = RevertPreview {
            dependents: all
                .iter()
                .filter(|id| !named.contains(id))
                .cloned()
                .collect(),
            named,
        };

        let own_branch = |id: &TaskId| {
            task_named(graph, id).map_or(facts.records[id].branch.clone(), |task| {
                graph[task].branch.clone()
            })
        };
        let names: BTreeSet<Option<String>> = all.iter().map(own_branch).chain([None]).collect();
        let mut rebuilds = Vec::new();
        for name in names {
            let branch = self.branch_named(name.as_deref());
            let survey = branch.survey()?;
            rebuilds.push((branch.rebuilt(&survey, all.clone())?, branch, survey));
        }
        if !confirm(&preview) {
            return Ok(None);
        }
        self.repo.check_committing(&self.branch.base.commit)?;
        self.branch.require_not_in_use()?;

        // Were fleet killed between the two, work that is off the branch and on record would be restored.
        let (store, _) = self.open_store()?;
        store.checkpoint(self.name(), |to| {
            all.iter().try_for_each(|id| to.task(id, None))
        })?;
        let mut heads = Vec::new();
        for (rebuild, branch, survey) in rebuilds {
            heads.push(branch.rebuild(&survey, rebuild)?);
        }
        for id in &all {
            facts.note_taken_off(id);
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
}
