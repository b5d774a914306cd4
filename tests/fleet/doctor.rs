//! `fleet doctor`.

use crate::harness::{Project, Ran};

const CLAUDE: &str = "#!/bin/sh\necho '2.1.0 (Claude Code)'\n";

/// The health of each finding about `check`.
fn health(ran: &Ran, check: &str) -> String {
    let report = ran.json();
    let findings = report["findings"].as_array().unwrap().iter();
    let about = findings.filter(|finding| finding["check"] == check);
    about
        .map(|finding| finding["health"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn it_works_outside_a_repository_and_with_no_workflow() {
    let project = Project::empty();
    project
        .fleet("doctor")
        .exits(0)
        .says("git init")
        .says("npm install -g @openai/codex");
    project.git("init -q");
    project.fleet("doctor").exits(1).says("no commit yet");
    project
        .commit("Start")
        .fleet("doctor")
        .exits(0)
        .says("fleet init");
    assert!(!project.root.join(".git/fleet").exists());
}

#[test]
fn it_gives_each_clis_version_or_says_that_it_is_broken() {
    let project = Project::empty();
    project.program("claude", CLAUDE);
    project.program("codex", "#!/bin/sh\necho 'no such module' >&2; exit 1\n");
    project
        .fleet("doctor")
        .exits(0)
        .says("2.1.0 at")
        .says("no such module")
        .says("install it again");
    let ran = project.fleet("doctor --json");
    assert_eq!(
        ["git", "claude", "codex", "gemini"].map(|it| health(&ran, it)),
        ["ok", "ok", "warning", "absent"]
    );
}

#[test]
fn it_names_a_key_that_outranks_a_login_and_env_can_unset_it() {
    let project = Project::new(
        "agents: { general-purpose: { cli: claude, env: {} } }\ntasks: { a: { goal: Look } }",
    )
    .with_env("ANTHROPIC_API_KEY", "sk-1");
    project.program("claude", CLAUDE);
    (project.fleet("doctor").exits(0))
        .says("runs `claude`, with `ANTHROPIC_API_KEY`")
        .says("`env: { ANTHROPIC_API_KEY: null }`")
        .never_says("sk-1");

    project.edit("env: {}", "env: { ANTHROPIC_API_KEY: null }");
    project.fleet("doctor").says("runs `claude`\n");
    project.program(
        "claude",
        "#!/bin/sh\necho \"${ANTHROPIC_API_KEY-unset}\" > $PROBE/key\n",
    );
    project.apply();
    assert_eq!(project.probe("key"), "unset\n");
}

#[test]
fn what_would_stop_a_run_is_a_problem_with_its_fix() {
    for (harm, check, fix) in [
        (
            "git config --global --unset user.email; git config user.useConfigOnly true",
            "commits",
            "user.email",
        ),
        (
            "git config commit.gpgsign true; git config gpg.program false",
            "commits",
            "mend the signer",
        ),
        (
            "echo 'taks: {}' >> fleet.yaml",
            "workflow",
            "fleet validate",
        ),
        ("rm ../bin/stub", "agent general-purpose", "not on `PATH`"),
        ("touch ~/.local", "pool", "workspace.root"),
    ] {
        let project = Project::new("tasks: { a: { goal: Look } }");
        project.sh(harm);
        let ran = project.fleet("doctor --json").exits(1).says(fix);
        assert_eq!(health(&ran, check), "problem", "{harm}");
    }
}

#[test]
fn it_gives_the_pools_size_and_finds_a_damaged_database() {
    let project = Project::new("tasks: { a: { run: 'true' } }");
    project.apply().exits(0);
    let ran = project
        .fleet("doctor --json")
        .exits(0)
        .says("1 worktree in")
        .says("fleet clean");
    assert_eq!(health(&ran, "database"), "ok");
    let report = ran.json();
    assert!(report["findings"].as_array().unwrap().last().unwrap()["bytes"].as_u64() > Some(0));

    project.sh("rm -f .git/fleet/state.db-*; seq 9999 > .git/fleet/state.db");
    assert_eq!(
        health(&project.fleet("doctor --json").exits(0), "database"),
        "warning"
    );
}
