//! Checks a document against the schema, and says what is wrong in the user's words.

use std::collections::HashSet;
use std::sync::LazyLock;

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

static SCHEMA: LazyLock<Value> = LazyLock::new(schema);

/// fleet's names for a key that other tools call `key`, the likeliest first.
fn synonyms(key: &str) -> &'static [&'static str] {
    match key.to_lowercase().replace('-', "_").as_str() {
        "depends_on" | "depends" | "dependson" | "deps" | "dependencies" | "after" | "requires"
        | "blocked_by" => &["needs"],
        "prompt" | "instructions" | "system_prompt" | "system" | "message" | "body" => {
            &["brief", "role"]
        }
        "files" | "paths" | "writes" | "outputs" | "scope" | "glob" | "pattern" => {
            &["owns", "files"]
        }
        "reads" | "sources" | "context" => &["inputs"],
        "command" | "cmd" | "script" | "shell" | "exec" | "run" | "commands" => &["run", "command"],
        "check" | "checks" | "test" | "tests" | "validate" | "verify" => &["verify", "gate"],
        "jobs" | "steps" | "nodes" | "targets" => &["tasks"],
        "matrix" | "each" | "loop" | "items" | "with_items" => &["for_each"],
        "if" | "condition" => &["when"],
        "title" | "name" | "summary" | "objective" => &["goal"],
        "cwd" | "workdir" | "working_directory" | "directory" => &["dir"],
        "environment" => &["env"],
        "variables" | "params" | "parameters" | "with" => &["vars"],
        "parallel" | "parallelism" | "max_parallel" | "max_concurrency" => &["concurrency"],
        "retry" | "attempts" | "max_retries" | "max_attempts" => &["retries"],
        "timeout_minutes" | "timeout_seconds" => &["timeout"],
        "continue_on_error" | "allow_failure" => &["optional"],
        "schema" | "output_schema" => &["output"],
        "agent_type" | "provider" | "tool" | "backend" => &["agent", "cli"],
        "tools" | "allowed_tools" => &["allow"],
        _ => &[],
    }
}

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
        let validator = jsonschema::validator_for(&SCHEMA).expect("the generated schema is valid");
        // Correcting a key's name exposes its value to validation, so later rounds repair that
        // silently.
        for round in 0..3 {
            let errors: Vec<_> = validator.iter_errors(&document).collect();
            for violation in violations(&errors, &document, top) {
                let path = violation.path;
                found.extend((round == 0).then_some(violation.diagnostic));
                if let ["tasks", id, ..] = leading_keys(&path)[..] {
                    incomplete.insert(id.to_owned());
                }
                repair(&mut document, top, &path, violation.rename);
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

/// Explains validation errors. An unknown key is a violation of its own.
fn violations(errors: &[ValidationError], document: &Value, top: &Span) -> Vec<Violation> {
    let mut all = Vec::new();
    for error in errors {
        let path = path_to(document, error.instance_path().as_str());
        let span = path
            .iter()
            .cloned()
            .fold(top.clone(), |span, step| span.child(step));
        let rule = error.schema_path().as_str().rsplit_once('/');
        let rule = rule.and_then(|(rule, _)| SCHEMA.pointer(rule));
        let rule = rule.unwrap_or(&Value::Null);
        match error.kind() {
            // The only alternatives in the schema are "this, or nothing".
            Kind::AnyOf { context } => all.extend(violations(&context[0], document, top)),
            Kind::AdditionalProperties { unexpected } => {
                let explain = |key: &String| unknown_key(key, &path, &span, rule);
                all.extend(unexpected.iter().map(explain));
            }
            _ => all.push(Violation {
                diagnostic: bad_value(error, &path, &span, rule),
                path,
                rename: None,
            }),
        }
    }
    all
}

fn bad_value(
    error: &ValidationError,
    path: &[PathSegment],
    span: &Span,
    rule: &Value,
) -> Diagnostic {
    let (what, value) = (subject(path), &**error.instance());
    let bad = |message: String| Diagnostic::error("bad-value", format!("{what} {message}"));
    if let Some(choices) = rule["enum"].as_array() {
        let known = choices.iter().filter_map(Value::as_str);
        return bad(format!("cannot be {}", describe(value)))
            .label(span, "not one of its choices")
            .help(suggestion(value.as_str().unwrap_or_default(), known).unwrap_or_default());
    }
    match error.kind() {
        Kind::Required { property } => {
            let key = property.as_str().unwrap_or_default();
            Diagnostic::error("missing-key", format!("{what} has no `{key}`"))
                .label(span, "here")
                .help(format!("add `{key}`"))
        }
        Kind::Minimum { limit } => bad(format!("must be at least {limit}"))
            .label(span, "too small")
            .help("raise it, or leave the key out"),
        Kind::Maximum { limit } => bad(format!("must be at most {limit}"))
            .label(span, "too large")
            .help("lower it, or leave the key out"),
        _ => bad(format!("must be {}", expected(rule)))
            .label(span, format!("this is {}", describe(value)))
            .help(type_help(path, rule, value)),
    }
}

fn unknown_key(key: &str, map: &[PathSegment], span: &Span, rule: &Value) -> Violation {
    let properties = rule["properties"].as_object().into_iter().flatten();
    let known: Vec<_> = properties.map(|(key, _)| key.as_str()).collect();
    let synonym = synonyms(key).iter().find(|ours| known.contains(ours));
    let meant = synonym.copied().or_else(|| nearest(key, known.clone()));
    let is_key_of = |rule: &Value| rule["properties"].get(key).is_some();
    let help = match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if is_key_of(&SCHEMA["definitions"]["Task"]) => {
            format!("`{key}` is a task's key: put it in a task, or under `defaults`")
        }
        None if is_key_of(&SCHEMA["definitions"]["Agent"]) => {
            format!("`{key}` is an agent's key: put it in an entry of `agents`")
        }
        None if is_key_of(&SCHEMA["definitions"]["Workspace"]) => {
            format!("`{key}` belongs under `workspace`")
        }
        None if is_key_of(&SCHEMA) => format!("`{key}` belongs at the top level, with no indent"),
        None if map.is_empty() => {
            "indent a task under `tasks`; start a key of your own, as for anchors, with `x-`"
                .to_owned()
        }
        None => format!("the keys here are `{}`", known.join("`, `")),
    };
    let message = format!("{} has no key `{key}`", subject(map));
    Violation {
        diagnostic: Diagnostic::error("unknown-key", message)
            .label(&span.entry(key).key(), "unknown key")
            .help(help),
        path: [map, &[PathSegment::from_key(key)]].concat(),
        rename: meant.map(str::to_owned),
    }
}

/// Converts a JSON pointer to a path. Only the document can tell a list index from a numeric key.
fn path_to(mut value: &Value, pointer: &str) -> Vec<PathSegment> {
    let path = pointer.split('/').skip(1).map(|part| {
        let key = part.replace("~1", "/").replace("~0", "~");
        let step;
        (step, value) = match key.parse().ok().filter(|_| value.is_array()) {
            Some(position) => (PathSegment::Item(position), &value[position]),
            None => (PathSegment::from_key(&key), &value[&key]),
        };
        step
    });
    path.collect()
}

/// The keys of `path`, up to its first list index.
fn leading_keys(path: &[PathSegment]) -> Vec<&str> {
    path.iter().map_while(PathSegment::as_key).collect()
}

/// Removes or renames the key at `path`, so that the document deserializes. A task, agent or
/// template is emptied instead, since other keys may refer to it by name.
fn repair(document: &mut Value, top: &Span, path: &[PathSegment], rename: Option<String>) {
    let keys = leading_keys(path);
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
            if let (Some(value), Some(meant)) = (map.swap_remove(*last), rename)
                && keys.len() == path.len()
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
    match &rule["type"] {
        Value::Array(kinds) => kinds.contains(&kind.into()),
        one => one == kind,
    }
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
    let accepted = kinds.iter().filter(|(is_accepted, _)| *is_accepted);
    Vec::from_iter(accepted.map(|(_, words)| *words)).join(" or ")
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
    let keys = path.iter().map(|step| step.as_key().unwrap_or("-"));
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
        _ if let Some(description) = rule["description"].as_str() => description,
        _ => return format!("write {}", expected(rule)),
    };
    help.to_owned()
}
