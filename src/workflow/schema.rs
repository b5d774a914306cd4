//! Checks a document against the schema, and says what is wrong in the user's words.

use std::collections::HashSet;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};

use super::file::File;
use super::forms::Keys;
use super::span::PathSegment;
use super::suggest::{nearest, suggestion};
use super::{Diagnostic, Diagnostics, Span};

/// Other tools' names for fleet's keys. The first of fleet's keys that is valid there is suggested.
const SYNONYMS: &[(&[&str], &[&str])] = &[
    (
        &["needs"],
        &[
            "depends_on",
            "depends",
            "dependson",
            "deps",
            "dependencies",
            "after",
            "requires",
            "blocked_by",
        ],
    ),
    (
        &["brief", "role"],
        &[
            "prompt",
            "instructions",
            "system_prompt",
            "system",
            "message",
            "body",
        ],
    ),
    (
        &["owns", "files"],
        &[
            "files", "paths", "writes", "outputs", "scope", "glob", "pattern",
        ],
    ),
    (&["inputs"], &["reads", "sources", "context"]),
    (
        &["run", "command"],
        &[
            "command", "cmd", "script", "shell", "exec", "run", "commands",
        ],
    ),
    (
        &["verify", "gate"],
        &["check", "checks", "test", "tests", "validate", "verify"],
    ),
    (&["tasks"], &["jobs", "steps", "nodes", "targets"]),
    (
        &["for_each"],
        &["matrix", "each", "loop", "items", "with_items"],
    ),
    (&["when"], &["if", "condition"]),
    (&["goal"], &["title", "name", "summary", "objective"]),
    (
        &["dir"],
        &["cwd", "workdir", "working_directory", "directory"],
    ),
    (&["env"], &["environment"]),
    (&["vars"], &["variables", "params", "parameters", "with"]),
    (
        &["concurrency"],
        &["parallel", "parallelism", "max_parallel", "max_concurrency"],
    ),
    (
        &["retries"],
        &["retry", "attempts", "max_retries", "max_attempts"],
    ),
    (&["timeout"], &["timeout_minutes", "timeout_seconds"]),
    (&["optional"], &["continue_on_error", "allow_failure"]),
    (&["output"], &["schema", "output_schema"]),
    (
        &["agent", "cli"],
        &["agent_type", "provider", "tool", "backend"],
    ),
    (&["allow"], &["tools", "allowed_tools"]),
];

/// The JSON Schema of a workflow file.
pub fn schema() -> Value {
    SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value()
}

/// Deserializes a document, reporting and dropping the keys that do not fit the schema. Also
/// returns the ids of the tasks that lost a key.
pub fn read(
    mut document: Value,
    top: &Span,
    found: &mut Diagnostics,
) -> Option<(File, HashSet<String>)> {
    if let Value::Object(keys) = &mut document {
        keys.retain(|key, _| !key.starts_with("x-"));
    }
    let mut incomplete = HashSet::new();
    // The schema is generated from the types, so a document that deserializes is valid. Compiling
    // the schema takes longer than the rest of loading a small file, so it is done only to explain
    // errors.
    let mut parsed = Keys::<File>::deserialize(&document);
    if parsed.is_err() {
        let schema = schema();
        let validator = jsonschema::validator_for(&schema).expect("the generated schema is valid");
        // Correcting a key's name exposes its value to validation, so later rounds repair that
        // silently.
        for round in 0..3 {
            let mut checker = Checker {
                schema: &schema,
                document: &document,
                top,
                violations: Vec::new(),
            };
            validator
                .iter_errors(&document)
                .for_each(|error| checker.explain(&error));
            for Violation {
                diagnostic,
                path,
                rename,
            } in checker.violations
            {
                found.extend((round == 0).then_some(diagnostic));
                if let [PathSegment::Key(section), PathSegment::Key(id), ..] = &path[..]
                    && section == "tasks"
                {
                    incomplete.insert(id.to_string());
                }
                repair(&mut document, top, &path, rename);
            }
        }
        parsed = Keys::deserialize(&document);
    }
    match parsed {
        Ok(Keys(file)) => return Some((file, incomplete)),
        Err(_) if found.has_errors() => {}
        // JSON Schema accepts `2.0` as a whole number, and serde does not.
        Err(error) => found.push(
            Diagnostic::error("bad-value", format!("a value cannot be read: {error}"))
                .help("write whole numbers with digits alone"),
        ),
    }
    None
}

struct Violation {
    diagnostic: Diagnostic,
    path: Vec<PathSegment>,
    /// The key that was meant.
    rename: Option<String>,
}

struct Checker<'a> {
    schema: &'a Value,
    document: &'a Value,
    top: &'a Span,
    violations: Vec<Violation>,
}

