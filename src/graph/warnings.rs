//! Things that are allowed, and are probably mistakes.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use unicode_normalization::UnicodeNormalization;

use super::overlap::Claim;
use super::task::PathKey;
use super::{Files, FilesError, Graph, GroupIx, TaskIx};
use crate::model::{RepoPath, TaskId};
use crate::pattern::{Overlap, Pattern, PatternSet};
use crate::workflow::{Diagnostic, Diagnostics, Isolation};

/// How many names are compared, in all, in the search for typos. Many new files in one large
/// folder would otherwise cost the square of their number.
const MAX_COMPARISONS: usize = 50_000;

const ONLY_EXCLUDES: &str =
    "a `!` pattern only takes paths out: add one that puts them in, such as `**`";

/// Verbs that cannot be done by reading. "Write" and "make" can: they may ask for a report.
const EDITING: &[&str] = &[
    "add",
    "bump",
    "change",
    "convert",
    "delete",
    "edit",
    "fix",
    "implement",
    "migrate",
    "modify",
    "move",
    "port",
    "refactor",
    "remove",
    "rename",
    "replace",
    "rewrite",
    "update",
    "upgrade",
];

impl Graph {
    pub fn warnings(&self, files: &dyn Files) -> Result<Diagnostics, FilesError> {
        let mut found = Diagnostics::clone(&self.build_warnings);
        let mut typos = Typos {
            graph: self,
            files,
            folders: HashMap::new(),
            kinds: HashSet::new(),
            comparisons: 0,
        };
        for group in self.declared() {
            found.extend(self.editing_reader(group));
            let mut members = self[group].members.iter();
            let typo = members.find_map(|&task| typos.in_task(task).transpose());
            found.extend(typo.transpose()?);
        }
        for (claims, example) in self.unordered_inputs() {
            found.push(self.describe_unordered_input(claims, example, files.paths()?));
        }
        Ok(found)
    }

    /// Warns of groups with no items, unless one of theirs is among the tasks `on_record`: a
    /// migration that is finished finds nothing either.
    pub fn empty_groups<'a>(&self, on_record: impl Iterator<Item = &'a TaskId>) -> Vec<Diagnostic> {
        let items = on_record.filter(|id| id.item().is_some());
        let had_items: HashSet<&str> = items.map(TaskId::group).collect();
        let groups = self.declared().map(|group| &self[group]);
        groups
            .filter(|group| group.members.is_empty() && !had_items.contains(group.id.as_str()))
            .filter_map(|group| {
                let message = format!("`{}` has no items, so it does nothing", group.id);
                let warning = Diagnostic::warning("no-items", message)
                    .label(&group.spec.for_each.as_ref()?.span, "finds nothing")
                    .help("if work is left for it, check this; only committed files count");
                Some(warning)
            })
            .collect()
    }

    fn editing_reader(&self, group: GroupIx) -> Option<Diagnostic> {
        let spec = &self[group].spec;
        let has_product = spec.is_writer() || spec.save.is_some() || spec.output.is_some();
        if has_product || self[group].final_review {
            return None;
        }
        let text = spec.goal.as_ref().or(spec.brief.as_ref())?;
        let verb = text.source().split_whitespace().next()?.to_lowercase();
        EDITING.contains(&verb.as_str()).then(|| {
            let id = &spec.id;
            let message = format!("`{id}` is asked to {verb} something, but may change no file");
            Diagnostic::warning("reader-edits", message)
                .label(text.span(), "this asks for a change")
                .help("list the files that it may change under `owns`")
        })
    }

    /// Pairs of a reader's and a writer's claims that meet, with no order between the two tasks.
    fn unordered_inputs(&self) -> Vec<([Claim<'_>; 2], Overlap)> {
        let reads_the_branch = |&task: &TaskIx| {
            let spec = self.spec(task);
            spec.inputs.is_some() && spec.at.is_none() && spec.isolation == Isolation::Worktree
        };
        let inputs = self.claims(self.tasks().filter(reads_the_branch), &[PathKey::Inputs]);
        if inputs.is_empty() {
            return Vec::new();
        }
        let written = self.claims(self.tasks(), &PathKey::EXCLUSIVE);
        // Items of one group cannot be ordered, so there would be nothing to advise.
        let excused = |a, b| a == b;
        self.findings(&inputs, &written, excused, |reader, writer| {
            let read = *self.claims([reader], &[PathKey::Inputs]).first()?;
            let written = self.claims([writer], &PathKey::EXCLUSIVE).into_iter();
            let mut pairs = written.map(|written| [read, written]);
            pairs.find_map(|claims| Some((claims, self.common_path(claims).ok()??)))
        })
    }

    fn describe_unordered_input(
        &self,
        claims: [Claim<'_>; 2],
        example: Overlap,
        files: &[RepoPath],
    ) -> Diagnostic {
        let [reader, writer] = claims.map(|claim| &self[claim.task].id);
        let (first, last) = (writer.group(), reader.group());
        let help = format!("add `{first}` to the `needs` of `{last}`, or narrow its `inputs`");
        self.label_overlap(claims, example, files, |path| {
            let message = format!(
                "`{reader}` reads `{path}`, and may run before or after `{writer}` changes it"
            );
            Diagnostic::warning("unordered-input", message).help(help)
        })
    }
}

/// The search for patterns that match nothing, where a small change would make them match.
struct Typos<'a> {
    graph: &'a Graph,
    files: &'a dyn Files,
    /// The names in each folder that was looked at, sorted.
    folders: HashMap<Vec<u8>, Vec<Vec<u8>>>,
    /// Patterns for a kind of file at the root, such as `*.ts`, that were looked at.
    kinds: HashSet<&'a str>,
    comparisons: usize,
}

