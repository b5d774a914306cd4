//! A task's key: the digest of what was asked, and of nothing about how it is done.
//!
//! Keys are kept in lock files. A change to the labels or the texts that are hashed here makes
//! every finished task of every user run again.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use serde_json::Value as Json;

use super::expand::{literal, with_task_id};
use super::render::{Mode, check_dir};
use super::task::PathKey;
use super::values::{TrialLog, names_an_item};
use super::{Files, Graph, GraphError, Group, GroupIx, TaskIx};
use crate::model::{Digest, Hasher, RepoPath};
use crate::pattern::PatternSet;
use crate::workflow::{Diagnostic, Diagnostics, Label, Template, TemplateValues, Uses};

impl Group {
    /// The templates that say what was asked, each with its label in the key.
    pub(super) fn key_templates(&self) -> Vec<(String, &Template, Mode)> {
        let spec = &self.spec;
        let lists = match self.command() {
            Some(run) => vec![("run", std::slice::from_ref(run), Mode::Command)],
            None => vec![
                ("goal", spec.goal.as_slice(), Mode::Prose),
                ("brief", spec.brief.as_slice(), Mode::Prose),
                ("done_when", &spec.done_when[..], Mode::Prose),
                ("do_not_touch", &spec.do_not_touch[..], Mode::Prose),
            ],
        };
        let places = [
            ("dir", spec.dir.as_slice(), Mode::Prose),
            ("at", spec.at.as_slice(), Mode::Prose),
        ];
        let mut all = Vec::new();
        for (label, templates, mode) in lists.into_iter().chain(places) {
            all.extend(templates.iter().map(|it| (label.to_owned(), it, mode)));
        }
        for (name, value) in &spec.env {
            all.push((format!("env {name}"), value, Mode::Exact));
        }
        all
    }
}

/// Labelled texts, gathered both as a digest and to be read.
#[derive(Default)]
struct KeyBuilder {
    hasher: Hasher,
    text: String,
}

impl KeyBuilder {
    fn add(&mut self, label: &str, text: &str) {
        let text = &text.replace("\r\n", "\n");
        self.hasher.field(label).field(text);
        self.text.extend([label, ":\n"]);
        for line in text.split('\n') {
            self.text.extend(["  ", line, "\n"]);
        }
    }

    fn add_patterns(&mut self, label: &str, patterns: &PatternSet) {
        let texts: BTreeSet<_> = patterns.texts().collect();
        if !texts.is_empty() {
            self.add(label, &Vec::from_iter(texts).join("\n"));
        }
    }
}

struct Keys {
    key_text: KeyBuilder,
    checks: Option<Digest>,
    /// Files that its templates read and that the run may change.
    writable: BTreeSet<RepoPath>,
}

impl Graph {
    /// Gives a group's members their keys, and tries all their templates on the way.
    /// It stops at the first member with faults, since the rest would repeat them.
    pub(super) fn compute_keys(
        &mut self,
        group: GroupIx,
        written: &WritablePaths,
        files: &dyn Files,
    ) -> Result<(), GraphError> {
        for place in 0..self[group].members.len() {
            let ix = self[group].members[place];
            let trial = |graph: &Self| Trial::new(graph, ix, place == 0, written).keys();
            let keys = self
                .with_files(files, trial)?
                .map_err(GraphError::Invalid)?;
            let task = self.task_mut(ix);
            task.key = keys.key_text.hasher.finish();
            task.key_text = keys.key_text.text;
            task.checks = keys.checks;
            let inputs = task.inputs.clone().unwrap_or_default();
            let unlisted = keys.writable.iter().filter(|path| !inputs.matches(path));
            let mut added = unlisted.filter_map(literal).peekable();
            if added.peek().is_some() {
                task.inputs = Some(inputs.patterns().iter().cloned().chain(added).collect());
            }
        }
        Ok(())
    }
}

