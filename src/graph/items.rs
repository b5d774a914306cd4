//! The items of a `for_each`, and the ids that they give.

use std::collections::HashMap;

use regex::bytes::Regex;
use serde_json::Value;

use super::files::try_filter;
use super::task::Group;
use super::{Files, Graph, GraphError, GroupIx};
use crate::model::{RepoPath, TaskId};
use crate::workflow::{Diagnostic, ForEach, Span, Spanned, Template};

pub struct Item {
    pub id: TaskId,
    /// `None` for the one task of a group with no `for_each`, and for a placeholder.
    pub value: Option<Value>,
}

impl Graph {
    /// The items that a group has before anything runs.
    pub(super) fn first_items(
        &self,
        ix: GroupIx,
        files: &dyn Files,
    ) -> Result<Vec<Item>, GraphError> {
        let group = &self[ix];
        let (Some(for_each), None) = (&group.spec.for_each, group.dynamic_items()) else {
            let id = group.id.clone();
            return Ok(vec![Item { id, value: None }]);
        };
        let values = match &for_each.value {
            ForEach::List(values) => return Ok(name_items(group, values.iter().cloned())?),
            ForEach::Files {
                patterns,
                containing,
            } => self.matching_files(ix, patterns, containing.as_ref(), &for_each.span, files)?,
            ForEach::From { expression, max } => {
                let values = self.renderer().list(expression, &self.group_values(ix))?;
                let (id, count) = (&group.id, values.len());
                if count > *max {
                    let message = format!("`{id}` has {count} items, and its `max` is {max}");
                    let help = format!("if they are all wanted, set `max: {count}` beside `from`");
                    let error = Diagnostic::error("too-many-items", message)
                        .label(expression.span(), "the items come from here");
                    return Err(error.help(help).into());
                }
                values
            }
        };
        Ok(name_items(group, with_span(values, &for_each.span))?)
    }

    fn matching_files(
        &self,
        group: GroupIx,
        patterns: &[Template],
        containing: Option<&Regex>,
        span: &Span,
        files: &dyn Files,
    ) -> Result<Vec<Value>, GraphError> {
        let patterns = self.render_patterns(patterns, &self.group_values(group), files)?;
        let is_item = |path: &&RepoPath| {
            // An item becomes a literal path, which must not gain a writer what a wildcard cannot.
            let is_withheld =
                self[group].spec.is_writer() && !self.protected.grants(&patterns, path);
            Ok(match containing {
                _ if is_withheld || self.protected.is_lock(path, files)? => false,
                Some(text) => files
                    .read(path)?
                    .is_some_and(|content| text.is_match(&content)),
                None => true,
            })
        };
        let as_item = |path: &RepoPath| {
            if let Ok(path) = str::from_utf8(path.as_bytes()) {
                return Ok(Value::from(path));
            }
            let message = format!("the name of the file {path:?} is not UTF-8");
            Err(Diagnostic::error("bad-item", message)
                .label(span, "this makes it an item")
                .help("rename the file, or leave it out with a `!` pattern"))
        };
        let paths = try_filter(patterns.select(files.paths()?), is_item)?;
        Ok(paths.into_iter().map(as_item).collect::<Result<_, _>>()?)
    }
}

/// Gives each of `values` the same span.
pub fn with_span(values: Vec<Value>, span: &Span) -> impl Iterator<Item = Spanned<Value>> {
    let spans = std::iter::repeat(span.clone());
    (values.into_iter().zip(spans)).map(|(value, span)| Spanned { value, span })
}

pub fn name_items(
    group: &Group,
    values: impl Iterator<Item = Spanned<Value>>,
) -> Result<Vec<Item>, Diagnostic> {
    let mut seen = HashMap::new();
    let mut items = Vec::new();
    for (number, Spanned { value, span }) in (1..).zip(values) {
        let name = item_name(&value, group.dynamic_items().is_some()).map_err(|fault| {
            let message = format!("item {number} of `{}` {fault}", group.id);
            Diagnostic::error("bad-item", message)
                .label(&span, "cannot name a task")
                .help("an item is a line of text, a number, or an object with such an `id`")
        })?;
        let id = group.id.with_item(&name);
        if let Some(first) = seen.insert(id.clone(), span.clone()) {
            let message = format!("`{}` has the item `{name}` twice", group.id);
            return Err(Diagnostic::error("duplicate-item", message)
                .label(&span, format!("item {number} repeats it"))
                .label(&first, "first given here")
                .help("each item names a task: remove the repeat, or give each its own `id`"));
        }
        let value = Some(value);
        items.push(Item { id, value });
    }
    Ok(items)
}

/// The part of a task's id that its item gives. An error completes "the item …".
fn item_name(item: &Value, from_a_task: bool) -> Result<String, &'static str> {
    let name = match item {
        Value::Object(fields) => fields.get("id").ok_or("is an object with no `id`")?,
        plain => plain,
    };
    match name {
        Value::String(text) if text.trim().is_empty() => Err("is empty"),
        Value::String(text) if !text.contains(char::is_control) => Ok(text.clone()),
        Value::String(_) if from_a_task => {
            Err("has a line break or another control character in its id")
        }
        // The name is from the workflow or a file, so it is accepted, and escaped to stay printable.
        Value::String(text) => Ok(text.escape_debug().to_string()),
        Value::Number(_) | Value::Bool(_) => Ok(name.to_string()),
        Value::Null => Err("is null"),
        Value::Array(_) | Value::Object(_) => Err("has a list or an object where its id should be"),
    }
}
