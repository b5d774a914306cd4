//! The file's keys as they are written. The JSON Schema comes from these types, and their doc
//! comments are what an editor shows.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::forms::{Keys, List, ListOr, Text, TextOr};
use super::{Budget, Cli, Isolation, OnOverlap, Protocol, Schedule};

/// What work there is, which files each piece owns and what it waits for.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "fleet workflow", extend("patternProperties" = { "^x-": {} }))]
pub struct File {
    /// Names the state and the result branch. A template over `vars`. Default: the file's stem, or `work` for `fleet.yaml`.
    pub name: Option<Text>,
    /// What the workflow is for.
    pub description: Option<Text>,
    /// Values for templates. `--var name=value` overrides one, and a null one is required.
    pub vars: Option<Map<String, Value>>,
    /// Agents by name. One with a built-in agent's name changes that agent.
    pub agents: Option<BTreeMap<String, Option<Keys<Agent>>>>,
    /// Briefs by name, for `template`, `include` and `extends`.
    pub templates: Option<BTreeMap<String, Text>>,
    /// How worktrees are prepared.
    pub workspace: Option<Keys<Workspace>>,
    /// Task keys for every task to which they can apply. A task's own key replaces the default.
    pub defaults: Option<Keys<Task>>,
    /// Tasks by id. Ids use letters, digits, `-` and `_`.
    #[schemars(with = "Option<BTreeMap<String, Option<Task>>>")]
    pub tasks: Option<IndexMap<String, Option<Box<Keys<Task>>>>>,
    /// How many tasks run at once. Default: 5.
    pub concurrency: Option<NonZeroUsize>,
    /// When tasks start. Default: `eager`.
    pub schedule: Option<Schedule>,
    /// What happens when two unordered tasks own the same path. Default: `error`.
    pub on_overlap: Option<OnOverlap>,
    /// The revision that work starts from. Default: `HEAD`.
    pub base: Option<Text>,
    /// The branch that work lands on. Default: `fleet/<name>`.
    pub branch: Option<Text>,
    /// Commands that the combined tree must pass before work lands on it.
    pub gate: Option<List<Text>>,
    /// Adds a last task, `review`, that judges the whole diff: `true`, an agent's name, or keys.
    pub review: Option<TextOr<FinalReview>>,
    /// What the workflow may spend.
    pub budget: Option<Keys<Budget>>,
    /// Environment variables to mask, beside those ending in `_KEY`, `_TOKEN`, `_SECRET` or `_PASSWORD`.
    pub secrets: Option<List<Text>>,
    /// Every writer must have a `ticket`. Default: false.
    pub require_ticket: Option<bool>,
    /// Commit a lock file that records finished work. Default: true.
    pub lockfile: Option<bool>,
}

