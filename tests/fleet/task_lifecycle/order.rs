//! When a task may start, and when it no longer will.

use super::project;

const UNEVEN: &str = r#"
    tasks:
      slow: { run: until_signal go }
      quick: { run: "true" }
      next: { needs: quick, run: "true" }
"#;

#[test]
fn eager_starts_a_task_as_soon_as_it_can_and_waves_finishes_each_wave_first() {
    let project = project(UNEVEN);
    let run = project.start("apply --yes");
    project.wait_for_status("next", "state", "done");
    project.signal("go");
    run.wait().exits(0);

    let project = super::project(UNEVEN);
    project.edit("tasks:", "schedule: waves\ntasks:");
    let run = project.start("apply --yes");
    project.wait_for_status("next", "waits", "waits for wave 1 to finish");
    project.signal("go");
    run.wait().exits(0);
}

#[test]
fn tasks_take_turns_at_a_lock_an_agent_and_overlapping_paths() {
    for (top, keys, why) in [
        ("", "locks: db", "another task holds the lock `db`"),
        (
            "agents: { one: { command: [stub], concurrency: 1 } }",
            "agent: one",
            "`one` runs at most 1 at once",
        ),
        (
            "on_overlap: serialize",
            "owns: log",
            "its files overlap those of `t:a`",
        ),
    ] {
        let work = if keys == "owns: log" {
            "echo {{ item }} >> log"
        } else {
            ""
        };
        let project = project(&format!(
            r#"
            {top}
            tasks:
              t:
                for_each: [a, b, c]
                brief: "do: mkdir $PROBE/inside || exit 1; wait_for go; rmdir $PROBE/inside; {work}"
                retries: 0
                {keys}
            "#
        ));
        let run = project.start("apply --yes");
        project.wait_for_status("t:c", "waits", why);
        project.signal("go");
        run.wait().exits(0);
        if !work.is_empty() {
            assert_eq!(project.landed("log"), "a\nb\nc");
        }
    }
}

#[test]
fn fail_fast_starts_nothing_more_and_lets_running_work_land() {
    let project = project(
        r#"
        concurrency: 2
        tasks:
          bad: { run: "false" }
          running: { run: until_signal go; echo x > a, owns: a }
          later: { run: "true" }
        "#,
    );
    let run = project.start("apply --yes --fail-fast");
    project.wait_for_status("bad", "state", "failed");
    project.signal("go");
    run.wait().exits(1);
    assert_eq!(project.states(), "bad=failed running=done later=pending");
}

#[test]
fn a_group_whose_first_three_fail_is_held_back() {
    let project = project(
        r#"
        concurrency: 1
        tasks:
          t: { for_each: [a, b, c, d, e, f, g, h], brief: "do: test -e $PROBE/{{ item }}", retries: 0 }
        "#,
    );
    project
        .apply()
        .exits(1)
        .says("held back, because the first tasks of `t` all failed");
    assert_eq!(project.launches(), "t:a t:b t:c");

    project.apply().exits(1).says("held back");
    assert!(project.launches().ends_with("t:d t:e t:f"));

    project.signal("a");
    project.apply().exits(1).never_says("held back");
    assert_eq!(project.launches().split(' ').count(), 8);
}

#[test]
fn one_task_that_waits_for_approval_shows_that_its_groups_brief_is_sound() {
    let project = project(
        r#"
        concurrency: 1
        tasks:
          t: { for_each: [a, b, c, d, e], run: "test {{ item }} = a", approve: true }
        "#,
    );
    project.apply().exits(1).never_says("held back");
}

#[test]
fn a_writer_that_changes_nothing_fails_unless_it_has_a_reason() {
    let project = project(
        r#"
        defaults: { retries: 0 }
        tasks:
          idle: { brief: "do: echo All done, boss", owns: a }
          after: { needs: idle, brief: "do: true" }
          reasoned: { brief: "do: echo NO-CHANGE: it is right already", owns: b }
          wrong: { brief: "do: echo NO-CHANGE: it is right already", owns: c, verify: test -e c }
          allowed: { brief: "do: true", owns: d, allow_empty: true }
        "#,
    );
    project
        .apply()
        .exits(1)
        .says("Its last message: All done, boss");
    assert_eq!(
        project.states(),
        "idle=failed after=blocked reasoned=done wrong=failed allowed=done"
    );
    assert!(!project.launches().contains("after"));
}

#[test]
fn after_a_failed_check_the_next_run_tries_the_checks_before_the_agent() {
    let project = project(
        r#"
        tasks:
          a: { brief: "do: echo x >> a", owns: a, verify: test -e $PROBE/mended, retries: 0 }
        "#,
    );
    project.apply().exits(1);
    project.apply().exits(1);
    assert_eq!(project.launches(), "a a");
    project.fleet("plan").says("its checks are tried first");

    project.signal("mended");
    project.apply().exits(0);
    assert_eq!([project.launches(), project.landed("a")], ["", "x\nx"]);
}
