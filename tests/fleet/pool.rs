//! The pool of worktrees over time: `clean`, and what people delete, move and copy.

use std::fs;

use crate::harness::Project;

/// `a` is done, and `b` has failed with work that passes once a person signals `mended`.
fn half_done() -> Project {
    let project = Project::new(
        r#"
        defaults: { retries: 0 }
        tasks:
          a: { brief: "do: echo A > a", owns: a }
          b: { brief: "do: echo B >> b; test -e $PROBE/mended", owns: b, needs: a }
        "#,
    );
    project.apply().exits(1);
    assert_eq!(project.launches(), "a b");
    project.signal("mended");
    project
}

fn worktree_of(project: &Project, task: &str) -> Project {
    project.at(project.task(task)["worktree"].as_str().unwrap())
}

fn goes_on_from_the_saved_work(project: &Project) {
    project.apply().exits(0);
    assert_eq!(project.launches(), "b");
    assert_eq!(project.landed("b"), "B\nB");
}

#[test]
fn clean_leaves_live_and_failed_tasks_and_other_peoples_worktrees() {
    let project = half_done();
    let failed = worktree_of(&project, "b");
    failed.write("b", "edited");
    project.git("worktree add -q ../own");
    project.write(
        "live.yaml",
        "agents: { general-purpose: { command: [stub] } }
tasks: { c: { brief: 'do: echo C > c; signal c; wait_for go', owns: c } }",
    );
    let live = project.start("-f live.yaml apply --yes");
    project.wait_for("c");

    (project.fleet("clean").exits(0))
        .says("Removed 0 worktrees")
        .says("B): a live run is using it")
        .says("B): it has the unfinished work of `b`");
    project.signal("go");
    live.wait().exits(0);
    assert_eq!(failed.read("b"), "edited");

    project.fleet("clean --all").exits(0).says("Removed 2");
    assert!(project.is_saved("edited"));
    assert_eq!(project.read("../own/README.md"), "A project.\n");
    assert_eq!(project.git("worktree list").lines().count(), 2);
    assert_eq!(project.sh("ls ~/.local/state/fleet/worktrees"), "");
}

#[test]
fn a_folder_that_a_link_leads_to_survives_reuse_and_clean() {
    let project = Project::new(
        r#"
        concurrency: 1
        workspace: { fresh: 'ignored/', copy: link/file }
        tasks:
          a: { run: 'rm -r link; ln -s $PROBE/outside link; ln -s $PROBE/outside ignored', owns: link, branch: side-a }
          b: { run: 'rm -rf link; mkdir link; echo B > link/b', owns: link/, branch: side-b }
        "#,
    );
    project
        .write(".gitignore", "ignored\nfile\n")
        .commit("Ignore");
    project.edit("owns: link,", "owns: [link, link/],");
    project
        .write("link/file", "copied")
        .write("../probe/outside/file", "whole");
    project.apply().exits(0);
    project.fleet("clean").exits(0).says("Removed 1 worktree");
    assert_eq!(project.sh("cd $PROBE/outside; ls; cat file"), "file\nwhole");
}

#[test]
fn work_goes_on_from_the_refs_whatever_became_of_the_pool() {
    for harm in [
        "rm -rf ~/.local",
        "rm -rf ~/.local; git worktree prune; git gc -q --prune=now",
        "rm -rf .git/worktrees",
        "rm -rf .git/fleet/pool",
        "rm .git/fleet/pool/*/index",
        "for file in .git/fleet/pool/*/index; do echo junk > $file; done",
        "for file in .git/fleet/pool/*/*.json; do : > $file; done",
    ] {
        let project = half_done();
        project.sh(harm);
        goes_on_from_the_saved_work(&project);
    }
}

#[test]
fn work_that_was_carried_to_a_new_base_outlasts_a_gc_while_its_agent_works() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: "do: test -e a || { echo A > a; exit 1; }; git gc -q --prune=now"
            verify: touch leaving
            owns: a
            retries: 0
        "#,
    );
    project.apply().exits(1);
    project.write("new", "").commit("Move on");
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "A");
    project.git("fsck");
}

#[test]
fn a_moved_repository_goes_on_with_its_worktrees() {
    let project = half_done();
    worktree_of(&project, "b").write("b", "edited\n");
    let moved = project.at(project.sandbox.join("moved é"));
    fs::rename(&project.root, &moved.root).unwrap();
    moved.edit("owns: b,", "owns: b, verify: git status,");
    moved.apply().exits(0);
    assert_eq!(moved.landed("b"), "edited\nB");
}

#[test]
fn a_copied_repository_leaves_the_originals_worktrees_alone() {
    let project = half_done();
    let worktree = worktree_of(&project, "b");
    project.sh("cp -R . ../copy; cp -R . ../second");
    goes_on_from_the_saved_work(&project.at(project.sandbox.join("copy")));
    let second = project.at(project.sandbox.join("second"));
    second.fleet("clean --all").exits(0).never_says("Kept");
    assert_eq!(worktree.read("b"), "B\n");
    goes_on_from_the_saved_work(&project);
}
