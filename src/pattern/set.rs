//! A list of patterns, as one key of a workflow gives it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::shape::{Shape, framed};
use super::{Pattern, PatternError};
use crate::model::RepoPath;

/// Matches what any of its patterns does, less what any of its `!` patterns does.
#[derive(Debug, Clone, Default)]
pub struct PatternSet(Arc<[Pattern]>);

impl PatternSet {
    pub fn parse(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, PatternError> {
        texts
            .into_iter()
            .map(|text| Pattern::parse(text.as_ref()))
            .collect()
    }

    pub fn everything() -> Self {
        Self::parse(["**"]).expect("`**` is a pattern")
    }

    /// Whether it has no pattern that adds paths.
    pub fn is_empty(&self) -> bool {
        self.included().next().is_none()
    }

    pub fn patterns(&self) -> &[Pattern] {
        &self.0
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Pattern::text)
    }

    /// The same list, in which a literal that names a folder also stands for all below it.
    #[must_use]
    pub fn with_folders(&self, is_dir: impl Fn(&RepoPath) -> bool) -> Self {
        self.0
            .iter()
            .map(|pattern| pattern.clone().with_folders(&is_dir))
            .collect()
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        !self.0.is_empty() && self.matches_framed(&framed(path.as_bytes()))
    }

    /// The paths that it names with no wildcard, and does not take out again.
    pub fn literals(&self) -> impl Iterator<Item = RepoPath> {
        let literals = self
            .included()
            .filter(|(_, shape)| !self.takes_out(shape.text()));
        literals
            .filter_map(|(_, shape)| shape.literal())
            .map(RepoPath::new)
    }

    /// The files and folders outside which it matches nothing, sorted, and none inside another.
    /// An empty path stands for the whole tree.
    pub fn prefixes(&self) -> Vec<RepoPath> {
        let mut roots: Vec<_> = self.included().map(|(_, shape)| shape.root()).collect();
        if roots.iter().any(|root| root.is_empty()) {
            return vec![RepoPath::new("")];
        }
        roots.sort_unstable();
        roots.dedup();
        let is_outermost = |root: &RepoPath| {
            root.folders()
                .all(|folder| roots.binary_search(&folder).is_err())
        };
        roots
            .iter()
            .map(RepoPath::new)
            .filter(is_outermost)
            .collect()
    }

    /// Its matches among `sorted`, in order. It looks only where they can be.
    pub fn select<'a>(&self, sorted: &'a [RepoPath]) -> impl Iterator<Item = &'a RepoPath> {
        self.select_by(sorted, |path| path)
    }

    /// Like [`Self::select`], for entries that are sorted by the path they hold.
    pub fn select_by<'a, T>(
        &self,
        sorted: &'a [T],
        path: fn(&T) -> &RepoPath,
    ) -> impl Iterator<Item = &'a T> {
        let range = |(_, shape): (usize, &Shape)| {
            let start = shape.literal().unwrap_or(&shape.head()[1..]);
            let first = sorted.partition_point(|entry| path(entry).as_bytes() < start);
            let count =
                sorted[first..].partition_point(|entry| path(entry).as_bytes().starts_with(start));
            (first, first + count)
        };
        let mut ranges: Vec<_> = self.included().map(range).collect();
        ranges.sort_unstable();
        let mut reached = 0;
        let unseen = move |(first, end): (usize, usize)| {
            let first = first.max(reached);
            reached = reached.max(end);
            &sorted[first..reached]
        };
        ranges
            .into_iter()
            .flat_map(unseen)
            .filter(move |entry| self.matches(path(entry)))
    }

    pub(super) fn matches_framed(&self, path: &[u8]) -> bool {
        self.included().any(|(_, shape)| shape.matches(path)) && !self.takes_out(path)
    }

    fn takes_out(&self, framed: &[u8]) -> bool {
        self.excluded().any(|shape| shape.matches(framed))
    }

    /// The shapes that add paths, each with the place of its pattern.
    pub(super) fn included(&self) -> impl Iterator<Item = (usize, &Shape)> {
        let adding = self
            .0
            .iter()
            .enumerate()
            .filter(|(_, pattern)| !pattern.excludes());
        adding.flat_map(|(place, pattern)| pattern.shapes.iter().map(move |shape| (place, shape)))
    }

    pub(super) fn excluded(&self) -> impl Iterator<Item = &Shape> {
        let excluding = self.0.iter().filter(|pattern| pattern.excludes());
        excluding.flat_map(|pattern| pattern.shapes.iter())
    }
}

impl FromIterator<Pattern> for PatternSet {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Self {
        Self(patterns.into_iter().collect())
    }
}

/// A list is sent as its texts, without what [`PatternSet::with_folders`] has added.
impl Serialize for PatternSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.texts())
    }
}

impl<'de> Deserialize<'de> for PatternSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Vec::<String>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl PartialEq for PatternSet {
    fn eq(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }
}

impl Eq for PatternSet {}
