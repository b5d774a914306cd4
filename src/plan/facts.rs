//! What is known about each task, once git and the database have been made to agree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use crate::model::{
    CommitId, Digest, Finished, Hasher, Receipt, Step, TaskId, TaskRecord, TaskState,
};

#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub records: BTreeMap<TaskId, TaskRecord>,
    /// What each task has made in the tree that the run starts from.
    pub made: HashMap<TaskId, Digest>,
    /// The results that the base has.
    pub merged: BTreeMap<TaskId, Receipt>,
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
        merged: BTreeMap<TaskId, Receipt>,
        asked: impl Fn(&TaskId) -> Option<Digest>,
    ) -> Self {
        for id in sightings.keys() {
            records.entry(id.clone()).or_default();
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

    /// What the task has made in the base.
    pub fn made_in_base(&self, id: &TaskId) -> Option<Digest> {
        self.merged.get(id)?.made
    }

    /// Whether the base has all that the task has made in the tree.
    pub fn is_merged(&self, id: &TaskId) -> bool {
        self.made_in_base(id)
            .is_some_and(|made| self.made.get(id) == Some(&made))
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

    /// A digest of the items of a group that the tree has. It is what a run-time group itself has
    /// said, by which a machine that cannot list the items knows that none has gone missing.
    pub fn roll_call(&self, group: &TaskId) -> Digest {
        let mut hasher = Hasher::default();
        for (id, record) in self.family(group).filter(|(id, _)| *id != group) {
            let made = self.made.get(id).copied();
            if made.is_some() || (record.finished.is_some() && !self.is_off_branch(id)) {
                hasher.field(id.as_str()).digest(made);
            }
        }
        hasher.finish()
    }

    pub fn note_landed(&mut self, id: &TaskId, made: Option<Digest>) {
        self.made.extend(made.map(|made| (id.clone(), made)));
        self.unmerged.insert(id.clone());
    }

    pub fn note_taken_off(&mut self, id: &TaskId) {
        if self.unmerged.remove(id) {
            self.made.remove(id);
            let earlier = self.made_in_base(id);
            self.made.extend(earlier.map(|made| (id.clone(), made)));
        }
    }
}

/// Work in progress goes on only if what it builds on is still there.
fn reconcile_progress(record: &mut TaskRecord, sighting: Option<&Sighting>) {
    let in_tree = sighting.and_then(|it| it.receipt.made);
    let Some(progress) = record.progress.as_ref().filter(|it| it.adds_to != in_tree) else {
        return;
    };
    let has_landed = progress.next == Step::Land && progress.final_receipt().made == in_tree;
    if has_landed {
        // The branch moved, and fleet was killed before it could note that.
        record.finish(sighting.and_then(|it| it.commit.clone()));
    } else {
        record.progress = None;
        record.hold = None;
        record.state = TaskState::Pending;
    }
}

fn reconcile_result(
    record: &mut TaskRecord,
    sighting: Option<&Sighting>,
    asked: impl Fn() -> Option<Digest>,
) {
    let in_tree = sighting.and_then(|it| it.receipt.made);
    let own = record.finished.take().filter(|own| fits(own, in_tree));
    record.finished = match (own, sighting) {
        (Some(own), Some(sighting)) => Some(choose(own, sighting, asked)),
        (Some(own), None) => Some(unpublished(own)),
        (None, Some(sighting)) => {
            record.changed_inputs.clear();
            Some(sighting.result())
        }
        (None, None) => None,
    };
}

/// Whether this machine's result is what the tree has of its task, or can be put on top of that.
fn fits(own: &Finished, in_tree: Option<Digest>) -> bool {
    own.receipt.made == in_tree || (own.work.is_some() && own.adds_to == in_tree)
}

/// Of this machine's result and git's, the newer.
fn choose(own: Finished, sighting: &Sighting, asked: impl Fn() -> Option<Digest>) -> Finished {
    let seen = sighting.receipt;
    let is_same_work = own.receipt.made == seen.made;
    let is_outdated = own.receipt.key != seen.key && asked() == Some(seen.key);
    // Once a lock file has carried a receipt, one that differs from it came later.
    let is_overtaken = own.published && sighting.in_lock_file;
    match is_same_work {
        true if is_outdated || is_overtaken => sighting.update(own),
        true => unpublished(Finished {
            commit: sighting.commit.clone().or(own.commit),
            ..own
        }),
        false if is_outdated => sighting.result(),
        false => unpublished(own),
    }
}

fn unpublished(own: Finished) -> Finished {
    Finished {
        published: false,
        ..own
    }
}

impl Sighting {
    /// The result, for a machine that knows no more of it than git does.
    fn result(&self) -> Finished {
        self.update(Finished::new(self.receipt))
    }

    /// `own`, with git's receipt and commit.
    fn update(&self, own: Finished) -> Finished {
        let is_same_request = own.receipt.key == self.receipt.key;
        Finished {
            receipt: self.receipt,
            commit: self.commit.clone().or(own.commit),
            asked: if is_same_request {
                own.asked
            } else {
                String::new()
            },
            settled: self.in_lock_file,
            published: self.in_lock_file,
            ..own
        }
    }
}
