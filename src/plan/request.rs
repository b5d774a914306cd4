//! Which tasks the command line picks out.

use std::collections::HashSet;

use crate::graph::{Graph, GroupIx, Need, TaskIx, UnknownTask};
use crate::model::TaskId;

#[derive(Debug, Clone, Default)]
pub struct PlanRequest {
    /// The targets with all that they need. `None` is the whole workflow.
    pub targets: Option<Selection>,
    pub force: Selection,
    pub keep: Selection,
    /// Finished tasks that run again, because a task that will run needs their answers and this
    /// machine lacks those. The planner works them out.
    pub answers: HashSet<TaskId>,
}

impl PlanRequest {
    pub fn new(
        graph: &Graph,
        targets: &[String],
        force: &[String],
        keep: &[String],
    ) -> Result<Self, UnknownTask> {
        let all = [targets, force, keep].concat();
        Ok(Self {
            targets: match targets {
                [] => None,
                _ => Some(Selection::named(graph, &all)?.with_needs(graph)),
            },
            force: Selection::named(graph, force)?,
            keep: Selection::named(graph, keep)?,
            answers: HashSet::new(),
        })
    }

    /// A task that is to be both done again and taken as it is.
    pub fn contradiction<'a>(&self, graph: &'a Graph) -> Option<&'a TaskId> {
        let is_both =
            |&task: &TaskIx| self.force.contains(graph, task) && self.keep.contains(graph, task);
        graph.tasks().find(is_both).map(|task| &graph[task].id)
    }

    pub fn covers(&self, graph: &Graph, task: TaskIx) -> bool {
        self.targets
            .as_ref()
            .is_none_or(|targets| targets.reaches(graph, task))
    }
}

/// Whole groups and single tasks. It also holds for the items that a group gets at run time.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    groups: HashSet<GroupIx>,
    tasks: HashSet<TaskId>,
    /// The groups that are selected wholly or in part.
    touched: HashSet<GroupIx>,
}

impl Selection {
    pub fn named(graph: &Graph, names: &[String]) -> Result<Self, UnknownTask> {
        let mut selection = Self::default();
        for name in names {
            let id = TaskId::new(name.as_str());
            match graph.find(id.group()) {
                Some(Need::Group(group)) if id.item().is_some() && graph.awaits_items(group) => {
                    selection.tasks.insert(id);
                    selection.touched.insert(group);
                }
                _ => {
                    for need in graph.select(std::slice::from_ref(name))? {
                        selection.add(graph, need);
                    }
                }
            }
        }
        Ok(selection)
    }

    fn add(&mut self, graph: &Graph, need: Need) {
        self.touched.insert(graph.group_of(need));
        match need {
            Need::Group(group) => self.groups.insert(group),
            Need::Task(task) => self.tasks.insert(graph[task].id.clone()),
        };
    }

    /// Adds tasks that the graph does not have.
    pub fn extend(&mut self, ids: impl IntoIterator<Item = TaskId>) {
        self.tasks.extend(ids);
    }

    /// Whether it names `id` itself, which is an item that has left its group.
    pub fn names_former_item(&self, graph: &Graph, id: &TaskId) -> bool {
        let is_expanded = |need| !graph.awaits_items(graph.group_of(need));
        self.tasks.contains(id)
            && graph.find(id.as_str()).is_none()
            && graph.find(id.group()).is_some_and(is_expanded)
    }

    #[must_use]
    pub fn with_needs(mut self, graph: &Graph) -> Self {
        for group in graph.groups().rev() {
            if self.touched.contains(&group) {
                for &need in &graph[group].needs {
                    self.add(graph, need);
                }
            }
        }
        self
    }

    pub fn contains(&self, graph: &Graph, task: TaskIx) -> bool {
        self.groups.contains(&graph[task].group) || self.tasks.contains(&graph[task].id)
    }

    /// Whether it has `task`, or an item of the group that `task` stands for.
    pub fn reaches(&self, graph: &Graph, task: TaskIx) -> bool {
        self.contains(graph, task)
            || (graph.is_placeholder(task) && self.touched.contains(&graph[task].group))
    }

    /// Like [`Self::contains`], for a task that the graph may not have, such as an item that left.
    pub fn contains_id(&self, graph: &Graph, id: &TaskId) -> bool {
        let group = graph.find(id.group()).map(|need| graph.group_of(need));
        self.tasks.contains(id) || group.is_some_and(|group| self.groups.contains(&group))
    }
}
