//! `for_each`.

use std::num::NonZeroUsize;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::Loader;
use crate::workflow::file::Items;
use crate::workflow::forms::{List, ListOr, Text};
use crate::workflow::template::{Mode, VisibleNames};
use crate::workflow::{Diagnostic, ForEach, Span, Spanned};

const DEFAULT_MAX_ITEMS: usize = 50;

impl Loader<'_> {
    pub(super) fn for_each(
        &mut self,
        items: &ListOr<Items>,
        span: Span,
        visible: VisibleNames,
    ) -> Spanned<ForEach> {
        let value = match items {
            ListOr::List(List::One(Value::String(text))) if stands_for_many(text) => {
                self.found.push(not_a_list(&span));
                None
            }
            ListOr::List(list) => {
                let items = list.at(&span).map(|(item, span)| {
                    let mut value = item.clone();
                    self.scalars.preserve_numbers(&mut value, &span);
                    Spanned { value, span }
                });
                Some(ForEach::List(items.collect()))
            }
            ListOr::Keys(keys) => {
                let visible = VisibleNames {
                    item: false,
                    items: false,
                    ..visible
                };
                self.item_source(keys, &span, visible)
            }
        };
        Spanned {
            value: value.unwrap_or(ForEach::List(Vec::new())),
            span,
        }
    }

    fn item_source(&mut self, keys: &Items, span: &Span, visible: VisibleNames) -> Option<ForEach> {
        let [files, containing, from, max] =
            ["files", "containing", "from", "max"].map(|key| span.field(key));
        if keys.containing.is_some() && keys.files.is_none() {
            let help = "add `files`, or filter in the `from` expression";
            self.missing_key("`containing` filters `files`", &containing, help);
        }
        if keys.max.is_some() && keys.from.is_none() {
            let message = "`max` limits the items that `from` gives";
            self.missing_key(message, &max, "remove `max`");
        }
        match (&keys.files, &keys.from) {
            (Some(list), None) => Some(ForEach::Files {
                patterns: self.each(
                    Some((list, files)),
                    Mode::Pattern,
                    VisibleNames::only_vars(visible.vars),
                ),
                containing: match &keys.containing {
                    Some(text) => Some(self.regex(text, &containing)?),
                    None => None,
                },
            }),
            (None, Some(text)) => Some(ForEach::From {
                expression: self.expression(text, from, visible)?,
                max: keys.max.map_or(DEFAULT_MAX_ITEMS, NonZeroUsize::get),
            }),
            (Some(_), Some(_)) => {
                let message = "items come either from `files` or `from` an expression";
                self.conflict(message, [&from, &files], "remove one");
                None
            }
            (None, None) => {
                let message = "`for_each` does not say where its items come from";
                self.missing_key(message, span, "give it a list, `files` or `from`");
                None
            }
        }
    }

    fn regex(&mut self, text: &Text, span: &Span) -> Option<Regex> {
        let source = self.text(text, span);
        let why = match RegexBuilder::new(&source).multi_line(true).build() {
            Ok(regex) => return Some(regex),
            Err(why) => why.to_string(),
        };
        // Only the error's last line is the reason; the others repeat the expression.
        let why = why.lines().last().unwrap_or_default();
        let message = "`containing` is not a valid regular expression";
        self.found.push(
            Diagnostic::error("bad-value", message)
                .label(span, why.trim_start_matches("error: "))
                .help("put `\\` before a `(`, `[` or `{` that stands for itself, in single quotes"),
        );
        None
    }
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
