//! `fleet merge`: the one command that changes the user's checkout.

use std::collections::BTreeSet;

use super::record_inputs::receipts;
use super::{Error, PlanOptions, PreparedPlan, Project, Result, RunLock, find_base};
use crate::branch::{Base, Branch, InputDigests, MergeOutcome, MergePlan};
use crate::git::BranchName;
use crate::model::{RepoPath, TaskId};
use crate::pattern::PatternSet;
use crate::plan::{Action, Facts, Plan, PlannedTask, Reason, Selection};

/// What a merge would bring, for the person to confirm.
pub struct MergePreview {
    /// `None` on a detached HEAD.
    pub into: Option<BranchName>,
    pub tasks: BTreeSet<TaskId>,
    pub files: Vec<RepoPath>,
    pub conflicts: Vec<RepoPath>,
    /// Those of `tasks` that `apply` would do again.
    pub outdated: Vec<TaskId>,
    /// Those that it would take off the branch.
    pub unwanted: Vec<TaskId>,
    /// A pushed copy of the branch, with work that this merge leaves out.
    pub diverged: Option<String>,
}

impl Project {
    /// Merges the whole of a finished branch, or `targets` with what they need. Gives `None` if
    /// `confirm` says no; it is not asked when there is nothing to bring.
    pub fn merge(
        &self,
        _lock: &RunLock,
        targets: &[String],
        confirm: impl FnOnce(&MergePreview) -> bool,
    ) -> Result<Option<MergeOutcome>> {
        let here = self.branch_against_checkout()?;
        let planned = self.plan(&PlanOptions {
            targets: targets.into(),
            ..PlanOptions::default()
        })?;
        require_finished(&planned)?;
        let chosen = (!targets.is_empty())
            .then(|| self.with_needs(targets, &planned.facts))
            .transpose()?;
        let merge_plan = here.merge_plan(chosen.clone())?;
        if merge_plan.is_up_to_date() {
            return Ok(Some(MergeOutcome::UpToDate));
        }
        if !confirm(&self.preview(&here.base, &merge_plan, &planned.plan)?) {
            return Ok(None);
        }
        self.repo.check_committing(&here.base.commit)?;

        let (graph, mut facts) = (&planned.plan.graph, planned.facts);
        if let Ok(content) = &merge_plan.content {
            let tip = &merge_plan.branch_state.head.commit;
            self.record_inputs(graph, &mut facts, content.clone(), tip)?;
        }
        let merged = &merge_plan.branch_state.merged;
        let mut listed = receipts(graph, &facts, merged);
        if let Some(chosen) = &chosen {
            listed.retain(|id, _| chosen.contains(id));
            let others = merged.iter().filter(|(id, _)| !chosen.contains(*id));
            listed.extend(others.map(|(id, receipt)| (id.clone(), *receipt)));
        }
        Ok(Some(merge_plan.execute(listed)?))
    }

    /// Of the tasks on record, `targets` and those that they need.
    fn with_needs(&self, targets: &[String], facts: &Facts) -> Result<BTreeSet<TaskId>> {
        let selection = Selection::named(&self.graph, targets)?.with_needs(&self.graph);
        let is_chosen = |id: &&TaskId| selection.contains_id(&self.graph, id);
        Ok(facts.records.keys().filter(is_chosen).cloned().collect())
    }

    /// The result branch, with the user's HEAD as its base.
    fn branch_against_checkout(&self) -> Result<Branch> {
        let base = find_base(&self.repo, None)?;
        if base.branch.as_ref() == Some(&self.branch.name) {
            return Err(Error::OnResultBranch(self.branch.name.clone()));
        }
        let mut branch = self.branch.clone();
        branch.base = base;
        Ok(branch)
    }

    fn preview(&self, into: &Base, merge_plan: &MergePlan, plan: &Plan) -> Result<MergePreview> {
        let (files, conflicts) = match merge_plan.content.clone() {
            Ok(content) => {
                let before = self.repo.tree_of(&into.commit)?;
                let mut after = InputDigests::new(&self.repo, content);
                let files = after.changed_since(&before, &PatternSet::everything())?;
                (files, Vec::new())
            }
            Err(conflicts) => (Vec::new(), conflicts),
        };
        let tasks: BTreeSet<TaskId> = merge_plan.incoming().map(|it| it.task.clone()).collect();
        let due_for = |action: Action| {
            let due = plan.tasks.iter().filter(|it| {
                it.decision.action == action
                    && !it.decision.has(&Reason::Always)
                    && tasks.contains(&it.id)
            });
            due.map(|it| it.id.clone()).collect()
        };
        Ok(MergePreview {
            outdated: due_for(Action::Redo),
            unwanted: due_for(Action::Drop),
            diverged: merge_plan.branch_state.diverged.clone(),
            into: into.branch.clone(),
            tasks,
            files,
            conflicts,
        })
    }
}

fn require_finished(planned: &PreparedPlan) -> Result<()> {
    let tasks = planned.plan.tasks.iter();
    let open = tasks.filter(|it| !is_finished(planned, it));
    let open: Vec<TaskId> = open.map(|it| it.id.clone()).collect();
    if !open.is_empty() {
        return Err(Error::Unfinished(open));
    }
    Ok(())
}

/// A result that has gone stale still counts: it can be merged, and redone on top.
fn is_finished(PreparedPlan { plan, facts, .. }: &PreparedPlan, it: &PlannedTask) -> bool {
    let Some(task) = it.task else { return true };
    if it.decision.has(&Reason::Skipped) || it.decision.has(&Reason::NotNeeded) {
        return true;
    }
    facts.records.get(&it.id).is_some_and(|record| {
        let has_result = record.finished.is_some()
            && record.progress().is_none()
            && !facts.is_off_branch(&it.id);
        has_result || (plan.graph.spec(task).optional && record.state().is_given_up())
    })
}
