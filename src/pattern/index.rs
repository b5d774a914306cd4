//! Which of many patterns might meet, found without trying each pair.
//!
//! A shape fixes some text at known places in a path: at its start, at its end, and at both ends
//! of each name that no `**` can shift. Two shapes can meet only if, at every such place, what one
//! fixes is a continuation of what the other does. So both sides are sorted by one place, and
//! only the runs that agree there go on to the next.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use super::PatternSet;
use super::shape::{DEEP, Shape, head, is_wild, tail};

/// Below this many pairs, trying each is quicker than sorting.
const FEW_PAIRS: usize = 16;
/// How many names from each end of a path are used to tell shapes apart.
const NAMES: usize = 12;
const PLACES: usize = 2 + 4 * NAMES;

/// Calls `visit` with groups of places in `left` and in `right`, until it breaks. Every two lists
/// that overlap are in some call together. Those in a call are likely to overlap, not certain to.
pub fn candidates<'a>(
    left: impl IntoIterator<Item = &'a PatternSet>,
    right: impl IntoIterator<Item = &'a PatternSet>,
    mut visit: impl FnMut(&[usize], &[usize]) -> ControlFlow<()>,
) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let _ = join(&entries(left), &entries(right), &mut |left, right| {
        for (owners, entries) in [(&mut ours, left), (&mut theirs, right)] {
            owners.clear();
            owners.extend(entries.iter().map(|entry| entry.owner));
            owners.sort_unstable();
            owners.dedup();
        }
        visit(&ours, &theirs)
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

type Visit<'v, 'a> = dyn FnMut(&[Entry<'a>], &[Entry<'a>]) -> ControlFlow<()> + 'v;

pub fn join<'a>(
    left: &[Entry<'a>],
    right: &[Entry<'a>],
    visit: &mut Visit<'_, 'a>,
) -> ControlFlow<()> {
    join_from(0, left, right, visit)
}

fn join_from<'a>(
    place: usize,
    left: &[Entry<'a>],
    right: &[Entry<'a>],
    visit: &mut Visit<'_, 'a>,
) -> ControlFlow<()> {
    if left.len() * right.len() <= FEW_PAIRS {
        for a in left {
            for b in right.iter().filter(|b| may_meet(a.shape, b.shape)) {
                visit(&[*a], &[*b])?;
            }
        }
        return ControlFlow::Continue(());
    }
    if place == PLACES {
        return join_by_inner_text(left, right, visit);
    }
    let fixes_text = |side: &[Entry<'_>]| {
        side.iter()
            .any(|entry| !Fixed::at(place, entry.shape).is_blank())
    };
    if !fixes_text(left) || !fixes_text(right) {
        return join_from(place + 1, left, right, visit);
    }
    let (left, right) = (Sorted::by(place, left), Sorted::by(place, right));
    for (fixed, run) in left.runs() {
        join_from(
            place + 1,
            run,
            right.continuing(fixed, Ordering::is_lt),
            visit,
        )?;
    }
    for (fixed, run) in right.runs() {
        join_from(
            place + 1,
            left.continuing(fixed, Ordering::is_le),
            run,
            visit,
        )?;
    }
    ControlFlow::Continue(())
}

/// `false` proves that no path matches both.
pub fn may_meet(a: &Shape, b: &Shape) -> bool {
    let agree = |a: Fixed<'_>, b: Fixed<'_>| a.continues(b) || b.continues(a);
    let names_agree = |(a, b): (&[u8], &[u8])| {
        [false, true]
            .into_iter()
            .all(|backward| agree(Fixed::in_name(a, backward), Fixed::in_name(b, backward)))
    };
    let in_place = |&(a, b): &(&[u8], &[u8])| a != [DEEP] && b != [DEEP];
    a.text() == b.text()
        || (0..2).all(|place| agree(Fixed::at(place, a), Fixed::at(place, b)))
            && a.names()
                .zip(b.names())
                .take_while(in_place)
                .all(names_agree)
            && a.names()
                .rev()
                .zip(b.names().rev())
                .take_while(in_place)
                .all(names_agree)
}

/// The text that a shape fixes at one place.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Fixed<'a> {
    text: &'a [u8],
    /// It is read from its last byte to its first.
    backward: bool,
    /// Nothing can follow it.
    whole: bool,
}

impl<'a> Fixed<'a> {
    fn at(place: usize, shape: &'a Shape) -> Self {
        let backward = place % 2 == 1;
        let Some(place) = place.checked_sub(2) else {
            let text = if backward { shape.tail() } else { shape.head() };
            return Self {
                text,
                backward,
                whole: text.len() == shape.text().len(),
            };
        };
        let name = shape.name_at(place / 4, place % 4 < 2);
        name.map_or(
            Self {
                backward,
                ..Self::default()
            },
            |name| Self::in_name(name, backward),
        )
    }

    fn in_name(name: &'a [u8], backward: bool) -> Self {
        let text = if backward { tail(name) } else { head(name) };
        Self {
            text,
            backward,
            whole: text.len() == name.len(),
        }
    }

    fn is_blank(self) -> bool {
        self.text.is_empty()
    }

    fn continues(self, start: Self) -> bool {
        match start {
            Self { whole: true, .. } => self == start,
            Self {
                backward: true,
                text,
                ..
            } => self.text.ends_with(text),
            Self { text, .. } => self.text.starts_with(text),
        }
    }

    /// An order in which all that continues a text comes straight after it.
    fn order(self, other: Self) -> Ordering {
        let texts = if self.backward {
            self.text.iter().rev().cmp(other.text.iter().rev())
        } else {
            self.text.cmp(other.text)
        };
        texts.then(self.whole.cmp(&other.whole))
    }
}

/// Entries in the order of what they fix at one place.
struct Sorted<'a> {
    fixed: Vec<Fixed<'a>>,
    entries: Vec<Entry<'a>>,
}

impl<'a> Sorted<'a> {
    fn by(place: usize, entries: &[Entry<'a>]) -> Self {
        let mut pairs: Vec<_> = entries
            .iter()
            .map(|&entry| (Fixed::at(place, entry.shape), entry))
            .collect();
        pairs.sort_by(|a, b| a.0.order(b.0));
        let (fixed, entries) = pairs.into_iter().unzip();
        Self { fixed, entries }
    }

    fn runs(&self) -> impl Iterator<Item = (Fixed<'a>, &[Entry<'a>])> {
        let mut end = 0;
        self.fixed.chunk_by(|a, b| a == b).map(move |run| {
            end += run.len();
            (run[0], &self.entries[end - run.len()..end])
        })
    }

    /// The entries that continue `start`, less those whose order against it is `skipped`.
    fn continuing(&self, start: Fixed<'_>, skipped: fn(Ordering) -> bool) -> &[Entry<'a>] {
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

/// The last resort, for text at no fixed place, as in `**/api/**`. A shape that spells out its
/// folders can meet that one only if the text is among them.
fn join_by_inner_text<'a>(
    left: &[Entry<'a>],
    right: &[Entry<'a>],
    visit: &mut Visit<'_, 'a>,
) -> ControlFlow<()> {
    let split = |side: &[Entry<'a>]| -> (Vec<_>, Vec<_>) {
        side.iter()
            .partition(|entry| !entry.shape.names().rev().skip(1).flatten().any(is_wild))
    };
    let ((left_spelled, left_loose), (right_spelled, right_loose)) = (split(left), split(right));
    let mut visit = |left: &[Entry<'a>], right: &[Entry<'a>]| {
        if left.is_empty() || right.is_empty() {
            ControlFlow::Continue(())
        } else {
            visit(left, right)
        }
    };
    visit(&left_spelled, &right_spelled)?;
    visit(&left_loose, &right_loose)?;
    search(&left_spelled, &right_loose, &mut visit)?;
    search(&right_spelled, &left_loose, &mut |spelled, loose| {
        visit(loose, spelled)
    })
}

/// Pairs each loose shape with the spelled ones that hold the rarest literal text of its folders.
fn search<'a>(
    spelled: &[Entry<'a>],
    loose: &[Entry<'a>],
    visit: &mut Visit<'_, 'a>,
) -> ControlFlow<()> {
    if spelled.len().min(loose.len()) <= FEW_PAIRS {
        return visit(spelled, loose);
    }
    let texts = |entry: &Entry<'a>| {
        let folders = entry.shape.names().rev().skip(1);
        folders
            .flat_map(|name| name.split(is_wild))
            .filter(|text| !text.is_empty())
    };
    let mut uses = HashMap::<_, usize>::new();
    for text in loose.iter().flat_map(texts) {
        *uses.entry(text).or_default() += 1;
    }
    let rarest = |entry| texts(entry).min_by_key(|text| uses[text]).unwrap_or(b"/");
    let mut loose: Vec<_> = loose.iter().map(|entry| (rarest(entry), *entry)).collect();
    loose.sort_by_key(|&(text, _)| text);
    let runs: Vec<_> = loose.chunk_by(|a, b| a.0 == b.0).collect();
    // Building an Aho-Corasick automaton takes the square of the time for this many texts.
    let run_of: HashMap<_, _> = runs
        .iter()
        .enumerate()
        .map(|(at, run)| (run[0].0, at))
        .collect();
    let lengths: BTreeSet<_> = run_of.keys().map(|text| text.len()).collect();
    let mut holders = vec![Vec::new(); runs.len()];
    for entry in spelled {
        let windows = lengths
            .iter()
            .flat_map(|&length| entry.shape.text().windows(length));
        for &at in windows.filter_map(|text| run_of.get(text)) {
            holders[at].push(*entry);
        }
    }
    for (run, holders) in runs.iter().zip(holders) {
        visit(
            &holders,
            &run.iter().map(|&(_, entry)| entry).collect::<Vec<_>>(),
        )?;
    }
    ControlFlow::Continue(())
}
