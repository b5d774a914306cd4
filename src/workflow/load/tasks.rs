//! `tasks` and `defaults`.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::Loader;
use super::agents::DEFAULT_AGENT;
use super::keys::{TaskKeys, key};
use super::settings::{is_letter, slug};
use crate::model::TaskId;
use crate::workflow::file::{File, Review, Task};
use crate::workflow::forms::{List, Text, TextOr};
use crate::workflow::template::{Mode, VisibleNames};
use crate::workflow::{
    Agent, Diagnostic, Executor, Expression, Program, Protocol, ReviewSpec, Span, Spanned,
    TaskSpec, Template,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_hours(1);
const DEFAULT_STALL: Duration = Duration::from_mins(10);
const DEFAULT_ROUNDS: u32 = 3;
const FINAL_REVIEW: &str = "review";

/// A key's value and its place, if the task has the key.
type Key<'a, T> = Option<(&'a T, Span)>;

impl Loader<'_> {
    pub(super) fn tasks(
        &mut self,
        file: &File,
        is_incomplete: impl Fn(&str) -> bool,
    ) -> Vec<Arc<TaskSpec>> {
        let (all, defaults_span, none) = (
            self.top.field("tasks"),
            self.top.field("defaults"),
            Task::default(),
        );
        let defaults = file.defaults.as_ref().map_or(&none, |keys| &keys.0);
        if file.tasks.as_ref().is_none_or(|tasks| tasks.is_empty()) && !self.found.has_errors() {
            let empty = Diagnostic::warning("no-tasks", "this workflow has no tasks")
                .label(&all.key(), "here");
            self.found
                .push(empty.help("under `tasks`, add an id with a `goal` or a `run` below it"));
        }
        let mut tasks = Vec::new();
        for (id, own) in file.tasks.iter().flatten() {
            let (own, own_span) = (own.as_ref().map_or(&none, |keys| &keys.0), all.entry(id));
            let agent = own
                .agent
                .as_ref()
                .map(|name| self.text(name, &own_span.field("agent")));
            let is_readonly = agent
                .and_then(|name| self.agents.get(&*name))
                .is_some_and(|agent| agent.readonly);
            let keys = TaskKeys {
                own,
                own_span: &own_span,
                defaults,
                defaults_span: &defaults_span,
                is_readonly,
            };
            let task = self.task(id, &keys);
            // A task that lost an invalid key would get false errors about missing keys.
            if !is_incomplete(id) {
                self.check_task(&task, &keys, file.require_ticket == Some(true));
            }
            if self.check_id(id, &task.span) {
                tasks.push(Arc::new(task));
            }
        }
        tasks
    }

    fn check_id(&mut self, id: &str, span: &Span) -> bool {
        let is_valid = id.chars().all(|c| is_letter(c) || matches!(c, '-' | '_'))
            && !id.is_empty()
            && !id.starts_with('-');
        if !is_valid {
            let error = Diagnostic::error("bad-name", format!("`{id}` cannot be a task's id"))
                .label(span, "here");
            self.found.push(error.help(format!(
                "use letters, digits, `-` and `_`, as in `{}`",
                slug(id)
            )));
        }
        is_valid
    }

    fn task(&mut self, id: &str, keys: &TaskKeys) -> TaskSpec {
        let vars = keys.vars().map_or_else(
            || self.vars.clone(),
            |(own, span)| self.vars_with(own, &span),
        );
        let (item, batch) = (
            key!(keys, for_each).is_some(),
            key!(keys, batch).map(|(size, _)| *size),
        );
        let visible = VisibleNames {
            vars: &vars,
            task: true,
            needs: true,
            item,
            items: batch.is_some(),
        };
        let in_patterns = VisibleNames {
            needs: false,
            ..visible
        };
        let executor = self.executor(keys, visible);
        let runs = key!(keys, run).is_some();
        let flag = |key: Key<bool>| key.map(|(value, _)| *value);
        TaskSpec {
            id: TaskId::new(id),
            span: keys.own_span.key(),
            description: key!(keys, description)
                .map(|(text, span)| self.text(text, &span).into_owned()),
            model: key!(keys, model).and_then(|(text, span)| self.setting(Some(text), &span)),
            goal: self.one(key!(keys, goal), Mode::Text, visible),
            brief: self.brief(keys, visible).filter(|_| !runs),
            done_when: self.each(key!(keys, done_when), Mode::Text, visible),
            do_not_touch: self.each(key!(keys, do_not_touch), Mode::Text, visible),
            owns: self.each(key!(keys, owns), Mode::Pattern, in_patterns),
            shares: self.each(key!(keys, shares), Mode::Pattern, in_patterns),
            inputs: key!(keys, inputs)
                .map(|list| self.each(Some(list), Mode::Pattern, in_patterns)),
            needs: self.needs(id, keys),
            verify: self.each(key!(keys, verify), Mode::Command, visible),
            output: key!(keys, output).and_then(|(schema, span)| self.output(schema, &span)),
            save: self.one(key!(keys, save), Mode::Text, in_patterns),
            review: key!(keys, review)
                .and_then(|(review, span)| self.review(review, &span, keys, visible)),
            approve: flag(key!(keys, approve)).unwrap_or(false),
            for_each: key!(keys, for_each).map(|(items, span)| self.for_each(items, span, visible)),
            batch: batch.filter(|_| item),
            when: key!(keys, when).and_then(|(text, span)| self.expression(text, span, visible)),
            optional: flag(key!(keys, optional)).unwrap_or(false),
            allow_empty: flag(key!(keys, allow_empty)).unwrap_or(runs),
            always: flag(key!(keys, always)).unwrap_or(false),
            retries: key!(keys, retries).map_or(u32::from(!runs), |(count, _)| *count),
            timeout: key!(keys, timeout)
                .and_then(|(text, span)| self.duration(text, &span))
                .unwrap_or(DEFAULT_TIMEOUT),
            stall: self.stall(key!(keys, stall), &executor),
            locks: key!(keys, locks)
                .map(|(list, span)| self.texts(Some(list), &span))
                .unwrap_or_default(),
            branch: self.one(key!(keys, branch), Mode::Text, visible),
            at: self.one(key!(keys, at), Mode::Text, visible),
            isolation: key!(keys, isolation)
                .map(|(isolation, _)| *isolation)
                .unwrap_or_default(),
            dir: self.one(key!(keys, dir), Mode::Text, visible),
            env: key!(keys, env).map_or_else(Default::default, |(env, span)| {
                let entries = env.iter().filter_map(|(name, text)| {
                    let span =
                        Some(span.entry(name)).filter(|span| self.check_env_name(name, span))?;
                    Some((
                        name.clone(),
                        self.template(text, span, Mode::Text, visible)?,
                    ))
                });
                entries.collect()
            }),
            ticket: self.one(key!(keys, ticket), Mode::Text, visible),
            executor,
            vars: vars.clone(),
        }
    }

    fn one(&mut self, key: Key<Text>, mode: Mode, visible: VisibleNames) -> Option<Template> {
        key.and_then(|(text, span)| self.template(text, span, mode, visible))
    }

    pub(super) fn each(
        &mut self,
        key: Key<List<Text>>,
        mode: Mode,
        visible: VisibleNames,
    ) -> Vec<Template> {
        let entries = key.iter().flat_map(|(list, span)| list.at(span));
        entries
            .filter_map(|(text, span)| self.template(text, span, mode, visible))
            .collect()
    }

    pub(super) fn expression(
        &mut self,
        text: &Text,
        span: Span,
        visible: VisibleNames,
    ) -> Option<Expression> {
        let compiled = self
            .compiler
            .expression(&self.text(text, &span), span, visible);
        self.accept(compiled, Expression::uses)
    }

    fn executor(&mut self, keys: &TaskKeys, visible: VisibleNames) -> Executor {
        let [agent, fix] = [key!(keys, agent), key!(keys, fix)]
            .map(|key| key.and_then(|(name, span)| self.agent(name, &span)));
        match key!(keys, run) {
            // An invalid command becomes an empty one, so that later checks still see a `run` task.
            Some((text, span)) => {
                let run = self.template(text, span.clone(), Mode::Command, visible);
                Executor::Command {
                    run: run.unwrap_or_else(|| Template::plain("".into(), span)),
                    fix,
                }
            }
            None => Executor::Agent(agent.unwrap_or_else(|| self.agents[DEFAULT_AGENT].clone())),
        }
    }

    fn brief(&mut self, keys: &TaskKeys, visible: VisibleNames) -> Option<Template> {
        let named = key!(keys, template).and_then(|(name, span)| {
            let compiled = self.compiler.named(&self.text(name, &span), span, visible);
            self.accept(compiled, Template::uses)
        });
        if let Some(blank) = named.as_ref().filter(|it| it.source().trim().is_empty()) {
            let error = Diagnostic::error("template", "this template is empty");
            let error = error.label(blank.span(), "the agent would get no brief");
            self.found
                .push(error.help("write the brief in it, or remove the key"));
        }
        self.one(key!(keys, brief), Mode::Text, visible).or(named)
    }

    fn needs(&self, id: &str, keys: &TaskKeys) -> Vec<Spanned<String>> {
        let Some((list, span)) = key!(keys, needs) else {
            return Vec::new();
        };
        let needs = list.at(&span).map(|(text, span)| Spanned {
            value: self.text(text, &span).into_owned(),
            span,
        });
        let needs: Vec<_> = needs.collect();
        // A default `needs` skips the tasks that it names, which would otherwise form a cycle.
        let is_awaited = keys.own.needs.is_none() && needs.iter().any(|need| need.value == id);
        if is_awaited { Vec::new() } else { needs }
    }

    fn stall(&mut self, key: Key<Text>, executor: &Executor) -> Option<Duration> {
        match (key, executor) {
            (Some((text, span)), _) if matches!(&*self.text(text, &span), "none" | "false") => None,
            (Some((text, span)), _) => self.duration(text, &span),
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
    fn short_review(&mut self, text: &Text, span: &Span) -> Option<Arc<Agent>> {
        match text {
            Text::Typed(flag) if flag.is_boolean() => {
                (**flag == true).then(|| self.reviewer(None, span))
            }
            name => Some(self.reviewer(Some(name), span)),
        }
    }

    fn review(
        &mut self,
        review: &TextOr<Review>,
        span: &Span,
        task: &TaskKeys,
        visible: VisibleNames,
    ) -> Option<ReviewSpec> {
        let (agent, keys) = match review {
            TextOr::Text(text) => (self.short_review(text, span)?, &Review::default()),
            TextOr::Keys(keys) => (
                self.reviewer(keys.agent.as_ref(), &span.field("agent")),
                &**keys,
            ),
        };
        let reassign = keys
            .reassign
            .as_ref()
            .and_then(|name| self.agent(name, &span.field("reassign")));
        if let Some(agent) = &reassign {
            self.check_may_write(agent, &span.field("reassign"), task);
        }
        Some(ReviewSpec {
            agent,
            brief: self.one(
                keys.brief.as_ref().map(|text| (text, span.field("brief"))),
                Mode::Text,
                visible,
            ),
            rounds: keys.rounds.map_or(DEFAULT_ROUNDS, NonZeroU32::get),
            reassign,
        })
    }

    pub(super) fn final_review(&mut self, file: &File) -> Option<Arc<TaskSpec>> {
        let span = self.top.field("review");
        let (agent, brief) = match file.review.as_ref()? {
            TextOr::Text(text) => (self.short_review(text, &span)?, None),
            TextOr::Keys(keys) => (
                self.reviewer(keys.agent.as_ref(), &span.field("agent")),
                keys.brief.as_ref(),
            ),
        };
        if file
            .tasks
            .as_ref()
            .is_some_and(|tasks| tasks.contains_key(FINAL_REVIEW))
        {
            let task = self.top.field("tasks").entry(FINAL_REVIEW);
            self.conflict(
                "the top-level `review` adds a task with the id `review`",
                [&task, &span],
                "rename this task",
            );
            return None;
        }
        let none = Task::default();
        let keys = TaskKeys {
            own: &none,
            own_span: &span,
            defaults: &none,
            defaults_span: &span,
            is_readonly: true,
        };
        let mut task = self.task(FINAL_REVIEW, &keys);
        let visible = VisibleNames {
            task: true,
            needs: true,
            ..VisibleNames::only_vars(&task.vars)
        };
        task.brief = self.one(
            brief.map(|text| (text, span.field("brief"))),
            Mode::Text,
            visible,
        );
        task.executor = Executor::Agent(agent);
        task.stall = self.stall(None, &task.executor);
        task.needs = vec![Spanned {
            value: "*".to_owned(),
            span: span.key(),
        }];
        Some(Arc::new(task))
    }
}
