//! Which tasks' work comes off the branch together.

use std::collections::{BTreeSet, HashSet};

use super::{Action, Decision, Facts, Plan, Reason};
use crate::graph::{Graph, Need};
use crate::model::{RepoPath, TaskId, TaskResult};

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
            let family = facts.family(id).map(|(task, _)| task);
            all.extend(family.filter(is_member).cloned());
        }
    }
    all
}

impl Plan {
    /// Also removes the tasks that changed one of the shared `files` after a removed task did, since
    /// the earlier change cannot be undone beneath theirs. They land again afterwards. `landed` is in
    /// the branch's order. Says whether any task was added.
    pub fn remove_later_sharers<'a>(
        &mut self,
        facts: &Facts,
        landed: impl Iterator<Item = &'a TaskId> + Clone,
        files: &[RepoPath],
    ) -> bool {
        let before = self.removed.len();
        for file in files {
            let name = file.to_string();
            let changed_it = |result: &TaskResult| result.files().contains(&name);
            let mut changers = landed
                .clone()
                .filter(|id| facts.finished(id).is_some_and(changed_it));
            let Some(first) = changers.find(|id| self.removed.contains(*id)) else {
                continue;
            };
            let graph = &self.graph;
            let shares_it = |id: &&TaskId| match graph.find(id.as_str()) {
                Some(need) => (graph.members(need).first())
                    .is_some_and(|&task| graph.scope(task).is_shared(file)),
                None => false,
            };
            let later = with_dependents(graph, facts, changers.filter(shares_it).cloned());
            for planned in &mut self.tasks {
                if later.contains(&planned.id) && planned.decision.has(&Reason::UpToDate) {
                    planned.decision =
                        Decision::new(Action::Maybe, Reason::BuildsOn(first.clone()));
                }
            }
            let on_branch = later.into_iter().filter(|id| facts.unmerged.contains(id));
            self.removed.extend(on_branch);
        }
        self.removed.len() > before
    }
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
