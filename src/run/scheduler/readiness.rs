//! Which tasks have all that they need. It counts by group, so fan-outs cost no more than their size.

use std::collections::HashMap;

use crate::graph::{Graph, GroupIx, Need, TaskIx};

pub(super) struct Readiness {
    /// For each group, how many of its needs are not met.
    unmet: HashMap<GroupIx, usize>,
    /// For each group, how many of its members have not finished.
    unfinished: HashMap<GroupIx, usize>,
    waiters: HashMap<Need, Vec<GroupIx>>,
}

impl Readiness {
    /// Also gives the groups that need nothing.
    pub fn new(graph: &Graph) -> (Self, Vec<GroupIx>) {
        let mut waiters: HashMap<Need, Vec<GroupIx>> = HashMap::new();
        for group in graph.groups() {
            for &need in &graph[group].needs {
                waiters.entry(need).or_default().push(group);
            }
        }
        let unmet = graph
            .groups()
            .map(|group| (group, graph[group].needs.len()))
            .collect();
        let roots = graph
            .groups()
            .filter(|&group| graph[group].needs.is_empty())
            .collect();
        (
            Self {
                unmet,
                unfinished: HashMap::new(),
                waiters,
            },
            roots,
        )
    }

    /// Starts counting the members of a group that is ready. Gives the groups that are ready
    /// because it has none.
    pub fn open(&mut self, graph: &Graph, group: GroupIx) -> Vec<GroupIx> {
        self.unfinished.insert(group, graph[group].members.len());
        if graph[group].members.is_empty() {
            self.meet(Need::Group(group))
        } else {
            Vec::new()
        }
    }

    /// Gives the groups that are ready now.
    pub fn finish(&mut self, graph: &Graph, task: TaskIx) -> Vec<GroupIx> {
        let group = graph[task].group;
        let mut ready = self.meet(Need::Task(task));
        if count_down(&mut self.unfinished, group) {
            ready.extend(self.meet(Need::Group(group)));
        }
        ready
    }

    fn meet(&mut self, need: Need) -> Vec<GroupIx> {
        let mut waiters = self.waiters.remove(&need).unwrap_or_default();
        waiters.retain(|&group| count_down(&mut self.unmet, group));
        waiters
    }

    /// Gives the groups that now can never be ready, each once, those further down included.
    pub fn fail(&mut self, graph: &Graph, task: TaskIx) -> Vec<GroupIx> {
        let mut lost = vec![Need::Task(task), Need::Group(graph[task].group)];
        let mut blocked = Vec::new();
        while let Some(need) = lost.pop() {
            for group in self.waiters.remove(&need).unwrap_or_default() {
                if self.unmet.remove(&group).is_some() {
                    blocked.push(group);
                    lost.push(Need::Group(group));
                    lost.extend(
                        graph[group]
                            .members
                            .iter()
                            .map(|&member| Need::Task(member)),
                    );
                }
            }
        }
        blocked
    }
}

/// Says whether the count has just reached zero.
fn count_down(counts: &mut HashMap<GroupIx, usize>, group: GroupIx) -> bool {
    counts.get_mut(&group).is_some_and(|count| {
        *count -= 1;
        *count == 0
    })
}
