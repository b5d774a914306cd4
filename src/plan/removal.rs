//! Which tasks' work comes off the branch together.

use std::collections::{BTreeSet, HashSet};

use super::Facts;
use crate::graph::{Graph, Need};
use crate::model::TaskId;

/// `tasks` and every task that needs one of them, directly or through others. Their work was done
/// on top of what is coming off, and may not stand without it.
pub fn with_dependents(
    graph: &Graph,
    facts: &Facts,
    tasks: impl IntoIterator<Item = TaskId>,
) -> BTreeSet<TaskId> {
    let mut all: BTreeSet<TaskId> = tasks.into_iter().collect();
    if all.is_empty() {
        return all;
    }
    let mut in_part: HashSet<String> = all.iter().map(|task| task.group().into()).collect();
    let mut wholly: HashSet<&str> = HashSet::new();
    for group in graph.groups() {
        let is_affected = |&need: &Need| {
            let id = graph.id(need);
            match need {
                Need::Group(_) => in_part.contains(id.as_str()),
                Need::Task(_) => all.contains(id) || wholly.contains(id.group()),
            }
        };
        if graph[group].needs.iter().any(is_affected) {
            let id = &graph[group].id;
            in_part.insert(id.to_string());
            wholly.insert(id.as_str());
            // An item that has left its group keeps its work: nothing would put it back.
            let is_member = |task: &&TaskId| {
                graph[group].placeholder.is_some() || graph.find(task.as_str()).is_some()
            };
            all.extend(
                facts
                    .family(id)
                    .map(|(task, _)| task)
                    .filter(is_member)
                    .cloned(),
            );
        }
    }
    all
}

/// Whether the file no longer declares the task that `id` belongs to.
pub(super) fn is_dropped(graph: &Graph, id: &TaskId) -> bool {
    match graph.find(id.group()) {
        Some(Need::Group(group)) => {
            let group = &graph[group];
            group.spec.for_each.is_some() != id.item().is_some() && group.placeholder.is_none()
        }
        _ => true,
    }
}
