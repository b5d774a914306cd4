//! A workflow laid over a repository: its tasks, their order, what each owns and what each is told.

mod brief;
mod build;
mod cycle;
mod error;
mod expand;
mod files;
mod items;
mod key;
mod names;
mod needs;
mod order;
mod overlap;
mod placeholder;
mod render;
mod results;
mod review;
mod rules;
mod scope;
mod summaries;
mod task;
mod texts;
mod values;
mod warnings;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use indexmap::IndexMap;

pub use error::GraphError;
pub use files::{DiskFiles, Files, FilesError};
pub use needs::UnknownTask;
pub use render::{Instructions, RenderContext};
pub use results::{NeedResult, NeedResults};
pub use review::review_brief;
pub use scope::Scope;
pub use task::{Group, GroupIx, Need, Task, TaskIx};
pub use texts::{MissingTexts, TextSource};

use crate::model::TaskId;
use crate::workflow::{Diagnostics, Renderer, TaskSpec, Workflow};

/// The tasks of a workflow in which no check found an error. Clones share all that they can.
#[derive(Clone)]
pub struct Graph {
    workflow: Arc<Workflow>,
    protected: Arc<scope::ProtectedPaths>,
    texts: texts::Texts,
    /// In the file's order.
    groups: Arc<Vec<Group>>,
    /// Every task that was ever made, so that an index never changes its meaning.
    tasks: Arc<Vec<Arc<Task>>>,
    /// Each group, and each current member that has an item.
    ids: Arc<HashMap<TaskId, Need>>,
    order: Arc<order::TopologicalOrder>,
    overlaps: Arc<overlap::OverlapCache>,
    /// The warnings that building came across.
    build_warnings: Arc<Diagnostics>,
}

impl Graph {
    pub fn workflow(&self) -> &Arc<Workflow> {
        &self.workflow
    }

    /// One more than the highest [`TaskIx::index`]. It grows when a group is expanded.
    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// One more than the highest [`GroupIx::index`].
    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// Each group after all that it needs, and otherwise in the file's order.
    pub fn groups(&self) -> impl DoubleEndedIterator<Item = GroupIx> + ExactSizeIterator {
        self.order.sorted.iter().copied()
    }

    /// The current members of each of [`Self::groups`].
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = TaskIx> {
        self.groups()
            .flat_map(|group| self[group].members.iter().copied())
    }

    /// A plain id means the whole group.
    pub fn find(&self, id: &str) -> Option<Need> {
        self.ids.get(id).copied()
    }

    /// The one task with just this id. For a group, that can only be its placeholder.
    pub fn task_named(&self, id: &TaskId) -> Option<TaskIx> {
        let first = |group: &Group| group.placeholder.or(group.members.first().copied());
        let task = match self.find(id.as_str())? {
            Need::Group(group) => first(&self[group])?,
            Need::Task(task) => task,
        };
        (self[task].id == *id).then_some(task)
    }

    pub fn members(&self, need: Need) -> &[TaskIx] {
        match need {
            Need::Group(group) => &self[group].members,
            Need::Task(task) => std::slice::from_ref(&self[task].ix),
        }
    }

    pub fn group_of(&self, need: Need) -> GroupIx {
        match need {
            Need::Group(group) => group,
            Need::Task(task) => self[task].group,
        }
    }

    pub fn id(&self, need: Need) -> &TaskId {
        match need {
            Need::Group(group) => &self[group].id,
            Need::Task(task) => &self[task].id,
        }
    }

    pub fn spec(&self, task: TaskIx) -> &Arc<TaskSpec> {
        &self.group(task).spec
    }

    fn group(&self, task: TaskIx) -> &Group {
        &self[self[task].group]
    }

    /// The group of each of this group's needs, which may repeat.
    fn needed_groups(&self, group: GroupIx) -> impl Iterator<Item = GroupIx> + Clone {
        self[group].needs.iter().map(|&need| self.group_of(need))
    }

    fn renderer(&self) -> &Renderer {
        &self.workflow.renderer
    }

    /// The groups that need this one, or one of its members.
    pub fn dependents(&self, group: GroupIx) -> &[GroupIx] {
        &self.order.dependents[group.index()]
    }

    /// The ids that each of [`Self::groups`] needs.
    pub fn needs_by_id(&self) -> IndexMap<TaskId, Vec<TaskId>> {
        let entry = |group: &Group| {
            let needs = group.needs.iter().map(|&need| self.id(need).clone());
            (group.id.clone(), needs.collect())
        };
        self.groups().map(|group| entry(&self[group])).collect()
    }

    /// Whether it stands in for the members of a group that is expanded at run time.
    pub fn is_placeholder(&self, task: TaskIx) -> bool {
        self[self[task].group].placeholder == Some(task)
    }

    /// Whether the group gets its items at run time, and has yet to.
    pub fn awaits_items(&self, group: GroupIx) -> bool {
        let first = self[group].members.first();
        first.is_some_and(|&task| self.is_placeholder(task))
    }

    /// Every group in the file's order, which is known before the needs are.
    fn declared(&self) -> impl Iterator<Item = GroupIx> + use<> {
        (0..self.groups.len()).map(GroupIx)
    }

    fn group_mut(&mut self, group: GroupIx) -> &mut Group {
        &mut Arc::make_mut(&mut self.groups)[group.index()]
    }

    fn task_mut(&mut self, task: TaskIx) -> &mut Task {
        Arc::make_mut(&mut Arc::make_mut(&mut self.tasks)[task.index()])
    }
}

impl Index<TaskIx> for Graph {
    type Output = Task;

    fn index(&self, task: TaskIx) -> &Task {
        &self.tasks[task.index()]
    }
}

impl Index<GroupIx> for Graph {
    type Output = Group;

    fn index(&self, group: GroupIx) -> &Group {
        &self.groups[group.index()]
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids = self.tasks().map(|task| &self[task].id);
        f.debug_list().entries(ids).finish()
    }
}
