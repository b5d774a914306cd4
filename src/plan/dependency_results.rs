//! The results that pass from tasks to their dependents, and the digests of those.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Facts;
use crate::graph::{
    Graph, GroupIx, MissingTexts, Need, NeedResult, NeedResults, TaskIx, TextSource,
};
use crate::model::{CapturedWork, Digest, Hasher, Receipt, StateKind, TaskId};

/// The results so far. A group's digests are cached, so ask only once all of its needs have been added.
#[derive(Default)]
pub struct DependencyResults {
    pub results: NeedResults,
    /// Skipped tasks and failed optional ones, whatever earlier result they have.
    without_answer: HashSet<TaskId>,
    /// Readers that have finished somewhere, and of which nothing is known here.
    unknown_readers: HashSet<TaskId>,
    outputs: HashMap<Need, OutputDigest>,
    inputs: HashMap<GroupIx, Arc<NeedsDigest>>,
}

/// The digests of what a task, or a whole group, gives its dependents.
#[derive(Clone, Copy)]
struct OutputDigest {
    diff: Option<Digest>,
    answer: Option<Digest>,
    has_answers: bool,
}

/// The digests of what a group gets from all that it needs.
pub(super) struct NeedsDigest {
    pub digest: Option<Digest>,
    pub by_need: BTreeMap<String, Digest>,
    diffs: Option<Digest>,
    /// Every answer that reaches it is on this machine.
    pub has_answers: bool,
    /// Some answer is not even known by its digest, so there is nothing to compare.
    pub has_unknown_reader: bool,
}

/// Past this many needs, a record does not keep each one's digest just to name the one that changed.
const MAX_NAMED_NEEDS: usize = 32;

impl DependencyResults {
    /// Notes that `task` is over, as far as its dependents are concerned.
    pub fn add(&mut self, graph: &Graph, facts: &Facts, task: TaskIx, state: StateKind) {
        let id = &graph[task].id;
        let finished = facts.finished(id).filter(|_| state == StateKind::Done);
        if finished.is_none() {
            self.without_answer.insert(id.clone());
        }
        if graph.dependents(graph[task].group).is_empty() {
            return;
        }
        let work = finished.and_then(|it| it.work.clone());
        let answered = finished.filter(|it| it.has_answer());
        let outcome = NeedResult {
            state,
            answer: answered.map(|it| it.answer.clone()).unwrap_or_default(),
            files: finished.map(|it| it.files().to_vec()).unwrap_or_default(),
            diff: work.map(|CapturedWork { start, commit, .. }| TextSource::Diff { start, commit }),
        };
        self.results.set(graph, task, outcome);
    }

    /// Notes that `task` is a reader which is not run, although it has no result here.
    pub fn add_unknown_reader(&mut self, graph: &Graph, task: TaskIx) {
        self.unknown_readers.insert(graph[task].id.clone());
    }

    /// The receipt that `task` would start with now, and the digest of each of its needs.
    pub fn receipt(
        &mut self,
        graph: &Graph,
        facts: &Facts,
        task: TaskIx,
    ) -> Result<(Receipt, BTreeMap<String, Digest>), MissingTexts> {
        let needs_digest = self.needs_digest(graph, facts, graph[task].group);
        let receipt = Receipt {
            checks: graph[task].checks,
            needs: needs_digest.digest,
            consumed: self.consumed(graph, &needs_digest, task)?,
            ..Receipt::new(graph[task].key)
        };
        Ok((receipt, needs_digest.by_need.clone()))
    }

    pub(super) fn consumed(
        &self,
        graph: &Graph,
        needs_digest: &NeedsDigest,
        task: TaskIx,
    ) -> Result<Option<Digest>, MissingTexts> {
        let (diffs, text) = (needs_digest.diffs, graph.consumed(task, &self.results)?);
        Ok(digest_of_pair(diffs, text))
    }

