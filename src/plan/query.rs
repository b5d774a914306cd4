//! What planning cannot know without the repository. It returns a query, and the engine answers it.

use std::collections::HashMap;

use super::Facts;
use crate::graph::{Graph, GraphError, GroupIx, MissingTexts, NeedResults};
use crate::model::{TaskId, TaskResult};

pub enum PlanQuery {
    /// Answered by [`Graph::supply`].
    Texts(MissingTexts),
    Items(Box<ItemsQuery>),
}

impl From<MissingTexts> for PlanQuery {
    fn from(missing: MissingTexts) -> Self {
        Self::Texts(missing)
    }
}

/// Asks for the items of a group whose `for_each` reads the results of its needs.
pub struct ItemsQuery {
    pub graph: Graph,
    pub group: GroupIx,
    pub results: NeedResults,
    /// The results that the group's items have from earlier runs.
    pub finished: HashMap<TaskId, TaskResult>,
}

pub struct ExpandedGroup {
    /// The graph of the query, with the items as tasks.
    pub graph: Graph,
    /// As [`Facts::stale_inputs`], for the items.
    pub stale_inputs: HashMap<TaskId, Vec<String>>,
}

/// An error is a fault in the items.
pub type ItemsAnswer = Result<ExpandedGroup, GraphError>;

impl ItemsQuery {
    pub fn new(graph: &Graph, group: GroupIx, results: &NeedResults, facts: &Facts) -> Box<Self> {
        let records = facts.family(&graph[group].id);
        let finished =
            records.filter_map(|(id, record)| Some((id.clone(), record.finished.clone()?)));
        Box::new(Self {
            graph: graph.clone(),
            group,
            results: results.clone(),
            finished: finished.collect(),
        })
    }
}
