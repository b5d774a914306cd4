//! Making a group's tasks from its items, before a run or during one.

use std::sync::Arc;

use super::files::try_filter;
use super::items::{Item, name_items, with_span};
use super::key::WritablePaths;
use super::task::PathKey;
use super::values::{Answers, plain_path};
use super::{Files, Graph, GraphError, GroupIx, Need, NeedResults, Task, TaskIx};
use crate::model::{Digest, RepoPath};
use crate::pattern::{self, Pattern, PatternSet};
use crate::workflow::{
    Diagnostic, Diagnostics, MAX_TASKS, Span, Template, TemplateValues, too_many_tasks,
};

impl Graph {
    /// Replaces the members of a group that has a placeholder with new tasks, one for each item
    /// that `results` give it. Any other group stays as it is, and so does all on an error.
    pub fn expand(
        &mut self,
        group: GroupIx,
        results: &NeedResults,
        files: &dyn Files,
    ) -> Result<(), GraphError> {
        let Some((from, max)) = self[group].dynamic_items() else {
            return Ok(());
        };
        let items = self.with_texts(|graph| {
            let mut values = graph.group_values(group);
            values.needs = Some(graph.needs_value(group, Answers::Known(results.clone())));
            graph.renderer().list(from, &values)
        });
        let items = items.map_err(GraphError::Missing)??;
        let found = items.len();
        if found > max {
            return Err(GraphError::TooManyItems { found, max });
        }
        let others = self.tasks().count() - self[group].members.len();
        self.check_task_limit(group, others + items.len())?;
        let items = name_items(&self[group], with_span(items, from.span()))?;

        let mut grown = self.clone();
        grown.add_tasks(group, items, files)?;
        grown.compute_keys(group, &WritablePaths::default(), files)?;
        let mut found = Diagnostics::default();
        grown.check_branches(&mut found);
        if found.has_errors() {
            return Err(GraphError::Invalid(found));
        }
        grown.mark_contended(&grown[group].members.clone());
        // Another clone may give the same indices to other tasks.
        grown.overlaps = Arc::default();
        *self = grown;
        Ok(())
    }

    /// Gives every group its first members. It fails only past a limit.
    pub(super) fn add_first_tasks(
        &mut self,
        found: &mut Diagnostics,
        files: &dyn Files,
    ) -> Result<(), GraphError> {
        let mut count = 0;
        let mut groups = Vec::with_capacity(self.groups.len());
        for group in self.declared() {
            match self.with_files(files, |graph| graph.first_items(group, files))? {
                Ok(items) => {
                    count += items.len();
                    if let Err(too_many) = self.check_task_limit(group, count) {
                        found.push(too_many);
                        return Err(GraphError::Invalid(std::mem::take(found)));
                    }
                    groups.push((group, items));
                }
                Err(error) => error.add_to(found)?,
            }
        }
        for (group, items) in groups {
            self.add_tasks(group, items, files)
                .or_else(|error| error.add_to(found))?;
        }
        Ok(())
    }

    fn check_task_limit(&self, group: GroupIx, count: usize) -> Result<(), Diagnostic> {
        if count <= MAX_TASKS {
            return Ok(());
        }
        Err(too_many_tasks().label(&self[group].spec.span, format!("this brings it to {count}")))
    }

    /// The one way in which tasks are added. They have no key until [`Self::compute_keys`].
    /// After an error the group is fit only for more checking.
    fn add_tasks(
        &mut self,
        group: GroupIx,
        items: Vec<Item>,
        files: &dyn Files,
    ) -> Result<(), GraphError> {
        let ids = Arc::make_mut(&mut self.ids);
        for old in &self.groups[group.index()].members {
            let old = &self.tasks[old.index()];
            if old.item.is_some() {
                ids.remove(&old.id);
            }
        }
        let mut members = Vec::with_capacity(items.len());
        let mut outcome = Ok(());
        for Item { id, value } in items {
            let ix = TaskIx(self.tasks.len());
            let mut task = Task {
                id,
                group,
                item: value,
                owns: PatternSet::default(),
                shares: PatternSet::default(),
                inputs: None,
                key: Digest::of(""),
                checks: None,
                key_text: String::new(),
                branch: None,
                save: None,
                ticket: None,
                contended: false,
                ix,
                saves: PatternSet::default(),
            };
            if task.item.is_some() {
                Arc::make_mut(&mut self.ids).insert(task.id.clone(), Need::Task(ix));
            }
            if task.item.is_none() && self[group].dynamic_items().is_some() {
                self.group_mut(group).placeholder = Some(ix);
                outcome =
                    self.with_files(files, |graph| graph.check_fixed_patterns(group, files))?;
            } else if outcome.is_ok() {
                outcome = self.with_files(files, |graph| graph.render_paths(&mut task, files))?;
                if let Err(GraphError::Invalid(found)) = &outcome {
                    outcome = Err(with_task_id(found[0].clone(), &task).into());
                }
            }
            Arc::make_mut(&mut self.tasks).push(Arc::new(task));
            members.push(ix);
        }
        self.group_mut(group).members = members;
        outcome
    }

