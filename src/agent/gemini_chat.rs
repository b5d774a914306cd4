//! Reads usage from Gemini CLI's chat files, because a stopped Gemini seldom prints its usage.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::json::tokens;
use crate::model::Usage;

#[derive(Deserialize)]
struct Entry {
    id: Option<String>,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    tokens: Value,
}

/// What the conversation `session` has spent since `start`, or unknown if no record says.
pub fn usage_since(gemini_home: &Path, session: &str, start: Timestamp) -> Usage {
    let suffix = format!("-{}.jsonl", session.get(..8).unwrap_or(session));
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let records = entries(&gemini_home.join("tmp"))
        .flat_map(|project| entries(&project.path().join("chats")))
        .filter(|file| file.file_name().to_string_lossy().ends_with(&suffix))
        .filter_map(|file| File::open(file.path()).ok());
    // A message is written again each time that it changes.
    let mut messages = HashMap::new();
    for record in records {
        let stream = serde_json::Deserializer::from_reader(BufReader::new(record));
        for entry in stream.into_iter::<Entry>().map_while(Result::ok) {
            if entry.timestamp >= Some(start) && entry.tokens.is_object() {
                let usage = tokens(&entry.tokens, &["input"], &["output", "thoughts"]);
                messages.insert(entry.id, usage);
            }
        }
    }
    messages.into_values().sum()
}