    /// Whether the results that `group` needs are known to differ from those in `receipt`.
    pub fn has_other_needs(
        &mut self,
        graph: &Graph,
        facts: &Facts,
        group: GroupIx,
        receipt: &Receipt,
    ) -> bool {
        let needs_digest = self.needs_digest(graph, facts, group);
        !needs_digest.has_unknown_reader && needs_digest.digest != receipt.needs
    }

    /// Whether every answer that reaches `group` is on this machine.
    pub fn has_answers_for(&mut self, graph: &Graph, facts: &Facts, group: GroupIx) -> bool {
        self.needs_digest(graph, facts, group).has_answers
    }

    pub(super) fn needs_digest(
        &mut self,
        graph: &Graph,
        facts: &Facts,
        group: GroupIx,
    ) -> Arc<NeedsDigest> {
        if let Some(needs_digest) = self.inputs.get(&group) {
            return Arc::clone(needs_digest);
        }
        let (mut diffs, mut by_need, mut has_answers) = (Vec::new(), BTreeMap::new(), true);
        for &need in &graph[group].needs {
            let output = self.output_digest(graph, facts, need);
            let is_read = graph.reads_answer(group, need);
            has_answers &= output.has_answers || !is_read;
            diffs.extend(output.diff);
            if let Some(digest) = digest_of_pair(output.diff, output.answer.filter(|_| is_read)) {
                by_need.insert(graph.id(need).to_string(), digest);
            }
        }
        let digest = digest_of_set(by_need.values().copied().collect());
        if by_need.len() > MAX_NAMED_NEEDS {
            by_need.clear();
        }
        let mut needed = (graph[group].needs.iter()).flat_map(|&need| graph.members(need));
        let has_unknown_reader = !self.unknown_readers.is_empty()
            && needed.any(|&it| self.unknown_readers.contains(&graph[it].id));
        let needs_digest = Arc::new(NeedsDigest {
            digest,
            by_need,
            diffs: digest_of_set(diffs),
            has_answers: has_answers && !has_unknown_reader,
            has_unknown_reader,
        });
        self.inputs.insert(group, Arc::clone(&needs_digest));
        needs_digest
    }

    fn output_digest(&mut self, graph: &Graph, facts: &Facts, need: Need) -> OutputDigest {
        if let Some(output_digest) = self.outputs.get(&need) {
            return *output_digest;
        }
        let (mut diff, mut answer, mut has_answers) = (Vec::new(), Vec::new(), true);
        // Items that have left the group count too, or merging a task that empties its own group
        // would make its dependents stale.
        let is_item =
            |id: &TaskId| id.item().is_some() || graph[graph.group_of(need)].placeholder.is_none();
        for (id, record) in facts.family(graph.id(need)).filter(|(id, _)| is_item(id)) {
            let (Some(finished), false) = (&record.finished, self.without_answer.contains(id))
            else {
                diff.extend(facts.diff.get(id));
                continue;
            };
            diff.extend(finished.receipt.diff);
            if let digest @ Some(_) = finished.receipt.answer {
                answer.push(Hasher::default().field(id.as_str()).digest(digest).finish());
            }
            has_answers &= finished.has_answer();
        }
        // Which items a run-time group has now follows from what it was given.
        let group = graph.group_of(need);
        if graph[group].placeholder.is_some() {
            answer.extend(self.needs_digest(graph, facts, group).digest);
        }
        let output_digest = OutputDigest {
            diff: digest_of_set(diff),
            answer: digest_of_set(answer),
            has_answers,
        };
        self.outputs.insert(need, output_digest);
        output_digest
    }
}

/// `None` if both are.
fn digest_of_pair(first: Option<Digest>, second: Option<Digest>) -> Option<Digest> {
    first.or(second)?;
    Some(Hasher::default().digest(first).digest(second).finish())
}

/// One digest for several, in whatever order they come.
fn digest_of_set(mut digests: Vec<Digest>) -> Option<Digest> {
    digests.sort_unstable();
    let mut hasher = None::<Hasher>;
    for digest in digests {
        hasher.get_or_insert_default().digest(Some(digest));
    }
    hasher.map(|hasher| hasher.finish())
}
