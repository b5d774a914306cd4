//! Reads an agent's last message.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::regex;
use crate::model::Verdict;

/// A marker in capitals, after any bullet, number or heading, and inside any emphasis.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) ^ \s* (?: (?: [-*+•] | \d+[.)] | \#+ ) \s+ )* (?<open> [*_`]* )
        (?<name> BLOCKED | NO[-_\ ‑]CHANGE | QUESTION | DECISION | FOLLOW[-_\ ‑]?UP )
        (?<close> [*_`]* : (?: [*_`]+ (?: \s | $ ) )? ) (?<text> .* )",
    )
});

/// The lines by which an agent reports more than its summary.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct AnswerMarkers {
    pub blocked: Option<String>,
    /// Also `None` if the marker gives no reason.
    pub no_change: Option<String>,
    pub question: Option<String>,
    pub decisions: Vec<String>,
    pub follow_ups: Vec<String>,
}

impl AnswerMarkers {
    pub fn read(message: &str) -> Self {
        let mut markers = Self::default();
        let (prose, _) = split_fences(message);
        for (index, line) in prose.iter().enumerate() {
            let Some(found) = MARKER.captures(line) else {
                continue;
            };
            let mut text = found["text"].trim();
            if &found["close"] == ":" {
                text = text.strip_suffix(&found["open"]).unwrap_or(text);
            }
            let texts = match text {
                "" => text_below(&prose[index + 1..]),
                text => vec![text],
            };
            markers.add(&found["name"], &texts);
        }
        markers
    }

    fn add(&mut self, name: &str, texts: &[&str]) {
        // Models treat the markers as a form to fill in, so `BLOCKED: none` means not blocked.
        let real = texts.iter().filter(|text| !is_placeholder(text));
        let real: Vec<String> = real.map(|&text| text.to_owned()).collect();
        let single = match name {
            "DECISION" => return self.decisions.extend(real),
            "BLOCKED" if texts.is_empty() => {
                self.blocked
                    .get_or_insert_with(|| "it gave no reason".to_owned());
                return;
            }
            "BLOCKED" => &mut self.blocked,
            "QUESTION" => &mut self.question,
            _ if name.starts_with("NO") => &mut self.no_change,
            _ => return self.follow_ups.extend(real),
        };
        let all: Vec<String> = single.take().into_iter().chain(real).collect();
        *single = (!all.is_empty()).then(|| all.join("\n"));
    }
}

/// The text of a marker that stands alone on its line: the list below it, or the next line.
fn text_below<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let below = lines.iter().map(|line| line.trim());
    let mut below = below
        .skip_while(|line| line.is_empty())
        .take_while(|line| !MARKER.is_match(line));
    let items = below
        .clone()
        .map_while(|line| line.strip_prefix("- ").or(line.strip_prefix("* ")));
    match items.collect::<Vec<_>>() {
        items if items.is_empty() => below.next().into_iter().collect(),
        items => items,
    }
}

fn is_placeholder(text: &str) -> bool {
    let word = text
        .trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase();
    matches!(word.as_str(), "" | "none" | "no" | "n/a" | "nothing")
}

struct CodeBlock<'a> {
    language: &'a str,
    lines: Vec<&'a str>,
}

/// The lines outside Markdown code fences, and the fenced blocks.
fn split_fences(message: &str) -> (Vec<&str>, Vec<CodeBlock<'_>>) {
    let (mut prose, mut blocks) = (Vec::new(), Vec::<CodeBlock<'_>>::new());
    let mut open: Option<&str> = None;
    for line in message.lines() {
        match (open, fence(line), blocks.last_mut()) {
            (Some(opener), Some((marks, "")), _) if marks.starts_with(opener) => open = None,
            (Some(_), _, Some(block)) => block.lines.push(line),
            (_, Some((marks, language)), _) => {
                open = Some(marks);
                let lines = Vec::new();
                blocks.push(CodeBlock { language, lines });
            }
            (_, None, _) => prose.push(line),
        }
    }
    (prose, blocks)
}

/// The marks of a fence line, and what follows them.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    let marks = &line[..line.len() - rest.len()];
    (marks.len() >= 3 && !rest.contains('`')).then_some((marks, rest.trim()))
}

