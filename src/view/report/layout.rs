//! Where the nodes of a drawing go: a column for each wave, with lanes for the edges that pass through.

use std::collections::{BTreeSet, HashMap};

use fixedbitset::FixedBitSet;

use crate::view::outline::Outline;

pub(super) const NODE_HEIGHT: f64 = 46.0;
const LANE_HEIGHT: f64 = 4.0;
const GAP: f64 = 14.0;

pub(super) struct Layout {
    pub height: f64,
    /// Each edge that no longer way implies, as the places of its two nodes.
    pub edges: Vec<(usize, usize)>,
    /// By node and wave: the node itself in its own wave, and its lane in later ones.
    middles: HashMap<(usize, usize), f64>,
}

impl Layout {
    pub fn of(outline: &Outline) -> Self {
        let edges = direct_edges(outline);
        let wave_of = |node: usize| outline.nodes[node].wave;
        let mut columns: Vec<BTreeSet<usize>> = outline
            .waves()
            .into_iter()
            .map(Vec::into_iter)
            .map(Iterator::collect)
            .collect();
        for &(from, to) in &edges {
            for column in &mut columns[wave_of(from)..wave_of(to) - 1] {
                column.insert(from);
            }
        }
        let room = |node, wave| {
            GAP + if wave_of(node) == wave {
                NODE_HEIGHT
            } else {
                LANE_HEIGHT
            }
        };
        let heights: Vec<f64> = (1..)
            .zip(&columns)
            .map(|(wave, column)| column.iter().map(|&node| room(node, wave)).sum())
            .collect();
        let height = heights.iter().copied().fold(0.0, f64::max);

        let mut middles = HashMap::new();
        for (wave, column) in (1..).zip(columns) {
            // Each goes level with what leads to it, which keeps most edges from crossing.
            let pull = |node: usize| {
                let needs = edges
                    .iter()
                    .filter(|(_, to)| *to == node)
                    .map(|(from, _)| *from);
                let sources: Vec<usize> = if wave_of(node) == wave {
                    needs.collect()
                } else {
                    vec![node]
                };
                let sum: f64 = sources.iter().map(|&from| middles[&(from, wave - 1)]).sum();
                (sum / sources.len().max(1) as f64) as u64
            };
            let mut column: Vec<usize> = column.into_iter().collect();
            column.sort_by_cached_key(|&node| pull(node));
            let mut top = (height - heights[wave - 1]) / 2.0;
            for node in column {
                middles.insert((node, wave), top + room(node, wave) / 2.0);
                top += room(node, wave);
            }
        }
        Self {
            height,
            edges,
            middles,
        }
    }

    /// How far down a node is, or in a later wave the edges from it.
    pub fn middle(&self, node: usize, wave: usize) -> f64 {
        self.middles[&(node, wave)]
    }
}

fn direct_edges(outline: &Outline) -> Vec<(usize, usize)> {
    let mut ancestors: Vec<FixedBitSet> = Vec::new();
    let mut edges = Vec::new();
    for (to, node) in outline.nodes.iter().enumerate() {
        let mut reached = FixedBitSet::with_capacity(outline.nodes.len());
        for edge in &node.edges {
            reached.union_with(&ancestors[edge.from]);
        }
        for edge in &node.edges {
            if !reached.put(edge.from) {
                edges.push((edge.from, to));
            }
        }
        ancestors.push(reached);
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::{Layout, NODE_HEIGHT};
    use crate::view::outline::Outline;

    fn layout(needs: &str) -> Layout {
        Layout::of(&Outline::of_needs(&serde_yaml::from_str(needs).unwrap()))
    }

    #[test]
    fn an_edge_that_a_longer_way_implies_is_left_out() {
        assert_eq!(
            layout("{ a: [], b: [a], c: [a, b] }").edges,
            [(0, 1), (1, 2)]
        );
    }

    #[test]
    fn an_edge_goes_round_the_nodes_of_the_waves_that_it_passes() {
        let layout = layout("{ a: [], far: [], b: [a], c: [b, far] }");
        assert!((layout.middle(1, 2) - layout.middle(2, 2)).abs() > NODE_HEIGHT / 2.0);
    }
}
