//! The text of a first workflow.

use std::collections::BTreeMap;

use super::tasks::Task;
use super::toolchain::Toolchain;
use crate::workflow::Cli;

const INTRODUCTION: &str = "\
# `fleet plan` shows what would run, and `fleet apply` runs it. The work lands on a branch of its
# own, until `fleet merge` brings it in.
";

const EXAMPLE_TASKS: &str = r#"tasks:
  readme:
    goal: Check README.md against the code, and correct what is missing or out of date
    # All that it may create, change or delete. Tasks that own different files run at the same time.
    owns: README.md
    allow_empty: true

  # One task for each file:
  # tidy:
  #   for_each: { files: "docs/*.md" }
  #   goal: Mend the broken links in {{ item }}
  #   owns: "{{ item }}"

  # A task that waits for others, and that a second agent reviews:
  # changelog:
  #   needs: [readme, tidy]
  #   goal: Say in CHANGELOG.md what has changed
  #   owns: CHANGELOG.md
  #   review: true
"#;

const SERIALIZE: &str = "\
# Tasks that own the same path take turns. Remove this once no task owns `**`.
on_overlap: serialize
";

/// The workflow's text. It has example tasks if `tasks` is empty.
pub fn starter(toolchain: &Toolchain, cli: Option<Cli>, tasks: &[Task]) -> String {
    let mut sections = vec![INTRODUCTION.into(), agents(cli), commands(toolchain)];
    if tasks.len() > 1 && tasks.iter().any(|task| task.is_unplaced) {
        sections.push(SERIALIZE.into());
    }
    sections.push(match tasks {
        [] => EXAMPLE_TASKS.into(),
        tasks => format!(
            "# Check each `owns`: a task fails if it changes any other file, a test included.\n\
             tasks:\n{}",
            tasks.iter().map(entry).collect::<Vec<_>>().join("\n")
        ),
    });
    sections.join("\n")
}

fn agents(cli: Option<Cli>) -> String {
    let choices = Cli::ALL.map(Cli::as_str).join(", ");
    match cli {
        Some(cli) => format!(
            "agents:\n  general-purpose:\n    \
             # One of {choices}. Without it, fleet takes the first that is installed.\n    \
             cli: {cli}\n"
        ),
        None => format!(
            "# fleet takes the first of these that is installed: {choices}.\n\
             # agents:\n#   general-purpose: {{ cli: {} }}\n",
            Cli::ALL[0]
        ),
    }
}

/// The keys that set a worktree up and check work in it.
pub(super) fn commands(toolchain: &Toolchain) -> String {
    let mut text =
        String::from("# Each task works in a git worktree, which has only committed files.\n");
    if toolchain.setup.is_empty() && toolchain.artifacts.is_empty() {
        text.push_str("# workspace:\n#   copy: [.env]\n#   setup: [./install-dependencies]\n");
    } else {
        text.push_str("workspace:\n  # copy: [.env]\n");
    }
    if !toolchain.setup.is_empty() {
        text.push_str("  setup:\n");
    }
    for (command, inputs) in &toolchain.setup {
        let inputs = inputs.join(", ");
        text += &format!("    - run: {command}\n      inputs: [{inputs}]\n");
    }
    if !toolchain.artifacts.is_empty() {
        text += "  # Builds make these, and .gitignore does not have them.\n";
        text += &format!("  discard: {:?}\n", toolchain.artifacts);
    }
    text += "\n# Work lands only if this passes. A failure goes back to the agent.\n";
    text + &match &toolchain.tests[..] {
        [] => "# defaults:\n#   verify: ./run-tests\n".into(),
        [test] => format!("defaults:\n  verify: {test}\n"),
        tests => format!("defaults:\n  verify: [{}]\n", tests.join(", ")),
    }
}

fn entry(task: &Task) -> String {
    // Written at its real depth, so that no text of the task's has to be indented afterwards.
    let nested = BTreeMap::from([("tasks", BTreeMap::from([(&task.id, task)]))]);
    let yaml = serde_yaml::to_string(&nested).expect("maps of text are YAML");
    let note = match task.is_unplaced {
        true => "  # It names no path, so it owns every file and runs alone.\n",
        false => "",
    };
    format!("{note}{}", yaml.trim_start_matches("tasks:\n"))
}
