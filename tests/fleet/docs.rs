//! What the README, the manual and `--help` show is true.

use std::fs;
use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use regex::Regex;

use crate::harness::{Project, Ran};

/// Does the tasks of the tutorial and the README, and answers as Claude Code does.
const CLAUDE: &str = r#"#!/bin/sh
read -r brief
answer=Done.
case $brief in *findings*) FLEET_TASK=review ;; esac
case $FLEET_TASK in
default) echo 'echo "Hello, ${1:-world}"' >greet.sh ;;
farewell) echo 'echo "Goodbye, $1"' >farewell.sh ;;
readme) echo '# hello' >README.md ;;
types:*) echo '// Typed.' >>"${FLEET_TASK#types:}" ;;
api) echo '// Checked.' >>src/api.js ;;
changelog) echo 'Send valid requests.' >CHANGELOG.md ;;
review) answer='{\"spec\":true,\"quality\":true,\"findings\":[]}' ;;
esac
echo '{"type":"result","subtype":"success","is_error":false,"result":"'"$answer"'","session_id":"1"}'
"#;

struct Page {
    name: String,
    prose: String,
    /// What follows the opening fence, and the text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(name: &str) -> Self {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap();
        let fenced = Regex::new(r"(?ms)^ *```([^\n`]*)\n(.*?)^ *```$").unwrap();
        let blocks = fenced.captures_iter(&text);
        Self {
            name: name.into(),
            blocks: blocks
                .map(|block| (block[1].into(), block[2].into()))
                .collect(),
            prose: fenced.replace_all(&text, "").into(),
        }
    }

    fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let names = ["", "docs"].into_iter().flat_map(|folder| {
            let files = fs::read_dir(root.join(folder)).unwrap();
            files.map(move |file| Path::new(folder).join(file.unwrap().file_name()))
        });
        let pages = names.filter(|name| name.extension().is_some_and(|it| it == "md"));
        pages
            .map(|name| Self::read(name.to_str().unwrap()))
            .collect()
    }
}

/// Each call of fleet that starts a line or follows a prompt, a pipe or `&&`, up to its end.
fn calls(script: &str) -> Vec<String> {
    let call = Regex::new(
        r#"(?m)(?:^\s*(?:\$ )?|run: |\| |&& |\$\()(fleet (?:'[^'\n]*'|"[^"\n]*"|[^ |&><#;)`\n]| [^ |&><#;)`\n])+)"#,
    );
    let found = call.unwrap();
    found
        .captures_iter(script)
        .map(|it| it[1].to_owned())
        .collect()
}

/// Prose may name a command without its arguments, and a word in capitals stands for a value.
fn parse_fault(call: &str, is_prose: bool) -> Option<String> {
    let words = shlex::split(&call.replace(['[', ']', '…'], "")).unwrap_or_default();
    let error = fleet::cli::command().try_get_matches_from(words).err()?;
    let value = error
        .get(ContextKind::InvalidValue)
        .map(ToString::to_string);
    let is_fine = match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => true,
        ErrorKind::MissingRequiredArgument | ErrorKind::MissingSubcommand => is_prose,
        _ => value.is_some_and(|value| {
            !value.contains(|c: char| c.is_lowercase() || c.is_numeric())
                && (is_prose || !value.is_empty())
        }),
    };
    (!is_fine).then(|| format!("`{call}`: {error}"))
}

fn in_backticks(prose: &str) -> impl Iterator<Item = String> {
    let spans = prose
        .lines()
        .flat_map(|line| line.split('`').skip(1).step_by(2));
    spans.flat_map(calls)
}