/// The rendering of one task's templates before anything has run.
struct Trial<'a> {
    graph: &'a Graph,
    task: TaskIx,
    /// It is the first of its group.
    is_first: bool,
    written: &'a WritablePaths,
    log: Arc<TrialLog>,
    values: OnceCell<TemplateValues>,
    writable: BTreeSet<RepoPath>,
    found: Diagnostics,
}

impl<'a> Trial<'a> {
    fn new(graph: &'a Graph, task: TaskIx, is_first: bool, written: &'a WritablePaths) -> Self {
        Self {
            graph,
            task,
            is_first,
            written,
            log: Arc::default(),
            values: OnceCell::new(),
            writable: BTreeSet::new(),
            found: Diagnostics::default(),
        }
    }

    fn keys(mut self) -> Result<Keys, Diagnostics> {
        let (task, graph) = (&self.graph[self.task], self.graph);
        let group = &graph[task.group];
        let spec = &group.spec;
        let mut key_text = KeyBuilder::default();
        if let (Some((from, _)), None) = (group.dynamic_items(), &task.item) {
            key_text.add("for_each", from.source());
            for key in PathKey::WRITTEN {
                for source in BTreeSet::from_iter(key.templates(spec).iter().map(Template::source))
                {
                    key_text.add(key.verb(), source);
                }
            }
        }
        for (label, template, mode) in group.key_templates() {
            let text = self.key_part(template, mode);
            if label == "dir" && !template.uses().needs() && !graph.is_placeholder(self.task) {
                let error = check_dir(&text, template).err();
                self.found
                    .extend(error.map(|error| with_task_id(error, task)));
            }
            key_text.add(&label, &text);
        }
        key_text.add_patterns("owns", &task.owns);
        key_text.add_patterns("shares", &task.shares);
        key_text.add_patterns("save", &task.saves);
        if let Some(schema) = &spec.output {
            key_text.add("output", &format!("{:#}", sorted(schema.json())));
        }
        let mut checks = Hasher::default();
        for command in &spec.verify {
            checks.field(self.key_part(command, Mode::Command).replace("\r\n", "\n"));
        }
        let writable = std::mem::take(&mut self.writable);

        let fixers = group.prose().filter(|_| group.command().is_some());
        for template in fixers.chain(group.review_brief()) {
            self.key_part(template, Mode::Prose);
        }
        if let Some(when) = &spec.when
            && self.is_worth_trying(when.uses())
        {
            let outcome = graph.renderer().condition(when, self.values());
            self.note(outcome, when.uses());
        }
        if self.found.has_errors() {
            return Err(self.found);
        }
        Ok(Keys {
            key_text,
            checks: (!spec.verify.is_empty()).then(|| checks.finish()),
            writable,
        })
    }

    fn values(&self) -> &TemplateValues {
        self.values
            .get_or_init(|| self.graph.trial_values(self.task, &self.log))
    }

    /// A template's part of the key. That is its rendered text, unless the run can change the text.
    /// Then it is the template's source, with the values and files that the run cannot change.
    fn key_part(&mut self, template: &Template, mode: Mode) -> String {
        let uses = template.uses();
        let mut text = None;
        if self.is_worth_trying(uses) {
            let outcome = self.graph.render_one(template, mode, self.values());
            text = self.note(outcome, uses);
        }
        let files = self.log.take_files();
        let (writable, fixed): (BTreeMap<_, _>, BTreeMap<_, _>) = files
            .into_iter()
            .partition(|(path, _)| self.written.holds(self.graph, self.task, path));
        let is_settled =
            writable.is_empty() && !uses.needs() && !self.graph.is_placeholder(self.task);
        self.writable.extend(writable.into_keys());
        if let Some(text) = text.filter(|_| is_settled) {
            return text;
        }
        let mut text = template.source().trim_end().to_owned();
        for included in &uses.included {
            let _ = write!(text, "\nwith the template:\n{}", included.trim_end());
        }
        for (name, value) in self.known_values(uses) {
            let _ = write!(text, "\nwith {name}: {}", value.map_or(Json::Null, sorted));
        }
        for (path, content) in fixed {
            let _ = write!(text, "\nwith the file {path}:\n{content}");
        }
        text
    }

