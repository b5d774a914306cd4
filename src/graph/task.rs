//! The nodes of the graph.

use std::sync::Arc;

use crate::model::{Digest, RepoPath, TaskId};
use crate::pattern::PatternSet;
use crate::workflow::{Executor, Expression, ForEach, TaskSpec, Template, Uses, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskIx(pub(super) usize);

impl TaskIx {
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupIx(pub(super) usize);

impl GroupIx {
    pub fn index(self) -> usize {
        self.0
    }
}

/// What an id names: a whole group, or one item of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    Group(GroupIx),
    Task(TaskIx),
}

/// One entry under `tasks`. Without `for_each` it has exactly one member.
///
/// A group is finished only once all that it needs is, even when it has no members: the overlap
/// check relies on the order that passes through it.
#[derive(Debug, Clone)]
pub struct Group {
    pub id: TaskId,
    pub spec: Arc<TaskSpec>,
    pub members: Vec<TaskIx>,
    /// Sorted, with no repeats, and no task whose whole group is here.
    pub needs: Vec<Need>,
    /// The length of the longest chain of needs that leads to it.
    pub wave: usize,
    /// For a group that is expanded at run time, the task that is its only member until then.
    pub placeholder: Option<TaskIx>,
    pub(super) final_review: bool,
    /// `spec.vars`, as templates take them.
    pub(super) vars: Value,
    /// The needs whose summaries are added to its brief, by id.
    pub(super) summarised: Vec<Need>,
}

impl Group {
    pub fn is_final_review(&self) -> bool {
        self.final_review
    }

    /// The `for_each.from` that gives its items, if that has to wait for what it needs.
    pub(super) fn dynamic_items(&self) -> Option<(&Expression, usize)> {
        match &self.spec.for_each.as_ref()?.value {
            ForEach::From { expression, max } if expression.uses().needs() => {
                Some((expression, *max))
            }
            _ => None,
        }
    }

    /// Whether its `needs` hold exactly this entry.
    pub(super) fn has_need(&self, need: Need) -> bool {
        self.needs.binary_search(&need).is_ok()
    }

    pub(super) fn command(&self) -> Option<&Template> {
        match &self.spec.executor {
            Executor::Command { run, .. } => Some(run),
            Executor::Agent(_) => None,
        }
    }

    /// The user's own words in its brief.
    pub(super) fn prose(&self) -> impl Iterator<Item = &Template> {
        let spec = &self.spec;
        let texts = spec.brief.iter().chain(&spec.goal);
        texts.chain(&spec.done_when).chain(&spec.do_not_touch)
    }

    /// Its `env`, `dir` and `at`, which must be the same for all tasks of a batch.
    pub(super) fn environment(&self) -> impl Iterator<Item = &Template> {
        let spec = &self.spec;
        spec.env.values().chain(&spec.dir).chain(&spec.at)
    }

    /// All that is rendered when one of its tasks starts.
    fn instructions(&self) -> impl Iterator<Item = &Template> {
        self.prose()
            .chain(self.command())
            .chain(self.environment())
            .chain(&self.spec.verify)
            .chain(self.review_brief())
    }

    pub(super) fn review_brief(&self) -> Option<&Template> {
        self.spec.review.as_ref()?.brief.as_ref()
    }

    /// What each of its instructions and expressions reads.
    pub(super) fn uses(&self) -> impl Iterator<Item = &Uses> {
        let from = self.dynamic_items().map(|(from, _)| from);
        let expressions = self.spec.when.iter().chain(from).map(Expression::uses);
        self.instructions().map(Template::uses).chain(expressions)
    }
}

#[derive(Debug, Clone)]
pub struct Task {
    pub id: TaskId,
    pub group: GroupIx,
    pub item: Option<serde_json::Value>,
    pub owns: PatternSet,
    pub shares: PatternSet,
    /// Every file for a `run` reader that names none.
    pub inputs: Option<PatternSet>,
    /// The digest of what was asked.
    pub key: Digest,
    /// The digest of its `verify` commands, if it has any.
    pub checks: Option<Digest>,
    /// All that `key` covers, as text to compare with an earlier run's.
    pub key_text: String,
    pub branch: Option<String>,
    pub save: Option<RepoPath>,
    pub ticket: Option<String>,
    /// It may overlap a task that no need orders it with, so ask [`overlap`](super::Graph::overlap)
    /// before running it beside another contended task.
    pub contended: bool,
    pub(super) ix: TaskIx,
    /// `save`, as a pattern.
    pub(super) saves: PatternSet,
}

/// The keys of a task that hold paths.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathKey {
    Owns,
    Save,
    Shares,
    Inputs,
}

impl PathKey {
    /// The keys that let a task change a path.
    pub const WRITTEN: [Self; 3] = [Self::Owns, Self::Save, Self::Shares];
    /// The keys that give a task a path that no other may change.
    pub const EXCLUSIVE: [Self; 2] = [Self::Owns, Self::Save];

    pub fn templates(self, spec: &TaskSpec) -> &[Template] {
        match self {
            Self::Owns => &spec.owns,
            Self::Save => spec.save.as_slice(),
            Self::Shares => &spec.shares,
            Self::Inputs => spec.inputs.as_deref().unwrap_or_default(),
        }
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Owns => "owns",
            Self::Save => "saves",
            Self::Shares => "shares",
            Self::Inputs => "reads",
        }
    }
}

impl Task {
    /// The patterns under `key`, unless they match nothing.
    pub(super) fn patterns(&self, key: PathKey) -> Option<&PatternSet> {
        let patterns = match key {
            PathKey::Owns => &self.owns,
            PathKey::Save => &self.saves,
            PathKey::Shares => &self.shares,
            PathKey::Inputs => self.inputs.as_ref()?,
        };
        (!patterns.is_empty()).then_some(patterns)
    }
}