#[test]
fn every_command_that_the_manual_shows_parses() {
    let (mut count, mut faults) = (0, Vec::new());
    for page in Page::all() {
        let indented = page
            .prose
            .lines()
            .filter(|line| line.starts_with("    fleet "));
        let is_script = |kind: &str| matches!(kind, "sh" | "bash" | "console" | "yaml");
        let scripts = page.blocks.iter().filter(|(kind, _)| is_script(kind));
        let lines = scripts.flat_map(|(kind, text)| {
            text.lines()
                .filter(move |line| kind != "console" || line.starts_with("$ "))
        });
        let whole = indented
            .chain(lines)
            .flat_map(calls)
            .map(|call| (call, false));
        for (call, is_prose) in whole.chain(in_backticks(&page.prose).map(|call| (call, true))) {
            count += 1;
            faults.extend(parse_fault(&call, is_prose).map(|it| format!("{}: {it}", page.name)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 20, "only {count} commands were found");
    assert!(parse_fault("fleet plan --brief-s", true).is_some());
}

#[test]
fn every_command_that_a_message_suggests_parses() {
    let own_name = Regex::new(r"`\{(fleet)?\} ([a-z]+)").unwrap();
    // Options that are put straight after a word, and then any other value.
    let glued = Regex::new(r"\b\{\w*\}").unwrap();
    let value = Regex::new(r"\{\w*\}").unwrap();
    let (mut count, mut faults) = (0, Vec::new());
    for file in walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let text = fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        let text = own_name
            .replace_all(&text, "`fleet $2")
            .replace("\\n", "\n");
        // Code that builds such a message has a quote there.
        for call in in_backticks(&text).filter(|call| !call.starts_with("fleet \"")) {
            count += 1;
            faults.extend(parse_fault(
                &value.replace_all(&glued.replace_all(&call, ""), "X"),
                true,
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 50, "only {count} commands were found");
}

#[test]
fn every_example_in_the_help_parses() {
    let fleet = fleet::cli::command();
    for command in fleet.get_subcommands().chain([&fleet]) {
        let examples = command.get_after_long_help().map(ToString::to_string);
        let calls = calls(&examples.unwrap_or_default());
        assert!(!calls.is_empty(), "`{}` has no example", command.get_name());
        for call in calls {
            assert_eq!(parse_fault(&call, false), None);
        }
    }
}

/// One that is shown for its error is fenced as `yaml invalid`, and tried where its page is followed.
#[test]
fn every_whole_workflow_in_the_manual_is_valid() {
    let (project, mut count) = (Project::empty(), 0);
    for page in Page::all() {
        for (kind, text) in &page.blocks {
            if kind != "yaml" || !text.lines().any(|line| line.starts_with("tasks:")) {
                continue;
            }
            count += 1;
            let found = project
                .write("fleet.yaml", text)
                .fleet("validate --json")
                .json();
            let mut findings = found["diagnostics"].as_array().unwrap().iter();
            let has_error =
                findings.any(|it| it["severity"] == "error" && it["code"] != "missing-var");
            assert!(!has_error, "{}: {found:#}\n{text}", page.name);
        }
    }
    assert!(count > 0, "no workflow was found");
}

/// Does what a page says. Every line that it shows is printed, in that order; `…` stands for any text.
fn follow(page: &str, mut project: Project) -> Project {
    project.program("claude", CLAUDE);
    project.sh(&format!("ln -s '{}' ../bin", env!("CARGO_BIN_EXE_fleet")));
    for (kind, text) in Page::read(page).blocks {
        if kind.starts_with("yaml") {
            project.write("fleet.yaml", text);
        } else if kind == "diff" {
            let without = |sign| -> String {
                let lines = text
                    .split_inclusive('\n')
                    .filter(|it| !it.starts_with(sign));
                lines.map(|line| &line[1..]).collect()
            };
            project.edit(&without('+'), &without('-'));
        } else {
            for step in format!("\n{text}").split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                match command.strip_prefix("cd ") {
                    Some(folder) => project = project.at(project.root.join(folder)),
                    None => assert_prints(&project, command, shown),
                }
            }
        }
    }
    project
}

fn assert_prints(project: &Project, command: &str, shown: &str) {
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let script = format!("exec 2>&1; {command}");
    let ran = Ran::of(project.command("sh").args(["-c", &script]));
    let ran = ran.exits(if shown.contains("error") { 2 } else { 0 });
    let mut printed = ran.stdout.lines().map(squeezed);
    for line in shown.lines() {
        let pattern = regex::escape(&squeezed(line)).replace('…', ".*");
        let pattern = Regex::new(&format!("^{pattern}$")).unwrap();
        let is_printed = printed.any(|it| pattern.is_match(&it));
        assert!(is_printed, "`{command}` did not print `{line}`\n{ran}");
    }
}

#[test]
fn the_tutorial_followed_word_for_word_ends_as_it_says() {
    assert_eq!(
        follow("docs/tutorial.md", Project::empty()).git("ls-files"),
        "README.md\nfarewell.sh\nfleet.lock\nfleet.yaml\ngreet.sh"
    );
}

#[test]
fn the_readme_followed_word_for_word_gets_to_a_merged_branch() {
    let project = Project::empty();
    project.git("init -q -b main");
    for file in ["models/order.js", "models/user.js", "api.js"] {
        project.write(&format!("src/{file}"), "export {};\n");
    }
    project.write("package-lock.json", "{}\n").commit("Start");
    for tool in ["npm", "npx"] {
        project.program(tool, "#!/bin/sh\n");
    }
    let project = follow("README.md", project);
    assert_eq!(project.read("src/api.js"), "export {};\n// Checked.\n");
    assert_eq!(project.read("CHANGELOG.md"), "Send valid requests.\n");
}

#[test]
fn the_help_explains_every_argument() {
    for command in fleet::cli::command().get_subcommands() {
        let bare = command.get_arguments().find(|it| it.get_help().is_none());
        assert!(bare.is_none(), "{command}: {bare:?}");
    }
}

#[test]
fn run_is_no_command_and_points_to_apply() {
    let project = Project::empty();
    project.fleet("run --yes").exits(2).says("'apply'");
    project.fleet("xyz").exits(2).never_says("apply");
}

#[test]
fn completions_and_the_man_page_know_every_command() {
    let project = Project::empty();
    let page = project
        .fleet("man")
        .exits(0)
        .says(".SH \"EXIT CODES\"")
        .stdout;
    assert_eq!(page.matches("\n.TH ").count(), 1);
    let scripts = ["bash", "zsh", "fish"].map(|shell| {
        project
            .fleet(&format!("completions {shell}"))
            .exits(0)
            .stdout
    });
    assert!(scripts.iter().all(|script| script.contains("opencode")));
    for command in fleet::cli::command()
        .get_subcommands()
        .filter(|it| !it.is_hide_set())
    {
        let name = command.get_name();
        assert!(page.contains(&format!(".SS \"fleet {name}\"")), "{name}");
        assert!(scripts.iter().all(|script| script.contains(name)), "{name}");
    }
}