impl Checker<'_> {
    fn explain(&mut self, error: &ValidationError) {
        let path = self.path_to(error.instance_path().as_str());
        let span = path
            .iter()
            .fold(self.top.clone(), |span, step| span.child(step.clone()));
        let (rule, _) = error
            .schema_path()
            .as_str()
            .rsplit_once('/')
            .unwrap_or_default();
        let rule = self.schema.pointer(rule).unwrap_or(&Value::Null);
        let (what, value) = (subject(&path), &**error.instance());
        let bad = |message: String| Diagnostic::error("bad-value", format!("{what} {message}"));
        let diagnostic = match error.kind() {
            // The only alternatives in the schema are "this, or nothing".
            Kind::AnyOf { context } => {
                return context
                    .iter()
                    .take(1)
                    .flatten()
                    .for_each(|inner| self.explain(inner));
            }
            Kind::AdditionalProperties { unexpected } => {
                return unexpected
                    .iter()
                    .for_each(|key| self.unknown_key(key, &path, &span, rule));
            }
            _ if rule.get("enum").is_some() => {
                let known = rule["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str);
                bad(format!("cannot be {}", describe(value)))
                    .label(&span, "not one of its choices")
                    .help(suggestion(value.as_str().unwrap_or_default(), known).unwrap_or_default())
            }
            Kind::Required { property } => {
                let key = property.as_str().unwrap_or_default();
                Diagnostic::error("missing-key", format!("{what} has no `{key}`"))
                    .label(&span, "here")
                    .help(format!("add `{key}`"))
            }
            Kind::Minimum { limit } => bad(format!("must be at least {limit}"))
                .label(&span, "too small")
                .help("raise it, or leave the key out"),
            Kind::Maximum { limit } => bad(format!("must be at most {limit}"))
                .label(&span, "too large")
                .help("lower it, or leave the key out"),
            _ => bad(format!("must be {}", expected(rule)))
                .label(&span, format!("this is {}", describe(value)))
                .help(type_help(&path, rule, value)),
        };
        self.violations.push(Violation {
            diagnostic,
            path,
            rename: None,
        });
    }

    fn unknown_key(&mut self, key: &str, map: &[PathSegment], span: &Span, rule: &Value) {
        let known: Vec<_> = rule["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
            .collect();
        let folded = key.to_lowercase().replace('-', "_");
        let synonyms = SYNONYMS
            .iter()
            .filter(|(_, others)| others.contains(&folded.as_str()));
        let synonym = synonyms
            .flat_map(|(ours, _)| ours.iter().copied())
            .find(|ours| known.contains(ours));
        let meant = synonym.or_else(|| nearest(key, known.iter().copied()));
        let is_key_of = |keys: &str| {
            self.schema
                .pointer(keys)
                .and_then(|keys| keys.get(key))
                .is_some()
        };
        let help = match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if is_key_of("/definitions/Task/properties") => {
                format!("`{key}` is a task's key: put it in a task, or under `defaults`")
            }
            None if is_key_of("/definitions/Agent/properties") => {
                format!("`{key}` is an agent's key: put it in an entry of `agents`")
            }
            None if is_key_of("/definitions/Workspace/properties") => {
                format!("`{key}` belongs under `workspace`")
            }
            None if is_key_of("/properties") => {
                format!("`{key}` belongs at the top level, with no indent")
            }
            None if map.is_empty() => {
                "indent a task under `tasks`; start a key of your own, as for anchors, with `x-`"
                    .to_owned()
            }
            None => format!("the keys here are `{}`", known.join("`, `")),
        };
        let diagnostic = Diagnostic::error(
            "unknown-key",
            format!("{} has no key `{key}`", subject(map)),
        )
        .label(&span.entry(key).key(), "unknown key")
        .help(help);
        let path = map
            .iter()
            .cloned()
            .chain([PathSegment::Key(key.to_owned().into())])
            .collect();
        self.violations.push(Violation {
            diagnostic,
            path,
            rename: meant.map(str::to_owned),
        });
    }

    /// Converts a JSON pointer to a path. Only the document can tell a list index from a numeric
    /// key.
    fn path_to(&self, pointer: &str) -> Vec<PathSegment> {
        let mut value = self.document;
        let path = pointer.split('/').skip(1).map(|part| {
            let key = part.replace("~1", "/").replace("~0", "~");
            match key.parse().ok().filter(|_| value.is_array()) {
                Some(position) => {
                    value = &value[position];
                    PathSegment::Item(position)
                }
                None => {
                    value = &value[&key];
                    PathSegment::Key(key.into())
                }
            }
        });
        path.collect()
    }
}

