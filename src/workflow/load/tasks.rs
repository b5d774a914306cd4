//! `tasks` and `defaults`.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::Loader;
use super::agents::DEFAULT_AGENT;
use super::keys::{Key, Node, TaskKeys, copied, entries, key};
use super::settings::{is_letter, name_help};
use crate::model::TaskId;
use crate::workflow::file::{File, Review, Task};
use crate::workflow::forms::{Text, TextOr};
use crate::workflow::template::{KeyRules, Mode};
use crate::workflow::{
    Agent, Diagnostic, Executor, Program, Protocol, ReviewSpec, Spanned, TaskSpec, Template,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_hours(1);
const DEFAULT_STALL: Duration = Duration::from_mins(10);
const DEFAULT_ROUNDS: u32 = 3;
const FINAL_REVIEW: &str = "review";

impl Loader<'_> {
    /// `incomplete` holds the ids of the tasks that lost an invalid key.
    pub(super) fn tasks(
        &mut self,
        file: &File,
        incomplete: &HashSet<String>,
    ) -> Vec<Arc<TaskSpec>> {
        let (span, empty) = (self.top.field("tasks"), Task::default());
        let defaults = key!(self.top.with(file), defaults).map(|keys| keys.span.with(&keys.0));
        if file.tasks.as_ref().is_none_or(|tasks| tasks.is_empty()) && !self.found.has_errors() {
            let warning = Diagnostic::warning("no-tasks", "this workflow has no tasks");
            let help = "under `tasks`, add an id with a `goal` or a `run` below it";
            self.found
                .push(warning.label(&span.key(), "here").help(help));
        }
        let mut tasks = Vec::new();
        for (id, own) in file.tasks.iter().flatten() {
            let own = own.as_ref().map_or(&empty, |keys| &keys.0);
            let own = span.entry(id).with(own);
            let agent = key!(own, agent).and_then(|name| self.agents.get(&*self.text(&name)));
            let keys = TaskKeys {
                own,
                defaults: defaults.clone(),
                is_readonly: agent.is_some_and(|agent| agent.readonly),
            };
            let task = self.task(id, &keys);
            // An incomplete task would get false errors about missing keys.
            if !incomplete.contains(id) {
                self.check_task(&task, &keys, file.require_ticket == Some(true));
            }
            if is_task_id(id) {
                tasks.push(Arc::new(task));
            } else {
                let error = Diagnostic::error("bad-name", format!("`{id}` cannot be a task's id"));
                self.found
                    .push(error.label(&task.span, "here").help(name_help(id)));
            }
        }
        tasks
    }

    fn task(&mut self, id: &str, keys: &TaskKeys) -> TaskSpec {
        let vars = self.vars_with(key!(keys, vars));
        let (is_group, batch) = (key!(keys, for_each).is_some(), copied(key!(keys, batch)));
        let text = KeyRules {
            item: is_group,
            items: batch.is_some(),
            ..KeyRules::for_task(&vars)
        };
        // The paths that a task owns must be known before anything runs.
        let path = KeyRules {
            needs: false,
            ..text
        };
        let (command, pattern) = (text.in_mode(Mode::Command), path.in_mode(Mode::Pattern));
        let executor = self.executor(keys, command);
        let runs = key!(keys, run).is_some();
        TaskSpec {
            id: TaskId::new(id),
            span: keys.own.span.key(),
            description: key!(keys, description).map(|node| self.text(&node).into()),
            model: self.setting(key!(keys, model)),
            goal: self.template(key!(keys, goal), text),
            brief: self.brief(keys, text).filter(|_| !runs),
            done_when: self.templates(key!(keys, done_when), text),
            do_not_touch: self.templates(key!(keys, do_not_touch), text),
            owns: self.templates(key!(keys, owns), pattern),
            shares: self.templates(key!(keys, shares), pattern),
            inputs: key!(keys, inputs).map(|list| self.templates(Some(list), pattern)),
            needs: self.needs(id, keys),
            verify: self.templates(key!(keys, verify), command),
            output: self.output(key!(keys, output)),
            save: self.template(key!(keys, save), path),
            review: self.review(keys, text),
            approve: copied(key!(keys, approve)).unwrap_or(false),
            for_each: key!(keys, for_each).map(|items| self.for_each(items, &vars)),
            batch: batch.filter(|_| is_group),
            when: self.expression(key!(keys, when), text),
            optional: copied(key!(keys, optional)).unwrap_or(false),
            allow_empty: copied(key!(keys, allow_empty)).unwrap_or(runs),
            always: copied(key!(keys, always)).unwrap_or(false),
            retries: copied(key!(keys, retries)).unwrap_or(u32::from(!runs)),
            timeout: self
                .duration(key!(keys, timeout))
                .unwrap_or(DEFAULT_TIMEOUT),
            stall: self.stall(key!(keys, stall), &executor),
            locks: self.texts(key!(keys, locks)),
            branch: self.template(key!(keys, branch), text),
            at: self.template(key!(keys, at), text),
            isolation: copied(key!(keys, isolation)).unwrap_or_default(),
            dir: self.template(key!(keys, dir), text),
            env: self.env(key!(keys, env), |this, key| this.template(key, text)),
            ticket: self.template(key!(keys, ticket), text),
            executor,
            vars: vars.clone(),
        }
    }

    fn executor(&mut self, keys: &TaskKeys, rules: KeyRules) -> Executor {
        let (agent, fix) = (self.agent(key!(keys, agent)), self.agent(key!(keys, fix)));
        let Some(node) = key!(keys, run) else {
            return Executor::Agent(agent.unwrap_or_else(|| self.agents[DEFAULT_AGENT].clone()));
        };
        // An invalid command becomes an empty one, so that later checks still see a `run` task.
        let run = self.template(Some(node.clone()), rules);
        let run = run.unwrap_or_else(|| Template::plain("".into(), node.span));
        Executor::Command { run, fix }
    }

    fn brief(&mut self, keys: &TaskKeys, rules: KeyRules) -> Option<Template> {
        let named = key!(keys, template).and_then(|name| {
            let compiled = self.compiler.named(&self.text(&name), name.span, rules);
            self.accept(compiled)
        });
        if let Some(blank) = named.as_ref().filter(|it| it.source().trim().is_empty()) {
            let error = Diagnostic::error("template", "this template is empty")
                .label(blank.span(), "the agent would get no brief")
                .help("write the brief in it, or remove the key");
            self.found.push(error);
        }
        self.template(key!(keys, brief), rules).or(named)
    }

    fn needs(&self, id: &str, keys: &TaskKeys) -> Vec<Spanned<String>> {
        let needs: Vec<Spanned<String>> = entries(key!(keys, needs))
            .map(|need| need.span.with(self.text(&need).into()))
            .collect();
        // A default `needs` skips the tasks that it names, which would otherwise form a cycle.
        let is_awaited = keys.own.needs.is_none() && needs.iter().any(|need| need.value == id);
        if is_awaited { Vec::new() } else { needs }
    }

    fn stall(&mut self, key: Key<Text>, executor: &Executor) -> Option<Duration> {
        match (&key, executor) {
            (Some(node), _) if matches!(&*self.text(node), "none" | "false") => None,
            (Some(_), _) => self.duration(key),
            (None, Executor::Agent(agent)) => match agent.program {
                Program::Command {
                    protocol: Protocol::Text,
                    ..
                } => None,
                _ => Some(DEFAULT_STALL),
            },
            (None, Executor::Command { .. }) => None,
        }
    }

    /// The reviewer that `review: true` or `review: name` asks for.
    fn short_review(&mut self, node: Node<Text>) -> Option<Arc<Agent>> {
        match node.value {
            Text::Typed(flag) if flag.is_boolean() => (**flag == true).then(|| self.reviewer(None)),
            _ => Some(self.reviewer(Some(node))),
        }
    }

    fn review(&mut self, task: &TaskKeys, rules: KeyRules) -> Option<ReviewSpec> {
        let Spanned { value, span } = key!(task, review)?;
        let (agent, keys) = match value {
            TextOr::Text(text) => (self.short_review(span.with(text))?, &Review::default()),
            TextOr::Keys(keys) => (self.reviewer(key!(span.with(keys), agent)), &**keys),
        };
        let keys = span.with(keys);
        let reassign = self.agent(key!(keys, reassign));
        if let Some(agent) = &reassign {
            self.check_may_write(agent, &span.field("reassign"), task);
        }
        Some(ReviewSpec {
            agent,
            brief: self.template(key!(keys, brief), rules),
            rounds: keys.rounds.map_or(DEFAULT_ROUNDS, NonZeroU32::get),
            reassign,
        })
    }

    pub(super) fn final_review(&mut self, file: &Node<File>) -> Option<Arc<TaskSpec>> {
        let Spanned { value, span } = key!(file, review)?;
        let (agent, brief) = match value {
            TextOr::Text(text) => (self.short_review(span.with(text))?, None),
            TextOr::Keys(keys) => {
                let keys = span.with(keys);
                (self.reviewer(key!(keys, agent)), key!(keys, brief))
            }
        };
        let taken =
            key!(file, tasks).and_then(|all| all.key(FINAL_REVIEW, |all| all.get(FINAL_REVIEW)));
        if taken.is_some() {
            let message = "the top-level `review` adds a task with the id `review`";
            self.exclusive(&taken, &key!(file, review), message, "rename this task");
            return None;
        }
        let empty = Task::default();
        let keys = TaskKeys {
            own: span.with(&empty),
            defaults: None,
            is_readonly: true,
        };
        let mut task = self.task(FINAL_REVIEW, &keys);
        task.brief = self.template(brief, KeyRules::for_task(&task.vars));
        task.executor = Executor::Agent(agent);
        task.stall = self.stall(None, &task.executor);
        task.needs = vec![span.key().with("*".to_owned())];
        Some(Arc::new(task))
    }
}

fn is_task_id(id: &str) -> bool {
    id.starts_with(|c| c != '-') && id.chars().all(|c| is_letter(c) || matches!(c, '-' | '_'))
}
