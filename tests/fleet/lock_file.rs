//! Finished work as other clones know it: from the lock file, and from a pushed branch.

use crate::harness::Project;
use crate::planning::{applied, clone};

const WORKFLOW: &str = r#"
    tasks:
      b: { brief: "do: cat a.txt > b.txt", owns: b.txt, needs: a }
      a: { brief: "do: echo A > a.txt; echo private words", owns: a.txt }
"#;

const MERGE: &str = "git merge -q --no-edit fleet/work";
const SQUASH: &str = "git merge -q --squash fleet/work; git commit -q --no-edit";
const REBASE: &str =
    "git checkout -q --detach fleet/work; git rebase -q main; git checkout -qB main";

#[test]
fn merged_work_is_known_everywhere_however_it_was_merged() {
    for (moves_base, merge) in [
        (false, MERGE),
        (true, MERGE),
        (true, SQUASH),
        (true, REBASE),
    ] {
        let project = applied(WORKFLOW);
        if moves_base {
            project.write("other", "").commit("Move the base");
        }
        project.sh(merge);
        project
            .write("a.txt", "Edited since.\n")
            .commit("Edit the same line");
        project.fleet("plan --check").exits(0).says("merged");
        clone(&project, "--depth 1 --no-single-branch")
            .fleet("plan --check")
            .exits(0);
        project.git("branch -D fleet/work");
        project.fleet("plan --check").exits(0).says("merged");
        clone(&project, "--depth 1")
            .fleet("plan --check")
            .exits(0)
            .says("merged");
    }
}

