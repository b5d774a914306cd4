//! Finds the patterns that may overlap, without comparing every pair.
//!
//! A shape fixes literal text at known positions in a path: at its start, at its end, and at both
//! ends of each name that no `**` can shift. Two shapes can overlap only if, at every position, one
//! shape's text extends the other's. So both sides are sorted by one position, and only the runs
//! that agree there are compared at the next.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;

use super::PatternSet;
use super::shape::{DEEP, Shape, head, is_wild, tail};

/// Below this many pairs, trying each is quicker than sorting.
const FEW_PAIRS: usize = 16;
/// How many names from each end of a path are used to tell shapes apart.
const NAMES: usize = 12;
const POSITIONS: usize = 2 + 4 * NAMES;

/// Calls `on_match` with groups of indexes into `left` and `right`, until it breaks. Any two lists
/// that overlap appear together in some call, but lists in one call need not overlap.
pub fn candidates<'a>(
    left: impl IntoIterator<Item = &'a PatternSet>,
    right: impl IntoIterator<Item = &'a PatternSet>,
    mut on_match: impl FnMut(&[usize], &[usize]) -> ControlFlow<()>,
) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let _ = join(0, &entries(left), &entries(right), &mut |left, right| {
        for (owners, entries) in [(&mut ours, left), (&mut theirs, right)] {
            owners.clear();
            owners.extend(entries.iter().map(|entry| entry.owner));
            owners.sort_unstable();
            owners.dedup();
        }
        on_match(&ours, &theirs)
    });
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub owner: usize,
    pub shape: &'a Shape,
}

fn entries<'a>(sets: impl IntoIterator<Item = &'a PatternSet>) -> Vec<Entry<'a>> {
    let of = |(owner, set): (usize, &'a PatternSet)| {
        set.included().map(move |(_, shape)| Entry { owner, shape })
    };
    sets.into_iter().enumerate().flat_map(of).collect()
}

type OnMatch<'v, 'a> = dyn FnMut(&[Entry<'a>], &[Entry<'a>]) -> ControlFlow<()> + 'v;

/// Calls `on_match` with the groups of entries that agree from `position` on.
pub fn join<'a>(
    position: usize,
    left: &[Entry<'a>],
    right: &[Entry<'a>],
    on_match: &mut OnMatch<'_, 'a>,
) -> ControlFlow<()> {
    if left.len() * right.len() <= FEW_PAIRS {
        for a in left {
            for b in right.iter().filter(|b| may_overlap(a.shape, b.shape)) {
                on_match(&[*a], &[*b])?;
            }
        }
        return ControlFlow::Continue(());
    }
    if position == POSITIONS {
        return join_by_inner_text(left, right, on_match);
    }
    let is_blank = |entry: &Entry| FixedText::at(position, entry.shape).text.is_empty();
    if left.iter().all(is_blank) || right.iter().all(is_blank) {
        return join(position + 1, left, right, on_match);
    }
    let [left, right] = [left, right].map(|side| SortedEntries::by(position, side));
    for (fixed, run) in left.runs() {
        let longer_or_equal = right.continuing(fixed, Ordering::is_lt);
        join(position + 1, run, longer_or_equal, on_match)?;
    }
    for (fixed, run) in right.runs() {
        let longer = left.continuing(fixed, Ordering::is_le);
        join(position + 1, longer, run, on_match)?;
    }
    ControlFlow::Continue(())
}

/// `false` proves that no path matches both.
pub fn may_overlap(a: &Shape, b: &Shape) -> bool {
    a.text() == b.text()
        || (0..2).all(|position| FixedText::at(position, a).agrees(FixedText::at(position, b)))
            && names_agree(a.names().zip(b.names()))
            && names_agree(a.names().rev().zip(b.names().rev()))
}

/// Whether each pair of names, up to the first `**`, agrees at both ends.
fn names_agree<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> bool {
    let agree = |a, b, back| FixedText::in_name(a, back).agrees(FixedText::in_name(b, back));
    pairs
        .take_while(|&(a, b)| a != [DEEP] && b != [DEEP])
        .all(|(a, b)| agree(a, b, false) && agree(a, b, true))
}

/// The literal text that a shape requires at one position.
#[derive(Clone, Copy, PartialEq, Eq)]
struct FixedText<'a> {
    text: &'a [u8],
    /// The text is a suffix, compared from its last byte to its first.
    backward: bool,
    /// The text is the whole name or path, with no wildcard after it.
    whole: bool,
}

impl<'a> FixedText<'a> {
    fn new(text: &'a [u8], backward: bool, whole: bool) -> Self {
        Self {
            text,
            backward,
            whole,
        }
    }

    fn at(position: usize, shape: &'a Shape) -> Self {
        let backward = position % 2 == 1;
        let Some(position) = position.checked_sub(2) else {
            let text = if backward { shape.tail() } else { shape.head() };
            return Self::new(text, backward, text.len() == shape.text().len());
        };
        match shape.name_at(position / 4, position % 4 < 2) {
            Some(name) => Self::in_name(name, backward),
            None => Self::new(b"", backward, false),
        }
    }

    fn in_name(name: &'a [u8], backward: bool) -> Self {
        let text = if backward { tail(name) } else { head(name) };
        Self::new(text, backward, text.len() == name.len())
    }

