//! `fleet demo`, on a machine where nothing is set up.

use std::fs;
use std::path::Path;

use crate::harness::{Project, Ran};

/// A folder outside any repository, with no git identity.
fn bare_machine() -> Project {
    let project = Project::empty();
    fs::remove_file(project.sandbox.join("home/.gitconfig")).unwrap();
    project
}

#[test]
fn it_needs_only_git_and_sh_and_what_it_suggests_works() {
    let project = bare_machine();
    project.sh(r#"mkdir ../few; ln -s "$(command -v git)" "$(command -v sh)" ../few"#);
    let few = project.sandbox.join("few").display().to_string();
    let project = project.with_env("PATH", &few);
    let ran = (project.fleet("demo 'café demo'").exits(0))
        .says("The agents are scripted")
        .says("4 should give IV, not IIII")
        .says("fleet/numbers");

    let suggested = ran.stdout.lines().skip_while(|line| *line != "Try next");
    let commands: Vec<String> = (suggested.filter_map(|line| line.strip_prefix("  ")))
        .map(|line| line.split("  ").next().unwrap())
        .map(|command| command.replace("fleet merge", "fleet merge --yes"))
        .collect();
    Ran::of(project.command("sh").args(["-ec", &commands.join("\n")]))
        .exits(0)
        .says("It all works.")
        .says("+++ b/say.sh")
        .says("binary: 11111001010\nordinal: 1994th\nroman: MCMXCIV\n")
        .says("Nothing to do");
    let demo = project.at(project.root.join("café demo"));
    assert_eq!(demo.task("format:roman")["attempts"], 2);
    assert_eq!(demo.git("worktree list").lines().count(), 1);
}

#[test]
fn it_overwrites_nothing_and_an_inherited_cli_is_not_called() {
    let project = bare_machine().with_env("FLEET_CLI", "claude");
    project.program("claude", "#!/bin/sh\n: >\"$PROBE/called\"\n");
    project.write("fleet-demo/README.md", "Mine.");
    project.fleet("demo fleet-demo").exits(2).says("not empty");
    project.fleet("demo").exits(0).says("cd ./fleet-demo-2");
    assert_eq!(project.sh("ls -A fleet-demo"), "README.md");
    assert_eq!(project.read("fleet-demo/README.md"), "Mine.");
    assert!(!project.sandbox.join("probe/called").exists());
    assert_eq!(project.sh("find ../home -type f"), "");
}

#[test]
fn it_stays_out_of_the_repository_that_it_is_run_from() {
    let project = Project::new("tasks: {}");
    project.git("config --global core.autocrlf true");
    project.git("config --global commit.gpgsign true");
    let temporary = project.sandbox.join("probe").display().to_string();
    let project = project.with_env("TMPDIR", &temporary);
    let ran = project.fleet("demo --json").exits(0).says(&temporary);
    assert_eq!(ran.events("done").len(), 4);
    assert_eq!(project.git("status --porcelain --ignored"), "");
    assert_eq!(project.git("for-each-ref").lines().count(), 1);
}

#[test]
fn a_named_cli_gets_the_briefs_and_not_the_answers() {
    let project = bare_machine();
    (project.fleet("demo --cli gemini").exits(2)).says("npm install -g @google/gemini-cli");
    assert_eq!(project.sh("ls -A"), "");

    project.program("gemini", "#!/bin/sh\ncat >>\"$PROBE/briefs\"; exit 1\n");
    (project.fleet("demo --cli gemini").exits(1)).never_says("scripted");
    assert!(project.probe("briefs").contains("Write formats/roman.sh"));
    let script = Path::new("fleet-demo/scripted-agent.sh");
    assert!(!project.root.join(script).exists());
}
