//! How the answers of a task's needs reach it.

use std::sync::Arc;

use super::results::Part;
use super::values::{NEED_FIELDS, plain_path};
use super::{Graph, GroupIx, MissingTexts, Need, NeedResults, TaskIx};
use crate::model::{Digest, Hasher};
use crate::workflow::{FileReader, Template};

/// How many summaries are added to the brief of a lone task, and to that of each item of a group.
const MAX_FOR_TASK: usize = 200;
const MAX_FOR_ITEM: usize = 20;

/// The tasks whose summaries are added to a brief.
pub struct Summaries {
    pub shown: Vec<TaskIx>,
    pub left_out: usize,
}

impl Graph {
    /// Whether anything that `need` answers can reach this group's brief, commands, `when` or items.
    pub fn reads_answer(&self, group: GroupIx, need: Need) -> bool {
        let summarised = &self[group].summarised;
        let position = |need| summarised.binary_search_by_key(&self.id(need), |&it| self.id(it));
        position(need).is_ok()
            || position(Need::Group(self.group_of(need))).is_ok()
            || self.refers_to(group, need)
    }

    /// Whether one of this group's own templates or expressions uses `need`.
    pub fn refers_to(&self, group: GroupIx, need: Need) -> bool {
        let (group, id) = (&self[group], self[self.group_of(need)].id.as_str());
        let names_it = |named: &String| named.split(':').next() == Some(id);
        let mut paths = group.uses().flat_map(|uses| &uses.paths);
        paths.any(|(path, _)| path[0] == "needs" && path.get(1).is_none_or(names_it))
    }

    /// The digest of the part of its needs' answers that reaches its brief or command, if any does.
    pub fn consumed(
        &self,
        task: TaskIx,
        results: &NeedResults,
    ) -> Result<Option<Digest>, MissingTexts> {
        self.with_texts(|graph| graph.digest_of_answers(task, results))
    }

    fn digest_of_answers(&self, task: TaskIx, results: &NeedResults) -> Option<Digest> {
        let group = self.group(task);
        let mut templates = group.key_templates();
        templates.retain(|(_, template, _)| template.uses().needs());
        // A command's summaries go only to the agent that fixes it, so they do not make it stale.
        let mut summarised = if group.command().is_none() {
            self.summaries(&[task]).shown
        } else {
            Vec::new()
        };
        if templates.is_empty() && summarised.is_empty() {
            return None;
        }
        let mut hasher = Hasher::default();
        let mut values = self.run_values(task, results);
        // Its inputs have their own digest, and the run may change them.
        let inputs = self[task].inputs.clone().unwrap_or_default();
        values.file = values.file.take().map(|read| -> FileReader {
            Arc::new(move |path| match plain_path(path) {
                Ok(path) if inputs.matches(&path) => Err(String::new()),
                _ => read(path),
            })
        });
        for (_, template, mode) in templates {
            match self.render_one(template, mode, &values) {
                Ok(text) => hasher.field(text.replace("\r\n", "\n")),
                Err(_) => hasher.digest(Some(self.readable_answers(task, template, results))),
            };
        }
        summarised.sort_unstable_by_key(|&need| &self[need].id);
        for id in summarised.into_iter().map(|need| &self[need].id) {
            let summary = results
                .done(id)
                .map_or("", |entry| entry.outcome.answer.summary.trim());
            hasher.field(id.as_str()).field(summary);
        }
        Some(hasher.finish())
    }

    /// The digest of all that a template could read of its needs, for when it cannot be rendered.
    fn readable_answers(&self, task: TaskIx, template: &Template, results: &NeedResults) -> Digest {
        let needs = self.group(task).needs.iter();
        let needs = needs.flat_map(|&need| self.members(need));
        let mut ids: Vec<_> = needs.map(|&need| &self[need].id).collect();
        ids.sort_unstable();
        let mut hasher = Hasher::default();
        for id in ids {
            let reaches = |field: &&&str| match id.item() {
                Some(_) => true,
                None => template.uses().reaches(&["needs", id.as_str(), field]),
            };
            for field in NEED_FIELDS.iter().filter(reaches) {
                hasher.field(match Part::named(field) {
                    Some(part) => results
                        .value(id, part, &self.texts)
                        .unwrap_or_default()
                        .to_string(),
                    None => results.state(id).to_string(),
                });
            }
        }
        hasher.finish()
    }

    /// The agent tasks that a group needs and whose answers its own text does not use, by id.
    pub(super) fn summarised_needs(&self, ix: GroupIx) -> Vec<Need> {
        let group = &self[ix];
        if group.spec.agent().is_none() {
            return Vec::new();
        }
        let items = group.dynamic_items().map(|(from, _)| from.uses());
        let uses = group.prose().map(Template::uses).chain(items);
        let uses: Vec<_> = uses.filter(|uses| uses.needs()).collect();
        let is_unused = |&need: &Need| {
            let needed = &self[self.group_of(need)];
            let ids = [needed.id.as_str(), self.id(need).as_str()];
            let is_read = |id, field| uses.iter().any(|uses| uses.reaches(&["needs", id, field]));
            let is_used = |id| is_read(id, "summary") || is_read(id, "output");
            needed.command().is_none() && !ids.into_iter().any(is_used)
        };
        let mut needs: Vec<_> = group.needs.iter().copied().filter(is_unused).collect();
        needs.sort_unstable_by_key(|&need| self.id(need));
        needs
    }

    /// Whose summaries go in the brief of this task or batch: first those for the same items.
    pub(super) fn summaries(&self, tasks: &[TaskIx]) -> Summaries {
        let group = self.group(tasks[0]);
        let mut shown = Vec::new();
        for item in self.item_names(tasks) {
            let needs = group.summarised.iter();
            shown.extend(needs.filter_map(|&need| self.member_for(need, item)));
        }
        let most = if group.spec.for_each.is_some() {
            MAX_FOR_ITEM
        } else {
            MAX_FOR_TASK
        };
        // Lone tasks come before groups, so that one large group cannot crowd them out.
        let size = |need: &Need| self.members(*need).len();
        let lone = group.summarised.iter().filter(|need| size(need) == 1);
        let rest = group.summarised.iter().filter(|need| size(need) != 1);
        let others = lone.chain(rest).flat_map(|&need| self.members(need));
        let others = others.filter(|task| !shown.contains(task));
        let others: Vec<_> = others.take(most.saturating_sub(shown.len())).collect();
        shown.extend(others);
        let left_out = group.summarised.iter().map(size).sum::<usize>() - shown.len();
        Summaries { shown, left_out }
    }

    /// The task of `need` that works on `item`.
    fn member_for(&self, need: Need, item: &str) -> Option<TaskIx> {
        match need {
            Need::Task(task) => (self[task].id.item() == Some(item)).then_some(task),
            Need::Group(of) if self[of].spec.for_each.is_none() => None,
            Need::Group(of) => self.task_named(&self[of].id.with_item(item)),
        }
    }

    /// The items of those of `tasks` that have one.
    pub(super) fn item_names(&self, tasks: &[TaskIx]) -> impl Iterator<Item = &str> {
        tasks.iter().filter_map(|&task| self[task].id.item())
    }
}
