//! GitHub issues as a task list, by way of `gh`.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::list::{Item, strip_hidden};
use super::{Error, Result};

#[derive(Deserialize)]
struct Issue {
    title: String,
    body: String,
}

/// Reads an issue of the repository that holds `dir`.
pub fn read_ticket(dir: &Path, number: u64) -> Result<Item> {
    let failed = |reason: String| Error::Ticket { number, reason };
    let output = Command::new("gh")
        .args(["issue", "view", &number.to_string(), "--json", "title,body"])
        .current_dir(dir)
        // With either of these, gh colours its JSON even in a pipe.
        .env_remove("CLICOLOR_FORCE")
        .env_remove("GH_FORCE_TTY")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::NoGh,
            _ => failed(error.to_string()),
        })?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(failed(stderr.trim().into()));
    }
    let Issue { title, body } =
        serde_json::from_slice(&output.stdout).map_err(|error| failed(error.to_string()))?;
    // Issue templates leave their instructions in comments.
    let body = strip_hidden(&body);
    Ok(Item {
        title: title.trim().into(),
        details: body.trim().lines().collect::<Vec<_>>().join("\n"),
        ticket: Some(number),
    })
}