impl<'a> Typos<'a> {
    fn in_task(&mut self, ix: TaskIx) -> Result<Option<Diagnostic>, FilesError> {
        let graph = self.graph;
        let (task, spec) = (&graph[ix], graph.spec(ix));
        let inputs = spec.inputs.as_ref().and(task.inputs.as_ref());
        let lists = [
            (PathKey::Owns, Some(&task.owns)),
            (PathKey::Shares, Some(&task.shares)),
            (PathKey::Inputs, inputs),
        ];
        for (key, list) in lists {
            let Some(list) = list else { continue };
            for (place, pattern) in list.patterns().iter().enumerate() {
                let help = if list.is_empty() {
                    ONLY_EXCLUDES.to_owned()
                } else if let Some(meant) = self.meant(pattern, list)? {
                    format!("did you mean `{meant}`?")
                } else {
                    continue;
                };
                let message = format!("`{}` matches no file", pattern.text());
                let label = format!("`{}` {} this", task.id, key.verb());
                let warning = Diagnostic::warning("matches-nothing", message)
                    .label(graph.pattern_span(ix, key, place), label);
                return Ok(Some(warning.help(help)));
            }
        }
        Ok(None)
    }

    fn meant(
        &mut self,
        pattern: &'a Pattern,
        list: &PatternSet,
    ) -> Result<Option<String>, FilesError> {
        let text = pattern.text();
        if pattern.excludes() || self.comparisons > MAX_COMPARISONS {
            return Ok(None);
        }
        let matches = |text: &str, paths| {
            PatternSet::parse([text]).is_ok_and(|set| set.select(paths).next().is_some())
        };
        if text.starts_with("*.") && !text.contains('/') && self.kinds.insert(text) {
            let (paths, anywhere) = (self.files.paths()?, format!("**/{text}"));
            self.comparisons += paths.len() / 10;
            return Ok((!matches(text, paths) && matches(&anywhere, paths)).then_some(anywhere));
        }
        let corrected = pattern
            .prefixes()
            .find_map(|prefix| self.corrected(&prefix).transpose());
        let Some((wrong, right)) = corrected.transpose()? else {
            return Ok(None);
        };
        // A task that names both is renaming one to the other.
        let is_right = |prefix: &RepoPath| prefix.as_bytes().starts_with(right.as_bytes());
        let names_both = list.prefixes().iter().any(is_right);
        let Some(rest) = text.strip_prefix(&wrong).filter(|_| !names_both) else {
            return Ok(None);
        };
        Ok((!matches(text, self.files.paths()?)).then(|| format!("{right}{rest}")))
    }

    /// The path up to its first name that does not exist, and the same with a near name that does.
    fn corrected(&mut self, path: &RepoPath) -> Result<Option<(String, String)>, FilesError> {
        let mut start = 0;
        let prefixes = path.folders().chain([path.as_bytes()]);
        for reached in prefixes.filter(|it| !it.is_empty()) {
            let (folder, name) = reached.split_at(start);
            start = reached.len() + 1;
            if !self.folders.contains_key(folder) {
                let mut names = self.files.names_in(&RepoPath::new(folder))?;
                names.sort_unstable();
                self.folders.insert(folder.to_vec(), names);
            }
            let names = &self.folders[folder];
            if names.binary_search_by_key(&name, Vec::as_slice).is_err() {
                self.comparisons += names.len();
                let near = names.iter().find(|known| is_typo(name, known));
                let text = |bytes: &[u8]| bytes.as_bstr().to_string();
                return Ok(near.map(|near| (text(reached), text(&[folder, near].concat()))));
            }
        }
        Ok(None)
    }
}

/// Whether `typed` looks like a typo of `known`, and not like the name of a new file beside it.
fn is_typo(typed: &[u8], known: &[u8]) -> bool {
    let split = |name: &[u8]| name.rfind_byte(b'.').unwrap_or(name.len());
    let ((stem, extension), (known_stem, known_extension)) =
        (typed.split_at(split(typed)), known.split_at(split(known)));
    // An accent can be stored with its letter or after it, and the two look the same.
    let composed = |name: &[u8]| name.to_str_lossy().nfc().collect::<String>();
    if typed.eq_ignore_ascii_case(known) || !typed.is_ascii() && composed(typed) == composed(known)
    {
        return true;
    }
    let letters = |name: &[u8]| Vec::from_iter(name.bytes().filter(|it| !it.is_ascii_digit()));
    if extension != known_extension
        || stem.len().abs_diff(known_stem.len()) > 1
        || letters(stem) == letters(known_stem)
    {
        return false;
    }
    let (stem, known_stem) = (stem.to_str_lossy(), known_stem.to_str_lossy());
    // Short names are one letter apart by chance, as are those in a series such as `part_a`.
    let is_swap = || strsim::levenshtein(&stem, &known_stem) == 2;
    let last_differs = stem.len() == known_stem.len()
        && stem.chars().next_back() != known_stem.chars().next_back();
    strsim::osa_distance(&stem, &known_stem) == 1
        && (stem.len() >= 3 && is_swap() || known_stem.len() >= 5 && !last_differs)
}
