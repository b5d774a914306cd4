//! The order that needs put tasks in, directly or through others.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use super::{Graph, GroupIx, Need, TaskIx};

/// Every list here but `sorted` is indexed by group.
#[derive(Default)]
pub struct TopologicalOrder {
    sorted: Vec<GroupIx>,
    waves: Vec<usize>,
    /// Sorted, as `dependents` is.
    needs: Vec<Vec<GroupIx>>,
    dependents: Vec<Vec<GroupIx>>,
    /// Each group hangs in a tree under its latest need, and has a range that holds the ranges of
    /// all below it. That answers at once for two groups on one long chain.
    subtrees: Vec<Range<usize>>,
    /// The groups of which something needs a single member.
    split: HashSet<GroupIx>,
    /// For each group, the first one with the same needs and dependents.
    twins: OnceLock<Vec<GroupIx>>,
}

impl TopologicalOrder {
    /// The groups' needs must hold no cycle.
    pub fn new(graph: &Graph) -> Self {
        let count = graph.groups.len();
        let mut order = Self {
            waves: vec![0; count],
            dependents: vec![Vec::new(); count],
            ..Self::default()
        };
        for group in graph.declared() {
            let mut needs: Vec<_> = graph[group]
                .needs
                .iter()
                .map(|&need| graph.group_of(need))
                .collect();
            needs.sort_unstable();
            needs.dedup();
            needs
                .iter()
                .for_each(|needed| order.dependents[needed.index()].push(group));
            order.needs.push(needs);
            let members = graph[group]
                .needs
                .iter()
                .filter(|need| matches!(need, Need::Task(_)));
            order
                .split
                .extend(members.map(|&need| graph.group_of(need)));
        }
        let mut unmet: Vec<_> = order.needs.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> = graph
            .declared()
            .filter(|group| unmet[group.index()] == 0)
            .map(Reverse)
            .collect();
        while let Some(Reverse(group)) = ready.pop() {
            order.sorted.push(group);
            order.waves[group.index()] = order
                .latest_need(group)
                .map_or(0, |need| order.wave(need) + 1);
            for &dependent in &order.dependents[group.index()] {
                unmet[dependent.index()] -= 1;
                if unmet[dependent.index()] == 0 {
                    ready.push(Reverse(dependent));
                }
            }
        }
        order.subtrees = order.number_subtrees();
        order
    }

    pub fn sorted(&self) -> &[GroupIx] {
        &self.sorted
    }

    pub fn wave(&self, group: GroupIx) -> usize {
        self.waves[group.index()]
    }

    pub fn dependents(&self, group: GroupIx) -> &[GroupIx] {
        &self.dependents[group.index()]
    }

    fn latest_need(&self, group: GroupIx) -> Option<GroupIx> {
        self.needs[group.index()]
            .iter()
            .copied()
            .max_by_key(|&need| self.wave(need))
    }

    fn number_subtrees(&self) -> Vec<Range<usize>> {
        let mut sizes = vec![1; self.sorted.len()];
        for &group in self.sorted.iter().rev() {
            if let Some(parent) = self.latest_need(group) {
                sizes[parent.index()] += sizes[group.index()];
            }
        }
        // Each range grows to its full size as the groups below take their places in it.
        let mut ranges = vec![0..0; sizes.len()];
        let mut roots_end = 0;
        for &group in &self.sorted {
            let end = self
                .latest_need(group)
                .map_or(&mut roots_end, |parent| &mut ranges[parent.index()].end);
            let start = *end;
            *end += sizes[group.index()];
            ranges[group.index()] = start..start + 1;
        }
        ranges
    }

    /// Whether `last` is `first`, or needs it through any number of others.
    fn leads_to(&self, first: GroupIx, last: GroupIx) -> bool {
        let plainly = |first: GroupIx, last: GroupIx| {
            self.subtrees[first.index()].contains(&self.subtrees[last.index()].start)
                || self.needs[last.index()].binary_search(&first).is_ok()
        };
        let between = self.wave(first) + 1..self.wave(last);
        if plainly(first, last) || between.is_empty() {
            return plainly(first, last);
        }
        // Either search alone would answer. Taking turns costs twice the quicker one.
        let mut forward = walk(first, &self.dependents, |group| {
            between.contains(&self.wave(group))
        });
        let mut backward = walk(last, &self.needs, |group| {
            between.contains(&self.wave(group))
        });
        while let (Some(after), Some(before)) = (forward.next(), backward.next()) {
            if plainly(after, last) || plainly(first, before) {
                return true;
            }
        }
        false
    }

