//! Imports point only down the layers that `docs/architecture.md` lists.

use std::fs;
use std::path::Path;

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
