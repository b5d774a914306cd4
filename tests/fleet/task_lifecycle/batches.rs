//! One agent for several items, each of which finishes by itself.

use super::project;
use crate::harness::Project;

/// `work` runs for each item of a batch, as `$item`.
fn batched(work: &str, keys: &str) -> Project {
    project(&format!(
        r#"
        tasks:
          t:
            for_each: [a, b, c, d, e]
            batch: 3
            brief: |
              do: echo {{{{ items | join }}}} >> $PROBE/batches; for item in {{{{ items | join(" ") }}}}; do {work}; done
            owns: "{{{{ item }}}}"
            {keys}
        "#
    ))
}

fn batches(project: &Project) -> String {
    project.sh("sort $PROBE/batches | words; : > $PROBE/batches")
}

#[test]
fn items_share_an_agent_and_land_a_commit_each() {
    let project = batched("echo $item > $item", "");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc de");
    assert_eq!(project.landed_tasks().len(), 5);
    assert_eq!(project.task("t:b")["files"], serde_json::json!(["b"]));

    project.edit("d, e]", "d, e, f]");
    project.fleet("apply --yes --force t:b").exits(0);
    assert_eq!(batches(&project), "bf");
}

#[test]
fn items_that_the_agent_left_out_are_retried_without_the_others() {
    let work = "case $FLEET_ATTEMPT$item in 1[ac]) ;; *) echo x >> $item;; esac";
    let project = batched(work, "");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc ac de");
    assert_eq!(["a", "b", "c"].map(|file| project.landed(file)), ["x"; 3]);
}

#[test]
fn an_item_that_keeps_failing_its_check_does_not_sink_its_batch() {
    let project = batched("echo $item > $item", "verify: grep -v b {{ item }}");
    project.apply().exits(1);
    assert_eq!(batches(&project), "abc abc de");
    assert_eq!(
        project.states(),
        "t:a=done t:b=failed t:c=done t:d=done t:e=done"
    );
    assert_eq!(project.landed_files(), "a c d e");
}

#[test]
fn a_stray_file_fails_the_batch_and_never_lands() {
    let project = batched(
        "echo x > $item; [ $FLEET_ATTEMPT = 2 ] || echo x > stray",
        "",
    );
    project.apply().exits(0).says("outside its scope");
    assert_eq!(project.landed_files(), "a b c d e");
}

#[test]
fn a_kill_in_a_batch_keeps_each_items_work() {
    let work =
        "[ -e $item ] || echo $FLEET_ATTEMPT > $item; [ $item != b ] || { signal b; wait_for go; }";
    let project = batched(work, "");
    project.edit(", d, e]", "]");
    project.apply_and_kill_at("b");
    assert_eq!(
        project.states(),
        "t:a=interrupted t:b=interrupted t:c=interrupted"
    );

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc abc");
    assert_eq!(
        ["a", "b", "c"].map(|file| project.landed(file)),
        ["1", "1", "2"]
    );
}

#[test]
fn an_order_after_a_kill_in_a_batch_costs_no_item_its_work() {
    let work =
        "[ -e $item ] || echo $FLEET_ATTEMPT > $item; [ $item != b ] || { signal b; wait_for go; }";
    let project = batched(work, "");
    project.edit(", d, e]", "]");
    project.apply_and_kill_at("b");
    project.fleet("cancel t:a").exits(0);

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(
        ["a", "b", "c"].map(|file| project.landed(file)),
        ["1", "1", "2"]
    );
}

#[test]
fn a_kill_in_a_batchs_checks_calls_no_agent_again() {
    let check = "verify: touch $PROBE/checking; until_signal go; cat a b c";
    let project = batched("echo x >> $item", check);
    project.edit(", d, e]", "]");
    project.apply_and_kill_at("checking");
    project.fleet("plan").says("its checks are tried first");

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc");
    assert_eq!(project.landed_files(), "a b c");
}

#[test]
fn cancelling_one_item_lets_the_others_go_on() {
    let project = batched(
        "echo x > $item; [ $item != b ] || { signal b; wait_for never; }",
        "",
    );
    let run = project.start("apply --yes");
    project.wait_for("b");
    project.fleet("cancel t:b").exits(0);
    run.wait().exits(1);
    assert_eq!(project.landed_files(), "a c d e");
}

#[test]
fn batches_that_share_a_file_lose_no_items_line() {
    let project = batched("echo x > $item; echo $item >> index", "shares: index");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc de");
    assert_eq!(project.landed("index"), "a\nb\nc\nd\ne");
}

#[test]
fn no_change_excuses_only_the_items_that_it_names() {
    let work = "case $FLEET_ATTEMPT$item in 1b) echo 'NO-CHANGE: b is fine';; 1c) ;; *) echo x > $item;; esac";
    let project = batched(work, "");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc c de");
    assert_eq!(project.landed_files(), "a c d e");
}

#[test]
fn one_reason_will_do_for_a_batch_that_needs_no_change_at_all() {
    let project = batched("echo 'NO-CHANGE: all is well'", "");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc de");
}

#[test]
fn a_blocked_item_does_not_block_its_batch() {
    let work = "echo x > $item; [ $item != b ] || echo 'BLOCKED: `b` is generated'";
    let project = batched(work, "");
    project.apply().exits(1);
    assert_eq!(batches(&project), "abc de");
    assert_eq!(project.task("t:b")["state"], "blocked");
    assert_eq!(project.landed_files(), "a c d e");
}

#[test]
fn other_items_lines_in_a_shared_file_do_not_finish_the_first() {
    let work = "[ $FLEET_ATTEMPT$item = 1a ] || { echo x > $item; echo $item >> index; }";
    let project = batched(work, "shares: index");
    project.apply().exits(0);
    assert_eq!(project.landed_files(), "a b c d e index");
    let lines = project.sh("git show fleet/work:index | sort | words");
    assert_eq!(lines, "a b c d e");
}

#[test]
fn items_that_only_share_a_file_finish_together() {
    let project = batched("echo $item >> index", "shares: index");
    project.edit("owns: \"{{ item }}\"", "");
    project.apply().exits(0);
    assert_eq!(batches(&project), "abc de");
    assert_eq!(project.landed("index").lines().count(), 5);
}
