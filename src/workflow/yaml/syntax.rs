//! Turns YAML syntax errors into diagnostics that name the likely mistake.

use std::ops::Range;
use std::sync::Arc;

use super::tree::{MAX_DEPTH, ParseError, Rejection};
use crate::workflow::source::Source;
use crate::workflow::{Diagnostic, Span};

/// Help quotes the user's text only up to this many bytes.
const MAX_QUOTED: usize = 300;

pub fn too_many() -> Diagnostic {
    let message = "the file holds too many values, counting all that its aliases repeat";
    Diagnostic::error("too-large", message)
        .help("use `defaults`, `templates` or `for_each` for what tasks have in common")
}

pub fn too_deep() -> Diagnostic {
    let message = format!("values are nested more than {MAX_DEPTH} deep");
    Diagnostic::error("too-large", message)
        .help("look for brackets that are never closed, or an alias inside its own anchor")
}

pub fn cut_by_comment(source: &Arc<Source>, value: &Range<usize>) -> Diagnostic {
    let end = source.line_at(value.end).1.end;
    let whole = quote(&source.text()[value.start..end]);
    let message = "` #` starts a comment, so the text ends before it";
    Diagnostic::warning("cut-by-comment", message)
        .label(&Span::bytes(source, value.end + 1..end), "this is dropped")
        .help(format!("to keep it, quote the text: {whole}"))
}

pub fn explain(source: &Arc<Source>, failure: &ParseError) -> Diagnostic {
    let message = failure.error.to_string();
    let Some(at) = offset(source, &failure.error, &message) else {
        return match failure.rejection {
            Some(Rejection::TooDeep) => too_deep(),
            _ if message.contains("more than one document") => second_document(source),
            Some(Rejection::TooMany) => too_many(),
            _ if message.contains("repetition limit") => too_many(),
            _ => invalid(message),
        };
    };
    let here = Span::bytes(source, at..at + 1);
    match failure.rejection {
        Some(Rejection::TooMany) => too_many().label(&here, "the limit was reached here"),
        Some(Rejection::TooDeep) => too_deep().label(&here, "too deep here"),
        Some(Rejection::BadMerge) => invalid("`<<` can only merge maps")
            .label(&here, "in this map")
            .help("give it an alias of a map, or a list of them: `<<: *common`"),
        Some(Rejection::Tag) | None => likely_cause(source, at, &message)
            .unwrap_or_else(|| parser_message(source, &here, &message)),
    }
}

/// Passes on the parser's own message, for an error that `likely_cause` does not recognise.
fn parser_message(source: &Arc<Source>, here: &Span, message: &str) -> Diagnostic {
    let problem = message.split(" at line ").next().unwrap_or(message);
    let help = if message.contains("quoted scalar") {
        "close the quote; inside double quotes write `\\\\` for a backslash, or use single quotes"
    } else if message.contains("flow") {
        "close each `[` and `{`, put commas between entries, and quote text that holds brackets"
    } else {
        "keys of one map must line up, and each needs a `: ` after it"
    };
    let found = invalid(format!("this is not valid YAML: {problem}"));
    let found = found.label(here, "reading stopped here").help(help);
    match opened_at(source, message).map(|start| Span::bytes(source, start..start + 1)) {
        Some(start) => found.label(&start, "in what starts here"),
        None => found,
    }
}

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("yaml", message)
}

fn offset(source: &Source, error: &serde_yaml::Error, message: &str) -> Option<usize> {
    // A forbidden character is found while decoding, so only the message has its offset.
    let decoding = message
        .split_once(" at position ")
        .and_then(|(_, at)| at.parse().ok());
    let at = decoding.or_else(|| Some(error.location()?.index()))?;
    Some(source.text().floor_char_boundary(at))
}

/// The offset of the construct that was being parsed, which only the parser's message gives.
fn opened_at(source: &Source, message: &str) -> Option<usize> {
    let (_, place) = message.split_once(", while ")?.1.split_once(" at line ")?;
    let (line, column) = place.split_once(" column ")?;
    let (line, column): (usize, usize) = (line.parse().ok()?, column.parse().ok()?);
    let lines = source.text().split_inclusive('\n');
    let start: usize = lines.take(line.checked_sub(1)?).map(str::len).sum();
    let (along, _) = source.text()[start..]
        .char_indices()
        .nth(column.checked_sub(1)?)?;
    Some(start + along)
}

fn second_document(source: &Arc<Source>) -> Diagnostic {
    let found = invalid("a workflow is one YAML document")
        .help("remove the `---`, or move the rest to another file");
    match source.text().rfind("\n---") {
        Some(at) => found.label(&Span::bytes(source, at + 1..at + 4), "this starts another"),
        None => found,
    }
}

