//! Names in templates that only the graph can check: needs, and the fields of their answers.

use serde_json::Value as Json;

use super::needs::UnresolvedNeeds;
use super::values::{NEED_FIELDS, Needed, TASK_FIELDS};
use super::{Graph, Group, GroupIx, TaskIx};
use crate::workflow::{Diagnostic, Diagnostics, Template, nearest};

/// What is wrong with a name, and the fix.
type Fault = (String, String);

impl Graph {
    /// Checks every name that is spelled out, on the branches that rendering does not take too.
    pub(super) fn check_names(&self, ix: GroupIx, unresolved: &UnresolvedNeeds) -> Diagnostics {
        let group = &self[ix];
        let mut found = Diagnostics::default();
        for (path, span) in group.uses().flat_map(|uses| &uses.paths) {
            let fault = match &path[..] {
                [name, field, ..] if name == "task" => unknown_field("task", field, TASK_FIELDS),
                [name, id, fields @ ..] if name == "needs" && !unresolved.covers(ix) => {
                    self.need_fault(ix, id, fields)
                }
                _ => None,
            };
            found.extend(fault.map(|(message, help)| {
                Diagnostic::error("undefined", message)
                    .label(span, "used here")
                    .help(help)
            }));
        }
        found.extend(batch_faults(group));
        found
    }

    fn need_fault(&self, group: GroupIx, id: &str, fields: &[String]) -> Option<Fault> {
        let Some(needed) = self.needed(group, id) else {
            return Some(self.not_needed(group, id));
        };
        let (field, rest) = fields.split_first()?;
        let is_member = field.parse::<isize>().is_ok()
            || self.needed(group, &format!("{id}:{field}")).is_some();
        // Any other name may be an item that a run will find.
        let may_be_item =
            |of: GroupIx| self[of].placeholder.is_some() && !NEED_FIELDS.contains(&field.as_str());
        match needed {
            Needed::One(task) => self.field_fault(task, field, rest),
            _ if is_member => None,
            Needed::All(of) if may_be_item(of) => None,
            _ => Some((
                format!("`needs.{id}` is a list with an entry for each item, and has no `{field}`"),
                format!(
                    "loop over it: `{{% for one in needs.{id} %}}{{{{ one.item }}}}: {{{{ one.summary }}}}{{% endfor %}}`"
                ),
            )),
        }
    }

    fn not_needed(&self, group: GroupIx, id: &str) -> Fault {
        let needs = self[group].needs.iter().map(|&need| self.id(need).as_str());
        let prefix = format!("{id}-");
        let hyphenated = needs.clone().find(|need| need.starts_with(&prefix));
        let near = || nearest(id, needs).filter(|_| self.find(id).is_none());
        let help = match hyphenated.or_else(near) {
            Some(need) if need.contains(['-', ':']) => format!("did you mean `needs[\"{need}\"]`?"),
            Some(need) => format!("did you mean `needs.{need}`?"),
            None if self.find(id).is_some() => format!("add `{id}` to its `needs`"),
            None => "a template sees only the tasks in its own task's `needs`".to_owned(),
        };
        let message = format!("`{}` does not need a task called `{id}`", self[group].id);
        (message, help)
    }

    fn field_fault(&self, task: TaskIx, field: &str, rest: &[String]) -> Option<Fault> {
        let id = &self[task].id;
        match (field, &self.spec(task).output) {
            ("item", _) if self[task].item.is_some() => None,
            ("output", None) => Some((
                format!("`{id}` has no `output`"),
                format!("give `{id}` an `output` schema, or use its `summary`"),
            )),
            ("output", Some(schema)) => {
                output_fault(format!("needs.{id}.output"), schema.json(), rest)
            }
            _ => unknown_field(&format!("needs.{id}"), field, NEED_FIELDS),
        }
    }
}

/// A field that the schema does not ask for is one that the task will not give.
fn output_fault(name: String, schema: &Json, fields: &[String]) -> Option<Fault> {
    let (field, rest) = fields.split_first()?;
    let properties = schema["properties"].as_object()?;
    if let Some(inner) = properties.get(field) {
        return output_fault(format!("{name}.{field}"), inner, rest);
    }
    let widening = [
        "additionalProperties",
        "patternProperties",
        "allOf",
        "anyOf",
        "oneOf",
        "if",
        "$ref",
    ];
    let is_set = |key| schema.get(key).is_some_and(|value| value != false);
    if widening.into_iter().any(is_set) {
        return None;
    }
    let required = schema["required"].as_array().into_iter().flatten();
    let required = required.filter_map(Json::as_str);
    let mut known: Vec<_> = properties.keys().map(String::as_str).collect();
    known.extend(required.filter(|name| !properties.contains_key(*name)));
    unknown_field(&name, field, &known)
}

fn unknown_field(name: &str, field: &str, known: &[&str]) -> Option<Fault> {
    if known.contains(&field) {
        return None;
    }
    let help = match nearest(field, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("it has `{}`", known.join("`, `")),
    };
    Some((format!("`{name}` has no `{field}`"), help))
}

/// A batch is one process, in one place.
fn batch_faults(group: &Group) -> impl Iterator<Item = Diagnostic> {
    let is_batched = group.spec.batch.is_some_and(|size| size.get() > 1);
    let uses_item =
        move |template: &&Template| is_batched && template.uses().names.contains("item");
    group.environment().filter(uses_item).map(|template| {
        let id = &group.id;
        let message =
            format!("`{id}` works on several items at once, so this cannot differ by `item`");
        Diagnostic::error("item-in-batch", message)
            .label(template.span(), "uses `item`")
            .help("use `items`, or remove `batch`")
    })
}