    /// Renders a task's `owns`, `shares`, `inputs`, `save`, `branch` and `ticket`.
    fn render_paths(&self, task: &mut Task, files: &dyn Files) -> Result<(), GraphError> {
        let group = &self[task.group];
        let spec = &group.spec;
        let values = self.task_values(task);
        let line = |template: &Template| {
            if template.uses().needs() {
                return Err(too_early_for_needs(template));
            }
            Ok(self.renderer().text(template, &values)?.trim().to_owned())
        };
        task.owns = self.render_patterns(&spec.owns, &values, files)?;
        task.shares = self.render_patterns(&spec.shares, &values, files)?;
        task.inputs = match &spec.inputs {
            Some(inputs) => Some(self.render_patterns(inputs, &values, files)?),
            None => (group.command().is_some() && !spec.is_writer()).then(PatternSet::everything),
        };
        if let Some(save) = &spec.save {
            let path = self.save_path(&line(save)?, save.span(), files)?;
            task.saves = literal(&path).into_iter().collect();
            task.save = Some(path);
        }
        task.branch = spec.branch.as_ref().map(line).transpose()?;
        if let Some(ticket) = &spec.ticket {
            task.ticket = Some(line(ticket)?).filter(|ticket| !ticket.is_empty());
            if task.ticket.is_none() && self.workflow.require_ticket && spec.is_writer() {
                return Err(Diagnostic::error("missing-ticket", "the `ticket` is empty")
                    .label(ticket.span(), "comes out as nothing")
                    .help("`require_ticket` is set, so give every writer a ticket")
                    .into());
            }
        }
        Ok(())
    }

    /// Checks the patterns that do not depend on the item, so that their errors show before a run.
    fn check_fixed_patterns(&self, group: GroupIx, files: &dyn Files) -> Result<(), GraphError> {
        let values = self.group_values(group);
        for key in [PathKey::Owns, PathKey::Shares, PathKey::Inputs] {
            for template in key.templates(&self[group].spec) {
                if template.uses().names.iter().all(|name| *name == "vars") {
                    self.render_patterns(std::slice::from_ref(template), &values, files)?;
                }
            }
        }
        Ok(())
    }

    fn save_path(
        &self,
        text: &str,
        span: &Span,
        files: &dyn Files,
    ) -> Result<RepoPath, GraphError> {
        let fault = match plain_path(text) {
            Err(fault) => fault,
            Ok(path)
                if path.as_bytes().is_empty() || text.ends_with('/') || files.is_dir(&path)? =>
            {
                "is a folder"
            }
            Ok(path) if self.protected.is_lock(&path, files)? => "is a lock file of fleet's",
            Ok(path) => return Ok(path),
        };
        let message = format!("cannot save to {text:?}, which {fault}");
        let error = Diagnostic::error("bad-path", message).label(span, "comes out as that");
        Err(error.help("name a file, from the repository's root").into())
    }

    pub(super) fn render_patterns(
        &self,
        templates: &[Template],
        values: &TemplateValues,
        files: &dyn Files,
    ) -> Result<PatternSet, GraphError> {
        if templates.is_empty() {
            return Ok(PatternSet::default());
        }
        let mut patterns = Vec::with_capacity(templates.len());
        for template in templates {
            for text in self.renderer().patterns(template, values)? {
                let pattern = Pattern::parse(&text).map_err(|error| {
                    let shown: String = text.chars().take(200).collect();
                    Diagnostic::error("bad-pattern", error.to_string())
                        .label(template.span(), format!("comes out as `{shown}`"))
                        .help(error.help())
                })?;
                let folders = try_filter(pattern.literals(), |path| files.is_dir(path))?;
                patterns.push(pattern.with_folders(|path| folders.contains(path)));
            }
        }
        Ok(patterns.into_iter().collect())
    }

    /// Where the pattern at `place` under `key` is written. Only diagnostics need it, so it is not stored.
    pub(super) fn pattern_span(&self, task: TaskIx, key: PathKey, place: usize) -> &Span {
        let values = self.task_values(&self[task]);
        let mut reached = 0;
        let holds_it = |template: &&Template| {
            let texts = self.renderer().patterns(template, &values);
            reached += texts.map_or(1, |texts| texts.len());
            place < reached
        };
        let spec = self.spec(task);
        let template = key.templates(spec).iter().find(holds_it);
        template.map_or(&spec.span, Template::span)
    }
}

/// The pattern for just this path, unless the path is too long for one.
pub fn literal(path: &RepoPath) -> Option<Pattern> {
    Pattern::parse(&pattern::escape(&path.to_string())).ok()
}

/// Adds the id of the group's member to an error's message.
pub fn with_task_id(mut error: Diagnostic, task: &Task) -> Diagnostic {
    if task.item.is_some() {
        error.message = format!("{}, in `{}`", error.message, task.id);
    }
    error
}

fn too_early_for_needs(template: &Template) -> Diagnostic {
    let message =
        "a task's `branch` and `ticket` are settled before it runs, so they cannot use `needs`";
    Diagnostic::error("undefined", message)
        .label(template.span(), "uses `needs`")
        .help("to take one from a result, use `for_each: { from: .. }` and `item`")
}
