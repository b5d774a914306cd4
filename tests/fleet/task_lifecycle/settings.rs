//! Where a task runs, and with what around it.

use super::project;

#[test]
fn dir_and_env_hold_for_the_agent_and_its_checks() {
    let project = project(
        r#"
        tasks:
          t:
            for_each: [web]
            dir: apps/{{ item }}
            env: { APP: "the {{ item }}" }
            brief: 'do: echo "$APP in ${PWD##*/}" > made'
            verify: grep "$APP" made
            owns: apps/{{ item }}/made
          lost: { dir: nowhere, brief: "do: true" }
        "#,
    );
    project.write("apps/web/app", "").commit("Add an app");
    project.apply().exits(1).says("`dir` names `nowhere`");
    assert_eq!(project.landed("apps/web/made"), "the web in web");
    assert_eq!(project.launches(), "t:web");
}

#[test]
fn children_know_their_task_attempt_and_slot_and_not_the_users_repository() {
    let project = project(
        r#"
        tasks:
          t:
            for_each: [a, b, c]
            brief: |
              do: signal {{ item }}; wait_for a; wait_for b; wait_for c
              do: echo $FLEET_SLOT >> $PROBE/slots; echo $FLEET_TASK $FLEET_ATTEMPT $GIT_DIR $GIT_INDEX_FILE
            verify: test $FLEET_TASK = t:{{ item }}
        "#,
    );
    let git_dir = project.root.join(".git").display().to_string();
    let project = project
        .with_env("GIT_DIR", &git_dir)
        .with_env("GIT_INDEX_FILE", "index");
    project.apply().exits(0);
    assert_eq!(project.task("t:b")["summary"], "t:b 1");
    assert_eq!(project.sh("sort $PROBE/slots | words"), "0 1 2");
}

#[test]
fn a_timeout_stops_the_agent_and_the_retry_goes_on_from_its_work() {
    let project = project(
        r#"
        tasks:
          a: { brief: "do: [ -e a ] && exit; echo half > a; wait_for never", owns: a, timeout: 2s }
        "#,
    );
    project.apply().exits(0).says("timed out after 2s");
    assert_eq!(project.landed("a"), "half");
}

#[test]
fn a_shared_task_sees_the_checkout_as_it_is_and_is_never_up_to_date() {
    let project = project("tasks:\n  look: { isolation: shared, run: cat draft }");
    for text in ["first", "second"] {
        project.write("draft", text);
        project.apply().exits(0);
        assert_eq!(project.task("look")["summary"], text);
    }
    project
        .fleet("plan --check")
        .exits(1)
        .says("runs in your checkout");
    assert_eq!(project.git("worktree list").lines().count(), 1);
}

#[test]
fn apply_from_inside_a_task_is_refused() {
    let project = project("tasks:\n  a: { run: '\"$FLEET\" apply --yes -f other.yaml' }");
    project
        .write("other.yaml", "tasks:\n  b: { run: touch $PROBE/ran }")
        .commit("Add another");
    let project = project.with_env("FLEET", env!("CARGO_BIN_EXE_fleet"));
    project
        .apply()
        .exits(1)
        .says("a task cannot run `fleet apply`")
        .says("exit status: 2");
    assert!(!project.sandbox.join("probe/ran").exists());
}
