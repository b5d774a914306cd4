//! The gate on the combined tree.

use super::project;
use crate::harness::{Project, wait_until};

/// One task renames a function while another adds a call to the old name.
fn clashing() -> Project {
    let project = project(
        r#"
        gate: sh build
        tasks:
          rename: { brief: "do: wait_for calling; echo 'new() { :; }' > lib", owns: lib }
          call:
            brief: |
              do: signal calling; wait_for go; sed 's/(.*//' lib > caller
            owns: caller
            verify: sh build
          other: { run: until_signal go; echo x > other, owns: other }
        "#,
    );
    project.write("lib", "old() { :; }\n").write("caller", "");
    project
        .write("build", "set -e; . ./lib; . ./caller")
        .commit("Add a program");
    project
}

#[test]
fn work_is_not_blamed_when_git_cannot_ready_the_gates_worktree() {
    let project = project(
        r#"
        gate: 'true'
        tasks:
          a: { brief: "do: echo A > a; signal broken", owns: a }
        "#,
    );
    let refusal = "[ ! -e $PROBE/broken ] || { echo out of order >&2; exit 9; }";
    project.before_git("*update-ref*/HEAD*", refusal);
    project.apply().exits(1).says("out of order");
    project.apply().exits(3).says("out of order");
    project.sh("rm $PROBE/broken");
    project.apply().exits(0);
    assert_eq!([project.launches(), project.landed("a")], ["a", "A"]);
}

fn assert_every_commit_builds(project: &Project) {
    project.sh("git clone -q . ../copy; cd ../copy; for c in $(git rev-list main..origin/fleet/work); do git checkout -q $c; sh build; done");
}

#[test]
fn work_that_breaks_with_what_landed_goes_back_to_its_agent_on_the_new_tip() {
    let project = clashing();
    let run = project.start("apply --yes");
    project.wait_for_status("rename", "state", "done");
    project.signal("go");
    run.wait().exits(0).says("fails with");
    assert_eq!(project.launches(), "call call rename");
    assert!(project.brief("call").contains("not found"));
    assert_eq!(project.landed("caller"), "new");
    assert_every_commit_builds(&project);
}

#[test]
fn a_culprit_with_no_retry_left_fails_and_the_others_land() {
    let project = clashing();
    project
        .edit("tasks:", "defaults: { retries: 0 }\ntasks:")
        .edit("verify: sh build", "");
    let run = project.start("apply --yes");
    project.wait_for_status("rename", "state", "done");
    project.signal("go");
    run.wait().exits(1);
    assert_eq!(project.states(), "rename=done call=failed other=done");
    assert_every_commit_builds(&project);

    project.apply().exits(0);
    assert_eq!(project.landed("caller"), "new");
}

/// Ten tasks finish while the gate is busy with `first`. Gives what each gate run was told to judge.
fn ten_behind_one(keys: &str, code: i32) -> (Project, Vec<(usize, bool)>) {
    let project = project(&format!(
        r#"
        concurrency: 3
        {keys}
          - if [ -e first ]; then touch $PROBE/gating; until_signal go; fi
        tasks:
          first: {{ run: echo x > first, owns: first }}
          t:
            for_each: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
            run: until_signal gating; echo x > f{{{{ item }}}}
            owns: f{{{{ item }}}}
        "#
    ));
    let run = project.start("apply --yes --json");
    project.wait_for("gating");
    wait_until("all ten to wait", || {
        let status = project.fleet("status --json").json();
        let tasks = status["tasks"].as_array().unwrap();
        tasks[1..].iter().all(|task| task["step"] == "land")
    });
    project.signal("go");
    let gated = run.wait().exits(code).events("gated");
    let size =
        |it: &serde_json::Value| (it["tasks"].as_array().unwrap().len(), it["passed"] == true);
    (project, gated.iter().map(size).collect())
}

#[test]
fn ten_results_that_wait_together_cost_one_gate_run() {
    let (project, gated) = ten_behind_one("gate:", 0);
    assert_eq!(gated, [(0, true), (1, true), (10, true)]);
    assert_eq!(project.landed_tasks().len(), 11);
}

#[test]
fn of_two_that_wait_together_and_break_together_only_one_lands() {
    let (project, gated) = ten_behind_one("gate:\n          - test ! -e f3 || test ! -e f7", 1);
    assert_eq!(gated[2], (10, false));
    let files = project.landed_files();
    assert!(files.contains("f3") != files.contains("f7"), "{files}");
    assert_eq!(project.landed_tasks().len(), 10);
}

#[test]
fn work_that_breaks_the_gates_setup_fails_alone() {
    let (project, _) = ten_behind_one("workspace: { setup: test ! -e f3 }\n        gate:", 1);
    assert_eq!(project.task("t:3")["state"], "failed");
    assert_eq!(project.landed_tasks().len(), 10);
}

#[test]
fn a_gate_that_fails_on_the_start_pays_no_agent() {
    let project = clashing();
    project.write("caller", "missing").commit("Break it");
    project
        .apply()
        .exits(2)
        .says("the gate fails before any task has run");
    assert_eq!(project.launches(), "");
}

#[test]
fn a_kill_in_the_gate_lands_nothing_and_repeats_no_agent() {
    let project = project(
        r#"
        gate: if [ -e a ]; then echo litter > litter; touch $PROBE/gating; until_signal go; fi
        tasks:
          a: { brief: "do: echo x >> a", owns: a }
        "#,
    );
    project.apply_and_kill_at("gating");
    assert!(!project.has_result_branch());
    project.fleet("plan").says("it has only to land");

    project.signal("go");
    project.apply().exits(0);
    assert_eq!([project.launches(), project.landed_files()], ["a", "a"]);
}

#[test]
fn a_base_that_breaks_with_the_landed_work_fails_every_apply_until_it_is_mended() {
    let project = project(
        r#"
        gate: "! cmp mine theirs"
        tasks:
          a: { brief: "do: echo $FLEET_ATTEMPT > mine", owns: mine }
        "#,
    );
    project.apply().exits(0);
    project.write("theirs", "1\n").commit("Add a clash");
    for _ in 0..2 {
        let ran = project.fleet("apply --yes --merge").exits(2);
        ran.says("the gate fails on `fleet/work`");
    }
    assert!(!project.root.join("mine").exists());

    project.fleet("steer a Another").exits(0);
    project.fleet("apply --yes --merge").exits(0);
    assert_eq!(project.read("mine"), "2\n");
}

#[test]
fn work_that_is_cancelled_or_steered_in_the_gate_does_not_land_as_it_is() {
    for (order, code, files) in [("cancel a", 1, "b"), ("steer a Again", 0, "a2 b")] {
        let project = project(
            r#"
            gate: test ! -e a1 || { touch $PROBE/gating; until_signal never; }
            tasks:
              a: { brief: "do: rm -f a1; touch a$FLEET_ATTEMPT", owns: "a?" }
              b: { run: until_signal gating; touch b, owns: b }
            "#,
        );
        let run = project.start("apply --yes");
        project.wait_for("gating");
        project.fleet(order).exits(0);
        run.wait().exits(code);
        assert_eq!(project.landed_files(), files);
    }
}
