//! The result branch when its base moves, work comes off it or people commit to it.

use crate::harness::Project;
use crate::planning::{applied, clone};

const WORKFLOW: &str = r#"
    tasks:
      a: { brief: "do: echo A >> a.txt", owns: a.txt }
      b: { brief: "do: cat a.txt > b.txt", owns: b.txt, needs: a }
      c: { brief: "do: echo C > c.txt", owns: c.txt }
"#;

/// Commits what `script` does to the result branch, as a person would.
pub fn commit_to_branch(project: &Project, script: &str) {
    project.sh(&format!(
        "git worktree add -q ../side fleet/work; cd ../side; {script}
         git add -A; git commit -qm 'By hand'; git worktree remove ."
    ));
}

/// The files that the branch changes, its lock file aside.
fn changed(project: &Project) -> String {
    project
        .git("diff --name-only main fleet/work -- :!fleet.lock")
        .replace('\n', " ")
}

#[test]
fn a_moved_base_is_brought_in_on_top_of_the_old_tip() {
    let project = applied(WORKFLOW);
    let old = project.git("rev-parse fleet/work");
    project.write("new", "new\n").commit("Move the base");
    project
        .fleet("plan --check")
        .exits(0)
        .says("base has moved");
    project.apply().exits(0);
    assert_eq!(
        (project.launches(), project.landed("new")),
        (String::new(), "new".into())
    );
    project.git(&format!("merge-base --is-ancestor {old} fleet/work"));
    project.fleet("plan").never_says("base has moved");
}

#[test]
fn what_an_amended_or_rewound_base_lost_leaves_the_branch_too() {
    for rewrite in [
        "git rm -q mistake; git commit -q --amend --allow-empty -m Amended",
        "git reset -q --hard HEAD~",
    ] {
        let project = Project::new(WORKFLOW);
        project
            .write("mistake", "oops\n")
            .commit("Add a mistake")
            .apply()
            .exits(0);
        project.launches();
        project.sh(rewrite);
        project.apply().exits(0);
        assert_eq!(
            (project.launches(), changed(&project)),
            (String::new(), "a.txt b.txt c.txt".into())
        );
        project.commit("Move on");
        project
            .sh("git checkout -q --detach fleet/work; git rebase -q main; git checkout -qB main");
        assert_eq!(project.git("ls-files mistake"), "");
        project
            .apply()
            .exits(0)
            .says("Nothing to do")
            .never_says("base has moved");
    }
}

#[test]
fn merging_does_not_bring_back_what_an_amended_base_lost() {
    let project = Project::new(WORKFLOW);
    project
        .write("mistake", "oops\n")
        .commit("Add a mistake")
        .apply()
        .exits(0);
    project.sh("git rm -q mistake; git commit -q --amend --allow-empty -m Amended");
    project.fleet("merge --yes").exits(0);
    assert_eq!(project.git("ls-files mistake a.txt"), "a.txt");
}

#[test]
fn work_that_came_off_stays_off_when_the_branch_is_rebased() {
    let project = applied(WORKFLOW);
    project
        .edit("c: { brief: \"do: echo C > c.txt\", owns: c.txt }", "")
        .commit("Drop c")
        .apply()
        .exits(0);
    project.sh("git checkout -q --detach fleet/work; git rebase -qf main; git checkout -qB main");
    assert_eq!(project.git("ls-files *.txt"), "a.txt\nb.txt");
}

#[test]
fn unmerged_work_from_another_base_is_refused_with_ways_out_that_work() {
    let project = Project::new(WORKFLOW);
    project.sh("git checkout -qb feature; touch feature; git add .; git commit -qm Feature");
    project.apply().exits(0);
    project.launches();
    project.git("checkout -q main");
    project
        .apply()
        .exits(2)
        .says("--base feature")
        .says("git branch -D fleet/work");
    project.fleet("plan --check --base feature").exits(0);
    project.git("branch -D fleet/work");
    project.apply().exits(0);
    assert_eq!(
        (project.launches(), changed(&project)),
        (String::new(), "a.txt b.txt c.txt".into())
    );
}

#[test]
fn work_that_its_own_base_has_merged_is_not_in_the_way_of_another() {
    for merge in [
        "git merge -q fleet/work",
        "git merge -q --squash fleet/work; git commit -qm Squash",
    ] {
        let project = Project::new(WORKFLOW);
        project.git("switch -qc feature");
        project.commit("Feature").apply().exits(0);
        project.launches();
        project.sh(&format!("{merge}; git switch -q main"));
        project.apply().exits(0);
        assert_eq!(
            (project.launches(), changed(&project)),
            (String::new(), "a.txt b.txt c.txt".into())
        );
    }
}

#[test]
fn work_follows_a_base_that_was_renamed() {
    let project = applied(WORKFLOW);
    project.git("branch -m main trunk");
    project.commit("Move").fleet("apply --yes --merge").exits(0);
    assert_eq!(
        (project.launches(), project.read("b.txt")),
        (String::new(), "A\n".into())
    );
}

