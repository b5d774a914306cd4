//! The order that needs put tasks in, directly or through others.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use super::{Graph, Group, GroupIx, Need, TaskIx};

/// Every list here but `sorted` is indexed by group.
#[derive(Default)]
pub struct TopologicalOrder {
    pub sorted: Vec<GroupIx>,
    waves: Vec<usize>,
    /// Sorted, as `dependents` is.
    needs: Vec<Vec<GroupIx>>,
    pub dependents: Vec<Vec<GroupIx>>,
    /// The groups form a tree in which a group's parent is its latest need. A group's range contains
    /// those of its descendants, so the order of two groups on one chain is known without a search.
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
            let mut needs: Vec<_> = graph.needed_groups(group).collect();
            needs.sort_unstable();
            needs.dedup();
            for needed in &needs {
                order.dependents[needed.index()].push(group);
            }
            order.needs.push(needs);
            for &need in &graph[group].needs {
                if let Need::Task(task) = need {
                    order.split.insert(graph[task].group);
                }
            }
        }
        let mut unmet: Vec<_> = order.needs.iter().map(Vec::len).collect();
        let roots = graph.declared().filter(|group| unmet[group.index()] == 0);
        let mut ready: BinaryHeap<_> = roots.map(Reverse).collect();
        while let Some(Reverse(group)) = ready.pop() {
            order.sorted.push(group);
            let latest = order.latest_need(group);
            order.waves[group.index()] = latest.map_or(0, |need| order.wave(need) + 1);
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

    pub fn wave(&self, group: GroupIx) -> usize {
        self.waves[group.index()]
    }

    fn latest_need(&self, group: GroupIx) -> Option<GroupIx> {
        let needs = self.needs[group.index()].iter();
        needs.copied().max_by_key(|&need| self.wave(need))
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
        let is_direct = |first: GroupIx, last: GroupIx| {
            self.subtrees[first.index()].contains(&self.subtrees[last.index()].start)
                || self.needs[last.index()].binary_search(&first).is_ok()
        };
        let between = self.wave(first) + 1..self.wave(last);
        if is_direct(first, last) || between.is_empty() {
            return is_direct(first, last);
        }
        // Either search alone would answer. Taking turns costs twice the quicker one.
        let is_between = |group| between.contains(&self.wave(group));
        let mut forward = walk(first, &self.dependents, is_between);
        let mut backward = walk(last, &self.needs, is_between);
        while let (Some(after), Some(before)) = (forward.next(), backward.next()) {
            if is_direct(after, last) || is_direct(first, before) {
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
                .map(|(index, links)| *firsts.entry(links).or_insert(GroupIx(index)))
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
        let needs_first =
            |next: &Group| next.has_need(Need::Group(from)) || next.has_need(Need::Task(first));
        let mut dependents = self.dependents(from).iter();
        dependents.any(|&next| needs_first(&self[next]) && self.order.leads_to(next, to))
    }

    /// A task's equivalence class. Its tasks are unordered among themselves, and have the same
    /// order to every other task.
    fn class(&self, task: TaskIx) -> Need {
        let group = self[task].group;
        let needs_task = |&next: &GroupIx| self[next].has_need(Need::Task(task));
        // Twins are found by comparing whole groups, so a need for a single member rules them out.
        let is_whole = |group: GroupIx| {
            !self.order.split.contains(&group)
                && !matches!(self[group].needs.last(), Some(Need::Task(_)))
        };
        let twin = self.order.twin(group);
        if is_whole(group) && is_whole(twin) {
            Need::Group(twin)
        } else if self.order.split.contains(&group) && self.dependents(group).iter().any(needs_task)
        {
            Need::Task(task)
        } else {
            Need::Group(group)
        }
    }
}

/// Tasks split into ordered chains, so that binary search finds those that may run beside a task.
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
            let group = graph[task].group;
            (graph[group].wave, graph.class(task), group, task)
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
                let last = chain.last();
                last.is_some_and(|last| graph.is_before(last[0][0], class[0][0]))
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
        let classes = self.chains.iter().flat_map(move |it| &it[window(it)]);
        classes.flatten().map(Vec::as_slice)
    }
}
