//! What passes from tasks to those that need them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Facts;
use crate::graph::{Graph, GroupIx, Need, Outcome, Results, TaskIx};
use crate::model::{Digest, Hasher, Receipt, TaskId, TaskState, Work};

/// Makes the text of a task's diff, for a template that asks for it.
pub type Differ = Arc<dyn Fn(&Work) -> String + Send + Sync>;

/// The results so far. A group may be asked about only once all that it needs has been noted.
pub struct Flow {
    pub results: Results,
    differ: Differ,
    /// Skipped tasks and failed optional ones, whatever earlier result they have.
    silent: HashSet<TaskId>,
    /// Readers that have finished somewhere, and of which nothing is known here.
    lost: HashSet<TaskId>,
    gifts: HashMap<Need, Gift>,
    intakes: HashMap<GroupIx, Arc<Intake>>,
}

/// What a task or a whole group gives.
#[derive(Clone, Copy)]
struct Gift {
    made: Option<Digest>,
    said: Option<Digest>,
    is_known: bool,
}

/// What a group gets from all that it needs.
pub(super) struct Intake {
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

impl Flow {
    pub fn new(differ: Differ) -> Self {
        Self {
            results: Results::default(),
            differ,
            silent: HashSet::new(),
            lost: HashSet::new(),
            gifts: HashMap::new(),
            intakes: HashMap::new(),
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
        let outcome = Outcome {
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
        let intake = self.intake(graph, facts, graph[task].group);
        let receipt = Receipt {
            checks: graph[task].checks,
            needs: intake.digest,
            took: self.took(graph, &intake, task),
            ..Receipt::new(graph[task].key)
        };
        (receipt, intake.by_need.clone())
    }

    pub(super) fn took(&self, graph: &Graph, intake: &Intake, task: TaskIx) -> Option<Digest> {
        match (intake.diffs, graph.taken(task, &self.results)) {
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
        let intake = self.intake(graph, facts, group);
        !intake.is_lost && intake.digest != receipt.needs
    }

    /// Whether every answer that reaches `group` is on this machine.
    pub fn has_answers_for(&mut self, graph: &Graph, facts: &Facts, group: GroupIx) -> bool {
        self.intake(graph, facts, group).is_known
    }

    pub(super) fn intake(&mut self, graph: &Graph, facts: &Facts, group: GroupIx) -> Arc<Intake> {
        if let Some(intake) = self.intakes.get(&group) {
            return Arc::clone(intake);
        }
        let (mut diffs, mut by_need, mut is_known) = (Vec::new(), BTreeMap::new(), true);
        for &need in &graph[group].needs {
            let gift = self.gift(graph, facts, need);
            let is_read = graph.reads_answer(group, need);
            let said = gift.said.filter(|_| is_read);
            is_known &= gift.is_known || !is_read;
            diffs.extend(gift.made);
            if gift.made.or(said).is_some() {
                by_need.insert(
                    graph.id(need).to_string(),
                    Hasher::default().digest(gift.made).digest(said).finish(),
                );
            }
        }
        let digest = of_all(by_need.values().copied().collect());
        if by_need.len() > NEEDS_REMEMBERED {
            by_need.clear();
        }
        let mut needed = (graph[group].needs.iter()).flat_map(|&need| graph.members(need));
        let is_lost = !self.lost.is_empty() && needed.any(|&it| self.lost.contains(&graph[it].id));
        let intake = Arc::new(Intake {
            digest,
            by_need,
            diffs: of_all(diffs),
            is_known: is_known && !is_lost,
            is_lost,
        });
        self.intakes.insert(group, Arc::clone(&intake));
        intake
    }

    fn gift(&mut self, graph: &Graph, facts: &Facts, need: Need) -> Gift {
        if let Some(gift) = self.gifts.get(&need) {
            return *gift;
        }
        let (mut made, mut said, mut is_known) = (Vec::new(), Vec::new(), true);
        // Items that have left the group count too, or merging a task that empties its own group
        // would make its dependents stale.
        let is_item =
            |id: &TaskId| id.item().is_some() || graph[graph.group_of(need)].placeholder.is_none();
        for (id, record) in facts.family(graph.id(need)).filter(|(id, _)| is_item(id)) {
            let (Some(finished), false) = (&record.finished, self.silent.contains(id)) else {
                made.extend(facts.made.get(id));
                continue;
            };
            made.extend(finished.receipt.made);
            if let answer @ Some(_) = finished.receipt.said {
                said.push(Hasher::default().field(id.as_str()).digest(answer).finish());
            }
            is_known &= finished.has_answer();
        }
        // Which items a run-time group has now follows from what it was given.
        let group = graph.group_of(need);
        if graph[group].placeholder.is_some() {
            said.extend(self.intake(graph, facts, group).digest);
        }
        let gift = Gift {
            made: of_all(made),
            said: of_all(said),
            is_known,
        };
        self.gifts.insert(need, gift);
        gift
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
