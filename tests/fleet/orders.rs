//! Following and directing a run from another terminal.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;

use crate::harness::{Project, wait_until};

/// Each agent writes down the `use …` lines that it has been told.
const PAIR: &str = r#"
    tasks:
      a:
        brief: |
          do: echo start >> a.txt; grep '^use ' $FLEET_BRIEF_FILE >> a.txt && exit
          do: echo thinking hard; signal a; wait_for go; test ! -e $PROBE/fail
        owns: a.txt
        retries: 0
      b: { needs: a, brief: "do: grep '^use ' $FLEET_BRIEF_FILE > b.txt; echo b is over", owns: b.txt }
"#;

#[test]
fn a_running_agent_is_steered_now_and_a_pending_one_when_it_starts() {
    let project = Project::new(PAIR);
    let run = project.start("apply --yes");
    project.wait_for("a");
    project
        .fleet("steer b use spaces")
        .exits(0)
        .never_says("next `fleet apply`");
    project.fleet("steer a 'use $(tabs) {{ x }}'").exits(0);
    run.wait().exits(0);
    assert_eq!(project.landed("a.txt"), "start\nstart\nuse $(tabs) {{ x }}");
    assert_eq!(project.landed("b.txt"), "use spaces");
    assert_eq!(project.task("a")["attempts"], 1);
    project.fleet("plan --check").exits(0);
}

#[test]
fn steering_that_comes_during_the_checks_is_not_lost() {
    let project = Project::new(PAIR);
    project.edit(
        "retries: 0",
        "verify: 'touch $PROBE/checking; until [ -e $PROBE/checked ]; do sleep 0.02; done'",
    );
    project.signal("go");
    let run = project.start("apply --yes");
    project.wait_for("checking");
    project.fleet("steer a use tabs").exits(0);
    project.signal("checked");
    run.wait().exits(0);
    assert_eq!(project.landed("a.txt"), "start\nstart\nuse tabs");
}

#[test]
fn a_finished_or_failed_task_gets_a_follow_up_on_its_work() {
    for (signal, code) in [("go", 0), ("fail", 1)] {
        let project = Project::new(PAIR);
        project.signal(signal);
        project.signal("go");
        project.apply().exits(code);
        project
            .fleet("steer a use tabs")
            .exits(0)
            .says("at the next `fleet apply`");
        assert!(project.actions().starts_with("a=resume"));
        project.apply().exits(0);
        assert_eq!(project.landed("a.txt"), "start\nstart\nuse tabs");
        assert!(
            project
                .brief("a")
                .contains("from the person who runs this task")
        );
        project.fleet("plan --check").exits(0);
    }
}

#[test]
fn an_order_that_makes_no_sense_is_refused() {
    let project = Project::new("tasks: { build: { run: 'true' } }");
    project.apply().exits(0);
    project
        .fleet("steer build hurry")
        .exits(2)
        .says("no agent to steer");
    project.fleet("steer biuld hurry").exits(2).says("`build`");
    project.fleet("cancel build").exits(2).says("done already");
    project.fleet("cancel").exits(0).says("No task is running");
}

#[test]
fn a_cancelled_task_keeps_its_work_and_the_others_go_on() {
    let project = Project::new(&format!("{PAIR}      c: {{ brief: 'do: wait_for c' }}"));
    let run = project.start("apply --yes");
    project.wait_for("a");
    project.fleet("cancel a").exits(0);
    project.signal("c");
    run.wait().exits(1);
    assert_eq!(project.states(), "a=cancelled b=blocked c=done");

    project.signal("go");
    project.apply().exits(0);
    assert_eq!(project.landed("a.txt"), "start\nstart");
}

#[test]
fn a_task_that_is_cancelled_before_its_turn_never_starts() {
    let project = Project::new(PAIR);
    let run = project.start("apply --yes");
    project.wait_for("a");
    project.fleet("cancel b").exits(0);
    project.signal("go");
    run.wait().exits(1);
    assert_eq!(project.states(), "a=done b=cancelled");
    assert_eq!(project.launches(), "a");
}

#[test]
fn apply_can_follow_the_cancelling_of_a_run_at_once() {
    let project = Project::new(PAIR);
    project.edit("echo thinking hard;", "trap '' TERM;");
    let run = project.start("apply --yes");
    project.wait_for("a");
    project.fleet("cancel").exits(0);
    assert_eq!(project.fleet("status --json").json()["live"], false);
    assert_eq!(project.states(), "a=cancelled b=pending");
    project.signal("go");
    project.apply().exits(0);
    run.wait().exits(130);
}

#[test]
fn with_no_live_run_cancel_takes_what_was_left_unfinished() {
    let project = Project::new(PAIR);
    let run = project.start("apply --yes");
    project.wait_for("a");
    run.stop(Signal::KILL);
    project.fleet("cancel").exits(0).says("Cancelled `a`");
    assert_eq!(project.states(), "a=cancelled b=pending");
}

#[test]
fn status_says_what_an_agent_is_doing_and_why_the_others_wait() {
    let project = Project::new(&format!(
        "{PAIR}      c: {{ run: 'true' }}\n      d: {{ run: 'true' }}"
    ));
    assert_eq!(project.task("a")["waits"], "waits for `fleet apply`");
    let run = project.start("apply --yes -j 1 b c");
    wait_until("its activity", || {
        project.task("a")["activity"] == "thinking hard"
    });
    (project.fleet("status").exits(0))
        .says("agent: thinking hard")
        .says("needs `a`")
        .says("waits for a free place")
        .says("not part of this run");
    project.signal("go");
    run.wait().exits(0);
}

#[test]
fn a_detached_run_is_followed_and_waited_for() {
    let project = Project::new(PAIR);
    project
        .fleet("apply --yes --detach")
        .exits(0)
        .says("in the background");
    project
        .fleet("apply --yes --detach")
        .exits(2)
        .says("being applied already");
    let waiting = project.start("wait");
    let mut follow = project.fleet_command("logs --follow");
    let mut follow = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "a │ thinking hard");

    project.signal("go");
    assert_eq!(lines.collect::<Vec<_>>(), ["b │ b is over"]);
    assert!(follow.wait().unwrap().success());
    waiting.wait().exits(0).says("The work is on fleet/work");
}

#[test]
fn wait_exits_as_the_run_did() {
    let project = Project::new(PAIR);
    project.fleet("wait").exits(0).says("has not been run");
    project.signal("fail");
    project.signal("go");
    project.fleet("apply --yes --detach").exits(0);
    assert_eq!(
        project.fleet("wait --json").exits(1).json()["tasks"][0]["state"],
        "failed"
    );
}

#[test]
fn a_run_can_be_cancelled_while_its_file_is_broken_or_gone() {
    for mishap in ["echo 'tasks: [' > fleet.yaml", "rm fleet.yaml"] {
        let project = Project::new("tasks:\n  a: { brief: 'do: signal a; wait_for never' }");
        let run = project.start("apply --yes");
        project.wait_for("a");
        project.sh(mishap);
        project.fleet("cancel").exits(0).says("Cancelled the run");
        run.wait().exits(130);
        project.fleet("cancel").exits(2).says("fleet.yaml");
    }
}

#[test]
fn keep_withdraws_a_follow_up() {
    let project = Project::new("tasks:\n  a: { brief: 'do: echo x >> a', owns: a }");
    project.apply().exits(0);
    project.fleet("steer a Oops").exits(0);
    project.fleet("apply --yes --keep a").exits(0);
    project.fleet("plan --check").exits(0);
    assert_eq!(project.launches(), "a");
}
