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

/// The means of one figure, such as time or cost, over earlier runs' records.
#[derive(Default)]
struct History<'a> {
    /// A sum and a count for each group, and under `None` for all tasks.
    totals: HashMap<Option<&'a str>, (f64, f64)>,
}

impl<'a> History<'a> {
    fn of(facts: &'a Facts, figure: impl Fn(&TaskRecord) -> Option<f64>) -> Self {
        let mut history = Self::default();
        for (id, record) in &facts.records {
            let Some(value) = figure(record) else {
                continue;
            };
            for group in [Some(id.group()), None] {
                let (sum, count) = history.totals.entry(group).or_default();
                *sum += value;
                *count += 1.0;
            }
        }
        history
    }

    fn mean(&self, group: Option<&str>) -> Option<f64> {
        let (sum, count) = self.totals.get(&group).or(self.totals.get(&None))?;
        Some(sum / count)
    }
}

impl Estimate {
    pub fn new(plan: &Plan, facts: &Facts, concurrency: usize) -> Self {
        let graph = &plan.graph;
        // The time and cost of an unfinished task are only part of what it takes.
        let is_whole = |record: &TaskRecord| record.progress().is_none();
        let time_of = |record: &TaskRecord| {
            (is_whole(record) && record.busy_ms > 0).then_some(record.busy_ms as f64)
        };
        let cost_of = |record: &TaskRecord| record.history.usage.usd.filter(|_| is_whole(record));
        let (times, costs) = (History::of(facts, time_of), History::of(facts, cost_of));
        let or_unknown = |millis: Option<f64>| millis.map_or(UNKNOWN_MILLIS, |it| it as u64);
        let mut estimate = Self {
            typical_millis: or_unknown(times.mean(None)),
            usd: costs.mean(None).map(|_| 0.0),
            ..Self::default()
        };
        for (task, action) in plan.active() {
            let id = &graph[task].id;
            // Only the checks run, and the recorded time is mostly the agent's.
            if matches!(action, Action::Recheck | Action::Restore) {
                estimate.millis.insert(id.clone(), 0);
                continue;
            }
            let record = facts.records.get(id);
            let millis = record.and_then(time_of).or(times.mean(Some(id.group())));
            estimate.millis.insert(id.clone(), or_unknown(millis));
            if graph.spec(task).agent().is_some() {
                let cost = record.and_then(cost_of).or(costs.mean(Some(id.group())));
                estimate.usd = estimate.usd.zip(cost).map(|(sum, cost)| sum + cost);
            }
        }
        let longest_path = estimate.trace_paths(graph);
        let spread = estimate.millis.values().sum::<u64>() / concurrency as u64;
        let duration = Duration::from_millis(longest_path.max(spread));
        estimate.duration = times.mean(None).map(|_| duration);
        estimate
    }

    /// Fills in `waiting`, and gives the longest path of all.
    fn trace_paths(&mut self, graph: &Graph) -> u64 {
        let mut longest = 0;
        for group in graph.groups().rev() {
            let paths = graph[group].members.iter().map(|&task| {
                self.millis.get(&graph[task].id).unwrap_or(&0) + self.after(graph, task)
            });
            let path = paths.max().unwrap_or(self.waiting_for(Need::Group(group)));
            for &need in &graph[group].needs {
                let waiting = self.waiting.entry(need).or_default();
                *waiting = path.max(*waiting);
            }
            longest = longest.max(path);
        }
        longest
    }

    fn waiting_for(&self, need: Need) -> u64 {
        self.waiting.get(&need).copied().unwrap_or(0)
    }

    /// The longest path that waits for `task`.
    fn after(&self, graph: &Graph, task: TaskIx) -> u64 {
        let group = graph[task].group;
        let after_group = self.waiting_for(Need::Group(group));
        // Items made at run time have other indices in the run's graph than in the plan's.
        if graph[group].placeholder.is_some() {
            return after_group;
        }
        after_group.max(self.waiting_for(Need::Task(task)))
    }

    /// The longest path that starts with `task`. Starting the longest first ends the run soonest.
    pub fn remaining_path(&self, graph: &Graph, task: TaskIx) -> u64 {
        let own = self.millis.get(&graph[task].id);
        own.unwrap_or(&self.typical_millis) + self.after(graph, task)
    }
}
