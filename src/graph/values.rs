//! What templates see. `needs` is looked up as it is read, so a large group costs only what is used.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::results::Part;
use super::texts::{TextSource, Texts};
use super::{Graph, GroupIx, Need, NeedResults, Task, TaskIx, placeholder};
use crate::model::{RepoPath, StateKind, TaskId};
use crate::workflow::{OutputSchema, TemplateValues, Uses, Value, to_value};

pub const TASK_FIELDS: &[&str] = &["id", "changed"];
pub const NEED_FIELDS: &[&str] = &["state", "summary", "output", "files", "diff"];
const MEMBER_FIELDS: &[&str] = &["item", "state", "summary", "output", "files", "diff"];

/// What a trial rendering came across.
#[derive(Debug, Default)]
pub struct TrialLog {
    files: Mutex<BTreeMap<RepoPath, Arc<str>>>,
    /// It read a placeholder, so a failure may not happen with the real value.
    guessed: AtomicBool,
    /// It asked a need for a field that none has.
    misspelt: AtomicBool,
}

impl TrialLog {
    /// The files read since the last call.
    pub fn take_files(&self) -> BTreeMap<RepoPath, Arc<str>> {
        std::mem::take(&mut self.files.lock())
    }

    /// Whether a failure since the last call would happen whatever the needs answer.
    pub fn take_certainty(&self) -> bool {
        let guessed = self.guessed.swap(false, Ordering::Relaxed);
        self.misspelt.swap(false, Ordering::Relaxed) || !guessed
    }
}

impl Graph {
    /// What is known before a group has items.
    pub(super) fn group_values(&self, group: GroupIx) -> TemplateValues {
        let texts = self.texts.clone();
        TemplateValues {
            vars: Some(self[group].vars.clone()),
            task: Some(task_value(&self[group].id, &[])),
            file: Some(Arc::new(move |path| Ok(read(&texts, path)?.1.to_string()))),
            ..TemplateValues::default()
        }
    }

    /// What is known before a task's needs have run, as if it were alone in its batch.
    pub(super) fn task_values(&self, task: &Task) -> TemplateValues {
        let mut values = self.group_values(task.group);
        if self[task.group].spec.for_each.is_some() {
            let awaited = || placeholder::awaited("item".into(), &Json::Null);
            let item = task.item.as_ref().map_or_else(awaited, to_value);
            values.items = Some([item.clone()].into_iter().collect());
            values.item = Some(item);
            values.task = Some(task_value(&task.id, &[]));
        }
        values
    }

    /// [`Self::task_values`], with placeholders for what the needs will answer.
    pub(super) fn trial_values(&self, task: TaskIx, log: &Arc<TrialLog>) -> TemplateValues {
        let (texts, file_log) = (self.texts.clone(), Arc::clone(log));
        let file = move |path: &str| {
            let (path, text) = read(&texts, path)?;
            file_log.files.lock().insert(path, Arc::clone(&text));
            Ok(text.to_string())
        };
        let answers = Answers::Awaited(Arc::clone(log));
        TemplateValues {
            needs: Some(self.needs_value(self[task].group, answers)),
            file: Some(Arc::new(file)),
            ..self.task_values(&self[task])
        }
    }

    pub(super) fn run_values(&self, task: TaskIx, results: &NeedResults) -> TemplateValues {
        let answers = Answers::Known(results.clone());
        TemplateValues {
            needs: Some(self.needs_value(self[task].group, answers)),
            ..self.task_values(&self[task])
        }
    }

    pub(super) fn needs_value(&self, group: GroupIx, answers: Answers) -> Value {
        Value::from_object(Needs {
            graph: self.clone(),
            group,
            answers,
        })
    }

    /// What `group` finds at `needs.<id>`.
    pub(super) fn needed(&self, group: GroupIx, id: &str) -> Option<Needed> {
        let named = self.find(id)?;
        let (needs, of) = (&self[group].needs, self.group_of(named));
        let has_all = self[group].has_need(Need::Group(of));
        match named {
            Need::Task(task) => {
                (has_all || self[group].has_need(named)).then_some(Needed::One(task))
            }
            Need::Group(_) if has_all && self[of].spec.for_each.is_none() => {
                self[of].members.first().copied().map(Needed::One)
            }
            Need::Group(_) if has_all => Some(Needed::All(of)),
            Need::Group(_) => {
                let some = needs.iter().filter(|&&need| self.group_of(need) == of);
                let some: Vec<_> = some.flat_map(|&need| self.members(need)).copied().collect();
                (!some.is_empty()).then_some(Needed::Some(some))
            }
        }
    }
}

pub fn names_an_item(uses: &Uses) -> bool {
    uses.names.contains("item") || uses.names.contains("items")
}

pub fn task_value(id: &TaskId, changed: &[String]) -> Value {
    to_value(&serde_json::json!({ "id": id, "changed": changed }))
}

