//! How long work will take: for the order in which tasks start, and for the estimates shown.

use std::collections::HashMap;
use std::time::Duration;

use super::{Action, Facts, Plan};
use crate::graph::{Graph, Need, TaskIx};
use crate::model::{TaskId, TaskRecord};

/// With no history, every task counts the same, and only the graph's shape decides.
const UNKNOWN_MILLIS: u64 = 60_000;

#[derive(Debug, Clone, Default)]
pub struct Estimate {
    /// The time that each task with something to do is expected to take.
    millis: HashMap<TaskId, u64>,
    /// For a task or a whole group, the longest path that waits for it.
    waiting: HashMap<Need, u64>,
    typical_millis: u64,
    /// `None` with no history.
    pub duration: Option<Duration>,
    pub usd: Option<f64>,
}

/// Means of what earlier runs recorded: by group, and over all.
struct History<'a> {
    by_group: HashMap<&'a str, (f64, f64)>,
    overall: (f64, f64),
}

impl<'a> History<'a> {
    fn of(facts: &'a Facts, figure: impl Fn(&TaskRecord) -> Option<f64>) -> Self {
        let mut history = Self {
            by_group: HashMap::new(),
            overall: (0.0, 0.0),
        };
        for (id, value) in facts
            .records
            .iter()
            .filter_map(|(id, record)| Some((id, figure(record)?)))
        {
            for (sum, count) in [
                history.by_group.entry(id.group()).or_default(),
                &mut history.overall,
            ] {
                *sum += value;
                *count += 1.0;
            }
        }
        history
    }

    fn mean(&self, group: Option<&str>) -> Option<f64> {
        let (sum, count) = group
            .and_then(|group| self.by_group.get(group))
            .unwrap_or(&self.overall);
        (*count > 0.0).then(|| sum / count)
    }
}

impl Estimate {
    pub fn new(plan: &Plan, facts: &Facts, concurrency: usize) -> Self {
        let graph = &plan.graph;
        // What a task took until it was stopped does not say what it takes.
        let is_whole = |record: &TaskRecord| record.progress().is_none();
        let time_of = |record: &TaskRecord| {
            (is_whole(record) && record.busy_ms > 0).then_some(record.busy_ms as f64)
        };
        let cost_of = |record: &TaskRecord| record.history.usage.usd.filter(|_| is_whole(record));
        let (times, costs) = (History::of(facts, time_of), History::of(facts, cost_of));
        let mut estimate = Self {
            typical_millis: times.mean(None).map_or(UNKNOWN_MILLIS, |mean| mean as u64),
            ..Self::default()
        };
        let mut usd = costs.mean(None).map(|_| 0.0);
        for (task, action) in plan.active() {
            let id = &graph[task].id;
            // Only its checks run, and what is on record is mostly the work.
            if matches!(action, Action::Recheck | Action::Restore) {
                estimate.millis.insert(id.clone(), 0);
                continue;
            }
            let record = facts.records.get(id);
            let millis = record.and_then(time_of).or(times.mean(Some(id.group())));
            estimate.millis.insert(
                id.clone(),
                millis.map_or(UNKNOWN_MILLIS, |millis| millis as u64),
            );
            if graph.spec(task).agent().is_some() {
                let cost = record.and_then(cost_of).or(costs.mean(Some(id.group())));
                usd = usd.zip(cost).map(|(sum, cost)| sum + cost);
            }
        }
        let longest_path = estimate.trace_paths(graph);
        let spread = estimate.millis.values().sum::<u64>() / concurrency as u64;
        estimate.duration = times
            .mean(None)
            .map(|_| Duration::from_millis(longest_path.max(spread)));
        estimate.usd = usd;
        estimate
    }

    /// Fills in `waiting`, and gives the longest path of all.
    fn trace_paths(&mut self, graph: &Graph) -> u64 {
        let mut longest = 0;
        for group in graph.groups().rev() {
            let paths = graph[group].members.iter().map(|&task| {
                self.millis.get(&graph[task].id).unwrap_or(&0) + self.after(graph, task)
            });
            let path = paths
                .max()
                .unwrap_or_else(|| self.waiting.get(&Need::Group(group)).copied().unwrap_or(0));
            for &need in &graph[group].needs {
                let waiting = self.waiting.entry(need).or_default();
                *waiting = path.max(*waiting);
            }
            longest = longest.max(path);
        }
        longest
    }

    fn after(&self, graph: &Graph, task: TaskIx) -> u64 {
        let waiting = |need| self.waiting.get(&need).copied().unwrap_or(0);
        // Items made at run time have other places in the run's graph than in the plan's.
        let own = if graph[graph[task].group].placeholder.is_some() {
            0
        } else {
            waiting(Need::Task(task))
        };
        own.max(waiting(Need::Group(graph[task].group)))
    }

    /// The longest path that starts with `task`. Starting the longest first ends the run soonest.
    pub fn remaining_path(&self, graph: &Graph, task: TaskIx) -> u64 {
        self.millis
            .get(&graph[task].id)
            .unwrap_or(&self.typical_millis)
            + self.after(graph, task)
    }
}
