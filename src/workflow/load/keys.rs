//! Looks up a task's keys, falling back to the `defaults` that apply to that task.

use serde_json::{Map, Value};

use crate::workflow::file::Task;
use crate::workflow::forms::{List, Text};
use crate::workflow::{Isolation, Span};

pub struct TaskKeys<'a> {
    pub own: &'a Task,
    pub own_span: &'a Span,
    pub defaults: &'a Task,
    pub defaults_span: &'a Span,
    /// Whether the task's own `agent` is read-only.
    pub is_readonly: bool,
}

/// Looks up a key in [`TaskKeys`]: its value and its place.
macro_rules! key {
    ($keys:expr, $name:ident) => {
        $keys.get(stringify!($name), |task| task.$name.as_ref())
    };
}
pub(super) use key;

impl<'a> TaskKeys<'a> {
    pub fn get<T>(
        &self,
        name: &'static str,
        pick: fn(&Task) -> Option<&T>,
    ) -> Option<(&'a T, Span)> {
        if let Some(own) = pick(self.own) {
            return Some((own, self.own_span.field(name)));
        }
        let default = pick(self.defaults).filter(|_| self.inherits(name))?;
        Some((default, self.defaults_span.field(name)))
    }

    /// The span of the `owns` or `shares` that makes the task a writer.
    pub fn writer_key(&self) -> Option<Span> {
        let filled = |(list, span): (&List<Text>, Span)| (!list.is_empty()).then_some(span);
        key!(self, owns)
            .and_then(filled)
            .or_else(|| key!(self, shares).and_then(filled))
    }

    pub fn vars(&self) -> Option<(&'a Map<String, Value>, Span)> {
        key!(self, vars).filter(|(vars, _)| !vars.is_empty())
    }

    fn inherits(&self, name: &str) -> bool {
        let own = self.own;
        let has_brief = own.brief.is_some() || own.template.is_some();
        let runs = || key!(self, run).is_some();
        let has_agent = || !runs() || key!(self, fix).is_some();
        let is_shared = own.isolation == Some(Isolation::Shared);
        match name {
            "run" => !has_brief && own.agent.is_none(),
            "brief" | "template" => !has_brief && own.run.is_none(),
            "agent" => !runs(),
            "fix" => runs() && self.writer_key().is_some(),
            "model" | "done_when" | "do_not_touch" => has_agent(),
            "owns" => !self.is_readonly && own.at.is_none() && !is_shared,
            // A default `shares` must not turn a reader into a writer.
            "shares" => key!(self, owns).is_some_and(|(owns, _)| !owns.is_empty()),
            "review" => self.writer_key().is_some() && has_agent(),
            "approve" | "allow_empty" | "branch" => self.writer_key().is_some(),
            "at" => self.writer_key().is_none() && !is_shared,
            "isolation" => self.writer_key().is_none() && own.at.is_none(),
            "batch" => key!(self, for_each).is_some(),
            _ => true,
        }
    }
}
