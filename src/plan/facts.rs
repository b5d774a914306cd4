//! What is known about each task, once git and the database have been made to agree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use crate::graph::Task;
use crate::model::{
    CommitId, Digest, Hasher, Receipt, Stage, StateKind, TaskId, TaskRecord, TaskResult, Transition,
};

#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub records: BTreeMap<TaskId, TaskRecord>,
    /// The `diff` digest of each task's result in the tree that the run starts from.
    pub diff: HashMap<TaskId, Digest>,
    /// The results that the base has.
    pub merged: BTreeMap<TaskId, Receipt>,
    /// The tasks that have a commit of their own which can be taken off.
    pub unmerged: HashSet<TaskId>,
    /// For finished tasks whose inputs have changed, the files where that can be told.
    pub stale_inputs: HashMap<TaskId, Vec<String>>,
}

/// A result as git shows it, in a lock file or a commit.
#[derive(Debug, Clone)]
pub struct GitResult {
    pub receipt: Receipt,
    /// Its commit, while that is unmerged.
    pub commit: Option<CommitId>,
    pub in_lock_file: bool,
}

impl Facts {
    /// Git is the truth about what has landed; a record adds what only this machine knows.
    /// `current_key` gives a task's present key, to choose between two results that both could stand.
    pub fn reconcile(
        mut records: BTreeMap<TaskId, TaskRecord>,
        git_results: &BTreeMap<TaskId, GitResult>,
        merged: BTreeMap<TaskId, Receipt>,
        current_key: impl Fn(&TaskId) -> Option<Digest>,
    ) -> Self {
        let mut facts = Self {
            merged,
            ..Self::default()
        };
        for (id, result) in git_results {
            records.entry(id.clone()).or_default();
            if let Some(diff) = result.receipt.diff {
                facts.diff.insert(id.clone(), diff);
            }
            if result.commit.is_some() {
                facts.unmerged.insert(id.clone());
            }
        }
        for (id, record) in &mut records {
            reconcile_progress(record, git_results.get(id));
            reconcile_result(record, git_results.get(id), || current_key(id));
        }
        Self { records, ..facts }
    }

    /// The records alone, for when git cannot be read.
    pub fn unchecked(records: BTreeMap<TaskId, TaskRecord>) -> Self {
        let diff = records
            .iter()
            .filter_map(|(id, record)| Some((id.clone(), record.finished.as_ref()?.receipt.diff?)));
        Self {
            diff: diff.collect(),
            records,
            ..Self::default()
        }
    }

    pub fn finished(&self, id: &TaskId) -> Option<&TaskResult> {
        self.records.get(id)?.finished.as_ref()
    }

    /// Brings each task's state up to date with what git shows, and with whether a run is live.
    pub fn refresh_states(&mut self, is_live: bool) {
        use StateKind::{Done, Pending, Running, Skipped};
        let off_branch = self.records.keys().filter(|id| self.is_off_branch(id));
        let off_branch: HashSet<TaskId> = off_branch.cloned().collect();
        for (id, record) in &mut self.records {
            let is_in_tree = !off_branch.contains(id);
            let result = record.finished.as_ref().filter(|_| is_in_tree);
            record.transition(match (record.state(), result) {
                (Running, _) if !is_live => Transition::Interrupt,
                (Pending, _) if record.progress().is_some() => continue,
                // The live run has yet to decide whether this machine's own result stands.
                (Pending, Some(own)) if is_live && !own.key_text.is_empty() => continue,
                (Pending | Done | Skipped, Some(_)) => Transition::Keep,
                (Done | Skipped, None) => Transition::Reset,
                _ => continue,
            });
        }
    }

    /// The `diff` digest of the task's result in the base.
    pub fn diff_in_base(&self, id: &TaskId) -> Option<Digest> {
        self.merged.get(id)?.diff
    }

    /// Whether the base has all of the task's changes that the tree has.
    pub fn is_merged(&self, id: &TaskId) -> bool {
        self.diff_in_base(id)
            .is_some_and(|diff| self.diff.get(id) == Some(&diff))
    }

    /// Whether the task has a `branch` of its own on which it has never landed.
    pub fn is_new_on_branch(&self, task: &Task) -> bool {
        let has_landed = |it: &TaskRecord| it.finished.is_some() && it.branch == task.branch;
        task.branch.is_some()
            && !self.merged.contains_key(&task.id)
            && !self.records.get(&task.id).is_some_and(has_landed)
    }

    /// Whether the task has a result that the tree lacks.
    pub fn is_off_branch(&self, id: &TaskId) -> bool {
        let is_missing =
            |it: &TaskResult| it.work.is_some() && it.receipt.diff.as_ref() != self.diff.get(id);
        self.finished(id).is_some_and(is_missing)
    }

