//! Imports point only down the layers that `docs/architecture.md` lists.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

fn captured(pattern: &str, file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let pattern = Regex::new(pattern).unwrap();
    let found = pattern.captures_iter(&text);
    found.map(|it| it[1].to_owned()).collect()
}

#[test]
fn a_module_imports_only_from_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let layers = captured(r"(?m)^\| `(\w+)` \|", &root.join("docs/architecture.md"));
    assert_eq!(layers, captured(r"mod (\w+);", &root.join("src/lib.rs")));

    let mut upward = Vec::new();
    for (place, layer) in layers.iter().enumerate() {
        let files = WalkDir::new(root.join("src").join(layer)).into_iter();
        for file in files.map(|entry| entry.unwrap().into_path()) {
            if file.extension().is_some_and(|it| it == "rs") {
                // `crate::{..}` would hide its modules, and so counts as upward.
                let mut imports = captured(r"\bcrate::(\w+|\{)", &file);
                imports.retain(|module| !layers[place..].contains(module));
                upward.extend(imports.into_iter().map(|module| (file.clone(), module)));
            }
        }
    }
    assert_eq!(upward, []);
}

/// The files under `src/`, outside tests, in which `pattern` occurs.
fn files_with(pattern: &str) -> Vec<PathBuf> {
    let (source, pattern) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        Regex::new(pattern).unwrap(),
    );
    let files = WalkDir::new(&source)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let found =
        files.filter(|file| fs::read_to_string(file).is_ok_and(|text| pattern.is_match(&text)));
    let found = found.map(|file| file.strip_prefix(&source).unwrap().to_owned());
    found
        .filter(|file| !file.to_string_lossy().contains("tests"))
        .collect()
}

#[track_caller]
fn assert_absent_from(layers: &[&str], pattern: &str) {
    let mut found = files_with(pattern);
    assert!(!found.is_empty(), "`{pattern}` occurs nowhere");
    found.retain(|file| layers.iter().any(|layer| file.starts_with(layer)));
    assert!(found.is_empty(), "`{pattern}` is in {found:?}");
}

#[test]
fn the_deciding_layers_reach_no_file_clock_or_thread() {
    for pattern in [
        r"\bRepo\b",
        r"\bStore\b",
        r"\bfs::",
        r"::now\(\)",
        r"\bthread::",
        r"\benv::",
    ] {
        assert_absent_from(&["run", "plan"], pattern);
    }
}

#[test]
fn a_job_moves_no_ref_and_the_engine_takes_no_signal_and_prints_nothing() {
    assert_absent_from(&["job", "worktree", "agent"], r"swap_ref|work_refs::");
    assert_absent_from(
        &["engine", "job", "process", "author"],
        r"signal_hook|io::stdout\(|println!",
    );
}