fn read(texts: &Texts, path: &str) -> Result<(RepoPath, Arc<str>), String> {
    let path = plain_path(path).map_err(|fault| format!("{path:?} {fault}"))?;
    let text = texts
        .get(&TextSource::File(path.clone()))
        .ok_or_else(|| format!("the base has no file `{path}`; it must be committed"))?;
    Ok((path, text))
}

/// A path from the repository's root, with no wildcards. An error completes "the path …".
pub fn plain_path(text: &str) -> Result<RepoPath, &'static str> {
    let is_name = |name: &&str| !matches!(*name, "" | ".");
    let names: Vec<_> = text.split('/').filter(is_name).collect();
    if names.contains(&"..") {
        Err("holds `..`")
    } else if names.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
        Err("is one of git's own")
    } else if text.contains('\0') {
        Err("holds a NUL character")
    } else {
        Ok(RepoPath::new(names.join("/")))
    }
}

#[derive(Debug)]
pub enum Needed {
    One(TaskIx),
    /// A list of all of a group's members.
    All(GroupIx),
    /// A list of the members that are needed by name.
    Some(Vec<TaskIx>),
}

#[derive(Debug)]
pub enum Answers {
    Known(NeedResults),
    Awaited(Arc<TrialLog>),
}

#[derive(Debug)]
struct Needs {
    graph: Graph,
    group: GroupIx,
    answers: Answers,
}

impl Object for Needs {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if let Answers::Awaited(log) = &self.answers {
            log.guessed.store(true, Ordering::Relaxed);
        }
        let (needs, id) = (Arc::clone(self), TaskId::new(key.as_str()?));
        Some(match self.graph.needed(self.group, id.as_str())? {
            Needed::One(task) => Value::from_object(NeedValue { needs, task }),
            members => Value::from_object(Members { needs, id, members }),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let groups = self.graph.needed_groups(self.group);
        let mut ids: Vec<_> = groups.map(|group| self.graph[group].id.as_str()).collect();
        ids.sort_unstable();
        ids.dedup();
        Enumerator::Values(ids.into_iter().map(Value::from).collect())
    }
}

/// `needs.<id>` for a group: a list, in which an item also finds its member.
#[derive(Debug)]
struct Members {
    needs: Arc<Needs>,
    id: TaskId,
    members: Needed,
}

impl Members {
    fn tasks(&self) -> &[TaskIx] {
        match &self.members {
            Needed::One(task) => std::slice::from_ref(task),
            Needed::All(group) => &self.needs.graph[*group].members,
            Needed::Some(tasks) => tasks,
        }
    }
}

impl Object for Members {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if let Some(item) = key.as_str() {
            let id = self.id.with_item(item);
            return self.needs.get_value(&Value::from(id.as_str()));
        }
        let task = *self.tasks().get(key.as_usize()?)?;
        let needs = Arc::clone(&self.needs);
        Some(Value::from_object(NeedValue { needs, task }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.tasks().len())
    }
}

/// `needs.<id>` for one task.
#[derive(Debug)]
struct NeedValue {
    needs: Arc<Needs>,
    task: TaskIx,
}

impl NeedValue {
    fn fields(&self) -> &'static [&'static str] {
        if self.needs.graph.spec(self.task).for_each.is_some() {
            MEMBER_FIELDS
        } else {
            NEED_FIELDS
        }
    }
}

impl Object for NeedValue {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (graph, name) = (&self.needs.graph, key.as_str()?);
        if !self.fields().contains(&name) {
            if let Answers::Awaited(log) = &self.needs.answers {
                log.misspelt.store(true, Ordering::Relaxed);
            }
            return None;
        }
        let task = &graph[self.task];
        let schema = graph.spec(self.task).output.as_ref();
        let schema = schema.map_or(&Json::Null, OutputSchema::json);
        let label = || format!("{name} of {}", task.id);
        Some(match (&self.needs.answers, Part::named(name)) {
            (_, None) if name == "item" => match &task.item {
                Some(item) => to_value(item),
                None => placeholder::awaited(label(), &Json::Null),
            },
            (Answers::Known(results), None) => Value::from(results.state(&task.id).as_str()),
            (Answers::Awaited(_), None) => Value::from(StateKind::Done.as_str()),
            (Answers::Known(results), Some(part)) => results
                .value(&task.id, part, &graph.texts)
                .unwrap_or_else(|| match part {
                    Part::Summary | Part::Diff => Value::from(""),
                    Part::Files => Value::from(&[][..] as &[Value]),
                    Part::Output => placeholder::empty(schema),
                }),
            (Answers::Awaited(_), Some(Part::Output)) => placeholder::awaited(label(), schema),
            (Answers::Awaited(_), Some(Part::Files)) => {
                [format!("<{}>", label())].into_iter().collect()
            }
            (Answers::Awaited(_), Some(Part::Summary | Part::Diff)) => {
                Value::from(format!("<{}>", label()))
            }
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(self.fields())
    }
}
