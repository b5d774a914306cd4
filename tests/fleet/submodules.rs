//! Submodules come from the user's own copy, and what is made inside them is not lost.

use crate::harness::Project;

/// Has the submodule `lib`, and in it `inner`. Their remotes are gone, so nothing can be fetched.
fn with_submodules(workflow: &str) -> Project {
    let project = Project::new(workflow);
    project.sh(
        "add() { git -c protocol.file.allow=always submodule -q add $HOME/$1 $1; git commit -qm $1; }
         for name in inner lib; do (
             git init -q ~/$name; cd ~/$name; echo $name > file; git add file; git commit -qm file
         ) done
         (cd ~/lib; add inner); add lib
         git -c protocol.file.allow=always submodule -q update --init --recursive
         rm -rf ~/lib ~/inner",
    );
    project
}

const READS: &str = "tasks:\n  a: { run: cat lib/file lib/inner/file > a, owns: a }";

#[test]
fn they_are_checked_out_with_no_network_and_leave_no_trace() {
    let project = with_submodules(READS);
    project.apply().exits(0).never_says("changed during");
    assert_eq!(project.landed("a"), "lib\ninner");

    project.fleet("clean").exits(0).says("Removed 1 worktree");
    for folder in ["lib", "lib/inner"] {
        let list = project.git(&format!("-C {folder} worktree list"));
        assert_eq!(list.lines().count(), 1);
    }
    assert_eq!(project.git("status --porcelain"), "");
}

#[test]
fn they_follow_the_base_as_it_moves_them_and_removes_them() {
    let project = with_submodules(READS);
    project.apply().exits(0);
    project.sh("cd lib; echo newer > file; git commit -qam newer; cd ..; git commit -qam bump; mv $PWD ../moved");
    let project = project.at(project.sandbox.join("moved"));
    project.fleet("apply --yes --force a").exits(0);
    assert_eq!(project.landed("a"), "newer\ninner");

    project.sh("git rm -qf lib; git commit -qm drop");
    project.edit("cat lib/file lib/inner/file", "ls");
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "README.md\na\nfleet.yaml");
    assert_eq!(project.git("worktree list").lines().count(), 2);
}

#[test]
fn one_that_the_user_has_not_checked_out_stays_empty() {
    let project = with_submodules("tasks:\n  a: { run: find lib > a, owns: a }");
    project.git("submodule -q deinit -f lib");
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "lib");
}

#[test]
fn one_that_setup_cloned_is_not_left_behind_when_the_base_moves_it() {
    let project = with_submodules(
        r#"
        workspace:
          setup: [{ run: git -c protocol.file.allow=always submodule update --init, inputs: .gitmodules }]
        tasks:
          a: { run: cat lib/file > a, owns: a }
        "#,
    );
    project.sh("git clone -q lib ~/lib; git submodule -q deinit -f lib");
    project.apply().exits(0);
    project.sh(
        "(cd ~/lib; echo newer > file; git commit -qam newer)
         git update-index --cacheinfo 160000,$(git -C ~/lib rev-parse HEAD),lib; git commit -qm bump",
    );
    project.fleet("apply --yes --force a").exits(0);
    assert_eq!(project.landed("a"), "newer");
}

#[test]
fn fleet_can_be_run_inside_one() {
    let project = with_submodules(READS);
    let lib = project.at(project.root.join("lib"));
    lib.workflow("tasks:\n  a: { run: cat file inner/file > a; git status, owns: a }");
    lib.apply().exits(0);
    assert_eq!(lib.landed("a"), "lib\ninner");
    assert_eq!(lib.git("status --porcelain"), "?? fleet.yaml");
}

#[test]
fn a_copy_that_lacks_the_commit_is_told_to_update() {
    let project = with_submodules(READS);
    project
        .sh("git update-index --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm bump");
    project.apply().exits(1).says("git submodule update");
}

#[test]
fn a_commit_made_inside_one_outlives_its_worktree() {
    let project = with_submodules(
        r#"
        tasks:
          a: { run: 'cd lib; echo patched > file; git commit -qam patch', owns: lib }
          b: { run: cat lib/file > b, owns: b, needs: a }
        "#,
    );
    project.apply().exits(0);
    assert_eq!(project.landed("b"), "patched");
    project.fleet("clean").exits(0).never_says("Kept");
    project.git("-C lib gc -q --prune=now");
    assert_eq!(project.read("lib/file"), "lib\n");

    project.fleet("merge --yes").exits(0);
    project.git("submodule -q update");
    assert_eq!(project.read("lib/file"), "patched\n");
}

#[test]
fn uncommitted_changes_inside_one_fail_the_task_and_stay() {
    let project = with_submodules("tasks:\n  a: { run: echo loose > lib/inner/file, owns: lib }");
    project.apply().exits(1).says("`lib`");
    project.fleet("clean --all").exits(0).says("Kept");
    let worktree = project.at(project.task("a")["worktree"].as_str().unwrap());
    assert_eq!(worktree.read("lib/inner/file"), "loose\n");
}
