//! Checks which keys go together.

use super::Loader;
use super::keys::{Key, TaskKeys, key};
use crate::workflow::{Agent, Diagnostic, Isolation, Span, TaskSpec};

impl Loader<'_> {
    /// Reports an error if both keys are set.
    pub(super) fn exclusive<A, B>(&mut self, a: &Key<A>, b: &Key<B>, message: &str, help: &str) {
        if let (Some(a), Some(b)) = (a, b) {
            self.found.push(
                Diagnostic::error("conflicting-keys", message)
                    .label(&a.span.key(), "this key")
                    .label(&b.span.key(), "does not go with this one")
                    .help(help),
            );
        }
    }

    /// Reports an error if `key` is set and its requirement is not met.
    pub(super) fn require<T>(&mut self, key: &Key<T>, is_met: bool, message: &str, help: &str) {
        if !is_met && let Some(key) = key {
            let error = Diagnostic::error("missing-key", message).label(&key.span.key(), "here");
            self.found.push(error.help(help));
        }
    }

    pub(super) fn check_task(&mut self, task: &TaskSpec, keys: &TaskKeys, require_ticket: bool) {
        let (run, fix, agent) = (key!(keys, run), key!(keys, fix), key!(keys, agent));
        let (brief, template, at) = (key!(keys, brief), key!(keys, template), key!(keys, at));
        let shared = key!(keys, isolation).filter(|_| task.isolation == Isolation::Shared);
        let writes = keys.writer_key();

        for agent_key in [&brief, &template, &agent] {
            let message = "a task is done by an agent or by `run`, not both";
            let help = "remove one; to call an agent when the command fails, name it in `fix`";
            self.exclusive(agent_key, &run, message, help);
        }
        let message = "a task has either `brief` or `template`";
        let help = "remove one; a brief can `{% include %}` a template";
        self.exclusive(&template, &brief, message, help);

        let message = "a writer cannot run in your checkout";
        self.exclusive(&shared, &writes, message, "remove `isolation`");

        let message = "only a reader can look `at` another revision";
        let help = "remove `at`; the top-level `base` says where writers start";
        self.exclusive(&at, &writes, message, help);

        let message = "a shared task sees your checkout as it is";
        self.exclusive(&at, &shared, message, "remove `at` or `isolation`");

        let (runs, is_writer) = (run.is_some(), writes.is_some());
        let has_work = runs || brief.is_some() || template.is_some() || key!(keys, goal).is_some();
        let message = "this task has nothing to do";
        let help = "give it a `goal`, `brief` or `template` for an agent, or a command in `run`";
        self.require(&Some(keys.own.clone()), has_work, message, help);

        let help = "add `run`, or name the agent in `agent`";
        self.require(&fix, runs, "`fix` is only for a task with `run`", help);

        let message = "this task owns no files, so its fixer could change none";
        let help = "add `owns`, with the files that the fixer may change";
        self.require(&fix, !runs || is_writer, message, help);

        let message = "a `run` task has no agent to use this `model`";
        let help = "add `fix`, or remove `model`";
        self.require(
            &key!(keys.own, model),
            !runs || fix.is_some(),
            message,
            help,
        );

        let message = "`batch` is only for a task with `for_each`";
        let help = "add `for_each`, or remove `batch`";
        self.require(&key!(keys, batch), task.for_each.is_some(), message, help);

        let lands = is_writer || key!(keys, save).is_some();
        let message = "a reader has nothing to put on a `branch`";
        let help = "add `owns`; or, to look at a branch, use `at`";
        self.require(&key!(keys, branch), lands, message, help);

        let name = if runs { &fix } else { &agent };
        let named_at = name.as_ref().map_or(&task.span, |name| &name.span);
        if let Some(agent) = task.agent() {
            self.check_may_write(agent, named_at, keys);
        }

        if require_ticket && is_writer && key!(keys, ticket).is_none() {
            self.found.push(
                Diagnostic::error("missing-ticket", format!("`{}` has no `ticket`", task.id))
                    .label(&task.span, "this writer")
                    .label(&self.top.field("require_ticket").key(), "asks for one")
                    .help("add `ticket` to it, or to `defaults`"),
            );
        }
    }

    pub(super) fn check_may_write(&mut self, agent: &Agent, named_at: &Span, keys: &TaskKeys) {
        if agent.readonly
            && let Some(writes) = keys.writer_key()
        {
            let message = format!("`{}` is read-only, and this task writes", agent.name);
            self.found.push(
                Diagnostic::error("readonly-writer", message)
                    .label(named_at, "a read-only agent")
                    .label(&writes.span.key(), "makes the task a writer")
                    .help("choose another agent; or, for a report, use `save` in place of `owns`"),
            );
        }
    }
}
