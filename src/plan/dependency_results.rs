//! What passes from tasks to those that need them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Facts;
use crate::graph::{Graph, GroupIx, Need, NeedResult, NeedResults, TaskIx};
use crate::model::{CapturedWork, Digest, Hasher, Receipt, TaskId, TaskState};

/// Makes the text of a task's diff, for a template that asks for it.
pub type Differ = Arc<dyn Fn(&CapturedWork) -> String + Send + Sync>;

/// The results so far. A group may be asked about only once all that it needs has been noted.
pub struct DependencyResults {
    pub results: NeedResults,
    differ: Differ,
    /// Skipped tasks and failed optional ones, whatever earlier result they have.
    silent: HashSet<TaskId>,
    /// Readers that have finished somewhere, and of which nothing is known here.
    lost: HashSet<TaskId>,
    outputs: HashMap<Need, OutputDigest>,
    inputs: HashMap<GroupIx, Arc<InputDigest>>,
}

/// What a task or a whole group gives.
#[derive(Clone, Copy)]
struct OutputDigest {
    diff: Option<Digest>,
    answer: Option<Digest>,
    is_known: bool,
}

/// What a group gets from all that it needs.
pub(super) struct InputDigest {
    pub digest: Option<Digest>,
    pub by_need: BTreeMap<String, Digest>,
    diffs: Option<Digest>,
    /// Every answer that reaches it is on this machine.
    pub is_known: bool,
    /// Not even the digest of some answer is, so there is nothing to compare.
    pub is_lost: bool,
}

/// Past this many needs, a record does not keep each one's digest just to name the one that changed.
const NEEDS_REMEMBERED: usize = 32;

impl DependencyResults {
    pub fn new(differ: Differ) -> Self {
        Self {
            results: NeedResults::default(),
            differ,
            silent: HashSet::new(),
            lost: HashSet::new(),
            outputs: HashMap::new(),
            inputs: HashMap::new(),
        }
    }

    /// Notes that `task` is over, as far as its dependents are concerned.
    pub fn note(&mut self, graph: &Graph, facts: &Facts, task: TaskIx, state: TaskState) {
        let id = &graph[task].id;
        let finished = facts.finished(id).filter(|_| state == TaskState::Done);
        if finished.is_none() {
            self.silent.insert(id.clone());
        }
        if graph.dependents(graph[task].group).is_empty() {
            return;
        }
        let work = finished.and_then(|it| it.work.clone());
        let differ = Arc::clone(&self.differ);
        let outcome = NeedResult {
            state,
            answer: finished
                .filter(|it| it.has_answer())
                .map(|it| it.answer.clone())
                .unwrap_or_default(),
            files: finished.map(|it| it.files().to_vec()).unwrap_or_default(),
            diff: Arc::new(move || work.as_ref().map(|work| differ(work)).unwrap_or_default()),
        };
        self.results.set(graph, task, outcome);
    }

    /// Notes that `task` is a reader which is not run, although it has no result here.
    pub fn note_lost(&mut self, graph: &Graph, task: TaskIx) {
        self.lost.insert(graph[task].id.clone());
    }

    /// The receipt that `task` would get now, less what only its result can tell, and what each of
    /// its needs gave.
    pub fn receipt(
        &mut self,
        graph: &Graph,
        facts: &Facts,
        task: TaskIx,
    ) -> (Receipt, BTreeMap<String, Digest>) {
        let input_digest = self.input_digest(graph, facts, graph[task].group);
        let receipt = Receipt {
            checks: graph[task].checks,
            needs: input_digest.digest,
            consumed: self.consumed(graph, &input_digest, task),
            ..Receipt::new(graph[task].key)
        };
        (receipt, input_digest.by_need.clone())
    }

    pub(super) fn consumed(
        &self,
        graph: &Graph,
        input_digest: &InputDigest,
        task: TaskIx,
    ) -> Option<Digest> {
        match (input_digest.diffs, graph.taken(task, &self.results)) {
            (None, None) => None,
            (diffs, text) => Some(Hasher::default().digest(diffs).digest(text).finish()),
        }
    }

