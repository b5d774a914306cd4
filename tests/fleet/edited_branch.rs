//! The result branch after a person has checked it out, and amended, squashed or dropped commits.

use crate::harness::Project;
use crate::planning::{applied, clone};

const WORKFLOW: &str = r#"
    tasks:
      a: { brief: "do: echo A > a.txt", owns: a.txt }
      b: { brief: "do: echo B > b.txt", owns: b.txt }
"#;

fn on_the_branch(project: &Project, script: &str) {
    project.sh(&format!(
        "git switch -q fleet/work; {script}; git switch -q main"
    ));
}

const FIND_B: &str = "b=$(git log --format=%H --grep='Fleet-Task: b' fleet/work)";

#[test]
fn with_the_branch_checked_out_its_work_is_still_unmerged() {
    let project = applied(WORKFLOW);
    project.git("switch -q fleet/work");
    project
        .fleet("plan --check")
        .exits(0)
        .says("from main")
        .never_says("merged");
    project.fleet("diff").exits(0).says("+B");
    project
        .fleet("merge --yes")
        .exits(2)
        .says("on `fleet/work` itself");
    clone(&project, "--depth 1").fleet("plan --check").exits(0);
}

#[test]
fn a_task_whose_commit_was_dropped_is_not_done() {
    let project = applied(WORKFLOW);
    on_the_branch(&project, &format!("{FIND_B}; git rebase -q --onto $b^ $b"));
    assert_eq!(clone(&project, "").actions(), "a=keep b=run");
    assert_eq!(project.actions(), "a=keep b=restore");
    project
        .fleet("merge --yes")
        .exits(2)
        .says("`b` is not done");
    project.fleet("apply --yes --merge").exits(0);
    assert_eq!(
        (project.launches(), project.read("b.txt")),
        (String::new(), "B\n".into())
    );
}

#[test]
fn a_commit_that_a_rebase_left_out_because_the_base_has_it_is_still_done() {
    let project = applied(WORKFLOW);
    project
        .commit("Move")
        .sh(&format!("{FIND_B}; git cherry-pick $b"));
    on_the_branch(&project, "git rebase -q main");
    project.fleet("plan --check").exits(0);
    clone(&project, "").fleet("plan --check").exits(0);
}

#[test]
fn squashed_work_stays_done_and_is_not_said_to_be_reverted() {
    let project = applied(WORKFLOW);
    on_the_branch(
        &project,
        "git reset -q --soft main; git commit -qm 'All of it'",
    );
    project
        .fleet("revert a")
        .exits(2)
        .says("no commit with just the work of `a`");
    project.fleet("plan --check").exits(0);
    clone(&project, "").fleet("plan --check").exits(0);
    project.fleet("merge --yes").says("Merged the work (");
}

#[test]
fn what_was_amended_into_fleets_last_commit_outlasts_all_of_its_tasks() {
    let project = applied(WORKFLOW);
    on_the_branch(
        &project,
        "echo mine > mine; git add mine; git commit -q --amend --no-edit",
    );
    project.fleet("revert a b").exits(0);
    project.apply().exits(0);
    assert_eq!(project.landed("mine"), "mine");
}

#[test]
fn work_that_was_copied_to_the_base_as_a_patch_is_not_done_again() {
    let project = applied(WORKFLOW);
    project.sh("git diff main fleet/work -- '*.txt' | git apply; git branch -D fleet/work");
    project.commit("Take the patch").apply().exits(0);
    assert_eq!(project.states(), "a=done b=done");
    project.sh("git branch -D fleet/work; git reset -q --hard HEAD~");
    project.fleet("apply --yes --merge").exits(0);
    assert_eq!(
        (project.launches(), project.read("b.txt")),
        (String::new(), "B\n".into())
    );
}

#[test]
fn a_lock_file_that_was_deleted_is_written_again_with_no_agent() {
    let project = applied(WORKFLOW);
    project.fleet("merge --yes").exits(0);
    project.git("rm -q fleet.lock");
    project.commit("Tidy").fleet("apply --yes --merge").exits(0);
    assert_eq!(project.launches(), "");
    clone(&project, "--depth 1").fleet("plan --check").exits(0);
}
