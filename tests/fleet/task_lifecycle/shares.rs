//! Files that several tasks change, and paths that collide without overlapping.

use super::project;
use crate::harness::{Project, wait_until};

/// Every task starts from the same tip, as none goes on until all have begun.
const APPENDERS: &str = r#"
    tasks:
      t:
        for_each: [a, b, c, d, e]
        brief: |
          do: signal {{ item }}; for other in a b c d e; do wait_for $other; done
          do: [ -e {{ item }} ] || echo $FLEET_ATTEMPT > {{ item }}; echo {{ item }} >> index
        owns: "{{ item }}"
        shares: index
"#;

fn assert_nothing_is_lost(project: &Project) {
    assert_eq!(
        project.sh("git show fleet/work:index | sort | words"),
        "a b c d e"
    );
    assert_eq!(
        ["a", "b", "c", "d", "e"].map(|file| project.landed(file)),
        ["1"; 5]
    );
}

#[test]
fn five_appenders_all_land_and_none_is_requeued_twice() {
    // Side by side, so that each run is the others' load.
    std::thread::scope(|scope| {
        for keys in [
            "defaults: { retries: 0 }",
            "gate: 'true'",
            "defaults: { review: { agent: judge, brief: 'judge: pass', rounds: 1 } }",
        ] {
            scope.spawn(move || {
                let project = project(APPENDERS);
                project.edit("tasks:", &format!("{keys}\ntasks:"));
                let requeued = project
                    .fleet("apply --yes --json")
                    .exits(0)
                    .events("requeued");
                let mut tasks = Vec::from_iter(requeued.iter().map(|it| it["task"].to_string()));
                tasks.sort();
                tasks.dedup();
                assert_eq!((requeued.len(), tasks.len()), (4, 4));
                assert_nothing_is_lost(&project);
            });
        }
    });
}

#[test]
fn a_kill_while_one_has_the_file_to_itself_loses_no_line() {
    let project = project(APPENDERS);
    project.edit(
        "do: [ -e",
        "do: [ $FLEET_ATTEMPT != 2 ] || { signal again; wait_for go; }; [ -e",
    );
    let run = project.start("apply --yes");
    project.wait_for("again");
    wait_until("the other three to wait", || {
        let status = project.fleet("status --json").stdout;
        status.matches("another task has `index` to itself").count() == 3
    });
    project.kill(run);
    project.launches();

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.launches().split(' ').count(), 4);
    assert_nothing_is_lost(&project);
}

#[test]
fn the_loser_is_shown_the_change_that_it_must_make_again() {
    let project = project(APPENDERS);
    project.edit(", c, d, e]", "]").edit(" c d e;", ";");
    project
        .apply()
        .exits(0)
        .says("`index` changed on the branch meanwhile");
    let loser = project.landed("index").pop().unwrap();
    let brief = project.brief(&format!("t:{loser}"));
    assert!(brief.contains(&format!("\n    +{loser}")), "{brief}");
}

/// Each has added its line to `index` in turn, and not in the order of the file.
fn landed_in_turn() -> Project {
    let project = project(
        r#"
        tasks:
          t:
            for_each: [c, b, a]
            brief: |
              do: echo $FLEET_ATTEMPT > {{ item }}; grep -q {{ item }} index || echo {{ item }} >> index
              do: if told Loud''er; then echo '{{ item }}!' >> index; fi
            owns: "{{ item }}"
            shares: index
        "#,
    );
    for item in ["a", "b", "c"] {
        project.fleet(&format!("apply --yes t:{item}")).exits(0);
    }
    project.launches();
    project
}

#[test]
fn tasks_that_run_one_at_a_time_lose_no_race() {
    let project = project(APPENDERS);
    project.edit("wait_for $other", ":");
    project.fleet("apply --yes -j 1").exits(0);
    assert_eq!(project.launches(), "t:a t:b t:c t:d t:e");
    assert_nothing_is_lost(&project);
}

#[test]
fn saved_results_go_back_in_the_order_that_needs_no_agent() {
    let project = landed_in_turn();
    project.git("branch -D fleet/work");
    project.apply().exits(0);
    assert_eq!(project.launches(), "");
    assert_eq!(project.landed("index"), "a\nb\nc");
}

