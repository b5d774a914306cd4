//! The graph as it is drawn: one node for each entry of the file, however many items it has.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::text::join;
use crate::graph::{Graph, Group};
use crate::model::{Masker, TaskId, counted};
use crate::workflow::Executor;

/// Each node comes after all that it needs. All of its text is masked.
pub struct Outline {
    pub(super) nodes: Vec<Node>,
}

#[derive(Default)]
pub(super) struct Node {
    pub id: String,
    /// From 1.
    pub wave: usize,
    pub caption: String,
    pub is_group: bool,
    /// By the index of the node that is needed.
    pub needs: BTreeMap<usize, NeededItems>,
}

/// The items of a group that a node needs. It is empty when the whole group is needed.
type NeededItems = Vec<String>;

impl Outline {
    pub fn of(graph: &Graph, masker: &Masker) -> Self {
        let mask = |id: &TaskId| TaskId::new(masker.mask(id.as_str()));
        let needs = graph.needs_by_id().into_iter();
        let needs = needs.map(|(id, needed)| (mask(&id), needed.iter().map(mask).collect()));
        let mut outline = Self::of_needs(&needs.collect());
        for (node, group) in outline.nodes.iter_mut().zip(graph.groups()) {
            node.caption = masker.mask(&caption(&graph[group])).into();
            node.is_group = graph[group].spec.for_each.is_some();
        }
        outline
    }

    pub fn json(&self) -> Value {
        let nodes = self.nodes.iter().map(|node| {
            json!({
                "id": node.id,
                "wave": node.wave,
                "group": node.is_group,
                "caption": node.caption,
                "needs": self.needs_of(node),
            })
        });
        json!({ "nodes": Vec::from_iter(nodes) })
    }

    /// An outline whose nodes have no captions.
    pub(super) fn of_needs(needs: &IndexMap<TaskId, Vec<TaskId>>) -> Self {
        let mut nodes: Vec<Node> = Vec::with_capacity(needs.len());
        for (id, needed) in needs {
            let mut items: BTreeMap<usize, NeededItems> = BTreeMap::new();
            for need in needed {
                let from = needs.get_index_of(need.group());
                if let Some(from) = from.filter(|&from| from < nodes.len()) {
                    (items.entry(from).or_default()).extend(need.item().map(String::from));
                }
            }
            let last_needed = items.keys().map(|&from| nodes[from].wave).max();
            nodes.push(Node {
                id: id.to_string(),
                wave: last_needed.unwrap_or(0) + 1,
                needs: items,
                ..Node::default()
            });
        }
        Self { nodes }
    }

    /// The indices in `nodes` of each wave's nodes.
    pub(super) fn waves(&self) -> Vec<Vec<usize>> {
        let count = self.nodes.iter().map(|node| node.wave).max();
        let mut waves = vec![Vec::new(); count.unwrap_or(0)];
        for (index, node) in self.nodes.iter().enumerate() {
            waves[node.wave - 1].push(index);
        }
        waves
    }

    /// Each edge as its two nodes' indices, and a label if only some items are needed.
    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize, Option<String>)> {
        let label = |items: &[String]| match items {
            [] => None,
            [item] => Some(item.clone()),
            items => Some(counted(items.len(), "item")),
        };
        self.nodes.iter().enumerate().flat_map(move |(to, node)| {
            (node.needs.iter()).map(move |(&from, items)| (from, to, label(items)))
        })
    }

    /// The ids that a node needs, as the file would name them.
    pub(super) fn needs_of(&self, node: &Node) -> Vec<String> {
        let ids = |(&from, items): (&usize, &NeededItems)| {
            let group = &self.nodes[from].id;
            match &items[..] {
                [] => vec![group.clone()],
                items => items.iter().map(|item| format!("{group}:{item}")).collect(),
            }
        };
        node.needs.iter().flat_map(ids).collect()
    }
}

/// "12 items, builder, review, approval".
fn caption(group: &Group) -> String {
    let spec = &group.spec;
    let items = match group.placeholder {
        Some(_) => "items found at run time".into(),
        None => counted(group.members.len(), "item"),
    };
    let executor = match &spec.executor {
        Executor::Agent(agent) => agent.name.as_str(),
        Executor::Command { .. } => "command",
    };
    let parts = [
        spec.for_each.is_some().then_some(items.as_str()),
        Some(executor),
        spec.review.is_some().then_some("reviewed"),
        spec.approve.then_some("needs approval"),
        spec.when.is_some().then_some("conditional"),
        spec.optional.then_some("optional"),
    ];
    join(parts.into_iter().flatten(), ", ")
}
