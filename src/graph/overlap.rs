//! Tasks that could change the same path at the same time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;

use parking_lot::Mutex;

use super::expand::literal;
use super::needs::UnresolvedNeeds;
use super::order::Chains;
use super::scope::ProtectedPaths;
use super::task::PathKey;
use super::{Files, FilesError, Graph, GroupIx, TaskIx};
use crate::model::RepoPath;
use crate::pattern::{self, Overlap, Pattern, PatternSet, TooComplex};
use crate::workflow::{Diagnostic, Diagnostics};

/// After this many findings of one kind, the search for more stops.
const MAX_FINDINGS: usize = 20;
/// The scheduler asks about the few active tasks, so old answers are of no use.
const MAX_REMEMBERED: usize = 1 << 18;

pub type OverlapCache = Mutex<HashMap<(TaskIx, TaskIx), bool>>;

/// One task's patterns under one key.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub task: TaskIx,
    pub key: PathKey,
    pub patterns: &'a PatternSet,
}

impl Graph {
    /// Whether the two could land the same path, other than one that both only share.
    pub fn overlap(&self, a: TaskIx, b: TaskIx) -> bool {
        let mut memo = self.overlaps.lock();
        if memo.len() >= MAX_REMEMBERED {
            memo.clear();
        }
        // Patterns that are too complex to compare count as overlapping.
        *memo
            .entry((a.min(b), a.max(b)))
            .or_insert_with(|| self.collision(a, b).is_some())
    }

    pub(super) fn check_overlap(
        &self,
        unresolved: &UnresolvedNeeds,
        found: &mut Diagnostics,
        files: &dyn Files,
    ) -> Result<(), FilesError> {
        let all = self.claims(self.tasks(), &PathKey::WRITTEN);
        let exclusive = self.claims(self.tasks(), &PathKey::EXCLUSIVE);
        let excused = |a, b| unresolved.may_order(a, b);
        let collide = |a: TaskIx, b: TaskIx| self.collision(a.min(b), a.max(b));
        for (claims, overlap) in self.findings(&exclusive, &all, excused, collide) {
            found.push(match overlap {
                Ok(overlap) => self.describe_overlap(claims, overlap, files.paths()?),
                Err(TooComplex) => self.describe_too_complex(claims),
            });
        }
        Ok(())
    }

    /// Marks those of `tasks` that may overlap a task with no order to them, and those tasks.
    pub(super) fn mark_contended(&mut self, tasks: &[TaskIx]) {
        let mut marked = HashSet::new();
        for (ours, theirs) in [
            (&PathKey::EXCLUSIVE[..], &PathKey::WRITTEN[..]),
            (&[PathKey::Shares], &PathKey::EXCLUSIVE),
        ] {
            let ours = self.claims(tasks.iter().copied(), ours);
            let theirs = self.claims(self.tasks(), theirs);
            candidates(&ours, &theirs, |ours, theirs| {
                for (these, those) in [(ours, theirs), (theirs, ours)] {
                    let those = Chains::new(self, those.iter().copied());
                    for &task in these {
                        if !marked.contains(&task)
                            && those.beside(task).flatten().any(|&other| other != task)
                        {
                            marked.insert(task);
                        }
                    }
                }
                ControlFlow::Continue(())
            });
        }
        for task in marked {
            self.task_mut(task).contended = true;
        }
    }

