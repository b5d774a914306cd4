//! Asking git and the database what has been done.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Project, Result};
use crate::branch::{Landed, Survey};
use crate::graph::{Graph, Need, TaskIx};
use crate::model::{CommitId, Receipt, TaskId, TaskRecord, Work};
use crate::plan::{Facts, Sighting};
use crate::store::Receipts;

pub(super) struct Gathered {
    pub survey: Survey,
    pub facts: Facts,
}

impl Project {
    pub(super) fn gather(&self, records: BTreeMap<TaskId, TaskRecord>) -> Result<Gathered> {
        let mut survey = self.branch.survey()?;
        let is_missing = |(id, record): (&TaskId, &TaskRecord)| {
            let landed = record.finished.as_ref().filter(|it| it.commit.is_some());
            landed.is_some_and(|it| {
                survey
                    .receipts
                    .get(id)
                    .is_none_or(|seen| seen.made != it.receipt.made)
            })
        };
        if self.branch.lock_path.is_none() || records.iter().any(is_missing) {
            survey.add_merged(self.branch.merged_by_history()?);
        }

        let unsettled: HashSet<&CommitId> = survey.unsettled.iter().map(|it| &it.commit).collect();
        let mut landed: HashMap<TaskId, Landed> = survey
            .unmerged
            .iter()
            .map(|it| (it.task.clone(), it.clone()))
            .collect();
        let in_lock = survey.lock.receipts(self.name());
        let sighting = |(id, receipt): (&TaskId, &Receipt)| {
            let commit = landed.get(id).map(|it| it.commit.clone());
            let in_lock_file = in_lock.get(id) == Some(receipt)
                && commit.as_ref().is_none_or(|it| !unsettled.contains(it));
            (
                id.clone(),
                Sighting {
                    receipt: *receipt,
                    commit,
                    in_lock_file,
                },
            )
        };
        let mut sightings: BTreeMap<TaskId, Sighting> =
            survey.receipts.iter().map(sighting).collect();
        let mut merged = survey.merged.clone();
        self.sight_own_branches(&records, &mut sightings, &mut merged, &mut landed)?;

        let merged = merged
            .into_iter()
            .filter_map(|(id, receipt)| Some((id, receipt.made?)))
            .collect();
        let asked = |id: &TaskId| task_named(&self.graph, id).map(|task| self.graph[task].key);
        let mut facts = Facts::reconcile(records, &sightings, merged, asked);
        // A commit that this machine did not make is all that there is of its task's work.
        for Landed {
            task,
            commit,
            parent,
            ..
        } in landed.into_values()
        {
            let finished = facts
                .records
                .get_mut(&task)
                .and_then(|record| record.finished.as_mut());
            if let Some(finished) = finished.filter(|it| it.work.is_none()) {
                let changes = self.repo.diff_commits(&parent, &commit)?;
                finished.work = Some(Work::of(parent, commit, &changes));
                finished.adds_to = facts.merged.get(&task).copied();
            }
        }
        Ok(Gathered { survey, facts })
    }

    fn sight_own_branches(
        &self,
        records: &BTreeMap<TaskId, TaskRecord>,
        sightings: &mut BTreeMap<TaskId, Sighting>,
        merged: &mut Receipts,
        landed: &mut HashMap<TaskId, Landed>,
    ) -> Result<()> {
        let declared = self.graph.tasks().filter_map(|task| {
            Some((
                self.graph[task].id.clone(),
                self.graph[task].branch.clone()?,
            ))
        });
        let made_at_run_time = records
            .iter()
            .filter(|(id, _)| task_named(&self.graph, id).is_none());
        let made_at_run_time =
            made_at_run_time.filter_map(|(id, record)| Some((id.clone(), record.branch.clone()?)));
        let mut history = None;
        for (id, name) in declared.chain(made_at_run_time) {
            let branch = self.branch_named(Some(&name));
            let history = match &mut history {
                Some(history) => history,
                none => none.insert(branch.merged_by_history()?),
            };
            let own = records.get(&id).and_then(|record| record.finished.as_ref());
            let on_branch = branch
                .survey()?
                .unmerged
                .into_iter()
                .find(|it| it.task == id);
            let in_base = match own.zip(own.and_then(|own| own.work.as_ref())) {
                Some((own, work)) if on_branch.is_none() && branch.base_has(work)? => {
                    Some(own.receipt)
                }
                _ => history.get(&id).copied(),
            };
            merged.extend(in_base.map(|receipt| (id.clone(), receipt)));
            if let Some(receipt) = on_branch.as_ref().map(|it| it.receipt).or(in_base) {
                let commit = on_branch.as_ref().map(|it| it.commit.clone());
                sightings.insert(
                    id.clone(),
                    Sighting {
                        receipt,
                        commit,
                        in_lock_file: false,
                    },
                );
            }
            landed.extend(on_branch.map(|it| (id, it)));
        }
        Ok(())
    }
}

pub(super) fn task_named(graph: &Graph, id: &TaskId) -> Option<TaskIx> {
    let need = graph.find(id.as_str())?;
    let whole = match need {
        Need::Group(group) => graph[group].placeholder,
        Need::Task(_) => None,
    };
    whole
        .or_else(|| graph.members(need).first().copied())
        .filter(|&task| graph[task].id == *id)
}