#[test]
fn the_base_that_a_refusal_suggests_is_one_that_this_clone_has() {
    let project = Project::new(WORKFLOW);
    project.git("switch -qc feature");
    project.commit("Feature").apply().exits(0);
    let start = project.git("rev-parse --short=10 HEAD");
    project.git("switch -q main");
    let teammate = clone(&project, "");
    project.git("branch -D feature");
    for (checkout, base) in [(teammate, "origin/feature"), (project, &start)] {
        checkout
            .fleet("plan")
            .exits(2)
            .says(&format!("`--base {base}`"));
        checkout
            .fleet(&format!("plan --check --base {base}"))
            .exits(0);
    }
}

fn in_conflict_with_its_base() -> Project {
    let project = applied(WORKFLOW);
    project
        .write("a.txt", "mine\n")
        .commit("Write the same file");
    let refs = project.git("for-each-ref");
    project.fleet("plan --check").exits(1).says("`a.txt`");
    project
        .apply()
        .exits(3)
        .says("`a.txt`")
        .says("fleet apply --force a")
        .says("fleet merge");
    assert_eq!(
        (project.git("for-each-ref"), project.launches()),
        (refs, String::new())
    );
    project
}

#[test]
fn a_conflict_with_the_base_is_cleared_by_forcing_the_task() {
    let project = in_conflict_with_its_base();
    project.fleet("apply --yes --force a").exits(0);
    assert_eq!(project.landed("b.txt"), "mine\nA");
}

#[test]
fn a_conflict_with_the_base_is_cleared_by_merging_the_base_by_hand() {
    let project = in_conflict_with_its_base();
    commit_to_branch(&project, "git merge -q main || echo resolved > a.txt");
    project.commit("Move again").apply().exits(0);
    assert_eq!(
        (project.launches(), project.landed("a.txt")),
        (String::new(), "resolved".into())
    );
}

#[test]
fn peoples_commits_outlast_a_redo_and_a_moved_base() {
    let project = applied(WORKFLOW);
    commit_to_branch(&project, "echo mine > mine; echo fixed >> c.txt");
    project
        .edit("echo A", "echo Z")
        .commit("Edit")
        .apply()
        .exits(0);
    assert_eq!(
        [
            project.landed("mine"),
            project.landed("c.txt"),
            project.landed("b.txt")
        ],
        ["mine", "C\nfixed", "Z"]
    );
}

#[test]
fn a_redo_never_takes_a_persons_edit_with_it() {
    for is_edit_wanted in [false, true] {
        let project = applied(WORKFLOW);
        commit_to_branch(&project, "echo fixed >> a.txt");
        project.edit("echo A", "echo Z");
        project
            .apply()
            .exits(3)
            .says("`a.txt`")
            .says("undo those later changes")
            .says("fleet merge");
        assert_eq!(project.landed("a.txt"), "A\nfixed");
        if is_edit_wanted {
            project.fleet("merge --yes").exits(0);
        } else {
            commit_to_branch(&project, "git revert -n HEAD");
        }
        project.apply().exits(0);
        assert_eq!(
            project.landed("b.txt"),
            if is_edit_wanted { "A\nfixed\nZ" } else { "Z" }
        );
    }
}

#[test]
fn merged_work_that_a_rewound_base_lost_is_restored() {
    let project = applied(WORKFLOW);
    let start = project.git("rev-parse HEAD");
    project.fleet("merge --yes").exits(0);
    project
        .edit("tasks:\n", "tasks:\n  d: { run: touch d, owns: d }\n")
        .apply()
        .exits(0);
    project.git(&format!("reset -q --keep {start}"));
    assert_eq!(project.actions(), "d=keep a=restore b=restore c=restore");
    project.apply().exits(0);
    assert_eq!(
        (project.launches(), changed(&project)),
        (String::new(), "a.txt b.txt c.txt d".into())
    );
    project.fleet("plan --check").exits(0);
}

#[test]
fn suggested_commands_name_the_workflow_file() {
    let project = Project::new(WORKFLOW);
    project.git("mv fleet.yaml other.yaml");
    project
        .commit("Rename")
        .fleet("apply --yes -f other.yaml")
        .exits(0);
    project
        .write("a.txt", "mine\n")
        .commit("Write the same file");
    project
        .fleet("apply --yes -f other.yaml")
        .exits(3)
        .says("`fleet -f other.yaml apply --force a`");
    project
        .fleet("-f other.yaml apply --force a --yes")
        .exits(0);
}