#[test]
fn the_lock_file_has_a_sorted_line_for_each_task_and_no_agents_text() {
    // If these digests change, every user's finished work runs again.
    insta::assert_snapshot!(applied(WORKFLOW).landed("fleet.lock"), @r#"
    # Written by fleet: the tasks whose work is in this tree. Commit it; do not edit it.
    version: 1
    workflows:
      "work":
        "a": { key: 134e3c419af0ab79, made: db4234a9b1146e89, said: 1a5384cea3b90f53 }
        "b": { key: 95da41b83a2ee2c7, needs: fc3645bfdd54e2c7, took: 4b04af6ca6663e1c, made: 7e8621b136b2b5bc, said: e572dff82304700b }
    # End of fleet's lock file.
    "#);
}

#[test]
fn a_lock_file_that_cannot_be_trusted_stops_everything() {
    let project = applied(WORKFLOW);
    project.fleet("merge --yes").exits(0);
    let good = project.read("fleet.lock");
    for (bad, explanation) in [
        (good[..good.len() / 2].to_owned(), "damaged"),
        (String::new(), "damaged"),
        (good.replace("key:", "kye:"), "damaged"),
        (
            good.replace("workflows:\n", "workflows:\n<<<<<<< HEAD\n"),
            "conflict markers",
        ),
        (good.replace("\"b\":", "\"a\":"), "second entry"),
        (good.replace("version: 1", "version: 2"), "newer fleet"),
    ] {
        project.write("fleet.lock", bad).commit("Break it");
        for command in ["plan", "apply --yes"] {
            project
                .fleet(command)
                .exits(2)
                .says("`fleet.lock` on `main`")
                .says(explanation);
        }
    }
    assert_eq!(project.launches(), "");
    project
        .write("fleet.lock", good.replace('\n', "\r\n"))
        .commit("Mend it");
    project.fleet("plan --check").exits(0);
}

#[test]
fn without_a_lock_file_history_and_the_database_tell_what_is_merged() {
    for (merge, is_in_history) in [(MERGE, true), (REBASE, true), (SQUASH, false)] {
        let project = applied(&format!("    lockfile: false{WORKFLOW}"));
        project.write("other", "").commit("Move the base").sh(merge);
        assert_eq!(project.git("ls-files *.lock"), "");
        project.fleet("plan --check").exits(0).says("merged");
        project.apply().exits(0);
        project
            .write("a.txt", "Edited since.\n")
            .commit("Edit the same line");
        project.apply().exits(0);
        project.git("branch -D fleet/work");
        project.fleet("plan --check").exits(0);
        assert_eq!(project.launches(), "");
        if is_in_history {
            clone(&project, "").fleet("plan --check").exits(0);
        }
    }
}

#[test]
fn a_pushed_branch_is_adopted_and_built_on() {
    let project = applied(WORKFLOW);
    let pushed = project.git("rev-parse fleet/work");
    for options in ["", "--depth 1 --no-single-branch"] {
        let clone = clone(&project, options);
        clone
            .fleet("plan --check")
            .exits(0)
            .says("origin/fleet/work is adopted");
        clone
            .edit("cat a.txt >", "cat a.txt a.txt >")
            .apply()
            .exits(0);
        assert_eq!(
            (clone.launches(), clone.landed("b.txt")),
            ("b".into(), "A\nA".into())
        );
        clone.git(&format!("merge-base --is-ancestor {pushed} fleet/work"));
        clone.fleet("plan --check").exits(0);
    }
}

#[test]
fn a_shallow_clone_that_cannot_see_enough_says_how_to_deepen_it() {
    let project = applied(WORKFLOW);
    let shallow = clone(&project, "--depth 1 --no-single-branch");
    shallow
        .fleet("merge --yes")
        .exits(2)
        .says("git fetch --unshallow");

    project.commit("Move the base");
    let shallow = clone(&project, "--depth 1 --no-single-branch");
    shallow.apply().exits(2).says("git fetch --unshallow");
    shallow.git("fetch -q --unshallow");
    shallow.fleet("apply --yes --merge").exits(0);
    assert_eq!(
        (shallow.launches(), shallow.read("b.txt")),
        (String::new(), "A\n".into())
    );
}

#[test]
fn work_that_a_teammate_merged_first_replaces_unmerged_work() {
    let project = Project::new(&WORKFLOW.replace("echo A", "echo $WHO")).with_env("WHO", "me");
    let teammate = clone(&project, "").with_env("WHO", "them");
    project.apply().exits(0);
    teammate.fleet("apply --yes --merge").exits(0);
    project.git("pull -q --ff-only ../clone main");
    project.fleet("plan --check").exits(0).says("other results");
    project.fleet("apply --yes --merge").exits(0);
    assert_eq!(project.read("b.txt"), "them\n");
    assert!(project.is_saved("me"));
}

#[test]
fn reverting_a_merge_with_git_makes_its_tasks_unfinished_again() {
    let project = applied(WORKFLOW);
    project.sh("git merge -q --no-ff --no-edit fleet/work; git revert --no-edit -m 1 HEAD");
    assert_eq!(clone(&project, "").actions(), "a=run b=run");
    assert_eq!(project.actions(), "a=restore b=restore");
    project.fleet("apply --yes --merge").exits(0);
    assert_eq!(
        (project.launches(), project.read("b.txt")),
        (String::new(), "A\n".into())
    );
}

#[test]
fn a_tasks_own_branch_is_known_as_merged_after_a_squash_and_later_edits() {
    let project =
        applied("tasks: { a: { brief: 'do: echo A > a.txt', owns: a.txt, branch: topic } }");
    clone(&project, "").fleet("plan --check").exits(0);
    project.sh("git merge -q --squash topic; git commit -qm Squash");
    project
        .write("a.txt", "Edited since.\n")
        .commit("Edit the same line");
    clone(&project, "")
        .fleet("plan --check")
        .exits(0)
        .says("merged");
    project.git("branch -D topic");
    project.fleet("plan --check").exits(0).says("merged");
}

#[test]
fn a_workflow_that_was_renamed_is_told_how_to_find_its_record() {
    let project = applied(WORKFLOW);
    project.fleet("merge --yes").exits(0);
    project.sh("cp fleet.yaml tidy.yaml");
    project.fleet("plan -f tidy.yaml").never_says("fleet.lock");

    project.sh("rm fleet.yaml");
    project
        .commit("Rename")
        .fleet("plan -f tidy.yaml")
        .says("set `name: work` and commit `git mv fleet.lock tidy.lock`");
    project.sh("echo 'name: work' >> tidy.yaml; git mv fleet.lock tidy.lock");
    let clone = clone(project.commit("Follow"), "--depth 1");
    clone.fleet("plan --check -f tidy.yaml").exits(0);
}
