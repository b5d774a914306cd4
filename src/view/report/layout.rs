//! Graph layout: a column for each wave, with lanes for the edges that pass through it.

use std::collections::{BTreeSet, HashMap};

use fixedbitset::FixedBitSet;

use crate::view::outline::Outline;

pub(super) const NODE_HEIGHT: f64 = 46.0;
const LANE_HEIGHT: f64 = 4.0;
const GAP: f64 = 14.0;

pub(super) struct Layout {
    pub height: f64,
    /// The transitive reduction of the edges, as pairs of node indices.
    pub edges: Vec<(usize, usize)>,
    /// By node and wave. See [`Self::middle`].
    middles: HashMap<(usize, usize), f64>,
}

impl Layout {
    pub fn of(outline: &Outline) -> Self {
        let edges = direct_edges(outline);
        let wave_of = |node: usize| outline.nodes[node].wave;
        let mut columns = Vec::from_iter(outline.waves().into_iter().map(BTreeSet::from_iter));
        for &(from, to) in &edges {
            for column in &mut columns[wave_of(from)..wave_of(to) - 1] {
                column.insert(from);
            }
        }
        let room = |node, wave| match wave_of(node) == wave {
            true => GAP + NODE_HEIGHT,
            false => GAP + LANE_HEIGHT,
        };
        let column_height = |wave: usize| columns[wave - 1].iter().map(|&it| room(it, wave)).sum();
        let heights: Vec<f64> = (1..=columns.len()).map(column_height).collect();
        let height = heights.iter().copied().fold(0.0, f64::max);

        let mut middles = HashMap::new();
        for (wave, column) in (1..).zip(columns) {
            // Sorting by the mean height of a node's sources keeps most edges from crossing.
            let source_height = |&node: &usize| {
                let height_of = |from: usize| middles[&(from, wave - 1)];
                if wave_of(node) != wave {
                    return height_of(node) as u64;
                }
                let incoming = edges.iter().filter(|(_, to)| *to == node);
                let sum: f64 = incoming.clone().map(|&(from, _)| height_of(from)).sum();
                (sum / incoming.count().max(1) as f64) as u64
            };
            let mut column = Vec::from_iter(column);
            column.sort_by_cached_key(source_height);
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

    /// The vertical centre of a node, or in a later wave of the lane that its edges take.
    pub fn middle(&self, node: usize, wave: usize) -> f64 {
        self.middles[&(node, wave)]
    }
}

fn direct_edges(outline: &Outline) -> Vec<(usize, usize)> {
    let mut ancestors: Vec<FixedBitSet> = Vec::new();
    let mut edges = Vec::new();
    for (to, node) in outline.nodes.iter().enumerate() {
        let mut reached = FixedBitSet::with_capacity(outline.nodes.len());
        for &from in node.needs.keys() {
            reached.union_with(&ancestors[from]);
        }
        for &from in node.needs.keys() {
            if !reached.put(from) {
                edges.push((from, to));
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
