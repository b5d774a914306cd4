//! minijinja's errors as diagnostics.

use std::error::Error as _;
use std::ops::Range;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use super::engine::{MAX_OUTPUT_BYTES, MAX_STEPS, is_list};
use super::names::undefined;
use super::scan::{MAX_CHAIN, Outline, Reference};
use crate::workflow::suggest::suggestion;
use crate::workflow::typos::ODD_SPACE;
use crate::workflow::{Diagnostic, Span};

/// An error in an included template comes wrapped in one for each `include` on the way.
pub fn innermost(mut error: &Error) -> &Error {
    while let Some(inner) = error.source().and_then(|source| source.downcast_ref()) {
        error = inner;
    }
    error
}

fn place(error: &Error, body: &Span) -> Span {
    error
        .range()
        .map_or_else(|| body.clone(), |bytes| body.within(bytes))
}

fn problem(error: &Error) -> String {
    error
        .detail()
        .map_or_else(|| error.kind().to_string(), str::to_owned)
}

pub fn syntax(error: &Error, body: &Span, source: &str) -> Diagnostic {
    let problem = problem(error);
    let from_error = error.range().and_then(|bytes| source.get(bytes.start..));
    let first = from_error.and_then(|rest| rest.chars().next());
    if let Some((space, bytes)) = first
        .filter(|c| c.is_whitespace() && !c.is_ascii())
        .zip(error.range())
    {
        let place = body.within(bytes.start..bytes.start + space.len_utf8());
        let found = Diagnostic::error("template", ODD_SPACE.0);
        return found.label(&place, "here").help(ODD_SPACE.1);
    }
    let help = if matches!(first, Some('“' | '‘')) {
        "use straight quotes in place of curly ones"
    } else if from_error.is_some_and(|rest| rest.starts_with(['&', '!']) || source.contains("||")) {
        "write `and`, `or` and `not` for `&&`, `||` and `!`"
    } else if problem.contains("comment") {
        "`{#` opens a comment. To keep it as it is, put it between `{% raw %}` and `{% endraw %}`"
    } else {
        "close each `{{`, `{%` and block. To keep braces as they are, put them between `{% raw %}` and `{% endraw %}`"
    };
    Diagnostic::error(
        "template",
        format!("this template cannot be read: {problem}"),
    )
    .label(&place(error, body), "here")
    .help(help)
}

pub fn overlong(span: &Span) -> Diagnostic {
    let message =
        format!("this template has over {MAX_CHAIN} operators in one tag, or as many `elif`s");
    Diagnostic::error("too-large", message)
        .label(span, "the limit was passed here")
        .help("put the data under `vars`, and loop over it or look values up in it")
}

pub fn computed_name(span: &Span) -> Diagnostic {
    Diagnostic::error(
        "template",
        "a template's name must be written out, in quotes",
    )
    .label(span, "known only while rendering")
    .help("choose between templates with `{% if .. %}`, so that fleet can tell when one changes")
}

pub fn unknown_filter(name: &str, span: &Span) -> Diagnostic {
    Diagnostic::error("template", format!("there is no filter `{name}`"))
        .label(span, "unknown")
        .help("the filters are minijinja's own, and `stem`, `basename`, `dirname` and `raw`")
}

pub fn too_long(span: &Span) -> Diagnostic {
    let message = format!(
        "this template gives more than {} MiB",
        MAX_OUTPUT_BYTES >> 20
    );
    Diagnostic::error("too-large", message)
        .label(span, "rendered here")
        .help("name a large file instead of pasting it in: an agent can read it")
}

/// Explains a rendering error in the template written at `body`.
pub fn failure(error: &Error, body: &Span, outline: &Outline, context: &Value) -> Diagnostic {
    let place = place(error, body);
    match error.kind() {
        ErrorKind::OutOfFuel => Diagnostic::error(
            "too-large",
            format!("this template takes more than {MAX_STEPS} steps"),
        )
        .label(&place, "stopped here")
        .help("loop over less, or make less text"),
        ErrorKind::UndefinedError => no_value(
            error.range().unwrap_or_else(|| outline.extent()),
            body,
            outline,
            context,
        ),
        _ => Diagnostic::error(
            "template",
            format!("this template fails: {}", problem(error)),
        )
        .label(&place, "here")
        .help("check the value's type and the filters that it goes through"),
    }
}

/// The error for an undefined value in these bytes of the text at `body`.
pub fn no_value(near: Range<usize>, body: &Span, outline: &Outline, context: &Value) -> Diagnostic {
    let before = outline
        .references
        .iter()
        .rev()
        .filter(|reference| reference.bytes.start < near.end);
    let mut suspects = before
        .enumerate()
        .take_while(|(nth, reference)| *nth == 0 || reference.bytes.end > near.start);
    let named = suspects.find_map(|(_, reference)| {
        let is_local = outline.bound.contains(&reference.path[0]);
        (!is_local && !reference.guarded).then(|| missing_field(reference, body, context))?
    });
    named.unwrap_or_else(|| {
        Diagnostic::error("undefined", "this value is not defined")
            .label(&body.within(near), "used here")
            .help("check its spelling, or give it a fallback with `| default(..)`")
    })
}

/// Follows a reference through the values, to name the field that is missing.
fn missing_field(reference: &Reference, body: &Span, context: &Value) -> Option<Diagnostic> {
    let mut holder = context.clone();
    for (depth, field) in reference.path.iter().enumerate() {
        let by_position = || holder.get_item_by_index(field.parse().ok()?).ok();
        let by_name = holder
            .get_attr(field)
            .ok()
            .filter(|value| !value.is_undefined());
        if let Some(value) = by_name
            .or_else(by_position)
            .filter(|value| !value.is_undefined())
        {
            holder = value;
            continue;
        }
        let owner = reference.path[..depth].join(".");
        let help = if holder.kind() == ValueKind::Map {
            let keys: Vec<_> = holder.try_iter().ok()?.collect();
            suggestion(field, keys.iter().filter_map(Value::as_str))
                .unwrap_or(format!("`{owner}` is empty"))
        } else if is_list(&holder) {
            format!(
                "`{owner}` is a list: `{{% for each in {owner} %}}{{{{ each.{field} }}}}{{% endfor %}}`"
            )
        } else {
            format!("`{owner}` has no fields; `| default(..)` gives a fallback")
        };
        let name = reference.path[..=depth].join(".");
        return Some(undefined(&name, &body.within(reference.bytes.clone())).help(help));
    }
    None
}
