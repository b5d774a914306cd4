//! What is known about each task, once git and the database have been made to agree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use crate::model::{CommitId, Digest, Finished, Receipt, Step, TaskId, TaskRecord, TaskState};

#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub records: BTreeMap<TaskId, TaskRecord>,
    /// What each task has made in the tree that the run starts from.
    pub made: HashMap<TaskId, Digest>,
    /// What each task has made in the base.
    pub merged: HashMap<TaskId, Digest>,
    /// The tasks that have a commit of their own which can be taken off.
    pub unmerged: HashSet<TaskId>,
    /// For finished tasks whose inputs have changed, the files where that can be told.
    pub stale_inputs: HashMap<TaskId, Vec<String>>,
}

/// A result as git shows it, in a lock file or a commit.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub receipt: Receipt,
    /// Its commit, while that is unmerged.
    pub commit: Option<CommitId>,
    pub in_lock_file: bool,
}

impl Facts {
    /// Git is the truth about what has landed; a record adds what only this machine knows.
    /// `asked` gives a task's present key, to choose between two results that both could stand.
    pub fn reconcile(
        mut records: BTreeMap<TaskId, TaskRecord>,
        sightings: &BTreeMap<TaskId, Sighting>,
        merged: HashMap<TaskId, Digest>,
        asked: impl Fn(&TaskId) -> Option<Digest>,
    ) -> Self {
        for id in sightings.keys() {
            if !records.contains_key(id) {
                records.insert(id.clone(), TaskRecord::default());
            }
        }
        for (id, record) in &mut records {
            reconcile_progress(record, sightings.get(id));
            reconcile_result(record, sightings.get(id), || asked(id));
        }
        Self {
            records,
            made: sightings
                .iter()
                .filter_map(|(id, it)| Some((id.clone(), it.receipt.made?)))
                .collect(),
            merged,
            unmerged: sightings
                .iter()
                .filter(|(_, it)| it.commit.is_some())
                .map(|(id, _)| id.clone())
                .collect(),
            stale_inputs: HashMap::new(),
        }
    }

    /// The records taken at their word, for when git cannot be asked.
    pub fn unchecked(records: BTreeMap<TaskId, TaskRecord>) -> Self {
        let made = records
            .iter()
            .filter_map(|(id, record)| Some((id.clone(), record.finished.as_ref()?.receipt.made?)));
        Self {
            made: made.collect(),
            records,
            ..Self::default()
        }
    }

    pub fn finished(&self, id: &TaskId) -> Option<&Finished> {
        self.records.get(id)?.finished.as_ref()
    }

    /// Whether the task has a result that the tree lacks.
    pub fn is_off_branch(&self, id: &TaskId) -> bool {
        let is_missing =
            |it: &Finished| it.work.is_some() && it.receipt.made.as_ref() != self.made.get(id);
        self.finished(id).is_some_and(is_missing)
    }

    /// The records of a declared task and of all its items, those that have left the group too.
    pub fn family(&self, group: &TaskId) -> impl Iterator<Item = (&TaskId, &TaskRecord)> {
        let (first, past) = (format!("{group}:"), format!("{group};"));
        let items = self
            .records
            .range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*past)));
        self.records.get_key_value(group).into_iter().chain(items)
    }

    pub fn note_landed(&mut self, id: &TaskId, made: Option<Digest>) {
        self.made.extend(made.map(|made| (id.clone(), made)));
        self.unmerged.insert(id.clone());
    }

    pub fn note_taken_off(&mut self, id: &TaskId) {
        if self.unmerged.remove(id) {
            self.made.remove(id);
            self.made
                .extend(self.merged.get(id).map(|made| (id.clone(), *made)));
        }
    }
}

fn reconcile_progress(record: &mut TaskRecord, sighting: Option<&Sighting>) {
    let made = sighting.and_then(|it| it.receipt.made);
    match &record.progress {
        Some(progress) if progress.adds_to == made => {}
        // The branch moved, and fleet was killed before it could note that.
        Some(progress) if progress.next == Step::Land && progress.final_receipt().made == made => {
            record.finish(sighting.and_then(|it| it.commit.clone()));
        }
        // What it was building on is no longer what is there.
        Some(_) => {
            record.progress = None;
            record.hold = None;
            record.state = TaskState::Pending;
        }
        None => {}
    }
}

fn reconcile_result(
    record: &mut TaskRecord,
    sighting: Option<&Sighting>,
    asked: impl Fn() -> Option<Digest>,
) {
    let made = sighting.and_then(|it| it.receipt.made);
    let stands =
        |own: &Finished| own.receipt.made == made || (own.work.is_some() && own.adds_to == made);
    let own = record.finished.take().filter(stands);
    let Some(Sighting {
        receipt,
        commit,
        in_lock_file,
    }) = sighting.cloned()
    else {
        record.finished = own.map(|own| Finished {
            published: false,
            ..own
        });
        return;
    };
    let is_outdated =
        |own: &Finished| own.receipt.key != receipt.key && asked() == Some(receipt.key);
    let theirs = |own: Finished| Finished {
        receipt,
        commit: commit.clone().or(own.commit),
        settled: in_lock_file,
        published: in_lock_file,
        ..own
    };
    record.finished = Some(match own {
        Some(own) if own.receipt.made != made && is_outdated(&own) => {
            theirs(Finished::new(receipt))
        }
        Some(own) if own.receipt.made != made => Finished {
            published: false,
            ..own
        },
        Some(own) if own.published && in_lock_file || is_outdated(&own) => theirs(own),
        Some(own) => Finished {
            commit: commit.clone().or(own.commit),
            published: false,
            ..own
        },
        None => {
            record.changed_inputs.clear();
            theirs(Finished::new(receipt))
        }
    });
}
