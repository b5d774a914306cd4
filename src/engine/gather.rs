//! Asking git and the database what has been done.

use std::collections::{BTreeMap, HashMap};

use super::{Project, Result};
use crate::branch::{Landed, Survey};
use crate::model::{Finished, Receipt, RepoPath, TaskId, TaskRecord, Work};
use crate::plan::{Facts, Sighting};
use crate::store::Receipts;

type Records = BTreeMap<TaskId, TaskRecord>;

pub(super) struct Gathered {
    pub survey: Survey,
    pub facts: Facts,
}

/// What git shows of the workflow, on all of its branches.
struct Evidence {
    merged: Receipts,
    sightings: BTreeMap<TaskId, Sighting>,
    unmerged: HashMap<TaskId, Landed>,
}

impl Project {
    pub(super) fn gather(&self, records: Records) -> Result<Gathered> {
        let mut survey = self.branch.survey()?;
        self.branch
            .forget_dropped(&mut survey, |id, path| self.may_have_changed(id, path))?;
        self.add_unlisted(&mut survey, &records)?;
        let mut evidence = self.evidence_in(&survey);
        self.add_own_branches(&mut evidence, &records)?;

        let asked = |id: &TaskId| self.graph.task_named(id).map(|task| self.graph[task].key);
        let mut facts = Facts::reconcile(records, &evidence.sightings, evidence.merged, asked);
        for landed in evidence.unmerged.into_values() {
            self.recover_work(&mut facts, landed)?;
        }
        Ok(Gathered { survey, facts })
    }

    /// Nothing can be ruled out for a task that the file no longer has, or that a run made.
    fn may_have_changed(&self, id: &TaskId, path: &RepoPath) -> bool {
        self.graph
            .task_named(id)
            .is_none_or(|task| self.graph[task].may_change(path))
    }

    /// Adds the merged results that no lock file lists.
    fn add_unlisted(&self, survey: &mut Survey, records: &Records) -> Result<()> {
        let keeps_lock = self.branch.lock_path.is_some();
        if keeps_lock && vanished(records, survey).next().is_none() {
            return Ok(());
        }
        let mut found = self.branch.merged_by_history()?;
        found.retain(|id, _| keeps_lock || !survey.merged.contains_key(id));
        let mut own = Receipts::new();
        for (id, finished) in vanished(records, survey) {
            let is_in_history = found
                .get(id)
                .is_some_and(|it| it.made == finished.receipt.made);
            if is_in_history || (!keeps_lock && self.base_took(finished)?) {
                own.insert(id.clone(), finished.receipt);
            }
        }
        // Beside a lock file, history only vouches for results that this machine saw land.
        if !keeps_lock {
            survey.add_merged(found);
        }
        survey.add_merged(own);
        Ok(())
    }

    fn base_took(&self, finished: &Finished) -> Result<bool> {
        let Some(work) = &finished.work else {
            return Ok(false);
        };
        Ok(self.branch.base_took(&work.start, &work.commit)?)
    }

    fn evidence_in(&self, survey: &Survey) -> Evidence {
        let unmerged: HashMap<_, _> = survey
            .unmerged
            .iter()
            .map(|it| (it.task.clone(), it.clone()))
            .collect();
        let listed = survey.lock.receipts(self.name());
        let sighting = |(id, receipt): (&TaskId, &Receipt)| {
            let landed = unmerged.get(id);
            let sighting = Sighting {
                receipt: *receipt,
                commit: landed.map(|it| it.commit.clone()),
                in_lock_file: listed.get(id) == Some(receipt)
                    && landed.is_none_or(|it| it.is_settled),
            };
            (id.clone(), sighting)
        };
        Evidence {
            merged: survey.merged.clone(),
            sightings: survey.receipts.iter().map(sighting).collect(),
            unmerged,
        }
    }

    /// Adds the tasks that land on branches of their own, which no lock file lists.
    fn add_own_branches(&self, evidence: &mut Evidence, records: &Records) -> Result<()> {
        let owners = self.branch_owners(records);
        let Some((_, any)) = owners.first() else {
            return Ok(());
        };
        let history = self.branch_named(Some(any)).merged_by_history()?;
        for (id, name) in owners {
            let mut survey = self.branch_named(Some(name)).survey()?;
            let landed = survey.unmerged.into_iter().rfind(|it| it.task == *id);
            let merged = match records.get(id).and_then(|it| it.finished.as_ref()) {
                Some(own) if landed.is_none() && self.base_took(own)? => Some(own.receipt),
                _ => survey.merged.remove(id).or(history.get(id).copied()),
            };
            if let Some(receipt) = landed.as_ref().map(|it| it.receipt).or(merged) {
                let commit = landed.as_ref().map(|it| it.commit.clone());
                evidence.sightings.insert(
                    id.clone(),
                    Sighting {
                        receipt,
                        commit,
                        in_lock_file: false,
                    },
                );
            }
            evidence.merged.extend(merged.map(|it| (id.clone(), it)));
            evidence.unmerged.extend(landed.map(|it| (id.clone(), it)));
        }
        Ok(())
    }

    /// The tasks that have a `branch`, with its name. Only records know of those made at run time.
    fn branch_owners<'a>(&'a self, records: &'a Records) -> Vec<(&'a TaskId, &'a str)> {
        let declared = self
            .graph
            .tasks()
            .map(|task| (&self.graph[task].id, &self.graph[task].branch));
        let others = records
            .iter()
            .filter(|(id, _)| self.graph.task_named(id).is_none());
        let all = declared.chain(others.map(|(id, record)| (id, &record.branch)));
        all.filter_map(|(id, branch)| Some((id, branch.as_deref()?)))
            .collect()
    }

    /// A commit that this machine did not make is all that there is of its task's work.
    fn recover_work(&self, facts: &mut Facts, landed: Landed) -> Result<()> {
        let in_base = facts.made_in_base(&landed.task);
        let record = facts.records.get_mut(&landed.task);
        if let Some(finished) = record
            .and_then(|it| it.finished.as_mut())
            .filter(|it| it.work.is_none())
        {
            let changes = self.repo.diff_commits(&landed.parent, &landed.commit)?;
            finished.work = Some(Work::of(landed.parent, landed.commit, &changes));
            finished.adds_to = landed.adds_to.or(in_base);
        }
        Ok(())
    }
}

/// The results that landed on the result branch, and that git no longer shows.
fn vanished<'a>(
    records: &'a Records,
    survey: &Survey,
) -> impl Iterator<Item = (&'a TaskId, &'a Finished)> {
    let results = records.iter().filter(|(_, record)| record.branch.is_none());
    let results = results.filter_map(|(id, record)| Some((id, record.finished.as_ref()?)));
    results.filter(|(id, own)| {
        let in_tree = survey.receipts.get(*id).and_then(|it| it.made);
        own.commit.is_some() && own.receipt.made != in_tree
    })
}
