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
    error.range().map_or(body.clone(), |at| body.within(at))
}

fn problem(error: &Error) -> String {
    error.detail().map_or(error.kind().to_string(), Into::into)
}

pub fn syntax(error: &Error, body: &Span, source: &str) -> Diagnostic {
    let problem = problem(error);
    let from_error = error.range().and_then(|bytes| source.get(bytes.start..));
    let first = from_error.and_then(|rest| rest.chars().next());
    if let Some(space) = first.filter(|c| c.is_whitespace() && !c.is_ascii()) {
        let place = place(error, body).within(0..space.len_utf8());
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
    let message = format!("this template cannot be read: {problem}");
    Diagnostic::error("template", message)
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
    let message = "a template's name must be written out, in quotes";
    let help =
        "choose between templates with `{% if .. %}`, so that fleet can tell when one changes";
    let error = Diagnostic::error("template", message);
    error.label(span, "known only while rendering").help(help)
}

pub fn unknown_filter(name: &str, span: &Span) -> Diagnostic {
    Diagnostic::error("template", format!("there is no filter `{name}`"))
        .label(span, "unknown")
        .help("the filters are minijinja's own, and `stem`, `basename`, `dirname` and `raw`")
}

pub fn too_long(span: &Span) -> Diagnostic {
    let limit = MAX_OUTPUT_BYTES >> 20;
    let message = format!("this template gives more than {limit} MiB");
    Diagnostic::error("too-large", message)
        .label(span, "rendered here")
        .help("name a large file instead of pasting it in: an agent can read it")
}

/// Explains a rendering error in the template written at `body`.
pub fn failure(error: &Error, body: &Span, outline: &Outline, context: &Value) -> Diagnostic {
    if error.kind() == ErrorKind::UndefinedError {
        let near = error.range().unwrap_or_else(|| outline.extent());
        no_value(near, body, outline, context)
    } else if error.kind() == ErrorKind::OutOfFuel {
        let message = format!("this template takes more than {MAX_STEPS} steps");
        Diagnostic::error("too-large", message)
            .label(&place(error, body), "stopped here")
            .help("loop over less, or make less text")
    } else {
        let message = format!("this template fails: {}", problem(error));
        Diagnostic::error("template", message)
            .label(&place(error, body), "here")
            .help("check the value's type and the filters that it goes through")
    }
}

/// The error for an undefined value in these bytes of the text at `body`.
pub fn no_value(near: Range<usize>, body: &Span, outline: &Outline, context: &Value) -> Diagnostic {
    // Suspect the last reference that starts before `near` ends, then any others inside `near`.
    let backwards = outline.references.iter().rev();
    let before_end = backwards.filter(|it| it.bytes.start < near.end);
    let named = before_end
        .enumerate()
        .take_while(|(nth, it)| *nth == 0 || it.bytes.end > near.start)
        .filter(|(_, it)| !it.guarded && !outline.bound.contains(&it.path[0]))
        .find_map(|(_, it)| missing_field(it, body, context));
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
        let defined = |value: Result<Value, Error>| value.ok().filter(|it| !it.is_undefined());
        let by_position = || defined(holder.get_item_by_index(field.parse().ok()?));
        if let Some(value) = defined(holder.get_attr(field)).or_else(by_position) {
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
