//! Tasks that wait for each other.

use std::collections::{HashMap, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::needs::Edge;
use super::{Graph, GroupIx};
use crate::workflow::{Diagnostic, Diagnostics};

/// How many edges of a long cycle are shown.
const MAX_SHOWN: usize = 12;

/// Reports a cycle in each knot of groups that wait for each other, and returns the knots.
/// It drops enough edges to leave no cycle, so that the other checks can go on.
pub fn untie(graph: &Graph, edges: &mut [Vec<Edge>], found: &mut Diagnostics) -> Vec<Vec<GroupIx>> {
    let mut needs = DiGraph::<GroupIx, ()>::new();
    let nodes: Vec<_> = graph
        .declared()
        .map(|group| needs.add_node(group))
        .collect();
    for (&node, edges) in nodes.iter().zip(&*edges) {
        for edge in edges {
            needs.add_edge(node, nodes[graph.group_of(edge.need).index()], ());
        }
    }
    // Unlike Tarjan's, this one does not recurse, so a long chain cannot overflow the stack.
    let components = kosaraju_scc(&needs).into_iter();
    let mut knots: Vec<Vec<_>> = components
        .filter(|nodes| nodes.len() > 1 || needs.contains_edge(nodes[0], nodes[0]))
        .map(|nodes| nodes.into_iter().map(|node| needs[node]).collect())
        .collect();
    knots.iter_mut().for_each(|knot| knot.sort_unstable());
    knots.sort_unstable();
    for knot in &knots {
        found.push(describe(graph, &shortest_cycle(graph, edges, knot)));
        for &group in knot {
            edges[group.index()].retain(|edge| {
                let needed = graph.group_of(edge.need);
                needed < group || knot.binary_search(&needed).is_err()
            });
        }
    }
    knots
}

/// The steps from the knot's first group back to itself.
fn shortest_cycle<'a>(
    graph: &Graph,
    edges: &'a [Vec<Edge>],
    knot: &[GroupIx],
) -> Vec<(GroupIx, &'a Edge)> {
    let start = knot[0];
    let mut reached_by = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(group) = queue.pop_front() {
        for edge in &edges[group.index()] {
            let needed = graph.group_of(edge.need);
            if knot.binary_search(&needed).is_ok() && !reached_by.contains_key(&needed) {
                reached_by.insert(needed, (group, edge));
                queue.push_back(needed);
            }
        }
    }
    let back = |&(group, _): &(GroupIx, _)| (group != start).then(|| reached_by[&group]);
    let mut steps: Vec<_> = std::iter::successors(Some(reached_by[&start]), back).collect();
    steps.reverse();
    steps
}

fn describe(graph: &Graph, steps: &[(GroupIx, &Edge)]) -> Diagnostic {
    let first = &graph[steps[0].0].id;
    let shown = &steps[..steps.len().min(MAX_SHOWN)];
    let mut route: Vec<_> = shown
        .iter()
        .map(|&(group, _)| format!("`{}`", graph[group].id))
        .collect();
    if steps.len() > shown.len() {
        route.push(format!("{} more", steps.len() - shown.len()));
    }
    let (message, mut help) = match steps {
        [_] => (
            format!("`{first}` needs itself"),
            "to break the cycle:".to_owned(),
        ),
        _ => (
            format!(
                "tasks need each other in a cycle: {} → `{first}`",
                route.join(" → ")
            ),
            "to break the cycle, move what they both need into a new task, or do one of these:"
                .to_owned(),
        ),
    };
    let mut error = Diagnostic::error("cycle", message);
    for &(group, edge) in shown {
        let (id, needed) = (&graph[group].id, graph.id(edge.need));
        let entry = &graph[group].spec.needs[edge.entry];
        error = error.label(&entry.span, format!("`{id}` needs `{needed}`"));
        if graph[group].final_review {
            continue;
        }
        help += &if entry.value == needed.as_str() {
            format!("\n- remove `{needed}` from the `needs` of `{id}`")
        } else {
            format!(
                "\n- narrow `{}` in the `needs` of `{id}` to leave out `{needed}`",
                entry.value
            )
        };
    }
    error.help(help)
}
