//! Quotes printed values for commands and patterns, so that a value is never read as syntax.

use minijinja::{Error, ErrorKind, Value};
use serde::{Deserialize, Serialize};

use super::engine::{MAX_OUTPUT_BYTES, Raw, as_text, is_list};
use super::shell::{self, Placement};
use crate::pattern;
use crate::workflow::{Diagnostic, Span};

const MAX_PATTERNS: usize = 100_000;

pub enum Piece {
    Text(String),
    Value(PrintedValue, Span),
}

/// The value of one `{{ }}`, encoded so that it survives minijinja's text output.
#[derive(Serialize, Deserialize)]
pub struct PrintedValue {
    words: Vec<String>,
    is_list: bool,
    is_raw: bool,
}

impl PrintedValue {
    /// A non-empty string is written unchanged, so that a macro or a `set` block can capture it.
    /// Any other value is written as JSON after a NUL, which no value may hold.
    pub fn encode(value: &Value) -> Result<String, Error> {
        // Only an `if` with no `else` gets an undefined value this far.
        if value.is_undefined() {
            return Ok(String::new());
        }
        let raw = value.downcast_object_ref::<Raw>().map(|raw| &raw.0);
        let value = raw.unwrap_or(value);
        let is_list = is_list(value);
        let items = match is_list {
            true => value.try_iter()?.collect(),
            false => vec![value.clone()],
        };
        let mut words = items.iter().map(as_text).collect::<Result<Vec<_>, _>>()?;
        let invalid = |why: String| Error::new(ErrorKind::InvalidOperation, why);
        if words.iter().any(|word| word.contains('\0')) {
            let why =
                "a value holds a NUL, or a macro or block printed an empty, raw or list value";
            return Err(invalid(why.to_owned()));
        }
        if raw.is_none() && !is_list && !words[0].is_empty() {
            return Ok(words.remove(0));
        }
        let json = serde_json::to_string(&Self {
            words,
            is_list,
            is_raw: raw.is_some(),
        });
        json.map(|json| format!("\0{json}"))
            .map_err(|error| invalid(error.to_string()))
    }

    pub fn decode(output: &str) -> Self {
        let encoded = output
            .strip_prefix('\0')
            .and_then(|json| serde_json::from_str(json).ok());
        encoded.unwrap_or_else(|| Self {
            words: vec![output.to_owned()],
            is_list: false,
            is_raw: false,
        })
    }
}

pub fn command(pieces: &[Piece]) -> Result<String, Diagnostic> {
    let (mut skeleton, mut values) = (String::new(), Vec::new());
    for piece in pieces {
        match piece {
            // NULs are dropped: `sh` cannot take one, and in the skeleton it marks a value.
            Piece::Text(text) => skeleton.push_str(&text.replace('\0', "")),
            Piece::Value(printed, _) if printed.is_raw => {
                skeleton.push_str(&printed.words.join(" "))
            }
            Piece::Value(printed, span) => {
                skeleton.push('\0');
                values.push((printed, span));
            }
        }
    }
    let mut texts = skeleton.split('\0');
    let mut command = texts.next().unwrap_or_default().to_owned();
    let placed = values.into_iter().zip(shell::placements(&skeleton));
    for (((printed, span), placement), text) in placed.zip(texts) {
        if let Some(error) = placement.error(span, "{{ value }}") {
            return Err(error);
        }
        if printed.is_list && placement != Placement::Alone {
            return Err(joined_list(span));
        }
        let words = printed.words.iter().map(|word| quote(word, placement));
        command.push_str(&words.collect::<Vec<_>>().join(" "));
        command.push_str(text);
    }
    Ok(command)
}

fn joined_list(span: &Span) -> Diagnostic {
    let message = "a list is one word for each value, so it must stand alone";
    Diagnostic::error("unsafe-value", message)
        .label(span, "this list is joined to other text")
        .help("loop over it with `{% for each in .. %}`, or make it one word with `| join(\",\")`")
}

fn quote(word: &str, placement: Placement) -> String {
    let quoted = shlex::try_quote(word).expect("a value holds no NUL");
    if placement != Placement::NeedsQuotes || quoted.starts_with(['\'', '"']) {
        quoted.into_owned()
    } else if quoted == word {
        format!("'{word}'")
    } else {
        format!("''{quoted}")
    }
}

pub fn patterns(pieces: &[Piece]) -> Result<Vec<String>, Diagnostic> {
    let mut patterns = vec![String::new()];
    for (at, piece) in pieces.iter().enumerate() {
        let (printed, span) = match piece {
            Piece::Text(text) => {
                patterns
                    .iter_mut()
                    .for_each(|pattern| pattern.push_str(text));
                continue;
            }
            Piece::Value(printed, span) => (printed, span),
        };
        let (starts, ends) = (patterns.len(), printed.words.len());
        let bytes = |texts: &[String]| texts.iter().map(String::len).sum::<usize>();
        if starts * ends > MAX_PATTERNS
            || bytes(&patterns) * ends + bytes(&printed.words) * starts > MAX_OUTPUT_BYTES
        {
            return Err(
                Diagnostic::error("too-large", "this gives too many patterns")
                    .label(span, "each of these values makes one")
                    .help("use a wildcard, or name a folder"),
            );
        }
        let next = match pieces.get(at + 1) {
            Some(Piece::Text(text)) => text.chars().next(),
            _ => None,
        };
        let mut longer = Vec::with_capacity(starts * ends);
        for start in &patterns {
            for word in &printed.words {
                if printed.is_raw {
                    longer.push(format!("{start}{word}"));
                } else {
                    check_placement(start, word, next, at + 1 == pieces.len(), span)?;
                    longer.push(format!("{start}{}", pattern::escape(word)));
                }
            }
        }
        patterns = longer;
    }
    // A block scalar's final line break is dropped, and so is the empty pattern from a false `if`.
    if matches!(pieces.last(), Some(Piece::Text(text)) if text.ends_with('\n')) {
        for pattern in &mut patterns {
            pattern.pop();
        }
    }
    patterns.retain(|pattern| !pattern.is_empty());
    Ok(patterns)
}

fn check_placement(
    before: &str,
    word: &str,
    next: Option<char>,
    is_last: bool,
    span: &Span,
) -> Result<(), Diagnostic> {
    let backslashes = before.len() - before.trim_end_matches('\\').len();
    let starts_a_part = matches!(before, "" | "!") || before.ends_with('/');
    let (message, help) = if backslashes % 2 == 1 {
        (
            "a value after a backslash would not stay a literal path",
            "remove the backslash; folders are separated by `/`",
        )
    } else if word.is_empty() && starts_a_part && (is_last || next == Some('/')) {
        // `src/{{ name }}` would own all of `src/`.
        (
            "an empty value is not a path",
            "give it a value, or put the pattern inside `{% if .. %}`",
        )
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("unsafe-value", message)
        .label(span, "this value")
        .help(help))
}
