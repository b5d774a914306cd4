//! Looks up keys with their spans. A task's keys fall back to the `defaults` that apply to it.

use crate::workflow::file::Task;
use crate::workflow::forms::{List, Text};
use crate::workflow::{Isolation, Spanned};

/// A value of the file, with its span.
pub type Node<'a, T> = Spanned<&'a T>;

/// A key's value, if the key is set.
pub type Key<'a, T> = Option<Node<'a, T>>;

/// Looks up a [`Key`] in a [`Node`] or in [`TaskKeys`].
macro_rules! key {
    ($keys:expr, $name:ident) => {
        $keys.key(stringify!($name), |keys| keys.$name.as_ref())
    };
}
pub(super) use key;

impl<'a, M> Node<'a, M> {
    pub(super) fn key<T>(&self, name: &'static str, pick: fn(&M) -> Option<&T>) -> Key<'a, T> {
        pick(self.value).map(|value| self.span.field(name).with(value))
    }
}

/// The entries of a list, or none if its key is not set.
pub fn entries<'a, T>(key: Key<'a, List<T>>) -> impl Iterator<Item = Node<'a, T>> {
    key.into_iter().flat_map(|list| {
        let (one, many) = match list.value {
            List::One(one) => (Some(list.span.with(one)), &[][..]),
            List::Many(many) => (None, &many[..]),
        };
        let many = many.iter().enumerate();
        one.into_iter()
            .chain(many.map(move |(at, entry)| list.span.item(at).with(entry)))
    })
}

pub fn copied<T: Copy>(key: Key<T>) -> Option<T> {
    key.map(|node| *node.value)
}

pub struct TaskKeys<'a> {
    pub own: Node<'a, Task>,
    pub defaults: Key<'a, Task>,
    /// Whether the task's own `agent` is read-only.
    pub is_readonly: bool,
}

impl<'a> TaskKeys<'a> {
    pub fn key<T>(&self, name: &'static str, pick: fn(&Task) -> Option<&T>) -> Key<'a, T> {
        let default = || self.defaults.as_ref()?.key(name, pick);
        let own = self.own.key(name, pick);
        own.or_else(|| default().filter(|_| self.inherits(name)))
    }

    /// The `owns` or `shares` that makes the task a writer.
    pub fn writer_key(&self) -> Key<'a, List<Text>> {
        let owns = key!(self, owns).filter(|owns| !owns.is_empty());
        owns.or_else(|| key!(self, shares).filter(|shares| !shares.is_empty()))
    }

    fn inherits(&self, name: &str) -> bool {
        let own = self.own.value;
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
            "shares" => key!(self, owns).is_some_and(|owns| !owns.is_empty()),
            "review" => self.writer_key().is_some() && has_agent(),
            "approve" | "allow_empty" | "branch" => self.writer_key().is_some(),
            "at" => self.writer_key().is_none() && !is_shared,
            "isolation" => self.writer_key().is_none() && own.at.is_none(),
            "batch" => key!(self, for_each).is_some(),
            _ => true,
        }
    }
}
