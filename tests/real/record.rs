//! Records what a real CLI prints, for the unit tests to replay.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::Project;
use crate::model::write;
use crate::subject::Subject;

/// Longer strings and lists, such as those of tools and models, are cut to keep recordings small.
const STRING_CHARS: usize = 200;
const LIST_ITEMS: usize = 4;
const MACHINE_FIELDS: [&str; 3] = ["installationId", "serverName", "userAgent"];

/// Stands in front of a CLI, and copies the output of its first process.
const WRAPPER: &str = r#"#!/bin/sh
copies=$PROBE/recording
mkdir "$copies" 2>/dev/null || exec "$REAL" "$@"
{ { "$REAL" "$@"; echo $? >"$copies/exit"; } 2>&1 >&3 | tee "$copies/err" >&2; } 3>&1 | tee "$copies/out"
for arg; do
    case $arg in --usage-output-file=*) tr -d '\n' <"${arg#*=}" >"$copies/usage" ;; esac
done
exit "$(cat "$copies/exit")"
"#;

/// Saves its recording when it is dropped.
pub struct Recorder {
    project: Project,
    file: PathBuf,
}

impl Recorder {
    pub fn if_asked(project: &Project, subject: Subject, name: &str) -> Option<Self> {
        std::env::var("FLEET_TEST_RECORD")
            .ok()
            .filter(|asked| !asked.is_empty())?;
        let program = subject.cli().as_str();
        let real = which::which(program).unwrap();
        project.program(program, &WRAPPER.replace("$REAL", real.to_str().unwrap()));
        let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/agent/tests/recorded");
        Some(Self {
            project: project.at(&project.root),
            file: recorded.join(format!("{subject}/{name}.txt")),
        })
    }

    /// Each line is tagged. A CLI that had to be stopped has no `exit`.
    fn recording(&self) -> String {
        let isolated = std::env::temp_dir();
        let mut recording = String::new();
        for tag in ["err", "out", "usage", "exit"] {
            let text = (self.project.probe(&format!("recording/{tag}")))
                .replace(&self.project.probe("root.t"), "/test/tree")
                .replace(self.project.sandbox.to_str().unwrap(), "/test")
                .replace(isolated.parent().unwrap().to_str().unwrap(), "/tmp")
                .replace(env!("CARGO_MANIFEST_DIR"), "/fleet");
            for line in text.lines().filter(|line| !line.starts_with("    at ")) {
                let line = serde_json::from_str(line).map_or(line.to_owned(), |mut event| {
                    shorten(&mut event);
                    event.to_string()
                });
                recording += &format!("{tag} {line}\n");
            }
        }
        recording
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            write(&self.file, &self.recording());
        }
    }
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.chars().take(STRING_CHARS).collect(),
        Value::Array(items) => {
            items.truncate(LIST_ITEMS);
            items.iter_mut().for_each(shorten);
        }
        Value::Object(fields) => {
            fields.retain(|key, field| !field.is_null() && !MACHINE_FIELDS.contains(&key.as_str()));
            fields.values_mut().for_each(shorten);
        }
        _ => {}
    }
}
