//! What finished tasks hand on to those that need them.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::texts::{TextSource, Texts};
use super::{Graph, TaskIx};
use crate::model::{Answer, StateKind, TaskId};
use crate::workflow::{Value, to_value};

/// How a task ended.
#[derive(Clone)]
pub struct NeedResult {
    pub state: StateKind,
    pub answer: Answer,
    pub files: Vec<String>,
    /// Loaded only if a template reads it.
    pub diff: Option<TextSource>,
}

/// The outcomes known so far. A task with none counts as pending, with an empty answer.
#[derive(Clone, Default)]
pub struct NeedResults(Arc<HashMap<TaskId, Arc<Entry>>>);

impl NeedResults {
    /// Outcomes are kept by id, so they hold for any clone of `graph`, however it was expanded.
    pub fn set(&mut self, graph: &Graph, task: TaskIx, outcome: NeedResult) {
        let values = Default::default();
        let entry = Entry { outcome, values };
        Arc::make_mut(&mut self.0).insert(graph[task].id.clone(), Arc::new(entry));
    }

    pub(super) fn state(&self, id: &TaskId) -> StateKind {
        let state = self.0.get(id).map(|entry| entry.outcome.state);
        state.unwrap_or_default()
    }

    /// One part of a task's answer, if the task is done and has that part.
    pub(super) fn value(&self, id: &TaskId, part: Part, texts: &Texts) -> Option<Value> {
        self.done(id)?.value(part, texts)
    }

    /// Only a task that is done has anything to hand on.
    pub(super) fn done(&self, id: &TaskId) -> Option<&Entry> {
        let entry = self.0.get(id)?;
        (entry.outcome.state == StateKind::Done).then_some(entry)
    }
}

impl fmt::Debug for NeedResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let states = self.0.iter().map(|(id, entry)| (id, entry.outcome.state));
        f.debug_map().entries(states).finish()
    }
}

/// The parts of an answer that a template can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Summary,
    Output,
    Files,
    Diff,
}

impl Part {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "summary" => Some(Self::Summary),
            "output" => Some(Self::Output),
            "files" => Some(Self::Files),
            "diff" => Some(Self::Diff),
            _ => None,
        }
    }
}

pub struct Entry {
    pub outcome: NeedResult,
    /// Converted once: every member of a large group may read them.
    values: [OnceLock<Option<Value>>; 3],
}

impl Entry {
    fn value(&self, part: Part, texts: &Texts) -> Option<Value> {
        let NeedResult { answer, files, .. } = &self.outcome;
        let once =
            |convert: &dyn Fn() -> _| self.values[part as usize].get_or_init(convert).clone();
        match part {
            Part::Summary => once(&|| Some(Value::from(answer.summary.trim_end()))),
            Part::Output => once(&|| answer.output.as_ref().map(to_value)),
            Part::Files => once(&|| Some(to_value(files))),
            Part::Diff => {
                let diff = self.outcome.diff.as_ref().and_then(|it| texts.get(it));
                Some(Value::from(diff.unwrap_or_default()))
            }
        }
    }
}
