//! Nothing that a task starts outlives it, and fleet's own streams cannot hold it up.

use rustix::process::Signal;

use crate::harness::{Project, Ran, Running, wait_until};

/// The grandchild ignores TERM. A second launch notes whether the first one's is still there.
const STUBBORN: &str = r#"
    tasks:
      a:
        brief: |
          do: if [ -e $PROBE/pid ]; then ps -o stat= -p $(cat $PROBE/pid) | grep -v Z > $PROBE/beside; exit 0; fi
          do: (sh -c 'trap "" TERM INT HUP; echo $$ > $PROBE/pid; : > $PROBE/up; while [ -d $PROBE ]; do sleep 0.05; done' &)
          do: wait_for never
        retries: 0
"#;

fn survives(project: &Project) -> bool {
    let pid = project.probe("pid");
    let state = Ran::of(
        project
            .command("ps")
            .args(["-o", "stat=", "-p", pid.trim()]),
    )
    .stdout;
    !(state.trim().is_empty() || state.contains('Z'))
}

#[test]
fn no_grandchild_survives_a_signal() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let project = Project::new(STUBBORN);
        let run = project.start("apply --yes");
        project.wait_for("up");
        assert!(survives(&project));
        run.stop(signal).exits(130);
        assert!(!survives(&project));
    }
}

#[test]
fn no_grandchild_survives_a_timeout() {
    let project = Project::new(STUBBORN);
    project.edit("retries: 0", "retries: 0\n    timeout: 2s");
    project.apply().exits(1).says("timed out");
    project.wait_for("up");
    assert!(!survives(&project));
}

#[test]
fn no_grandchild_survives_a_kill() {
    let project = Project::new(STUBBORN);
    let run = project.start("apply --yes");
    project.wait_for("up");
    run.stop(Signal::KILL);
    wait_until("the grandchild to end", || !survives(&project));
}

#[test]
fn after_a_kill_the_next_run_does_not_start_beside_a_survivor() {
    let project = Project::new(STUBBORN);
    let run = project.start("apply --yes");
    project.wait_for("up");
    run.stop(Signal::KILL);
    project.apply().exits(0);
    assert_eq!(
        (project.launches(), project.probe("beside")),
        ("a a".into(), String::new())
    );
}

#[test]
fn time_for_which_fleet_is_suspended_counts_against_no_limit() {
    let project = Project::new(
        r#"
        defaults: { retries: 0, timeout: 5s, stall: 5s }
        tasks:
          a:
            brief: "do: signal up; wait_for stopped; sleep 5; signal overdue; seq 100000"
        "#,
    );
    let run = project.start("apply --yes");
    project.wait_for("up");
    run.send(Signal::STOP);
    project.signal("stopped");
    project.wait_for("overdue");
    run.stop(Signal::CONT).exits(0);
    assert_eq!(project.launches(), "a");
}

#[test]
fn an_input_that_never_closes_holds_nothing_up() {
    let project = Project::new("tasks: { a: { brief: 'do: cat' }, b: { run: cat, verify: cat } }");
    let (input, _open) = std::io::pipe().unwrap();
    Running::of(project.fleet_command("apply --yes").stdin(input))
        .wait()
        .exits(0);
}

#[test]
fn an_output_that_nobody_reads_is_no_error() {
    let project = Project::new(
        "tasks: { a: { brief: 'do: seq 9999 | tee a.txt', owns: a.txt, always: true } }",
    );
    for command in [
        "apply --yes",
        "apply --yes --json",
        "plan",
        "status",
        "logs",
        "logs --json",
        "diff",
        "wait",
        "doctor",
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut fleet = project.fleet_command(command);
        fleet.stdout(closed.try_clone().unwrap()).stderr(closed);
        let mut fleet = fleet.spawn().unwrap();
        wait_until(command, || fleet.try_wait().unwrap().is_some());
        assert_eq!(fleet.wait().unwrap().code(), Some(0), "{command}");
    }
    assert_eq!(project.states(), "a=done");
}

#[test]
fn a_low_soft_limit_on_open_files_does_not_limit_the_tasks() {
    let project = Project::new(
        r#"
        concurrency: 8
        tasks:
          a:
            for_each: [1, 2, 3, 4, 5, 6, 7, 8]
            isolation: shared
            timeout: 1m
            run: touch $PROBE/{{ item }}; until [ $(ls $PROBE | wc -l) = 8 ]; do sleep 0.02; done
        "#,
    );
    let fleet = project.fleet_command("");
    let script = r#"ulimit -Sn 48; exec "$0" apply --yes"#;
    Ran::of(
        project
            .command("sh")
            .args(["-c", script])
            .arg(fleet.get_program()),
    )
    .exits(0);
}
