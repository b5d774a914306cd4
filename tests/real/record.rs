//! Records what a real CLI prints, for the unit tests to replay.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::write;

/// Longer strings and lists, such as those of tools and models, are cut to keep recordings small.
const STRING_CHARS: usize = 200;
const LIST_ITEMS: usize = 4;
const MACHINE_FIELDS: [&str; 3] = ["installationId", "serverName", "userAgent"];

/// A program that stands in front of a CLI and copies its output.
pub struct Recorder {
    pub bin: PathBuf,
    name: String,
}

impl Recorder {
    pub fn if_asked(folder: &Path, program: &str, name: String) -> Option<Self> {
        std::env::var("FLEET_TEST_RECORD")
            .ok()
            .filter(|asked| !asked.is_empty())?;
        let bin = folder.join("recorder");
        let real = which::which(program).unwrap();
        let (real, copies) = (real.display(), bin.display());
        let script = format!(
            "#!/bin/sh\n{{ {{ '{real}' \"$@\"; echo $? >'{copies}/exit'; }} 2>&1 >&3 |
            tee '{copies}/err' >&2; }} 3>&1 | tee '{copies}/out'\nexit $(cat '{copies}/exit')\n"
        );
        write(&bin.join(program), &script);
        fs::set_permissions(bin.join(program), fs::Permissions::from_mode(0o755)).unwrap();
        Some(Self { bin, name })
    }

    /// Each line of a recording is tagged `err`, `out`, `usage` or `exit`. A CLI that had to be
    /// stopped has no `exit`.
    pub fn save(&self, folder: &Path, usage_file: &Path) {
        let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
        let mut recording = String::new();
        for (tag, text) in [
            ("err", read(&self.bin.join("err"))),
            ("out", read(&self.bin.join("out"))),
            ("usage", read(usage_file).replace('\n', "")),
            ("exit", read(&self.bin.join("exit"))),
        ] {
            let text = text
                .replace(folder.to_str().unwrap(), "/test")
                .replace(
                    std::env::temp_dir().parent().unwrap().to_str().unwrap(),
                    "/tmp",
                )
                .replace(env!("CARGO_MANIFEST_DIR"), "/fleet");
            for line in text.lines().filter(|line| !line.starts_with("    at ")) {
                let line = serde_json::from_str(line).map_or(line.to_owned(), |mut event| {
                    shorten(&mut event);
                    event.to_string()
                });
                recording += &format!("{tag} {line}\n");
            }
        }
        let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/agent/tests/recorded");
        write(&recorded.join(&self.name).with_extension("txt"), &recording);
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