/// One piece of work, done by an agent or by a command.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The outcome in a sentence, and the commit's subject.
    pub goal: Option<Text>,
    /// What the agent is told, as a template.
    pub brief: Option<Text>,
    /// In place of `brief`: a name under `templates`, or a file's path from the workflow's folder.
    pub template: Option<Text>,
    /// A command for `sh -e`, in place of an agent.
    pub run: Option<Text>,
    /// With `run`: the agent that is called only if the command fails, and must make it pass.
    pub fix: Option<Text>,
    /// The agent that does it. Default: `general-purpose`.
    pub agent: Option<Text>,
    /// Replaces the agent's model.
    pub model: Option<Text>,
    /// Patterns of the paths that it may create, change or delete.
    pub owns: Option<List<Text>>,
    /// Patterns of paths that several tasks may change, such as a lockfile.
    pub shares: Option<List<Text>>,
    /// Patterns of the files that it reads. A change to them makes it stale.
    pub inputs: Option<List<Text>>,
    /// The ids of the tasks that it waits for. `*` is a wildcard.
    pub needs: Option<List<Text>>,
    /// For the brief: how to tell that it is finished.
    pub done_when: Option<List<Text>>,
    /// For the brief: what to leave alone.
    pub do_not_touch: Option<List<Text>>,
    /// Commands that must pass on its work.
    pub verify: Option<List<Text>>,
    /// A JSON Schema for its structured result.
    pub output: Option<Map<String, Value>>,
    /// A path at which its summary lands.
    pub save: Option<Text>,
    /// Has a read-only agent judge its work: `true`, an agent's name, or keys.
    pub review: Option<TextOr<Review>>,
    /// A person must approve its work before it lands. Default: false.
    pub approve: Option<bool>,
    /// Makes one task for each item: a list, `{ files, containing }` or `{ from, max }`.
    pub for_each: Option<ListOr<Items>>,
    /// With `for_each`: one agent takes up to this many items at once, as `items`.
    pub batch: Option<NonZeroUsize>,
    /// An expression. When it is false the task is skipped, and its dependents still run.
    pub when: Option<Text>,
    /// Its failure neither blocks dependents nor fails the run. Default: false.
    pub optional: Option<bool>,
    /// A writer may finish without a change. Default: false, or true for `run`.
    pub allow_empty: Option<bool>,
    /// Runs at every `apply`. Default: false.
    pub always: Option<bool>,
    /// Further attempts after a failure. Default: 1, or 0 for `run`.
    #[schemars(range(max = u32::MAX))]
    pub retries: Option<u32>,
    /// The limit of one attempt, such as `90s` or `1h30m`. Default: `1h`.
    pub timeout: Option<Text>,
    /// The limit of silence, or `none`. Default: `10m`, or none for `run` and `text` agents.
    pub stall: Option<Text>,
    /// Names of things that only one task may hold at a time, such as a database.
    pub locks: Option<List<Text>>,
    /// A writer starts from the base and lands on this branch of its own.
    pub branch: Option<Text>,
    /// The git revision that a reader looks at. Default: the result branch.
    pub at: Option<Text>,
    /// Where it runs. Default: `worktree`.
    pub isolation: Option<Isolation>,
    /// Its working folder, from the repository's root.
    pub dir: Option<Text>,
    /// Environment variables for its agent and its commands.
    pub env: Option<BTreeMap<String, Text>>,
    /// Values for its templates, on top of the workflow's.
    pub vars: Option<Map<String, Value>>,
    /// A reference to its ticket.
    pub ticket: Option<Text>,
    /// What the task is for. Agents do not see it.
    pub description: Option<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// The reviewer, which runs read-only. Default: `code-review`.
    pub agent: Option<Text>,
    /// What the reviewer should look for.
    pub brief: Option<Text>,
    /// How many reviews there may be before a person decides. Default: 3.
    #[schemars(range(max = u32::MAX))]
    pub rounds: Option<NonZeroU32>,
    /// The agent that takes the task over after a rejection.
    pub reassign: Option<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FinalReview {
    /// The reviewer, which runs read-only. Default: `code-review`.
    pub agent: Option<Text>,
    /// What the reviewer should look for.
    pub brief: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Items {
    /// Patterns. Each file of the base that matches is an item.
    pub files: Option<List<Text>>,
    /// With `files`: only the files whose text matches this regular expression.
    pub containing: Option<Text>,
    /// An expression over `vars` and `needs` that gives a list.
    pub from: Option<Text>,
    /// With `from`: the run pauses if there are more items than this. Default: 50.
    pub max: Option<NonZeroUsize>,
}

/// A coding agent's CLI, or any program.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// Default: `--cli`, then `FLEET_CLI`, then the first one installed.
    pub cli: Option<Cli>,
    /// In place of `cli`: a program and its arguments.
    pub command: Option<List<Text>>,
    /// With `command`. Default: `text`.
    pub protocol: Option<Protocol>,
    /// The model that the CLI is asked for.
    pub model: Option<Text>,
    /// More arguments for the program.
    pub args: Option<List<Text>>,
    /// Environment variables. A null one is unset.
    pub env: Option<BTreeMap<String, Option<Text>>>,
    /// One of the CLI's own named agents.
    pub profile: Option<Text>,
    /// Text that opens each of its briefs.
    pub role: Option<Text>,
    /// It gets no tools that write, and cannot be given a writer. Default: false.
    pub readonly: Option<bool>,
    /// Shell commands that it may run besides the task's `verify`, or `all`.
    pub allow: Option<List<Text>>,
    /// At most this many of it run at once.
    pub concurrency: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workspace {
    /// Patterns of untracked files to copy from your checkout, such as `.env`. They never land.
    pub copy: Option<List<Text>>,
    /// Steps that prepare a worktree: a command, or `{ run, inputs }`.
    pub setup: Option<List<TextOr<Setup>>>,
    /// Patterns whose changes are dropped without complaint.
    pub discard: Option<List<Text>>,
    /// Patterns of ignored files to remove between tasks.
    pub fresh: Option<List<Text>>,
    /// The folder for the worktrees, outside the checkout. Default: under your state folder.
    pub root: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    /// A command for `sh -e`.
    pub run: Text,
    /// Patterns. The step runs only when these files differ from its last time in that worktree.
    pub inputs: Option<List<Text>>,
}