#[test]
fn peoples_commits_are_told_from_those_that_a_squash_has_merged() {
    let project = applied(WORKFLOW);
    commit_to_branch(&project, "echo before > before; echo fixed >> c.txt");
    project.sh("git merge -q --squash fleet/work; git commit -qm Squash");
    project
        .write("before", "edited\n")
        .write("c.txt", "edited\n")
        .commit("Edit the same lines");
    project
        .fleet("plan --check")
        .exits(0)
        .never_says("base has moved");
    commit_to_branch(&project, "echo after > after");
    project.apply().exits(0);
    assert_eq!(changed(&project), "after");
}

#[test]
fn commits_made_during_a_run_survive() {
    let project =
        Project::new(&WORKFLOW.replace("do: cat", "do: signal started; wait_for go; cat"));
    let running = project.start("apply --yes --merge -j 1");
    project.wait_for("started");
    project.write("on-base", "base\n").commit("On the base");
    commit_to_branch(&project, "echo branch > on-branch");
    project.signal("go");
    running.wait().exits(0);
    assert_eq!(project.sh("cat on-base on-branch b.txt"), "base\nbranch\nA");
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_redo_runs_on_top_of_merged_work_on_a_branch_that_starts_again() {
    let project = applied(WORKFLOW);
    project.sh("git merge -q --squash fleet/work; git commit -qm Squash");
    project.edit("echo A", "echo Z").apply().exits(0);
    assert_eq!(project.landed("b.txt"), "A\nZ");
    assert_eq!(project.git("rev-list --count main..fleet/work"), "3");
}

#[test]
fn revert_takes_a_task_and_its_dependents_off_and_leaves_them_pending() {
    let project = applied(WORKFLOW);
    commit_to_branch(&project, "touch mine");
    project.fleet("revert a").exits(0).says("`b`");
    assert_eq!(changed(&project), "c.txt mine");
    assert_eq!(project.states(), "a=pending b=pending c=done");
    assert_eq!(project.actions(), "a=run b=run c=keep");
    project.fleet("apply --yes --merge").exits(0);
    assert_eq!(project.launches(), "a b");
    project.fleet("revert a").exits(2).says("no unmerged work");
}

/// Two ways in which a task comes to add to its own unmerged work.
fn with_a_task_done_in_two_steps() -> [Project; 2] {
    let mended = applied(WORKFLOW);
    mended.edit(
        "owns: a.txt",
        "owns: a.txt, verify: test $(wc -l < a.txt) = 2",
    );
    let shallow = clone(&applied(WORKFLOW), "--depth 1 --no-single-branch");
    shallow.edit("echo A", "echo  A");
    let projects = [mended, shallow];
    for project in &projects {
        project.apply().exits(0);
        assert_eq!(project.landed("b.txt"), "A\nA");
        project.launches();
    }
    projects[1].git("fetch -q --unshallow");
    projects
}

#[test]
fn work_done_in_two_steps_comes_off_whole() {
    for project in with_a_task_done_in_two_steps() {
        project.fleet("revert a").exits(0);
        assert_eq!(changed(&project), "c.txt");
    }
}

#[test]
fn work_done_in_two_steps_is_merged_whole() {
    for project in with_a_task_done_in_two_steps() {
        project.fleet("merge --yes a").exits(0).says("1 task");
        assert_eq!(project.read("a.txt"), "A\nA\n");
        project.fleet("apply --yes --merge").exits(0);
        assert_eq!(
            (project.launches(), project.read("b.txt")),
            (String::new(), "A\nA\n".into())
        );
    }
}

#[test]
fn asking_again_for_what_is_merged_only_takes_the_later_work_off() {
    for in_a_clone in [false, true] {
        let mut project = applied(WORKFLOW);
        project.fleet("merge --yes").exits(0);
        project.edit("echo A", "echo Z").apply().exits(0);
        project.launches();
        project.git("checkout -q fleet.yaml");
        if in_a_clone {
            project = clone(&project, "");
        }
        assert_eq!(project.actions(), "a=drop b=maybe c=keep");
        project.apply().exits(0);
        assert_eq!(
            (project.launches(), changed(&project)),
            (String::new(), String::new())
        );
        assert_eq!(project.states(), "a=done b=done c=done");
        project.fleet("plan --check").exits(0);
    }
}

#[test]
fn a_conflict_over_an_item_whose_file_was_deleted_is_cleared_as_suggested() {
    let project = Project::new(
        "tasks: { each: { for_each: { files: '*.md' }, run: 'echo more >> {{ item }}', owns: '{{ item }}' } }",
    );
    project
        .write("old.md", "Old.\n")
        .commit("Add")
        .apply()
        .exits(0);
    project.git("rm -q old.md");
    project
        .commit("Delete")
        .apply()
        .exits(3)
        .says("fleet apply --force each:old.md");
    project
        .fleet("plan --force each:odd.md")
        .exits(2)
        .says("no task is called");
    project.fleet("apply --yes --force each:old.md").exits(0);
    assert_eq!(changed(&project), "README.md");
    project.fleet("plan --check").exits(0);
}
