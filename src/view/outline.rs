//! The graph as it is drawn: one node for each entry of the file, however many items it has.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use crate::graph::{Graph, Group};
use crate::model::{Masker, TaskId, counted};
use crate::workflow::Executor;

/// Each node comes after all that it needs. All of its text is masked.
pub struct Outline {
    pub(super) nodes: Vec<Node>,
}

pub(super) struct Node {
    pub id: String,
    /// From 1.
    pub wave: usize,
    pub caption: String,
    pub is_group: bool,
    pub edges: Vec<Edge>,
}

pub(super) struct Edge {
    pub from: usize,
    /// The items that are needed, unless the whole group is.
    pub items: Vec<String>,
}

impl Edge {
    pub fn label(&self) -> Option<String> {
        match &self.items[..] {
            [] => None,
            [item] => Some(item.clone()),
            items => Some(counted(items.len(), "item")),
        }
    }
}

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

    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct NodeJson<'a> {
            id: &'a str,
            wave: usize,
            group: bool,
            caption: &'a str,
            needs: Vec<String>,
        }
        let nodes = self.nodes.iter().map(|node| NodeJson {
            id: &node.id,
            wave: node.wave,
            group: node.is_group,
            caption: &node.caption,
            needs: self.needs_of(node),
        });
        BTreeMap::from([("nodes", Vec::from_iter(nodes))])
    }

    /// With no captions.
    pub(super) fn of_needs(needs: &IndexMap<TaskId, Vec<TaskId>>) -> Self {
        let mut nodes: Vec<Node> = Vec::with_capacity(needs.len());
        for (id, needed) in needs {
            let mut items: BTreeMap<usize, Vec<String>> = BTreeMap::new();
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
                caption: String::new(),
                is_group: false,
                edges: (items.into_iter())
                    .map(|(from, items)| Edge { from, items })
                    .collect(),
            });
        }
        Self { nodes }
    }

    /// The places in `nodes` of each wave's nodes.
    pub(super) fn waves(&self) -> Vec<Vec<usize>> {
        let count = self.nodes.iter().map(|node| node.wave).max();
        let mut waves = vec![Vec::new(); count.unwrap_or(0)];
        for (place, node) in self.nodes.iter().enumerate() {
            waves[node.wave - 1].push(place);
        }
        waves
    }

    /// Each edge, with the place of the node that it leads to.
    pub(super) fn edges(&self) -> impl Iterator<Item = (&Edge, usize)> {
        let nodes = self.nodes.iter().enumerate();
        nodes.flat_map(|(to, node)| node.edges.iter().map(move |edge| (edge, to)))
    }

    /// The ids that a node needs, as the file would name them.
    pub(super) fn needs_of(&self, node: &Node) -> Vec<String> {
        let ids = |edge: &Edge| {
            let group = &self.nodes[edge.from].id;
            match &edge.items[..] {
                [] => vec![group.clone()],
                items => items.iter().map(|item| format!("{group}:{item}")).collect(),
            }
        };
        node.edges.iter().flat_map(ids).collect()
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
        (spec.for_each.is_some(), items.as_str()),
        (true, executor),
        (spec.review.is_some(), "reviewed"),
        (spec.approve, "needs approval"),
        (spec.when.is_some(), "conditional"),
        (spec.optional, "optional"),
    ];
    let parts = parts.into_iter().filter(|(holds, _)| *holds);
    parts.map(|(_, part)| part).collect::<Vec<_>>().join(", ")
}
