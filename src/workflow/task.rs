//! A task as the file declares it, with defaults applied and agents looked up.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Agent, Expression, OutputSchema, Span, Spanned, Template, Vars};
use crate::model::TaskId;

/// One entry under `tasks`. With `for_each` it stands for a whole group.
#[derive(Debug, Clone)]
pub struct TaskSpec {
    pub id: TaskId,
    /// Where the task's id is written.
    pub span: Span,
    pub description: Option<String>,
    pub executor: Executor,
    /// Replaces the model of the agent that does the work.
    pub model: Option<String>,
    pub goal: Option<Template>,
    /// From `brief` or `template`. Never set beside `run`.
    pub brief: Option<Template>,
    pub done_when: Vec<Template>,
    pub do_not_touch: Vec<Template>,
    /// Patterns. `owns`, `shares` and `inputs` never use `needs`.
    pub owns: Vec<Template>,
    pub shares: Vec<Template>,
    /// `None` when the key is absent, which for a `run` reader means every file.
    pub inputs: Option<Vec<Template>>,
    /// Ids as written, with wildcards, not yet looked up.
    pub needs: Vec<Spanned<String>>,
    /// Commands.
    pub verify: Vec<Template>,
    pub output: Option<OutputSchema>,
    pub save: Option<Template>,
    pub review: Option<ReviewSpec>,
    pub approve: bool,
    pub for_each: Option<Spanned<ForEach>>,
    /// Set only with `for_each`.
    pub batch: Option<NonZeroUsize>,
    pub when: Option<Expression>,
    pub optional: bool,
    pub allow_empty: bool,
    pub always: bool,
    pub retries: u32,
    pub timeout: Duration,
    pub stall: Option<Duration>,
    pub locks: Vec<String>,
    /// Only on a task that lands something.
    pub branch: Option<Template>,
    /// Only on a reader.
    pub at: Option<Template>,
    pub isolation: Isolation,
    pub dir: Option<Template>,
    pub env: BTreeMap<String, Template>,
    /// The workflow's `vars` with this task's own on top.
    pub vars: Vars,
    pub ticket: Option<Template>,
}

impl TaskSpec {
    /// Whether the task may change files. `save` alone does not make a task a writer.
    pub fn is_writer(&self) -> bool {
        !self.owns.is_empty() || !self.shares.is_empty()
    }

    /// Whether it may put a commit on a branch.
    pub fn may_land(&self) -> bool {
        self.is_writer() || self.save.is_some()
    }

    /// Whether one agent takes several of its items at once.
    pub fn is_agents_batch(&self) -> bool {
        self.batch.is_some() && matches!(self.executor, Executor::Agent(_))
    }

    /// Whether the task is a command run in the user's checkout, so that no git tree describes its
    /// inputs.
    pub fn reads_checkout(&self) -> bool {
        self.isolation == Isolation::Shared && matches!(self.executor, Executor::Command { .. })
    }

    /// The agent that does the work, or that is called if the command fails.
    pub fn agent(&self) -> Option<&Arc<Agent>> {
        match &self.executor {
            Executor::Agent(agent) => Some(agent),
            Executor::Command { fix, .. } => fix.as_ref(),
        }
    }

    /// Every agent that the task may call: its own, its reviewer and the one for `reassign`.
    pub fn agents(&self) -> impl Iterator<Item = &Arc<Agent>> {
        let reviewers =
            (self.review.iter()).flat_map(|review| review.reassign.iter().chain([&review.agent]));
        self.agent().into_iter().chain(reviewers)
    }
}

#[derive(Debug, Clone)]
pub enum Executor {
    Agent(Arc<Agent>),
    Command {
        run: Template,
        /// Called only if the command fails, to make it pass.
        fix: Option<Arc<Agent>>,
    },
}

#[derive(Debug, Clone)]
pub struct ReviewSpec {
    /// Always read-only, whatever the file says of the agent with this name.
    pub agent: Arc<Agent>,
    pub brief: Option<Template>,
    /// At least 1.
    pub rounds: u32,
    /// Takes the task over after a rejection.
    pub reassign: Option<Arc<Agent>>,
}

/// Where a group's items come from.
#[derive(Debug, Clone)]
pub enum ForEach {
    List(Vec<Spanned<serde_json::Value>>),
    /// The files of the base that match the patterns, which see only `vars`.
    Files {
        patterns: Vec<Template>,
        /// `^` and `$` match at each line.
        containing: Option<Regex>,
    },
    /// An expression over `vars` and `needs` that gives a list.
    From {
        expression: Expression,
        max: usize,
    },
}

/// Where a task runs: in a `worktree` of its own, or `shared`, in your checkout as it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    #[default]
    Worktree,
    Shared,
}
