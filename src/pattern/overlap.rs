//! Whether two lists can match the same path, be it a file that exists or not.

use std::ops::ControlFlow;

use bstr::ByteSlice;

use super::PatternSet;
use super::automaton::{FILLER, StepBudget, TooComplex, shortest_path};
use super::index::{self, Entry};
use super::shape::{Shape, framed};
use crate::model::RepoPath;

/// The proof that two lists overlap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Overlap {
    /// A path that both match.
    pub path: RepoPath,
    /// The index, in each list, of a pattern that matches the path.
    pub patterns: [usize; 2],
}

impl PatternSet {
    /// A path that both lists match, leaving aside those that `except` does.
    /// `except` must hold no `!` pattern.
    pub fn overlap(&self, other: &Self, except: &Self) -> Result<Option<Overlap>, TooComplex> {
        let excluded = self.excluded().chain(other.excluded());
        let unwanted: Vec<_> = excluded
            .chain(except.included().map(|(_, shape)| shape))
            .collect();
        let (mut verdict, mut budget) = (Ok(None), StepBudget::default());
        let _ = index::join(0, &entries(self), &entries(other), &mut |ours, theirs| {
            for (a, b) in ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b))) {
                let patterns = [a.owner, b.owner];
                let found = common_path(a.shape, b.shape, &unwanted, &mut budget);
                verdict = found.map(|path| path.map(|path| Overlap { path, patterns }));
                if verdict != Ok(None) {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        });
        verdict
    }

    /// The paths in `sorted` that both lists match.
    pub fn overlap_among(
        &self,
        other: &Self,
        sorted: &[RepoPath],
    ) -> impl Iterator<Item = Overlap> {
        self.select(sorted)
            .filter(|path| other.matches(path))
            .filter_map(move |path| {
                let text = framed(path.as_bytes());
                let place =
                    |set: &Self| Some(set.included().find(|(_, shape)| shape.matches(&text))?.0);
                Some(Overlap {
                    path: path.clone(),
                    patterns: [place(self)?, place(other)?],
                })
            })
    }
}

fn entries(set: &PatternSet) -> Vec<Entry<'_>> {
    set.included()
        .map(|(owner, shape)| Entry { owner, shape })
        .collect()
}

fn common_path(
    a: &Shape,
    b: &Shape,
    unwanted: &[&Shape],
    budget: &mut StepBudget,
) -> Result<Option<RepoPath>, TooComplex> {
    let is_common = |path: &[u8]| {
        let path = framed(path);
        a.matches(&path) && b.matches(&path) && !unwanted.iter().any(|shape| shape.matches(&path))
    };
    if let Some(path) = a.literal().or(b.literal()) {
        return Ok(is_common(path).then(|| RepoPath::new(path)));
    }
    if unwanted
        .iter()
        .any(|shape| shape.covers(a) || shape.covers(b))
    {
        return Ok(None);
    }
    let relevant = unwanted
        .iter()
        .filter(|shape| index::may_overlap(shape, a) && index::may_overlap(shape, b));
    let unwanted: Vec<_> = relevant.map(|shape| shape.automaton()).collect();
    let path = shortest_path([a.automaton(), b.automaton()], &unwanted, budget)?;
    Ok(path.map(|path| RepoPath::new(readable_example(&path, is_common))))
}

/// Pads names such as `.rs` and `x` with `example`, where both patterns still match the result.
fn readable_example(path: &[u8], is_common: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut names: Vec<_> = path.split_str("/").map(<[u8]>::to_vec).collect();
    for n in 0..names.len() {
        let short = names[n].clone();
        let (stem, extension) = short.split_at(short.find_byte(b'.').unwrap_or(short.len()));
        let stem = if stem == [FILLER] { b"" } else { stem };
        let is_joint = |byte: &u8| matches!(byte, b'_' | b'-');
        names[n] = if stem.last().is_none_or(is_joint) {
            [stem, b"example", extension].concat()
        } else if stem.first().is_some_and(is_joint) {
            [b"example", stem, extension].concat()
        } else {
            continue;
        };
        if !is_common(&names.join(&b'/')) {
            names[n] = short;
        }
    }
    names.join(&b'/')
}