    /// Templates that read `needs` are tried only for a group's first member, where that finds the
    /// same errors. Trying them for every member could take quadratic time.
    fn is_worth_trying(&self, uses: &Uses) -> bool {
        !uses.needs() || self.is_first || uses.names.contains("file") || self.lacks_a_value(uses)
    }

    fn lacks_a_value(&self, uses: &Uses) -> bool {
        self.known_values(uses).values().any(Option::is_none)
    }

    /// Keeps an error, unless it may come from a placeholder and not from the template.
    fn note<T>(&mut self, outcome: Result<T, Diagnostic>, uses: &Uses) -> Option<T> {
        let is_certain = self.log.take_certainty();
        let error = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let awaits_item = self.graph.is_placeholder(self.task) && names_an_item(uses);
        let place = error.labels.first().map_or("", Label::underlined);
        let is_missing_value = error.code == "undefined"
            && (place.starts_with("item") || place.starts_with("vars"))
            && self.lacks_a_value(uses);
        if !awaits_item && (is_certain || is_missing_value) {
            self.found.push(with_task_id(error, &self.graph[self.task]));
        }
        None
    }

    /// The variables and the parts of the item that a template reads, by name.
    fn known_values(&self, uses: &Uses) -> BTreeMap<String, Option<&'a Json>> {
        let vars = &self.graph.spec(self.task).vars;
        let item = self.graph[self.task].item.as_ref();
        let below = |value: &'a Json, field: &String| {
            let by_index = || value.get(field.parse::<usize>().ok()?);
            value.get(field).or_else(by_index)
        };
        let mut known = BTreeMap::new();
        for (path, _) in &uses.paths {
            match (path[0].as_str(), &path[1..], item) {
                ("vars", [], _) => known.extend(
                    vars.iter()
                        .map(|(name, value)| (format!("vars.{name}"), Some(value))),
                ),
                ("vars", [name, fields @ ..], _) => {
                    let value = vars
                        .get(name)
                        .and_then(|it| fields.iter().try_fold(it, below));
                    known.insert(path.join("."), value);
                }
                ("item", fields, Some(item)) => {
                    known.insert(path.join("."), fields.iter().try_fold(item, below));
                }
                ("items", _, Some(item)) => {
                    known.insert("item".to_owned(), Some(item));
                }
                _ => {}
            }
        }
        known
    }
}

fn sorted(value: &Json) -> Json {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

/// Which files the run may change. Their content cannot be in a key, or merging the run's own
/// work would make the task stale; they count as its inputs instead.
#[derive(Default)]
pub struct WritablePaths(OnceCell<Writers>);

struct Writers {
    /// Patterns, by a file or folder that holds all that they match.
    by_prefix: HashMap<RepoPath, Vec<PatternSet>>,
    /// A group that is expanded at run time may turn out to own anything.
    unknown: bool,
}

impl Writers {
    fn of(graph: &Graph) -> Self {
        let mut by_prefix = HashMap::<_, Vec<_>>::new();
        let written = |task: TaskIx| PathKey::WRITTEN.map(|key| graph[task].patterns(key));
        for patterns in graph.tasks().flat_map(written).flatten() {
            for prefix in patterns.prefixes() {
                by_prefix.entry(prefix).or_default().push(patterns.clone());
            }
        }
        let is_unknown = |group: &Group| group.placeholder.is_some() && group.spec.may_land();
        let unknown = graph.groups.iter().any(is_unknown);
        Self { by_prefix, unknown }
    }
}

impl WritablePaths {
    pub fn holds(&self, graph: &Graph, reader: TaskIx, path: &RepoPath) -> bool {
        let writers = self.0.get_or_init(|| Writers::of(graph));
        let prefixes = path.folders().chain([path.as_bytes(), b""]);
        let sets = prefixes.filter_map(|prefix| writers.by_prefix.get(prefix));
        let grants = |patterns| graph.protected.grants(patterns, path);
        writers.unknown || grants(&graph[reader].owns) || sets.flatten().any(grants)
    }
}
