//! Tasks that wait for each other.

use std::collections::{HashMap, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::needs::Edge;
use super::{Graph, GroupIx};
use crate::workflow::{Diagnostic, Diagnostics};

/// How many edges of a long cycle are shown.
const MAX_SHOWN: usize = 12;

/// Reports a cycle in each strongly connected component that has one, and returns those components.
/// It drops enough edges to leave no cycle, so that the other checks can go on.
pub fn break_cycles(
    graph: &Graph,
    edges: &mut [Vec<Edge>],
    found: &mut Diagnostics,
) -> Vec<Vec<GroupIx>> {
    let mut needs = DiGraphMap::<GroupIx, ()>::new();
    for (group, edges) in graph.declared().zip(&*edges) {
        for edge in edges {
            needs.add_edge(group, graph.group_of(edge.need), ());
        }
    }
    // Unlike Tarjan's, this one does not recurse, so a long chain cannot overflow the stack.
    let mut components = kosaraju_scc(&needs);
    components.retain(|it| it.len() > 1 || needs.contains_edge(it[0], it[0]));
    components.iter_mut().for_each(|it| it.sort_unstable());
    components.sort_unstable();
    for component in &components {
        found.push(describe(graph, &shortest_cycle(graph, edges, component)));
        for &group in component {
            edges[group.index()].retain(|edge| {
                let needed = graph.group_of(edge.need);
                needed < group || component.binary_search(&needed).is_err()
            });
        }
    }
    components
}

/// The steps from the component's first group back to itself.
fn shortest_cycle<'a>(
    graph: &Graph,
    edges: &'a [Vec<Edge>],
    component: &[GroupIx],
) -> Vec<(GroupIx, &'a Edge)> {
    let start = component[0];
    let mut reached_by = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(group) = queue.pop_front() {
        for edge in &edges[group.index()] {
            let needed = graph.group_of(edge.need);
            if component.binary_search(&needed).is_ok() && !reached_by.contains_key(&needed) {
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
    let name = |&(group, _): &(GroupIx, _)| format!("`{}`", graph[group].id);
    let mut route: Vec<_> = shown.iter().map(name).collect();
    if steps.len() > shown.len() {
        route.push(format!("{} more", steps.len() - shown.len()));
    }
    let route = route.join(" → ");
    let (message, help) = match steps {
        [_] => (format!("`{first}` needs itself"), "to break the cycle:"),
        _ => (
            format!("tasks need each other in a cycle: {route} → `{first}`"),
            "to break the cycle, move what they both need into a new task, or do one of these:",
        ),
    };
    let mut help = help.to_owned();
    let mut error = Diagnostic::error("cycle", message);
    for &(group, edge) in shown {
        let (id, needed) = (&graph[group].id, graph.id(edge.need));
        let entry = &graph[group].spec.needs[edge.entry];
        error = error.label(&entry.span, format!("`{id}` needs `{needed}`"));
        if graph[group].final_review {
            continue;
        }
        let written = &entry.value;
        help += &if written == needed.as_str() {
            format!("\n- remove `{needed}` from the `needs` of `{id}`")
        } else {
            format!("\n- narrow `{written}` in the `needs` of `{id}` to leave out `{needed}`")
        };
    }
    error.help(help)
}
