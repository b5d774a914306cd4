//! `fleet merge`, the one command that changes the checkout.

use crate::harness::Project;
use crate::planning::{applied, clone};
use crate::rebuilding::commit_to_branch;

const WORKFLOW: &str = r#"
    tasks:
      a: { brief: "do: echo A > README.md", owns: README.md }
      b: { brief: "do: mkdir -p out; cat README.md > out/b.txt", owns: out/, needs: a }
      c: { brief: "do: echo C > c.txt", owns: c.txt }
"#;

/// All that a person could lose: files, index, stash and HEAD.
fn checkout(project: &Project) -> String {
    project.sh("grep -r . . --exclude-dir=.git | sort; git ls-files -s; git stash list; git rev-parse HEAD; test ! -e .git/MERGE_HEAD")
}

#[test]
fn apply_and_merge_leave_unrelated_uncommitted_work_as_it_is() {
    let project = Project::new(WORKFLOW);
    project
        .write("tracked", "0\n")
        .write(".gitignore", "ignored\n")
        .commit("Add");
    project.sh(
        "echo 1 > tracked; git add tracked; echo 2 > tracked; echo 3 > untracked; echo 4 > ignored",
    );
    let before = checkout(&project);
    project.apply().exits(0);
    assert_eq!(checkout(&project), before);
    project.fleet("merge --yes").exits(0);
    assert_eq!(
        project.sh("git show :tracked; cat tracked untracked ignored c.txt"),
        "1\n2\n3\n4\nC"
    );
}

#[test]
fn nothing_uncommitted_is_overwritten_with_or_without_a_conflict() {
    let project = applied(WORKFLOW);
    project.git("config merge.autostash true");
    for has_conflict in [false, true] {
        if has_conflict {
            project
                .write("c.txt", "mine\n")
                .commit("Write the same file");
        }
        for (script, file) in [
            ("echo mine > README.md", "README.md"),
            ("echo mine > README.md; git add README.md", "README.md"),
            (
                "git update-index --assume-unchanged README.md; echo mine > README.md",
                "README.md",
            ),
            ("mkdir out; echo mine > out/b.txt", "out/b.txt"),
            (
                "echo out > .git/info/exclude; mkdir out; echo mine > out/b.txt",
                "out/b.txt",
            ),
            ("echo out > .git/info/exclude; echo mine > out", "out"),
            (
                "echo out > .git/info/exclude; mkdir -p out/b.txt; echo mine > out/b.txt/x",
                "out/b.txt/x",
            ),
            (
                "echo '*.lock' > .git/info/exclude; echo mine > fleet.lock",
                "fleet.lock",
            ),
        ] {
            project.sh(&format!("mkdir -p .git/info; {script}"));
            let before = checkout(&project);
            project.fleet("merge --yes").exits(2).says(file);
            assert_eq!(checkout(&project), before, "{script}");
            project.sh("git update-index --no-assume-unchanged README.md; git reset -q --hard; git clean -qfdx; rm -f .git/info/exclude");
        }
    }
}

#[test]
fn a_conflict_is_not_begun_over_staged_work() {
    let project = applied(WORKFLOW);
    project
        .write("c.txt", "mine\n")
        .commit("Write the same file");
    project.sh("echo 1 > staged; git add staged; echo 2 > staged");
    let before = checkout(&project);
    project.fleet("merge --yes").exits(2).says("staged");
    assert_eq!(checkout(&project), before);
}

