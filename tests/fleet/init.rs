//! `fleet init`: the starter, task lists and tickets.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, Running};

/// Answers as `gh issue view {<number> | <url>} --json <fields>` does.
const GH: &str = r#"#!/bin/sh
[ "$1 $2 $4 $5" = "issue view --json title,body" ] || { echo "unknown flag" >&2; exit 1; }
case $3 in
12) printf '%s\n' '{"body":"<!-- See README.md\r\nfirst -->\r\nIn `src/a.ts`:\r\n\r\n{{ user }} is $(unset)","title":"Login: it fails"}' ;;
15) printf '%s\n' '{"body":"","title":"Rename src/a.ts"}' ;;
*) echo "GraphQL: Could not resolve to an issue or pull request with the number of $3." >&2; exit 1 ;;
esac
"#;

fn repository() -> Project {
    let project = Project::empty();
    project.git("init -q -b main");
    project.write("README.md", "Hello.\n").write("src/a.ts", "");
    project.commit("Start");
    project
}

fn planned(project: &Project, field: &str) -> Value {
    let plan = project.fleet("plan --json").exits(0).json();
    let tasks = plan["tasks"].as_array().unwrap().iter();
    tasks.map(|task| task[field].clone()).collect()
}

#[test]
fn the_starter_fits_the_repository_and_is_its_one_new_file() {
    let project = repository();
    project.write("package.json", r#"{ "scripts": { "test": "jest" } }"#);
    project.write("package-lock.json", "{}").commit("Use npm");
    project.program("codex", "#!/bin/sh\nexit 1\n");
    let below = project.at(project.root.join("src"));
    below.fleet("init").exits(0).says("npm ci").says("npm test");

    assert_eq!(project.git("status --porcelain --ignored"), "?? fleet.yaml");
    project.fleet("validate").exits(0).never_says("warning");
    let text = project.read("fleet.yaml");
    assert!(text.contains("\n    cli: codex\n"), "{text}");
}

#[test]
fn the_schema_line_leads_from_the_file_to_the_schema() {
    let project = repository();
    project.git("worktree add -q ../linked");
    let schema = project.fleet("schema").exits(0).stdout;
    for (place, folder) in [("repo", ""), ("repo", "ci/flows/"), ("linked", "")] {
        let project = project.at(project.sandbox.join(place));
        project.fleet(&format!("init -f {folder}a.yaml")).exits(0);
        let text = project.read(&format!("{folder}a.yaml"));
        let line = text.lines().next().unwrap();
        let path = line
            .strip_prefix("# yaml-language-server: $schema=.")
            .unwrap();
        assert_eq!(project.read(&format!("{folder}.{path}")), schema);
    }
}

#[test]
fn it_overwrites_nothing() {
    let project = repository();
    project.write("fleet.yml", "mine");
    project.sh("ln -s nowhere link.yaml");
    for arguments in [
        "init",
        "init --from 'a, b'",
        "init -f README.md",
        "init -f link.yaml",
    ] {
        project.fleet(arguments).exits(2).says("does not overwrite");
    }
    assert_eq!(
        project.git("status --porcelain"),
        "?? fleet.yml\n?? link.yaml"
    );
    assert_eq!(project.read("fleet.yml"), "mine");
}

#[test]
fn outside_git_it_still_writes_a_valid_file() {
    let project = Project::empty();
    project.fleet("init").exits(0).says("git init");
    project.fleet("validate").exits(0);
    assert_eq!(project.sh("ls -A"), "fleet.yaml");
}

#[test]
fn a_list_becomes_tasks_that_run_and_land() {
    let project = repository();
    let list = "- Start src/a.ts\n  do: echo 1 > src/a.ts\n- [x] Old\n\
        - Finish a.ts\n  do: echo '{{ 2 }}' >> src/a.ts\n- Something else\n  do: echo 3 > b\n";
    project.write("../my tâsks.md", list);
    (project.fleet("init --from '../my tâsks.md'").exits(0))
        .says("Left out as ticked or struck through: 1 task")
        .says("the same path: `finish-a-ts`")
        .says("narrow `owns`: `something-else`");
    assert_eq!(
        planned(&project, "owns"),
        json!([["src/a.ts"], ["src/a.ts"], ["**"]])
    );

    project.edit(
        "# agents:",
        "agents: { general-purpose: { command: [stub] } }",
    );
    project.apply().exits(0);
    assert_eq!(project.landed("src/a.ts"), "1\n{{ 2 }}");
    assert_eq!(project.landed("b"), "3");
}

#[test]
fn a_list_gives_the_same_file_however_it_is_saved_or_sent() {
    let project = repository();
    let list = "Fix src/a.ts: \"naïve\"\n更新README.md\n";
    let crlf = format!("\u{feff}{}", list.replace('\n', " \r\n\r\n"));
    let wide: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project
        .write("plain", list)
        .write("crlf", &crlf)
        .write("wide", wide);
    let made = |script: &str| {
        let script = script.replace("fleet ", "\"$0\" ");
        let fleet = env!("CARGO_BIN_EXE_fleet");
        Ran::of(project.command("sh").args(["-ec", &script, fleet])).exits(0);
        project.sh("cat fleet.yaml; rm fleet.yaml")
    };
    let clean = made("fleet init --from plain");
    assert!(
        clean.contains("goal: 更新README.md\n    owns:\n    - README.md"),
        "{clean}"
    );
    for script in [
        "fleet init --from crlf",
        "fleet init --from wide",
        "fleet init < wide",
        "cat crlf | fleet init",
        "cat plain | fleet init --from -",
        "fleet init --from \"$(sed 's/^/- /' plain)\"",
        "fleet init --from 'Fix src/a.ts: \"naïve\", 更新README.md'",
    ] {
        assert_eq!(made(script), clean, "{script}");
    }
}

#[test]
fn a_list_that_cannot_be_used_writes_nothing() {
    let project = repository();
    project
        .write("latin", b"one\ncaf\xe9\n")
        .write("done", "# Plan\n- [x] a\n");
    project.write("long", "a\n".repeat(10_001));
    for (from, message) in [
        ("TODO.mb", "cannot read `TODO.mb`"),
        ("'my tasks.md'", "cannot read `my tasks.md`"),
        ("src", "cannot read `src`"),
        ("latin", "line 2 is not UTF-8"),
        ("done", "no task to do"),
        ("''", "no task to do"),
        ("long", "at most 10000"),
    ] {
        project
            .fleet(&format!("init --from {from}"))
            .exits(2)
            .says(message);
    }
    assert!(!project.root.join("fleet.yaml").exists());
}

#[test]
fn one_task_may_end_in_the_name_of_a_file() {
    for (from, owned) in [
        ("Fix README.md", "README.md"),
        ("Write NEWS.md,", "NEWS.md"),
    ] {
        let written = repository().fleet(&format!("init --json --from '{from}'"));
        assert_eq!(written.exits(0).json()["tasks"][0]["owns"], json!([owned]));
    }
}

#[test]
fn an_input_that_stays_open_and_silent_is_not_waited_for() {
    let project = repository();
    let mut init = project.fleet_command("init");
    let (input, _open) = std::io::pipe().unwrap();
    let ran = Running::of(init.stdin(Stdio::from(input))).wait();
    ran.exits(0).says("`--from -`").says("one example task");
}

#[test]
fn tickets_become_tasks_with_their_text_as_it_is() {
    let project = repository();
    project
        .fleet("init --from-tickets 12")
        .exits(2)
        .says("not on `PATH`");
    project.program("gh", GH);
    project
        .fleet("init --from-tickets 12,--web")
        .exits(2)
        .says("issue numbers");
    project
        .fleet("init --from-tickets 12,99")
        .exits(2)
        .says("Could not resolve");
    project.fleet("init --from-tickets '12, #15,12'").exits(0);

    assert_eq!(planned(&project, "id"), json!(["issue-12", "issue-15"]));
    assert_eq!(planned(&project, "needs"), json!([[], ["issue-12"]]));
    let brief = planned(&project, "brief")[0].to_string();
    assert!(
        brief.contains(r"In `src/a.ts`:\n\n{{ user }} is $(unset)"),
        "{brief}"
    );
    let text = project.read("fleet.yaml");
    assert!(text.contains("ticket: '#12'") && !text.contains("README"));
}
