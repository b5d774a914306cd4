//! Groups whose items come from files, or from another task's output.

use super::project;
use crate::harness::{Project, wait_until};

fn scouted(items: &str) -> Project {
    let project = project(
        r#"
        tasks:
          scout:
            brief: 'do: cat "$PROBE/items"'
            output: { type: array, items: { type: [string, object] } }
          fix:
            needs: scout
            for_each: { from: needs.scout.output, max: 3 }
            brief: "do: mkdir -p out; echo fixed >> out/{{ item }}"
            owns: "out/{{ item }}"
          sum: { needs: fix, run: "echo {{ needs.fix | length }}" }
        "#,
    );
    project.write("../probe/items", items);
    project
}

#[test]
fn an_output_becomes_one_task_for_each_item() {
    let project = scouted(r#"["a", "b"]"#);
    project
        .fleet("plan")
        .says("its items come from the tasks it needs");
    project.apply().exits(0).says("2 items");
    assert_eq!(
        project.states(),
        "scout=done fix:a=done fix:b=done sum=done"
    );
    assert_eq!(project.landed_files(), "out/a out/b");
    assert_eq!(project.task("sum")["summary"], "2");
    project.fleet("plan --check").exits(0);
}

#[test]
fn no_items_is_no_failure() {
    let project = scouted("[]");
    project.apply().exits(0);
    assert_eq!(project.launches(), "scout");
    assert_eq!(project.task("sum")["summary"], "0");
    project.fleet("plan --check").exits(0);
}

#[test]
fn bad_items_get_a_clear_message_and_start_nothing() {
    for (items, message) in [
        (r#"{"a": 1}"#, "is not of type \"array\""),
        (r#"["a", "b", "a"]"#, "has the item `a` twice"),
        (r#"["a", "../b"]"#, "`..`"),
        (r#"["a", ".git/config"]"#, "`.git`"),
        (
            r#"["a", {"name": "b"}]"#,
            "item 2 of `fix` is an object with no `id`",
        ),
    ] {
        let project = scouted(items);
        project.apply().exits(1).says(message);
        assert!(!project.launches().contains("fix"), "{items}");
        assert_eq!(project.task("sum")["state"], "blocked");
    }
}

#[test]
fn bad_items_say_how_to_get_better_ones() {
    let project = scouted(r#"["a", "a"]"#);
    project.apply().exits(1).says("fleet steer scout");
    project.write("../probe/items", r#"["a"]"#);
    project.fleet("steer scout 'No repeats'").exits(0);
    project.apply().exits(0);
    assert_eq!(project.landed_files(), "out/a");
}

#[test]
fn past_max_the_run_pauses_and_raising_it_does_not_repeat_the_scout() {
    let project = scouted(r#"["a", "b", "c", "d"]"#);
    project
        .apply()
        .exits(3)
        .says("gave 4 items, and its `max` is 3");
    assert_eq!(project.launches(), "scout");
    project.fleet("status").says("raise `for_each.max`");
    project.fleet("plan").says("gave 4 items");

    project.edit("max: 3", "max: 4");
    project.apply().exits(0);
    assert_eq!(project.launches(), "fix:a fix:b fix:c fix:d");
}

#[test]
fn a_kill_among_the_items_repeats_neither_the_scout_nor_a_finished_item() {
    let project = scouted(r#"["a", "b", "c"]"#);
    project.edit("tasks:", "concurrency: 1\ntasks:").edit(
        "do: mkdir",
        "do: if [ {{ item }} = b ]; then signal b; wait_for go; fi; mkdir",
    );
    project.apply_and_kill_at("b");
    assert_eq!(project.launches(), "fix:a fix:b scout");
    assert_eq!(
        project.actions(),
        "scout=keep fix:a=keep fix:b=resume fix:c=run sum=run"
    );

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.launches(), "fix:b fix:c");
}

#[test]
fn an_item_waits_for_a_task_at_work_that_it_overlaps() {
    let project = scouted(r#"["a"]"#);
    project.edit("'do: cat", "'do: wait_for early; cat").edit(
        "  sum:",
        "  early: { brief: 'do: signal early; wait_for go; mkdir out; echo early > out/a', owns: out/a }\n  sum:",
    );
    let run = project.start("apply --yes");
    wait_until("the item to wait", || {
        let status = project.fleet("status --json").stdout;
        status.contains("its files overlap those of `early`")
    });
    project.signal("go");
    run.wait().exits(0);
    assert_eq!(project.landed("out/a"), "early\nfixed");
}

#[test]
fn containing_finds_what_is_left_to_do() {
    let project = project(
        r#"
        tasks:
          port:
            for_each: { files: "src/*", containing: 'old\(' }
            run: echo 'new()' > {{ item }}
            owns: "{{ item }}"
        "#,
    );
    for command in ["plan", "validate"] {
        project.fleet(command).exits(0).says("no-items");
    }
    project
        .write("src/a b", "old()")
        .write("src/c", "older()")
        .write("d", "old()");
    project.commit("Add sources");
    project.apply().exits(0);
    assert_eq!(project.landed_tasks(), ["port:src/a b"]);
    project.fleet("merge --yes").exits(0);
    for command in ["plan --check", "validate"] {
        project.fleet(command).exits(0).never_says("no-items");
    }
    assert_eq!(project.read("src/a b"), "new()\n");
}

#[test]
fn steering_a_group_before_its_items_are_known_reaches_each() {
    let project = scouted(r#"["a", "b"]"#);
    project.fleet("steer fix 'Be brief'").exits(0);
    project.apply().exits(0);
    for task in ["fix:a", "fix:b"] {
        assert!(project.brief(task).contains("Be brief"));
    }
    project.fleet("plan --check").exits(0);
}