    fn agrees(self, other: Self) -> bool {
        self.continues(other) || other.continues(self)
    }

    fn continues(self, start: Self) -> bool {
        match (start.whole, start.backward) {
            (true, _) => self == start,
            (false, true) => self.text.ends_with(start.text),
            (false, false) => self.text.starts_with(start.text),
        }
    }

    /// Orders texts so that each is directly followed by all the texts that extend it.
    fn order(self, other: Self) -> Ordering {
        let texts = if self.backward {
            self.text.iter().rev().cmp(other.text.iter().rev())
        } else {
            self.text.cmp(other.text)
        };
        texts.then(self.whole.cmp(&other.whole))
    }
}

/// Entries sorted by their fixed text at one position.
struct SortedEntries<'a> {
    fixed: Vec<FixedText<'a>>,
    entries: Vec<Entry<'a>>,
}

impl<'a> SortedEntries<'a> {
    fn by(position: usize, entries: &[Entry<'a>]) -> Self {
        let mut pairs: Vec<_> = entries
            .iter()
            .map(|&entry| (FixedText::at(position, entry.shape), entry))
            .collect();
        pairs.sort_by(|a, b| a.0.order(b.0));
        let (fixed, entries) = pairs.into_iter().unzip();
        Self { fixed, entries }
    }

    fn runs(&self) -> impl Iterator<Item = (FixedText<'a>, &[Entry<'a>])> {
        let mut end = 0;
        self.fixed.chunk_by(|a, b| a == b).map(move |run| {
            end += run.len();
            (run[0], &self.entries[end - run.len()..end])
        })
    }

    /// The entries whose text extends `start`, except those whose order against it is `skipped`.
    fn continuing(&self, start: FixedText<'_>, skipped: fn(Ordering) -> bool) -> &[Entry<'a>] {
        let first = self
            .fixed
            .partition_point(|fixed| skipped(fixed.order(start)));
        let rest = &self.fixed[first..];
        // Most runs are short, so the search widens from the front.
        let mut bound = 1;
        while bound < rest.len() && rest[bound - 1].continues(start) {
            bound *= 2;
        }
        let count = rest[..bound.min(rest.len())].partition_point(|fixed| fixed.continues(start));
        &self.entries[first..first + count]
    }
}

/// The fallback for text at no fixed position, as in `**/api/**`. A shape whose folders are all
/// literal can overlap such a pattern only if one of its folders contains the text.
fn join_by_inner_text<'a>(
    left: &[Entry<'a>],
    right: &[Entry<'a>],
    on_match: &mut OnMatch<'_, 'a>,
) -> ControlFlow<()> {
    let split = |side: &[Entry<'a>]| -> (Vec<_>, Vec<_>) {
        side.iter()
            .partition(|entry| !entry.shape.names().rev().skip(1).flatten().any(is_wild))
    };
    let ((left_literal, left_wild), (right_literal, right_wild)) = (split(left), split(right));
    let mut on_match = |left: &[Entry<'a>], right: &[Entry<'a>]| {
        if left.is_empty() || right.is_empty() {
            ControlFlow::Continue(())
        } else {
            on_match(left, right)
        }
    };
    on_match(&left_literal, &right_literal)?;
    on_match(&left_wild, &right_wild)?;
    join_by_rarest_text(&left_literal, &right_wild, &mut on_match)?;
    join_by_rarest_text(&right_literal, &left_wild, &mut |literal, wild| {
        on_match(wild, literal)
    })
}

/// Pairs each `wild` shape with the `literal` shapes that contain the rarest text of its folders.
fn join_by_rarest_text<'a>(
    literal: &[Entry<'a>],
    wild: &[Entry<'a>],
    on_match: &mut OnMatch<'_, 'a>,
) -> ControlFlow<()> {
    if literal.len().min(wild.len()) <= FEW_PAIRS {
        return on_match(literal, wild);
    }
    let texts = |entry: &Entry<'a>| {
        let folders = entry.shape.names().rev().skip(1);
        folders
            .flat_map(|name| name.split(is_wild))
            .filter(|text| !text.is_empty())
    };
    let mut uses = HashMap::<_, usize>::new();
    for text in wild.iter().flat_map(texts) {
        *uses.entry(text).or_default() += 1;
    }
    let rarest = |entry| texts(entry).min_by_key(|text| uses[text]).unwrap_or(b"/");
    // For each rarest text: the `literal` shapes that hold it, and the `wild` ones that need it.
    let mut groups = HashMap::<&[u8], (Vec<_>, Vec<_>)>::new();
    for entry in wild {
        groups.entry(rarest(entry)).or_default().1.push(*entry);
    }
    // Each window is looked up, since building an Aho-Corasick automaton of this many texts is
    // quadratic.
    let lengths: BTreeSet<_> = groups.keys().map(|text| text.len()).collect();
    for entry in literal {
        for text in lengths.iter().flat_map(|&n| entry.shape.text().windows(n)) {
            if let Some((holders, _)) = groups.get_mut(text) {
                holders.push(*entry);
            }
        }
    }
    // Sorted, so that the first overlap found is the same in every run.
    for (literal, wild) in BTreeMap::from_iter(groups).values() {
        on_match(literal, wild)?;
    }
    ControlFlow::Continue(())
}
