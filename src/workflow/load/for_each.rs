//! `for_each`.

use std::num::NonZeroUsize;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::Loader;
use super::keys::{Node, entries, key};
use crate::workflow::file::Items;
use crate::workflow::forms::{List, ListOr};
use crate::workflow::template::{KeyRules, Mode};
use crate::workflow::{Diagnostic, ForEach, Span, Spanned, Vars};

const DEFAULT_MAX_ITEMS: usize = 50;

impl Loader<'_> {
    pub(super) fn for_each(&mut self, node: Node<ListOr<Items>>, vars: &Vars) -> Spanned<ForEach> {
        let Spanned { value, span } = node;
        let items = match value {
            ListOr::List(List::One(Value::String(text))) if stands_for_many(text) => {
                self.report(Err(not_a_list(&span)))
            }
            ListOr::List(list) => {
                let items = entries(Some(span.with(list))).map(|item| {
                    let value = self.scalars.preserve_numbers(item.value, &item.span);
                    item.span.with(value)
                });
                Some(ForEach::List(items.collect()))
            }
            ListOr::Keys(keys) => self.item_source(span.with(keys), vars),
        };
        span.with(items.unwrap_or(ForEach::List(Vec::new())))
    }

    fn item_source(&mut self, keys: Node<Items>, vars: &Vars) -> Option<ForEach> {
        let (files, from) = (key!(keys, files), key!(keys, from));
        let containing = key!(keys, containing);
        let message = "`containing` filters `files`";
        let help = "add `files`, or filter in the `from` expression";
        self.require(&containing, files.is_some(), message, help);

        let message = "`max` limits the items that `from` gives";
        self.require(&key!(keys, max), from.is_some(), message, "remove `max`");

        let message = "items come either from `files` or `from` an expression";
        self.exclusive(&from, &files, message, "remove one");

        let has_source = files.is_some() || from.is_some();
        let message = "`for_each` does not say where its items come from";
        let help = "give it a list, `files` or `from`";
        self.require(&Some(keys.clone()), has_source, message, help);

        match (&files, &from) {
            (Some(_), None) => Some(ForEach::Files {
                patterns: self.templates(files, KeyRules::only_vars(vars, Mode::Pattern)),
                containing: match containing {
                    Some(node) => Some(self.report(regex(&self.text(&node), &node.span))?),
                    None => None,
                },
            }),
            (None, Some(_)) => Some(ForEach::From {
                expression: self.expression(from, KeyRules::for_task(vars))?,
                max: keys.max.map_or(DEFAULT_MAX_ITEMS, NonZeroUsize::get),
            }),
            _ => None,
        }
    }
}

fn regex(source: &str, span: &Span) -> Result<Regex, Diagnostic> {
    let regex = RegexBuilder::new(source).multi_line(true).build();
    regex.map_err(|error| {
        // Only the error's last line is the reason; the others repeat the expression.
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default();
        let message = "`containing` is not a valid regular expression";
        Diagnostic::error("bad-value", message)
            .label(span, why.trim_start_matches("error: "))
            .help("put `\\` before a `(`, `[` or `{` that stands for itself, in single quotes")
    })
}

/// Whether a lone item was most likely meant as a pattern or an expression.
fn stands_for_many(text: &str) -> bool {
    text.contains("{{")
        || text.contains('*')
        || text.starts_with("vars.")
        || text.starts_with("needs.")
}

fn not_a_list(span: &Span) -> Diagnostic {
    let message = "this `for_each` would be one item, taken as it is written";
    let help =
        "write `{ files: \"src/*.ts\" }` for a pattern, or `{ from: vars.name }` for an expression";
    Diagnostic::error("bad-value", message)
        .label(span, "not a list")
        .help(help)
}
