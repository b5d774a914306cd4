//! The published schema and the reference stay in step with the types.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::workflow::file::File;
use crate::workflow::forms::Keys;
use crate::workflow::schema;

#[test]
fn the_published_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/fleet.schema.json");
    let current = format!("{:#}\n", schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, &current).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == current,
        "run this test with UPDATE_SCHEMA=1"
    );
}

fn keys_of<'a>(schema: &'a Value, map: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    schema.pointer(map).unwrap()["properties"]
        .as_object()
        .unwrap()
        .keys()
}

/// Each kind of map: where the schema describes it, and a document that holds one at `@`.
const MAPS: [(&str, &str); 8] = [
    ("", "@"),
    ("/definitions/Task", r#"{"tasks": {"a": @}}"#),
    ("/definitions/Agent", r#"{"agents": {"a": @}}"#),
    ("/definitions/Workspace", r#"{"workspace": @}"#),
    ("/definitions/Budget", r#"{"budget": @}"#),
    ("/properties/review", r#"{"review": @}"#),
    (
        "/definitions/Task/properties/review",
        r#"{"defaults": {"review": @}}"#,
    ),
    (
        "/definitions/Task/properties/for_each",
        r#"{"defaults": {"for_each": @}}"#,
    ),
];

/// Loading relies on this, to leave the schema uncompiled for a file that fits the types.
#[test]
fn the_types_and_the_schema_accept_the_same_files() {
    let schema = schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let values = json!([null, true, 0, 1, 1.5, 5_000_000_000_u64, "x", "claude", [], ["x"], [1, 2], [null], [["x"]], [{ "run": "x" }], {}, { "a": "x" }, { "a": null }, { "a": [] }]);
    for (map, holder) in MAPS {
        for key in keys_of(&schema, map) {
            for value in values.as_array().unwrap() {
                let document: Value = holder
                    .replace('@', &json!({ key: value }).to_string())
                    .parse()
                    .unwrap();
                assert_eq!(
                    Keys::<File>::deserialize(&document).is_ok(),
                    validator.is_valid(&document),
                    "{document}"
                );
            }
        }
    }
}

#[test]
fn the_reference_names_every_key() {
    let (schema, reference) = (schema(), include_str!("../../../docs/workflow.md"));
    for key in MAPS.iter().flat_map(|(map, _)| keys_of(&schema, map)) {
        assert!(
            reference.contains(&format!("`{key}`")),
            "docs/workflow.md lacks `{key}`"
        );
    }
}

#[test]
fn the_reference_lists_just_the_codes_that_findings_have() {
    let captured = |pattern: &str, text: &str| -> BTreeSet<String> {
        let pattern = Regex::new(pattern).unwrap();
        pattern
            .captures_iter(text)
            .map(|found| found[1].into())
            .collect()
    };
    let mut source = String::new();
    let files = WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).into_iter();
    for file in files.filter_entry(|file| file.file_name() != "tests") {
        source.extend(fs::read_to_string(file.unwrap().path()));
    }
    let reference = include_str!("../../../docs/workflow.md");
    let (_, table) = reference.split_once("| Code | Meaning |").unwrap();
    let rows = table.lines().skip(1).map_while(|row| row.split('|').nth(1));
    assert_eq!(
        captured("`([a-z-]+)`", &rows.collect::<String>()),
        captured(r#"\b(?:error|warning)\(\s*"([a-z-]+)","#, &source)
    );
}
