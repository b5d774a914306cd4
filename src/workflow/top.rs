//! The workflow as a whole.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, Diagnostic, Renderer, TaskSpec};
use crate::model::{RepoPath, WorkflowName};
use crate::pattern::PatternSet;

/// Once groups are expanded.
pub const MAX_TASKS: usize = 100_000;

pub fn too_many_tasks() -> Diagnostic {
    let message = format!("the workflow has more than {MAX_TASKS} tasks");
    Diagnostic::error("too-many-tasks", message).help("narrow `for_each`, or split the workflow")
}

/// Values for templates, by name.
pub type Vars = Arc<serde_json::Map<String, serde_json::Value>>;

#[derive(Debug, Clone)]
pub struct Workflow {
    /// The file, as it was named.
    pub file: PathBuf,
    /// `None` when the file is outside the repository.
    pub path: Option<RepoPath>,
    /// Valid as one part of a branch's name.
    pub name: WorkflowName,
    pub description: Option<String>,
    /// With `--var` applied.
    pub vars: Vars,
    pub concurrency: NonZeroUsize,
    pub schedule: Schedule,
    pub on_overlap: OnOverlap,
    pub base: Option<String>,
    pub branch: String,
    /// Commands that the combined tree must pass before work lands on it.
    pub gate: Vec<String>,
    /// The last task, which judges the whole diff: a reader with the id `review` and a read-only
    /// agent, which needs `*`. It is not among `tasks`, and none of them has its id.
    pub review: Option<Arc<TaskSpec>>,
    pub budget: Budget,
    /// More environment variables to mask.
    pub secrets: Vec<String>,
    /// Loading has checked that every writer has a `ticket`; one may still render as empty.
    pub require_ticket: bool,
    pub lockfile: bool,
    pub workspace: Arc<Workspace>,
    /// The built-in agents and the file's own, by name.
    pub agents: BTreeMap<String, Arc<Agent>>,
    /// In the file's order.
    pub tasks: Vec<Arc<TaskSpec>>,
    /// Renders this workflow's templates.
    pub renderer: Arc<Renderer>,
}

impl Workflow {
    /// Where its lock file goes: beside it, with the extension `lock`.
    pub fn lock_path(&self) -> Option<RepoPath> {
        let path = self.path.as_ref().filter(|_| self.lockfile)?.as_path();
        let lock = match path.extension() {
            Some(yaml) if yaml == "yaml" || yaml == "yml" => path.with_extension("lock"),
            _ => path.with_added_extension("lock"),
        };
        Some(RepoPath::new(lock.as_os_str().as_encoded_bytes()))
    }

    /// The template files inside the repository that it uses, directly or through others.
    pub fn template_files(&self) -> &[RepoPath] {
        self.renderer.files()
    }
}

/// `eager` starts a task as soon as it can start; `waves` finishes each wave before the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    #[default]
    Eager,
    Waves,
}

/// When two unordered tasks own the same path: `error` refuses the workflow, and `serialize`
/// never runs them at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnOverlap {
    #[default]
    Error,
    Serialize,
}

/// What the workflow may spend until it is finished, failed attempts and resumes included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// US dollars, as the agents report them.
    #[schemars(range(min = 0))]
    pub usd: Option<f64>,
    /// Input and output tokens together.
    pub tokens: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Workspace {
    /// Untracked files to copy from the user's checkout at each lease.
    pub copy: PatternSet,
    pub setup: Vec<SetupStep>,
    /// Changes to these are dropped without complaint.
    pub discard: PatternSet,
    /// Ignored files to remove between tasks.
    pub fresh: PatternSet,
    /// Where the worktrees live: absolute, and outside the checkout. A job is not told: each worker has its own.
    #[serde(skip)]
    pub root: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetupStep {
    pub run: String,
    /// Run only when these files differ from the last time in that worktree. `None`: every time.
    pub inputs: Option<PatternSet>,
}
