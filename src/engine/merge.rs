//! `fleet merge`: the one command that changes the user's checkout.

use std::collections::BTreeSet;

use super::{Choice, Error, Project, Result, RunLock};
use crate::branch::{Base, Branch, Inputs, MergeEnd};
use crate::git::BranchName;
use crate::model::{RepoPath, TaskId};
use crate::plan::{Reason, Selection};

/// What a merge would bring, for the person to confirm.
pub struct MergePreview {
    /// `None` on a detached HEAD.
    pub into: Option<BranchName>,
    pub tasks: Vec<TaskId>,
    pub files: Vec<RepoPath>,
    pub conflicts: Vec<RepoPath>,
}

impl Project {
    /// Merges the whole of a finished branch, or `targets` with what they need. Gives `None` if
    /// `confirm` says no; it is not asked when there is nothing to bring.
    pub fn merge(
        &self,
        _lock: &RunLock,
        targets: &[String],
        confirm: impl FnOnce(&MergePreview) -> bool,
    ) -> Result<Option<MergeEnd>> {
        let planned = self.plan(&Choice {
            targets: targets.into(),
            ..Choice::default()
        })?;
        let (graph, mut facts) = (&planned.plan.graph, planned.facts);
        let is_unfinished = |it: &&crate::plan::PlannedTask| {
            let has_result = facts.finished(&it.id).is_some() && !facts.is_off_branch(&it.id);
            let is_excused =
                it.decision.has(&Reason::Skipped) || it.decision.has(&Reason::NotNeeded);
            let is_tried = facts
                .records
                .get(&it.id)
                .is_some_and(|record| record.error.is_some());
            let is_under_way = facts
                .records
                .get(&it.id)
                .is_some_and(|record| record.progress.is_some());
            it.task.is_some_and(|task| {
                !(has_result && !is_under_way
                    || is_excused
                    || graph.spec(task).optional && is_tried)
            })
        };
        let unfinished: Vec<TaskId> = planned
            .plan
            .tasks
            .iter()
            .filter(is_unfinished)
            .map(|it| it.id.clone())
            .collect();
        if !unfinished.is_empty() {
            return Err(Error::Unfinished(unfinished));
        }

        let selection = (!targets.is_empty())
            .then(|| Selection::named(&self.graph, targets))
            .transpose()?;
        let chosen: Option<BTreeSet<TaskId>> = selection.map(|selection| {
            let selection = selection.with_needs(&self.graph);
            facts
                .records
                .keys()
                .filter(|id| selection.contains_id(&self.graph, id))
                .cloned()
                .collect()
        });
        let commit = self.repo.resolve("HEAD")?.ok_or(Error::NoCommit)?;
        let here = Branch {
            base: Base {
                commit,
                branch: self.repo.branch_named_by("HEAD")?,
            },
            ..self.branch.clone()
        };
        let merging = here.merging(chosen.clone())?;
        if merging.is_up_to_date() {
            return Ok(Some(MergeEnd::UpToDate));
        }
        let files = match &merging.content {
            Ok(content) => Inputs::new(&self.repo, content.clone()).changed_since(
                &self.repo.tree_of(&here.base.commit)?,
                &crate::pattern::PatternSet::everything(),
            )?,
            Err(_) => Vec::new(),
        };
        let preview = MergePreview {
            into: here.base.branch.clone(),
            tasks: merging.incoming().map(|it| it.task.clone()).collect(),
            files,
            conflicts: merging.content.clone().err().unwrap_or_default(),
        };
        if !confirm(&preview) {
            return Ok(None);
        }
        self.repo.check_committing(&here.base.commit)?;

        if let Ok(content) = &merging.content {
            self.settle(
                graph,
                &mut facts,
                content.clone(),
                &merging.survey.head.commit,
            )?;
        }
        let mut receipts = self.receipts(graph, &facts, &merging.survey.merged);
        if let Some(chosen) = &chosen {
            receipts.retain(|id, _| chosen.contains(id));
            receipts = merging
                .survey
                .merged
                .clone()
                .into_iter()
                .chain(receipts)
                .collect();
        }
        Ok(Some(merging.carry_out(receipts)?))
    }
}
