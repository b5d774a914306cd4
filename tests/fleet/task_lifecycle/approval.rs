//! A person's say before work lands.

use super::project;

const GUARDED: &str = r#"
    concurrency: 1
    tasks:
      a: { brief: "do: echo try $FLEET_ATTEMPT > a", owns: a, approve: true }
      after: { needs: a, run: cat a }
      other: { run: echo x > other, owns: other }
"#;

#[test]
fn a_waiting_task_stops_nothing_else_and_lands_once_approved() {
    let project = project(GUARDED);
    project.apply().exits(3).says("fleet approve a");
    assert_eq!(project.states(), "a=waiting after=pending other=done");
    assert_eq!(project.landed_files(), "other");
    project.fleet("plan").says("waits for approval");
    project
        .fleet("status")
        .says("waits for approval")
        .says("needs `a`");
    project.fleet("diff a").says("+try 1");
    project.fleet("approve other").exits(2).says("not waiting");

    project
        .fleet("approve a")
        .exits(0)
        .says("next `fleet apply`");
    project.fleet("plan").says("it has only to land");
    project.apply().exits(0);
    assert_eq!(project.launches(), "a");
    assert_eq!(project.task("after")["summary"], "try 1");
}

#[test]
fn a_live_run_takes_a_rejection_and_an_approval_from_another_terminal() {
    let project = project(GUARDED);
    project
        .edit("concurrency: 1", "")
        .edit("run: echo x", "run: until_signal go; echo x");
    let run = project.start("apply --yes");
    project.wait_for_status("a", "state", "waiting");
    project.fleet("reject a 'Try harder'").exits(0);
    project.wait_for_status("a", "state", "waiting");
    assert!(project.brief("a").contains("Try harder"));

    project.fleet("approve a").exits(0);
    project.wait_for_status("after", "state", "done");
    project.signal("go");
    run.wait().exits(0);
    assert_eq!(project.landed("a"), "try 2");
}

#[test]
fn waiting_survives_a_kill() {
    let project = project(GUARDED);
    project.edit("run: echo x", "run: until_signal go; echo x");
    let run = project.start("apply --yes");
    project.wait_for_status("a", "state", "waiting");
    project.kill(run);
    assert_eq!(project.task("a")["waits"], "waits for approval");

    project.signal("go");
    project.apply().exits(3);
    project.fleet("approve a").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "a");
}

#[test]
fn work_that_a_person_edits_after_approval_needs_approval_again() {
    let project = project(GUARDED);
    project.apply().exits(3);
    project.fleet("approve a").exits(0);
    let worktree = project.task("a")["worktree"].as_str().unwrap().to_owned();
    project.at(worktree).write("a", "edited\n");

    project.apply().exits(3);
    project.fleet("diff a").says("+edited");
    project.fleet("approve a").exits(0);
    project.apply().exits(0);
    assert_eq!([project.landed("a"), project.launches()], ["edited", "a"]);
}

#[test]
fn work_that_the_gate_sends_back_needs_approval_again() {
    let project = project(GUARDED);
    project.edit("tasks:", "gate: '! grep -s 1 a'\ntasks:");
    for _ in 0..2 {
        project.apply().exits(3);
        assert_eq!(project.landed_files(), "other");
        project.fleet("approve a").exits(0);
    }
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "try 2");
}

#[test]
fn rejecting_a_commands_work_fails_it() {
    let project = project("tasks:\n  a: { run: echo x > a, owns: a, approve: true }");
    project.apply().exits(3);
    project.fleet("reject a 'Not this'").exits(0);
    project
        .fleet("status")
        .says("failed")
        .says("rejected: Not this");
    project.apply().exits(3);
    assert!(!project.has_result_branch());
}

#[test]
fn many_waiting_tasks_outnumber_the_worktrees_and_lose_nothing() {
    let project = project(
        r#"
        concurrency: 1
        tasks:
          t: { for_each: [a, b, c, d, e], brief: "do: echo x >> {{ item }}", owns: "{{ item }}", approve: true }
        "#,
    );
    project.apply().exits(3);
    project.fleet("approve t").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "t:a t:b t:c t:d t:e");
    assert_eq!(project.landed_files(), "a b c d e");
}

#[test]
fn work_stops_waiting_when_the_workflow_stops_asking() {
    for key in [
        "approve: true",
        "review: { agent: judge, brief: 'judge: reject no', rounds: 1 }",
    ] {
        let project = project(&format!(
            "tasks:\n  a: {{ {key}, brief: 'do: echo x > a', owns: a }}"
        ));
        project.apply().exits(3);
        project.launches();

        project.edit(&format!("{key},"), "");
        project.fleet("plan").says("it has only to land");
        project.apply().exits(0);
        assert_eq!([project.launches(), project.landed("a")], ["", "x"]);
    }
}
