//! Work for other branches than the result branch, other revisions, and tickets.

use super::project;

const TICKETS: &str = r#"
    require_ticket: true
    tasks:
      fix:
        for_each: [A-1, A-2]
        goal: Fix {{ item }}
        brief: "do: echo {{ item }} >> same"
        owns: same
        ticket: "{{ item }}"
        branch: fix/{{ item }}
"#;

#[test]
fn each_task_lands_on_its_own_branch_from_the_base() {
    let project = project(TICKETS);
    project.apply().exits(0).says("fix/A-1");
    for ticket in ["A-1", "A-2"] {
        assert_eq!(
            project.git(&format!("diff --name-only main fix/{ticket}")),
            "same"
        );
        assert_eq!(project.git(&format!("show fix/{ticket}:same")), ticket);
        let log = project.git(&format!("log --format=%b main..fix/{ticket}"));
        assert!(log.contains(&format!(": {ticket}\n")), "{log}");
    }
    assert!(!project.has_result_branch());
    assert_eq!(project.task("fix:A-2")["branch"], "fix/A-2");
    project.fleet("plan --check").exits(0);

    project.git("merge -q fix/A-1");
    project.git("branch -d fix/A-1");
    assert_eq!(project.actions(), "fix:A-1=keep fix:A-2=keep");
}

#[test]
fn a_follow_up_and_a_kill_keep_to_the_tasks_own_branch() {
    let project = project(TICKETS);
    project.apply().exits(0);
    let other = project.git("rev-parse fix/A-2");
    project.edit(
        "ticket: \"",
        "verify: touch $PROBE/checking; until_signal go\n    ticket: \"",
    );
    project.fleet("steer fix:A-1 Again").exits(0);
    let run = project.start("apply --yes fix:A-1");
    project.wait_for("checking");
    project.kill(run);
    project.launches();

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.launches(), "");
    assert_eq!(project.git("show fix/A-1:same"), "A-1\nA-1");
    assert_eq!(project.git("rev-parse fix/A-2"), other);
}

#[test]
fn a_writer_with_no_ticket_starts_nothing() {
    let project = project(TICKETS);
    for ticket in ["", "ticket: \"{{ '' if item == 'A-2' else item }}\""] {
        project
            .workflow(TICKETS)
            .edit("ticket: \"{{ item }}\"", ticket);
        project.apply().exits(2).says("missing-ticket");
    }
    assert_eq!(project.launches(), "");
}

#[test]
fn a_reader_looks_at_the_revision_that_at_names_and_again_when_that_moves() {
    let project = project("tasks:\n  look: { at: topic, brief: 'do: cat README.md' }");
    project.apply().exits(1).says("`at` names `topic`");
    assert_eq!(project.launches(), "");

    for text in ["first", "second"] {
        project.sh(&format!(
            "git switch -qC topic; echo {text} > README.md; git commit -qam Edit; git switch -q main"
        ));
        project.apply().exits(0);
        assert_eq!(project.task("look")["summary"], text);
        project.fleet("plan --check").exits(0);
    }
    assert!(!project.has_result_branch());
}

#[test]
fn a_branch_that_a_person_made_is_never_taken_over() {
    let project = project(TICKETS);
    project.git("branch fix/A-2");
    project.fleet("plan").exits(2).says("exists already");
    project.apply().exits(2);
    assert_eq!(project.launches(), "");

    project
        .edit(
            "[A-1, A-2]",
            "{ from: needs.list.summary | lines }\n    needs: list",
        )
        .edit("tasks:", "tasks:\n  list: { run: echo A-1; echo A-2 }");
    project.apply().exits(1).says("exists already");
    assert_eq!(project.launches(), "fix:A-1");
    assert_eq!(project.git("diff main fix/A-2"), "");
}

#[test]
fn a_task_comes_back_to_its_branch_after_a_revert_or_a_merge_but_not_while_it_is_checked_out() {
    let project = project(TICKETS);
    project.apply().exits(0);
    project.fleet("revert fix:A-1").exits(0);
    project.git("worktree add -q ../side fix/A-1");
    project.launches();
    project.apply().exits(3).says("checked out");
    assert_eq!(project.launches(), "");

    project.git("worktree remove ../side");
    project.git("merge -q fix/A-2");
    project.fleet("apply --yes --force fix:A-2").exits(0);
    assert_eq!(project.launches(), "fix:A-1 fix:A-2");
}

#[test]
fn revert_changes_nothing_while_a_tasks_branch_is_checked_out() {
    let project = project(TICKETS);
    project.apply().exits(0);
    let tips = || project.git("rev-parse fix/A-1 fix/A-2");
    let before = tips();
    project.git("worktree add -q ../look fix/A-2");
    project.fleet("revert fix").exits(3).says("fix/A-2");
    assert_eq!(tips(), before);
    assert_eq!(project.task("fix:A-2")["attempts"], 1);
}