#[test]
fn a_conflict_is_left_to_the_person_with_the_lock_file_resolved() {
    for targets in ["", "c b"] {
        let project = applied(WORKFLOW);
        project.fleet("merge --yes a").exits(0);
        project
            .write("c.txt", "mine\n")
            .write("README.md", "Edited since.\n")
            .commit("Write the same files");
        project
            .fleet(&format!("merge --yes {targets}"))
            .exits(3)
            .says("`c.txt`");
        assert_eq!(project.git("diff --name-only --diff-filter=U"), "c.txt");
        project
            .fleet("merge --yes")
            .exits(2)
            .says("git merge --abort");
        project.git("merge --abort");
        assert_eq!(project.git("status --porcelain"), "");

        project.fleet(&format!("merge --yes {targets}")).exits(3);
        project.sh("echo both > c.txt; git commit -qa --no-edit");
        assert_eq!(project.sh("cat README.md out/b.txt"), "Edited since.\nA");
        project
            .fleet("plan --check")
            .exits(0)
            .never_says("base has moved");
        clone(&project, "--depth 1").fleet("plan --check").exits(0);
    }
}

#[test]
fn chosen_tasks_come_with_what_they_need_and_the_rest_can_follow() {
    let project = applied(WORKFLOW);
    commit_to_branch(&project, "touch mine");
    project
        .fleet("merge --yes b")
        .exits(0)
        .says("Merged 2 tasks");
    assert_eq!(project.git("ls-files out c.txt mine"), "out/b.txt");
    assert_eq!(
        clone(&project, "--depth 1").actions(),
        "a=keep b=keep c=run"
    );
    project.fleet("plan --check").exits(0);
    project
        .fleet("merge --yes b")
        .exits(0)
        .says("nothing to merge");

    project.write("out/b.txt", "Edited since.\n").commit("Edit");
    project.fleet("merge --yes").exits(0).says("Merged 1 task");
    assert_eq!(project.sh("cat out/b.txt c.txt mine"), "Edited since.\nC");
    project
        .fleet("merge --yes")
        .exits(0)
        .says("nothing to merge");
    clone(&project, "--depth 1").fleet("plan --check").exits(0);
}

#[test]
fn an_unfinished_branch_is_merged_only_by_naming_finished_tasks() {
    let project = Project::new(&WORKFLOW.replace("echo C > c.txt", "exit 1"));
    project.fleet("apply --yes --merge").exits(1);
    assert_eq!(project.read("README.md"), "A project.\n");
    project
        .fleet("merge --yes")
        .exits(2)
        .says("`c` is not done");
    project.fleet("merge --yes a").exits(0);
    assert_eq!(project.read("README.md"), "A\n");
}

#[test]
fn an_ignore_rule_for_lock_files_does_not_keep_fleets_out() {
    let project = Project::new(WORKFLOW);
    project.write(".gitignore", "*.lock\n").commit("Ignore");
    project.fleet("apply --yes --merge").exits(0);
    clone(&project, "--depth 1").fleet("plan --check").exits(0);
}

#[test]
fn work_that_the_workflow_has_moved_on_from_is_not_merged_in_silence() {
    let project = applied(WORKFLOW);
    project
        .edit("mkdir -p out", "mkdir out")
        .edit("  c: {", "  # c: {");
    project
        .fleet("merge --yes")
        .exits(0)
        .says("`b` is out of date")
        .says("`c` is no longer wanted");
}

#[test]
fn a_partly_applied_workflow_is_given_advice_that_works() {
    let project = Project::new(WORKFLOW);
    project.git("mv fleet.yaml other.yaml");
    project.commit("Rename");
    project
        .fleet("-f other.yaml apply --yes c")
        .exits(0)
        .says("`fleet -f other.yaml merge TASK`");
    project
        .fleet("-f other.yaml merge --yes")
        .exits(2)
        .says("finish it with `fleet -f other.yaml apply`");
}

#[test]
fn a_cancelled_optional_task_holds_up_no_merge() {
    let project = Project::new(
        r#"
        tasks:
          extra: { brief: "do: signal began; wait_for never", owns: extra, optional: true }
          other: { run: "echo x > other", owns: other }
        "#,
    );
    let run = project.start("apply --yes");
    project.wait_for("began");
    project.fleet("cancel extra").exits(0);
    run.wait().exits(0);
    project.fleet("merge --yes").exits(0);
    assert_eq!(project.read("other").trim(), "x");
    project.fleet("report").says("`work`: done");
}