    /// The patterns of those of `tasks` that work on the result branch.
    pub(super) fn claims(
        &self,
        tasks: impl IntoIterator<Item = TaskIx>,
        keys: &[PathKey],
    ) -> Vec<Claim<'_>> {
        let mut claims = Vec::new();
        for task in tasks.into_iter().filter(|&it| self[it].branch.is_none()) {
            for &key in keys {
                let patterns = self[task].patterns(key);
                claims.extend(patterns.map(|patterns| Claim {
                    task,
                    key,
                    patterns,
                }));
            }
        }
        claims
    }

    /// Calls `judge` on each unordered pair of tasks whose patterns may overlap, and keeps one
    /// finding for each pair of groups.
    pub(super) fn findings<T>(
        &self,
        ours: &[Claim<'_>],
        theirs: &[Claim<'_>],
        excused: impl Fn(GroupIx, GroupIx) -> bool,
        judge: impl Fn(TaskIx, TaskIx) -> Option<T>,
    ) -> Vec<T> {
        let mut found = BTreeMap::new();
        candidates(ours, theirs, |ours, theirs| {
            let theirs = Chains::new(self, theirs.iter().copied());
            for &task in ours {
                for others in theirs.beside(task) {
                    let (a, b) = (self[task].group, self[others[0]].group);
                    let groups = (a.min(b), a.max(b));
                    if found.contains_key(&groups) || excused(a, b) {
                        continue;
                    }
                    let mut others = others.iter().filter(|&&other| other != task);
                    let finding = others.find_map(|&other| judge(task, other));
                    found.extend(finding.map(|finding| (groups, finding)));
                    if found.len() == MAX_FINDINGS {
                        return ControlFlow::Break(());
                    }
                }
            }
            ControlFlow::Continue(())
        });
        found.into_values().collect()
    }

    fn collision(
        &self,
        a: TaskIx,
        b: TaskIx,
    ) -> Option<([Claim<'_>; 2], Result<Overlap, TooComplex>)> {
        let [ours, theirs] = [a, b].map(|task| self.claims([task], &PathKey::WRITTEN));
        let pairs = ours
            .iter()
            .flat_map(|&a| theirs.iter().map(move |&b| [a, b]));
        pairs
            .filter(|claims| claims.iter().any(|claim| claim.key != PathKey::Shares))
            .find_map(|claims| Some((claims, self.common_path(claims).transpose()?)))
    }

    /// A path that both claims give their tasks.
    pub(super) fn common_path(
        &self,
        claims: [Claim<'_>; 2],
    ) -> Result<Option<Overlap>, TooComplex> {
        let mut withheld = Vec::new();
        loop {
            let except = withheld.iter().cloned().collect();
            match claims[0].patterns.overlap(claims[1].patterns, &except)? {
                Some(overlap) if !self.both_get(claims, &overlap.path) => {
                    let path = literal(&overlap.path).filter(|_| !except.matches(&overlap.path));
                    if withheld.is_empty() {
                        let locks = ProtectedPaths::LOCK_NAMES.into_iter();
                        withheld.extend(locks.flat_map(Pattern::parse));
                    }
                    withheld.push(path.ok_or(TooComplex)?);
                }
                found => return Ok(found),
            }
        }
    }

    fn both_get(&self, claims: [Claim<'_>; 2], path: &RepoPath) -> bool {
        claims.iter().all(|claim| {
            claim.key == PathKey::Inputs || self.protected.grants(claim.patterns, path)
        })
    }

    /// Underlines the pattern of each claim, and names a path that both match: a real file if any is.
    pub(super) fn label_overlap(
        &self,
        claims: [Claim<'_>; 2],
        example: Overlap,
        files: &[RepoPath],
        finding: impl FnOnce(&RepoPath) -> Diagnostic,
    ) -> Diagnostic {
        let mut real = claims[0].patterns.overlap_among(claims[1].patterns, files);
        let real = real.find(|real| self.both_get(claims, &real.path));
        let Overlap { path, patterns } = real.unwrap_or(example);
        let mut finding = finding(&path).path(path.to_string());
        for (claim, place) in claims.iter().zip(patterns) {
            let text = claim.patterns.patterns()[place].text();
            let label = format!("`{}` {} `{text}`", self[claim.task].id, claim.key.verb());
            finding = finding.label(self.pattern_span(claim.task, claim.key, place), label);
        }
        finding
    }

    fn describe_overlap(
        &self,
        claims: [Claim<'_>; 2],
        example: Overlap,
        files: &[RepoPath],
    ) -> Diagnostic {
        let [a, b] = claims.map(|claim| &self[claim.task]);
        self.label_overlap(claims, example, files, |path| {
            let mut groups = [&self[a.group], &self[b.group]];
            groups.sort_by_key(|group| group.wave);
            let [first, last] = groups.map(|group| &group.id);
            let order = format!("order them: add `{first}` to the `needs` of `{last}`");
            let narrow = "narrow a pattern, or take the files out of one list with a `!` pattern";
            let share =
                "if each only adds to the file, list it under `shares`, and not under `owns`";
            let mut ways = if a.group == b.group {
                vec!["give each item its own files, with `{{ item }}` in the pattern"]
            } else {
                vec![&order[..], narrow]
            };
            if claims.iter().all(|claim| claim.key != PathKey::Save) {
                ways.push(share);
            }
            ways.push("set `on_overlap: serialize`, so that they take turns");
            let (a, b) = (&a.id, &b.id);
            let message = format!("`{a}` and `{b}` may run at once, and both may change `{path}`");
            Diagnostic::error("overlap", message)
                .help(format!("do one of these:\n- {}", ways.join("\n- ")))
        })
    }

    fn describe_too_complex(&self, claims: [Claim<'_>; 2]) -> Diagnostic {
        let [a, b] = claims.map(|claim| &self[claim.task].id);
        let message =
            format!("the patterns of `{a}` and `{b}` are too complex to tell whether they overlap");
        let error = Diagnostic::error("complex-pattern", message)
            .help("use fewer wildcards in a name, or order the two with `needs`");
        claims.iter().fold(error, |error, claim| {
            error.label(self.pattern_span(claim.task, claim.key, 0), "in this list")
        })
    }
}

/// [`pattern::candidates`], by task.
fn candidates(
    ours: &[Claim<'_>],
    theirs: &[Claim<'_>],
    mut visit: impl FnMut(&[TaskIx], &[TaskIx]) -> ControlFlow<()>,
) {
    let tasks = |claims: &[Claim<'_>], places: &[usize]| {
        Vec::from_iter(places.iter().map(|&place| claims[place].task))
    };
    pattern::candidates(
        ours.iter().map(|claim| claim.patterns),
        theirs.iter().map(|claim| claim.patterns),
        |left, right| match (left, right) {
            (&[a], &[b]) if ours[a].task == theirs[b].task => ControlFlow::Continue(()),
            _ => visit(&tasks(ours, left), &tasks(theirs, right)),
        },
    );
}
