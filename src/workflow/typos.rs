//! Detects pasting and spacing mistakes, which would otherwise be misread or give misleading
//! errors.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::source::Source;
use super::template::Mode;
use super::{Diagnostic, Span, Template};

/// Matches a Unicode space (`odd`) or a missing space (`tight`) where YAML needs an ASCII one: in
/// an indent, or after a `-` or a key.
static BAD_SPACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[ -]*(?:(?:[\w-]+:)?(?<odd>[\p{Zs}--[ ]])|[a-z_]+(?<tight>:)[^\s/:][^:]*$)")
        .expect("a test uses the pattern")
});

static FIRST_CONTENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\w").expect("a test uses the pattern"));

/// The pasting or spacing mistake that caused `error`, if there is one.
pub fn root_cause(source: &Arc<Source>, error: &Diagnostic) -> Option<Diagnostic> {
    let text = source.text();
    let at = match error.labels.first() {
        Some(label) => (label.file == source.name()).then_some(label.bytes.start)?,
        // A first key that is parsed as text ends the document, and that error has no position.
        None => FIRST_CONTENT.find(text)?.start(),
    };
    let is_misread = ["yaml", "unknown-key", "bad-value", "bad-name"].contains(&error.code);
    let (_, line) = is_misread.then(|| source.line_at(at))?;
    if text[line.clone()].starts_with("```") {
        let found = Diagnostic::error("yaml", "a Markdown code fence is not YAML");
        let found = found.label(&Span::bytes(source, line), "a fence");
        return Some(found.help("remove this line, and the other fence too"));
    }
    // `key:value` is parsed as text, so the parser fails only on the next line.
    let before = text[..line.start].trim_end().len();
    let earlier = (error.code == "yaml").then(|| source.line_at(before).1);
    [line].into_iter().chain(earlier).find_map(|line| {
        let found = BAD_SPACE.captures(&text[line.clone()])?;
        let (place, (message, help)) = match found.name("odd") {
            Some(odd) => (odd, ODD_SPACE),
            None if error.message.contains("mapping values") => (found.name("tight")?, NO_SPACE),
            None => return None,
        };
        let span = Span::bytes(source, line).within(place.range());
        let cause = Diagnostic::error("yaml", message);
        Some(cause.label(&span, "here").help(help))
    })
}

/// A message and its help.
const NO_SPACE: (&str, &str) = ("a key needs a space after its `:`", "add one");
pub const ODD_SPACE: (&str, &str) = (
    "this is a no-break or wide space, which is not read as a space",
    "replace each with an ordinary space; they come with text pasted from a web page",
);

/// Rejects a command or pattern in curly quotes, and a list that is written as one pattern.
pub fn in_template(template: &Template, mode: Mode) -> Option<Diagnostic> {
    let text = template.source().trim();
    let (message, help) = if mode == Mode::Text {
        return None;
    } else if text.starts_with(['“', '‘']) && text.ends_with(['”', '’']) {
        (
            "curly quotes do not quote: they would be part of the text",
            "use straight quotes, or none",
        )
    } else if mode == Mode::Pattern && template.literal()?.replace("\\,", "").contains(", ") {
        (
            "this would be one pattern, with a comma and a space in a name",
            "write a list as `[a, b]` and choices as `{a,b}`; `\\,` is the comma itself",
        )
    } else {
        return None;
    };
    let found = Diagnostic::error("bad-value", message);
    Some(found.label(template.span(), "here").help(help))
}