/// Recognises common mistakes on the line where parsing stopped.
fn likely_cause(source: &Arc<Source>, at: usize, message: &str) -> Option<Diagnostic> {
    let (text, (_, line)) = (source.text(), source.line_at(at));
    let place = |bytes| Span::bytes(source, bytes);
    let content = text[line.clone()].trim_start();
    let indent = &text[line.start..line.end - content.len()];
    if let Some(along) = indent.find('\t') {
        let tab = place(line).within(along..along + 1);
        let found = invalid("YAML does not allow tabs for indenting");
        return Some(found.label(&tab, "a tab").help("indent with spaces"));
    }
    if message.contains("control characters") {
        let found = invalid("YAML does not allow control characters");
        return Some(found.label(&place(at..at + 1), "here").help("remove it"));
    }
    let mut value = line_value(text, line.clone());
    if !(value.start..=value.end).contains(&at) {
        return None;
    }
    let whole = &text[value.clone()];
    let in_brackets =
        whole.starts_with(['[', '{']) && !whole.starts_with("{{") && !whole.starts_with("{%");
    if in_brackets && whole.ends_with([']', '}']) {
        value = entry_around(text, value, at)?;
    }
    let written = &text[value.clone()];
    let quoted = quote(written);
    if let Some(name) = written.strip_prefix('*')
        && message.contains("unknown anchor")
        && is_word(name, "-_")
    {
        let found = invalid(format!("there is no anchor `&{name}` above this alias"));
        let help = format!("set the anchor first; or, if this is a pattern, quote it: {quoted}");
        return Some(found.label(&place(value), "an alias").help(help));
    }
    let reason = match written.chars().next()? {
        '{' if written.starts_with("{{") => "YAML reads an unquoted `{{` as the start of a map",
        '*' => "YAML reads an unquoted `*` as the start of an alias",
        '!' => "YAML reads an unquoted `!` as the start of a tag",
        '"' | '\'' if message.contains("quoted scalar") => return None,
        '"' | '\'' => "the text goes on after its closing quote",
        '[' | '{' if message.contains("flow") => return None,
        '`' => "YAML does not read text that starts with an unquoted backtick as text",
        first @ ('[' | '{' | '@' | '%' | '&' | '|' | '>') => {
            &format!("YAML does not read text that starts with an unquoted `{first}` as text")
        }
        _ if in_brackets && written.contains(['[', '{']) => {
            "inside `[..]` or `{..}`, unquoted text cannot hold brackets"
        }
        _ if text[at..].starts_with(':') => "YAML reads an unquoted `: ` as the end of a key",
        _ => return None,
    };
    let found = invalid(reason).label(&place(value), "needs quotes");
    Some(found.help(format!("put it in quotes: {quoted}")))
}

/// Whether `text` has only letters, digits and these `marks`.
fn is_word(text: &str, marks: &str) -> bool {
    text.chars()
        .all(|c| c.is_alphanumeric() || marks.contains(c))
}

/// The bytes of a line's value: after its indent, `- ` and `key: `, and before any comment.
pub fn line_value(text: &str, line: Range<usize>) -> Range<usize> {
    let mut rest = text[line.clone()].trim_start();
    while let Some(item) = rest.strip_prefix("- ") {
        rest = item.trim_start();
    }
    if let Some((key, value)) = rest.split_once(": ")
        && is_word(key, "-_.<")
    {
        rest = value.trim_start();
    }
    let start = line.end - rest.len();
    let value = rest.split_once(" # ").map_or(rest, |(value, _)| value);
    start..start + value.trim_end().len()
}

/// The innermost entry of a `[a, b]` or `{ k: v }` that holds `at`. A bracket that follows text, or
/// is doubled, counts as text.
fn entry_around(text: &str, brackets: Range<usize>, at: usize) -> Option<Range<usize>> {
    let (mut start, mut depth, mut quote) = (brackets.start, 0_usize, None);
    for (along, c) in text[brackets.clone()].char_indices() {
        let (here, is_plain) = (brackets.start + along, quote.is_none() && depth == 0);
        let (before, after) = (&text[start..here], &text[here + c.len_utf8()..]);
        let is_first = before.trim_start().is_empty();
        match c {
            '"' | '\'' if quote == Some(c) => quote = None,
            '"' | '\'' if is_plain && is_first => quote = Some(c),
            '[' if is_plain && is_first => start = here + 1,
            '{' if is_plain && is_first && !after.starts_with('{') => start = here + 1,
            ':' if is_plain && here < at && after.starts_with(' ') => start = here + 1,
            ',' | ']' | '}' if is_plain && here >= at && !is_first => {
                let entry = before.trim_start();
                return Some(here - entry.len()..here - entry.len() + entry.trim_end().len());
            }
            ',' | ']' | '}' if is_plain => start = here + 1,
            '[' | '{' if quote.is_none() => depth += 1,
            ']' | '}' if quote.is_none() => depth -= 1,
            _ => {}
        }
    }
    None
}

/// `text` as a YAML string.
fn quote(text: &str) -> String {
    if text.len() > MAX_QUOTED {
        "'…'".to_owned()
    } else if text.contains(['"', '\\']) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{text}\"")
    }
}