    fn twin(&self, group: GroupIx) -> GroupIx {
        let twins = self.twins.get_or_init(|| {
            let mut firsts = HashMap::new();
            let links = self.needs.iter().zip(&self.dependents).enumerate();
            links
                .map(|(index, links)| *firsts.entry(links).or_insert(GroupIx::new(index)))
                .collect()
        });
        twins[group.index()]
    }
}

/// The far end of each edge that can be reached from `start`, one edge at a time, going on only
/// from the groups that are `open`.
fn walk(
    start: GroupIx,
    edges: &[Vec<GroupIx>],
    open: impl Fn(GroupIx) -> bool,
) -> impl Iterator<Item = GroupIx> {
    let mut seen = HashSet::new();
    let mut stack = vec![edges[start.index()].iter()];
    std::iter::from_fn(move || {
        loop {
            let Some(&group) = stack.last_mut()?.next() else {
                stack.pop();
                continue;
            };
            if open(group) && seen.insert(group) {
                stack.push(edges[group.index()].iter());
            }
            return Some(group);
        }
    })
}

impl Graph {
    /// Whether `last` cannot start until `first` is over.
    pub(super) fn is_before(&self, first: TaskIx, last: TaskIx) -> bool {
        let (from, to) = (self[first].group, self[last].group);
        if !self.order.split.contains(&from) {
            return from != to && self.order.leads_to(from, to);
        }
        let needs_first = |&&next: &&GroupIx| {
            [Need::Group(from), Need::Task(first)]
                .iter()
                .any(|need| self[next].needs.binary_search(need).is_ok())
        };
        self.dependents(from)
            .iter()
            .filter(needs_first)
            .any(|&next| self.order.leads_to(next, to))
    }

    /// Tasks of one class are not ordered among themselves, and stand alike to every other task.
    fn class(&self, task: TaskIx) -> Need {
        let group = self[task].group;
        let is_singled_out = || {
            self.dependents(group)
                .iter()
                .any(|&next| self[next].needs.binary_search(&Need::Task(task)).is_ok())
        };
        // Twins are told by whole groups, which says nothing of needs for single members.
        let is_whole = |group: GroupIx| {
            !self.order.split.contains(&group)
                && !matches!(self[group].needs.last(), Some(Need::Task(_)))
        };
        let twin = self.order.twin(group);
        if is_whole(group) && is_whole(twin) {
            Need::Group(twin)
        } else if self.order.split.contains(&group) && is_singled_out() {
            Need::Task(task)
        } else {
            Need::Group(group)
        }
    }
}

/// Tasks laid out so that those with no order to a given one are found without asking of each.
pub struct Chains<'a> {
    graph: &'a Graph,
    /// In a chain, each class is before the next.
    chains: Vec<Vec<Class>>,
}

/// Tasks, in a list for each group.
type Class = Vec<Vec<TaskIx>>;

impl<'a> Chains<'a> {
    pub fn new(graph: &'a Graph, tasks: impl Iterator<Item = TaskIx>) -> Self {
        let place = |task: TaskIx| {
            (
                graph[graph[task].group].wave,
                graph.class(task),
                graph[task].group,
                task,
            )
        };
        let mut places: Vec<_> = tasks.map(place).collect();
        places.sort_unstable();
        places.dedup();
        let mut chains: Vec<Vec<Class>> = Vec::new();
        for class in places.chunk_by(|a, b| a.1 == b.1) {
            let groups = class.chunk_by(|a, b| a.2 == b.2);
            let class: Class = groups
                .map(|group| group.iter().map(|place| place.3).collect())
                .collect();
            let leads_here = |chain: &&mut Vec<Class>| {
                chain
                    .last()
                    .is_some_and(|last| graph.is_before(last[0][0], class[0][0]))
            };
            match chains.last_mut().filter(leads_here) {
                Some(chain) => chain.push(class),
                None => chains.push(vec![class]),
            }
        }
        Self { graph, chains }
    }

    /// The tasks that may run beside `task`, in lists that are each of one group. It may be among
    /// them itself.
    pub fn beside(&self, task: TaskIx) -> impl Iterator<Item = &[TaskIx]> {
        let graph = self.graph;
        let window = move |chain: &Vec<Class>| {
            let start = chain.partition_point(|class| graph.is_before(class[0][0], task));
            let count = chain[start..].partition_point(|class| !graph.is_before(task, class[0][0]));
            start..start + count
        };
        self.chains
            .iter()
            .flat_map(move |chain| &chain[window(chain)])
            .flatten()
            .map(Vec::as_slice)
    }
}
