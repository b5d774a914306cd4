//! Which of a task's keys go together.

use super::Loader;
use super::keys::{TaskKeys, key};
use crate::workflow::{Agent, Diagnostic, Isolation, Span, TaskSpec};

/// The place of a key, if the task has it.
macro_rules! span_of {
    ($keys:expr, $name:ident) => {
        key!($keys, $name).map(|(_, span)| span)
    };
}

impl Loader<'_> {
    pub(super) fn check_task(&mut self, task: &TaskSpec, keys: &TaskKeys, require_ticket: bool) {
        let (run, writer_key, at) = (span_of!(keys, run), keys.writer_key(), span_of!(keys, at));
        let (brief, template, fix) = (
            span_of!(keys, brief),
            span_of!(keys, template),
            span_of!(keys, fix),
        );
        let shared = span_of!(keys, isolation).filter(|_| task.isolation == Isolation::Shared);
        let one_executor = "remove one; to call an agent when the command fails, name it in `fix`";
        let conflicts = [
            (
                &brief,
                &run,
                "a task is done by an agent or by `run`, not both",
                one_executor,
            ),
            (
                &template,
                &run,
                "a task is done by an agent or by `run`, not both",
                one_executor,
            ),
            (
                &span_of!(keys, agent),
                &run,
                "a task is done by an agent or by `run`, not both",
                one_executor,
            ),
            (
                &template,
                &brief,
                "a task has either `brief` or `template`",
                "remove one; a brief can `{% include %}` a template",
            ),
            (
                &shared,
                &writer_key,
                "a writer cannot run in your checkout",
                "remove `isolation`",
            ),
            (
                &at,
                &writer_key,
                "only a reader can look `at` another revision",
                "remove `at`; the top-level `base` says where writers start",
            ),
            (
                &at,
                &shared,
                "a shared task sees your checkout as it is",
                "remove `at` or `isolation`",
            ),
        ];
        for (one, other, message, help) in conflicts {
            if let (Some(one), Some(other)) = (one, other) {
                self.conflict(message, [one, other], help);
            }
        }

        let lands = writer_key.is_some() || key!(keys, save).is_some();
        let has_work =
            run.is_some() || brief.is_some() || template.is_some() || key!(keys, goal).is_some();
        let own_model = span_of!(keys, model).filter(|_| keys.own.model.is_some());
        let missing_key = [
            (
                &Some(keys.own_span.clone()),
                has_work,
                "this task has nothing to do",
                "give it a `goal`, `brief` or `template` for an agent, or a command in `run`",
            ),
            (
                &fix,
                run.is_some(),
                "`fix` is only for a task with `run`",
                "add `run`, or name the agent in `agent`",
            ),
            (
                &fix,
                run.is_none() || writer_key.is_some(),
                "this task owns no files, so its fixer could change none",
                "add `owns`, with the files that the fixer may change",
            ),
            (
                &own_model,
                run.is_none() || fix.is_some(),
                "a `run` task has no agent to use this `model`",
                "add `fix`, or remove `model`",
            ),
            (
                &span_of!(keys, batch),
                task.for_each.is_some(),
                "`batch` is only for a task with `for_each`",
                "add `for_each`, or remove `batch`",
            ),
            (
                &span_of!(keys, branch),
                lands,
                "a reader has nothing to put on a `branch`",
                "add `owns`; or, to look at a branch, use `at`",
            ),
        ];
        for (key, is_met, message, help) in missing_key {
            if let (Some(key), false) = (key, is_met) {
                self.missing_key(message, key, help);
            }
        }

        if let Some(agent) = task.agent() {
            let named = if run.is_some() {
                fix
            } else {
                span_of!(keys, agent)
            };
            self.check_may_write(agent, named.as_ref().unwrap_or(&task.span), keys);
        }
        if require_ticket && writer_key.is_some() && key!(keys, ticket).is_none() {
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
            && let Some(writer_key) = keys.writer_key()
        {
            self.found.push(
                Diagnostic::error(
                    "readonly-writer",
                    format!("`{}` is read-only, and this task writes", agent.name),
                )
                .label(named_at, "a read-only agent")
                .label(&writer_key.key(), "makes the task a writer")
                .help("choose another agent; or, for a report, use `save` in place of `owns`"),
            );
        }
    }
}
