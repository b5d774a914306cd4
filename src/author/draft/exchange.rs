//! What the drafting agent is told, and how its answer is read.

use crate::author::starter::commands;
use crate::author::toolchain::Toolchain;
use crate::workflow::Diagnostics;

const INSTRUCTIONS: &str = include_str!("brief.md");
const MAX_FINDINGS: usize = 30;

pub fn brief(goal: &str, toolchain: &Toolchain) -> String {
    let mut brief = format!("{INSTRUCTIONS}\n");
    if *toolchain != Toolchain::default() {
        let keys = commands(toolchain);
        brief += &format!("## What the repository's files suggest\n\n```yaml\n{keys}```\n\n");
    }
    brief + "## The goal\n\n" + goal
}

/// The draft is quoted, since an agent that cannot resume a conversation has forgotten it.
pub fn feedback(draft: &str, findings: &Diagnostics) -> String {
    let mut text = format!("This workflow of yours is not valid:\n\n````yaml\n{draft}````\n\n");
    for finding in findings.iter().take(MAX_FINDINGS) {
        text += &format!("- {} ({})\n", finding.message, finding.code);
        for label in &finding.labels {
            let (line, place) = (label.line, label.underlined());
            text += &format!("  line {line}, `{place}`: {}\n", label.text);
        }
        if let Some(help) = &finding.help {
            text += &format!("  fix: {help}\n");
        }
    }
    text + "\nAnswer with the whole corrected workflow in one fenced `yaml` block."
}

/// The last fenced block that has `tasks`, or else the whole answer.
pub fn workflow_in(answer: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let marks = |line: &str| line.trim().len() - line.trim().trim_start_matches('`').len();
    let (mut lines, mut found) = (answer.lines(), None);
    while let Some(opener) = lines.find(|line| marks(line) >= 3) {
        // A fence that is further in is part of some task's brief.
        let is_closer = |line: &&str| {
            indent(line) <= indent(opener)
                && marks(line) >= marks(opener)
                && marks(line) == line.trim().len()
        };
        let body = lines.by_ref().take_while(|line| !is_closer(line));
        let body: Vec<_> = body
            .map(|line| &line[indent(line).min(indent(opener))..])
            .collect();
        if body.iter().any(|line| line.starts_with("tasks:")) {
            found = Some(body.join("\n"));
        }
    }
    format!("{}\n", found.as_deref().unwrap_or(answer).trim_end())
}