    /// The records of a declared task and of all its items, those that have left the group too.
    pub fn family(&self, group: &TaskId) -> impl Iterator<Item = (&TaskId, &TaskRecord)> {
        let (first, past) = (format!("{group}:"), format!("{group};"));
        let bounds = (Bound::Included(&*first), Bound::Excluded(&*past));
        let items = self.records.range::<str, _>(bounds);
        self.records.get_key_value(group).into_iter().chain(items)
    }

    /// A digest of the items of a group that the tree has. A run-time group's receipt holds it as its
    /// `answer`, so that a clone which cannot list the items knows that none has gone missing.
    pub fn items_digest(&self, group: &TaskId) -> Digest {
        let mut hasher = Hasher::default();
        for (id, record) in self.family(group).filter(|(id, _)| *id != group) {
            let diff = self.diff.get(id).copied();
            if diff.is_some() || (record.finished.is_some() && !self.is_off_branch(id)) {
                hasher.field(id.as_str()).digest(diff);
            }
        }
        hasher.finish()
    }

    pub fn note_landed(&mut self, id: &TaskId, diff: Option<Digest>) {
        self.diff.extend(diff.map(|diff| (id.clone(), diff)));
        self.unmerged.insert(id.clone());
    }

    pub fn note_taken_off(&mut self, id: &TaskId) {
        if self.unmerged.remove(id) {
            self.diff.remove(id);
            let earlier = self.diff_in_base(id);
            self.diff.extend(earlier.map(|diff| (id.clone(), diff)));
        }
    }
}

/// Unfinished work goes on only if the earlier result that it builds on is still in the tree.
fn reconcile_progress(record: &mut TaskRecord, git_result: Option<&GitResult>) {
    let in_tree = git_result.and_then(|it| it.receipt.diff);
    let Some(progress) = record.progress().filter(|it| it.earlier_diff != in_tree) else {
        return;
    };
    // The branch may have moved just before fleet was killed.
    let has_landed = progress.next == Stage::Land && progress.final_receipt().diff == in_tree;
    let commit = git_result.and_then(|it| it.commit.clone());
    record.transition(if has_landed {
        Transition::Finish(commit)
    } else {
        Transition::Discard
    });
}

fn reconcile_result(
    record: &mut TaskRecord,
    git_result: Option<&GitResult>,
    current_key: impl Fn() -> Option<Digest>,
) {
    let in_tree = git_result.and_then(|it| it.receipt.diff);
    let own = record.finished.take().filter(|own| fits_tree(own, in_tree));
    record.finished = match (own, git_result) {
        (Some(own), Some(git_result)) => Some(newer_result(own, git_result, current_key)),
        (Some(own), None) => Some(not_in_lock_file(own)),
        (None, Some(git_result)) => {
            record.changed_inputs.clear();
            Some(git_result.result())
        }
        (None, None) => None,
    };
}

/// Whether this machine's result is what the tree has of its task, or can be put on top of that.
fn fits_tree(own: &TaskResult, in_tree: Option<Digest>) -> bool {
    own.receipt.diff == in_tree || (own.work.is_some() && own.earlier_diff == in_tree)
}

/// The newer of this machine's result and git's.
fn newer_result(
    own: TaskResult,
    git_result: &GitResult,
    current_key: impl Fn() -> Option<Digest>,
) -> TaskResult {
    let seen = git_result.receipt;
    let is_same_work = own.receipt.diff == seen.diff;
    let is_outdated = own.receipt.key != seen.key && current_key() == Some(seen.key);
    // Once a lock file has carried a receipt, one that differs from it came later.
    let is_overtaken = own.in_lock_file && git_result.in_lock_file;
    match is_same_work {
        true if is_outdated || is_overtaken => git_result.update(own),
        true => not_in_lock_file(TaskResult {
            commit: git_result.commit.clone().or(own.commit),
            ..own
        }),
        false if is_outdated => git_result.result(),
        false => not_in_lock_file(own),
    }
}

fn not_in_lock_file(mut own: TaskResult) -> TaskResult {
    own.in_lock_file = false;
    own
}

impl GitResult {
    /// The result, for a machine that knows no more of it than git does.
    fn result(&self) -> TaskResult {
        self.update(TaskResult::new(self.receipt))
    }

    /// `own`, with git's receipt and commit.
    fn update(&self, mut own: TaskResult) -> TaskResult {
        if own.receipt.key != self.receipt.key {
            own.key_text.clear();
        }
        TaskResult {
            receipt: self.receipt,
            commit: self.commit.clone().or(own.commit),
            inputs_recorded: self.in_lock_file,
            in_lock_file: self.in_lock_file,
            ..own
        }
    }
}