/// The whole message as JSON, else its last fenced JSON block. The error is for the agent to read.
pub fn structured(message: &str) -> Result<Value, String> {
    let message = message.trim_start_matches('\u{feff}').trim();
    let whole_error = match serde_json::from_str(message) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let (_, blocks) = split_fences(message);
    for block in blocks.iter().rev() {
        let body = block.lines.join("\n");
        let is_json = block.language.to_lowercase().starts_with("json")
            || block.language.is_empty() && body.trim_start().starts_with(['{', '[']);
        // A broken last block is an error: an earlier one may be a draft or an example.
        if is_json {
            return serde_json::from_str(&body)
                .map_err(|error| format!("the last JSON block is not valid JSON: {error}"));
        }
    }
    Err(if message.starts_with(['{', '[']) {
        format!("the answer is not valid JSON: {whole_error}")
    } else {
        "the answer has no JSON; end it with a fenced ```json block".to_owned()
    })
}

/// A reviewer's result. Whatever is unclear is an error, and so never a pass.
pub fn verdict(message: &str) -> Result<Verdict, String> {
    let mut value = structured(message)?;
    let shape = r#"{ "spec": true or false, "quality": true or false, "findings": ["..."] }"#;
    let Some(fields) = value.as_object_mut() else {
        return Err(format!("the verdict must be an object: {shape}"));
    };
    fields.entry("findings").or_insert(Value::Array(Vec::new()));
    serde_json::from_value(value).map_err(|error| format!("the verdict must be {shape}: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{AnswerMarkers, structured, verdict};

    #[test]
    fn markers_are_read_as_models_type_them() {
        for message in [
            "BLOCKED: `db` is down",
            "Tried.\r\n  - **BLOCKED:** `db` is down\r\n",
            "1. **BLOCKED**: `db` is down",
            "**BLOCKED: `db` is down**",
            "`BLOCKED:` `db` is down",
            "## BLOCKED:\n\n`db` is down\nSorry.",
        ] {
            let blocked = AnswerMarkers::read(message).blocked;
            assert_eq!(blocked.as_deref(), Some("`db` is down"), "{message}");
        }
    }

    #[test]
    fn every_kind_of_marker_is_kept() {
        let message = "NO CHANGE: done before\nQUESTION: a?\nQUESTION: b?\nDECISION: x\n\
                       FOLLOW-UP:\n- y\n- z\n- DECISION: w\nBLOCKED:";
        let expected = AnswerMarkers {
            blocked: Some("it gave no reason".into()),
            no_change: Some("done before".into()),
            question: Some("a?\nb?".into()),
            decisions: vec!["x".into(), "w".into()],
            follow_ups: vec!["y".into(), "z".into()],
        };
        assert_eq!(AnswerMarkers::read(message), expected);
    }

    #[test]
    fn what_only_looks_like_a_marker_is_not_one() {
        let message = "It prints BLOCKED: x\nBlocked: 3 users\n> BLOCKED: quoted\n\
                       ````md\n```\nBLOCKED: code\n```\n````\nBLOCKED: None.\nNO-CHANGE:";
        assert_eq!(AnswerMarkers::read(message), AnswerMarkers::default());
    }

    #[test]
    fn the_result_is_the_whole_message_or_its_last_json_block() {
        assert_eq!(structured("\u{feff} [1]\n"), Ok(json!([1])));
        let message = "```json\n1\n```\nso\n```JSON\n{\"a\": \"```\"}\n```\n```sh\nls\n```";
        assert_eq!(structured(message), Ok(json!({ "a": "```" })));
        assert_eq!(structured("Here:\n```\n[2]\n```"), Ok(json!([2])));
        assert!(structured("```json\n1\n```\n```json\n{oops\n```").is_err());
    }

    #[test]
    fn no_verdict_is_never_a_pass() {
        assert!(
            verdict(r#"{"spec": true, "quality": true}"#)
                .unwrap()
                .passes()
        );
        for message in [
            "",
            "LGTM",
            "[true, true, []]",
            r#"{"spec": true}"#,
            r#"{"spec": "false", "quality": true, "findings": []}"#,
        ] {
            assert!(verdict(message).is_err(), "{message}");
        }
    }
}