/// Removes or renames the key at `path`, so that the document deserializes. A task, agent or
/// template is emptied instead, since other keys may refer to it by name.
fn repair(document: &mut Value, top: &Span, path: &[PathSegment], rename: Option<String>) {
    let keys = path.iter().map_while(|step| match step {
        PathSegment::Key(key) => Some(&**key),
        PathSegment::Item(_) => None,
    });
    let keys: Vec<&str> = keys.collect();
    let Some((last, above)) = keys.split_last() else {
        return;
    };
    let holder = above
        .iter()
        .try_fold(document, |value, key| value.get_mut(key));
    let Some(Value::Object(map)) = holder else {
        return;
    };
    match keys[..] {
        ["tasks" | "agents", _] => map[*last] = Value::Null,
        ["templates", _] => map[*last] = json!(""),
        ["tasks", _, "for_each"] => map[*last] = json!([]),
        _ => {
            if let Some((value, meant)) = map
                .swap_remove(*last)
                .zip(rename.filter(|_| keys.len() == path.len()))
                && !map.contains_key(&meant)
            {
                top.source().record_typo(path, &meant);
                map.insert(meant, value);
            }
        }
    }
}

fn subject(path: &[PathSegment]) -> String {
    match path {
        [] => "the workflow".to_owned(),
        [PathSegment::Key(section), PathSegment::Key(id)] if section == "tasks" => {
            format!("task `{id}`")
        }
        [PathSegment::Key(section), PathSegment::Key(name)] if section == "agents" => {
            format!("agent `{name}`")
        }
        [.., PathSegment::Key(key)] => format!("`{key}`"),
        [list @ .., PathSegment::Item(_)] => format!("an entry of {}", subject(list)),
    }
}

fn accepts(rule: &Value, kind: &str) -> bool {
    rule["type"] == kind
        || rule["type"]
            .as_array()
            .is_some_and(|kinds| kinds.iter().any(|each| each == kind))
}

fn expected(rule: &Value) -> String {
    let is_text = accepts(rule, "string");
    let kinds = [
        (is_text, "text"),
        (!is_text && accepts(rule, "boolean"), "`true` or `false`"),
        (!is_text && accepts(rule, "number"), "a number"),
        (accepts(rule, "integer"), "a whole number"),
        (accepts(rule, "array"), "a list"),
        (accepts(rule, "object"), "a map"),
    ];
    let kinds = kinds
        .into_iter()
        .filter_map(|(is_accepted, words)| is_accepted.then_some(words));
    kinds.collect::<Vec<_>>().join(" or ")
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "empty".to_owned(),
        Value::String(text) if text.len() <= 40 => format!("the text `{text}`"),
        Value::String(_) => "text".to_owned(),
        Value::Bool(_) | Value::Number(_) => format!("`{value}`"),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
    }
}

fn type_help(path: &[PathSegment], rule: &Value, value: &Value) -> String {
    let keys = path.iter().map(|step| match step {
        PathSegment::Key(key) => &**key,
        PathSegment::Item(_) => "-",
    });
    let help = match (&keys.collect::<Vec<_>>()[..], value) {
        ([], _) => "start with `tasks:`, and indent each task's id below it",
        (["tasks" | "agents" | "templates"], Value::Array(_)) => {
            "write each one's name as a key, with no `- ` before it"
        }
        (["tasks", _], _) => {
            "indent its keys below it, such as `goal: ..` for an agent or `run: ..` for a command"
        }
        (["agents", _], _) => "indent its keys below it, such as `cli: claude`",
        (["budget"], _) => "write `budget: { usd: 20 }` or `budget: { tokens: 5000000 }`",
        ([.., "env" | "vars"], _) => "write each as `NAME: value`",
        ([.., "env", _], Value::Null) => {
            "write `\"\"` for an empty value; only an agent's `env` can unset a variable"
        }
        ([.., "run"], Value::Array(_)) => {
            "for several commands, write `run: |` and indent one on each line below"
        }
        (_, Value::Object(_)) if accepts(rule, "string") => {
            "put it in quotes: YAML makes a map of text that holds `: ` or starts with `{`"
        }
        (_, Value::Array(_)) if accepts(rule, "string") => {
            "give one value, in quotes if it starts with `[`"
        }
        (_, Value::Null) => "give it a value, or remove it. Text that starts with `#` needs quotes",
        (_, Value::String(_)) if accepts(rule, "boolean") => {
            "write `true` or `false`, with no quotes"
        }
        (_, Value::String(_)) if !accepts(rule, "object") => {
            "write the number with digits alone, with no quotes or unit"
        }
        _ => {
            return rule["description"]
                .as_str()
                .map_or_else(|| format!("write {}", expected(rule)), str::to_owned);
        }
    };
    help.to_owned()
}