#[test]
fn a_follow_up_under_later_lines_pays_for_those_only_if_the_file_comes_out_different() {
    let project = landed_in_turn();
    project.fleet("steer t:a Again").exits(0);
    assert_eq!(project.actions(), "t:c=maybe t:b=maybe t:a=resume");
    project.apply().exits(0);
    assert_eq!(project.launches(), "t:a");
    assert_eq!(
        [project.landed("a"), project.landed("index")],
        ["2", "a\nb\nc"]
    );

    project.fleet("steer t:b Louder").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "t:b t:c");
    assert_eq!(project.landed("index"), "a\nb\nb!\nc");
    project.fleet("plan --check").exits(0);
}

#[test]
fn a_revert_lifts_later_lines_and_they_come_back() {
    let project = landed_in_turn();
    let reverted = project.fleet("revert t:b --json").exits(0).json();
    assert_eq!(reverted["lifted"], serde_json::json!(["t:c"]));
    assert_eq!(project.landed("index"), "a");
    assert_eq!(project.actions(), "t:c=restore t:b=run t:a=keep");
    project.apply().exits(0);
    assert_eq!(
        project.sh("git show fleet/work:index | sort | words"),
        "a b c"
    );
    project.fleet("plan --check").exits(0);
}

#[test]
fn later_lines_wait_for_a_follow_ups_approval_and_go_on_without_one_that_fails() {
    let project = landed_in_turn();
    project.edit("shares: index", "shares: index\n    approve: true");
    project.fleet("steer t:a Again").exits(0);
    project.apply().exits(3);
    project.fleet("approve t:a").exits(0);
    project.apply().exits(0);
    assert_eq!(project.launches(), "t:a");

    project.edit("approve: true", "verify: test {{ item }} != a");
    project.fleet("steer t:a Again").exits(0);
    project.apply().exits(1);
    assert_eq!(
        project.sh("git show fleet/work:index | sort | words"),
        "b c"
    );
}

#[test]
fn a_command_that_lost_a_race_runs_again_without_its_fixer() {
    let project = project(
        r#"
        tasks:
          t:
            for_each: [a, b]
            run: touch $PROBE/{{ item }}; until_signal a; until_signal b; echo {{ item }} >> index
            fix: general-purpose
            shares: index
        "#,
    );
    project.apply().exits(0).says("requeued");
    assert_eq!(project.landed("index").len(), 3);
    assert_eq!(project.launches(), "");
}

#[test]
fn a_file_and_a_folder_of_one_name_never_replace_each_other() {
    let scripts = ["echo file > a", "mkdir a; echo below > a/b"];
    for [first, second] in [[0, 1], [1, 0]] {
        let owns = ["a", "a/b"];
        let project = project(&format!(
            r#"
            tasks:
              first: {{ run: "until_signal begun; {}", owns: {} }}
              second: {{ run: "touch $PROBE/begun; until_signal go; {}", owns: {} }}
            "#,
            scripts[first], owns[first], scripts[second], owns[second]
        ));
        let run = project.start("apply --yes");
        project.wait_for_status("first", "state", "done");
        project.signal("go");
        run.wait().exits(3).says("conflicts with the branch");
        project.apply().exits(3);
        assert_eq!(project.landed_files(), owns[first]);
        assert!(project.is_saved(["file", "below"][second]));
    }
}

#[test]
fn a_restored_task_that_needs_its_agent_after_all_gets_the_chosen_cli() {
    let project = project("tasks: { a: { brief: 'do: echo a >> index', shares: index } }");
    project.apply().exits(0);
    project.git("branch -D fleet/work");
    project.workflow("agents: {}\ntasks: { a: { brief: 'do: echo a >> index', shares: index } }");
    project.write("index", "b\n").commit("Change the index");
    for cli in ["claude", "gemini"] {
        project.program(
            cli,
            &format!("#!/bin/sh\necho {cli} > $PROBE/called; exit 1"),
        );
    }
    assert_eq!(project.actions(), "a=restore");
    project.fleet("apply --yes --cli gemini").exits(1);
    assert_eq!(project.probe("called").trim(), "gemini");
}