    /// Whether what `group` needs has given other results than `receipt` is for, as far as is known.
    pub fn has_other_needs(
        &mut self,
        graph: &Graph,
        facts: &Facts,
        group: GroupIx,
        receipt: &Receipt,
    ) -> bool {
        let input_digest = self.input_digest(graph, facts, group);
        !input_digest.is_lost && input_digest.digest != receipt.needs
    }

    /// Whether every answer that reaches `group` is on this machine.
    pub fn has_answers_for(&mut self, graph: &Graph, facts: &Facts, group: GroupIx) -> bool {
        self.input_digest(graph, facts, group).is_known
    }

    pub(super) fn input_digest(
        &mut self,
        graph: &Graph,
        facts: &Facts,
        group: GroupIx,
    ) -> Arc<InputDigest> {
        if let Some(input_digest) = self.inputs.get(&group) {
            return Arc::clone(input_digest);
        }
        let (mut diffs, mut by_need, mut is_known) = (Vec::new(), BTreeMap::new(), true);
        for &need in &graph[group].needs {
            let output_digest = self.output_digest(graph, facts, need);
            let is_read = graph.reads_answer(group, need);
            let answer = output_digest.answer.filter(|_| is_read);
            is_known &= output_digest.is_known || !is_read;
            diffs.extend(output_digest.diff);
            if output_digest.diff.or(answer).is_some() {
                by_need.insert(
                    graph.id(need).to_string(),
                    Hasher::default()
                        .digest(output_digest.diff)
                        .digest(answer)
                        .finish(),
                );
            }
        }
        let digest = of_all(by_need.values().copied().collect());
        if by_need.len() > NEEDS_REMEMBERED {
            by_need.clear();
        }
        let mut needed = (graph[group].needs.iter()).flat_map(|&need| graph.members(need));
        let is_lost = !self.lost.is_empty() && needed.any(|&it| self.lost.contains(&graph[it].id));
        let input_digest = Arc::new(InputDigest {
            digest,
            by_need,
            diffs: of_all(diffs),
            is_known: is_known && !is_lost,
            is_lost,
        });
        self.inputs.insert(group, Arc::clone(&input_digest));
        input_digest
    }

    fn output_digest(&mut self, graph: &Graph, facts: &Facts, need: Need) -> OutputDigest {
        if let Some(output_digest) = self.outputs.get(&need) {
            return *output_digest;
        }
        let (mut diff, mut answer, mut is_known) = (Vec::new(), Vec::new(), true);
        // Items that have left the group count too, or merging a task that empties its own group
        // would make its dependents stale.
        let is_item =
            |id: &TaskId| id.item().is_some() || graph[graph.group_of(need)].placeholder.is_none();
        for (id, record) in facts.family(graph.id(need)).filter(|(id, _)| is_item(id)) {
            let (Some(finished), false) = (&record.finished, self.silent.contains(id)) else {
                diff.extend(facts.diff.get(id));
                continue;
            };
            diff.extend(finished.receipt.diff);
            if let digest @ Some(_) = finished.receipt.answer {
                answer.push(Hasher::default().field(id.as_str()).digest(digest).finish());
            }
            is_known &= finished.has_answer();
        }
        // Which items a run-time group has now follows from what it was given.
        let group = graph.group_of(need);
        if graph[group].placeholder.is_some() {
            answer.extend(self.input_digest(graph, facts, group).digest);
        }
        let output_digest = OutputDigest {
            diff: of_all(diff),
            answer: of_all(answer),
            is_known,
        };
        self.outputs.insert(need, output_digest);
        output_digest
    }
}

/// One digest for several, in whatever order they come.
fn of_all(mut digests: Vec<Digest>) -> Option<Digest> {
    digests.sort_unstable();
    let mut hasher = None::<Hasher>;
    for digest in digests {
        hasher.get_or_insert_default().digest(Some(digest));
    }
    hasher.map(|hasher| hasher.finish())
}
