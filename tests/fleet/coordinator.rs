//! A run's record is one story, whoever gives its orders and whatever fails around it.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::harness::{Project, wait_until};

#[test]
fn a_git_error_in_one_tasks_template_is_neither_an_empty_value_nor_anothers_failure() {
    let project = Project::new(
        r#"tasks:
  a: { run: echo CHANGE > a.txt, owns: a.txt }
  bystander: { needs: a, run: "true" }
  reader: { needs: a, brief: "Review this: {{ needs.a.diff }}" }"#,
    );
    project.before_git(
        "*diff-tree*",
        "[ -e $PROBE/mended ] || { echo 'fatal: no diff' >&2; exit 128; }",
    );
    project.apply().exits(1).says("no diff");
    assert_eq!(project.states(), "a=done bystander=done reader=failed");
    assert_eq!(project.launches(), "");

    project.signal("mended");
    project.apply().exits(0);
    assert!(project.brief("reader").contains("+CHANGE"));
}

#[test]
fn an_order_with_no_live_run_is_in_the_report() {
    let project =
        Project::new("tasks:\n  a: { brief: 'do: echo a >> a.txt', owns: a.txt, approve: true }");
    project.apply().exits(3);
    project.fleet("reject a 'Use tabs'").exits(0);
    project.apply().exits(3);
    project.fleet("approve a").exits(0);
    project.apply().exits(0);
    for report in ["report --json", "report --json --run 2"] {
        assert_eq!(
            project.fleet(report).json()["tasks"][0]["told"],
            json!(["Use tabs"]),
            "{report}"
        );
    }
}

#[test]
fn a_runs_report_has_every_check_that_ran() {
    let project =
        Project::new("tasks:\n  a: { run: echo a > a, owns: a, verify: [echo one, echo two] }");
    project.apply().exits(0);
    project
        .fleet("report --run 1")
        .says("echo one")
        .says("echo two");
}

#[test]
fn a_cancelled_task_stays_cancelled_while_its_work_is_saved() {
    let project = Project::new(
        "tasks:\n  a: { brief: 'do: echo a > a; signal began; wait_for never', owns: a }",
    );
    let run = project.start("apply --yes");
    project.wait_for("began");
    project.fleet("cancel a").exits(0);
    run.wait().exits(1);
    let task = &project.fleet("report --json --run 1").json()["tasks"][0];
    assert_eq!(
        (&task["state"], &task["files"]),
        (&json!("cancelled"), &json!(["a"]))
    );
}

#[test]
fn a_reader_that_stalls_holds_up_neither_the_run_nor_a_signal() {
    let project = Project::new(&format!(
        "tasks:
  loud: {{ run: 'seq 40000 # {}' }}
  next: {{ needs: loud, run: touch $PROBE/next; sleep 600 }}",
        "x".repeat(100_000)
    ));
    for arguments in ["apply --yes --json", "apply --yes --force loud -v"] {
        project.sh("rm -f $PROBE/next");
        let mut command = project.fleet_command(arguments);
        let mut run = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        project.wait_for("next");
        kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
        wait_until("fleet to end", || run.try_wait().unwrap().is_some());
        assert_eq!(run.wait().unwrap().code(), Some(130));
        assert_eq!(project.states(), "loud=done next=interrupted");
    }
}

#[test]
fn a_reader_that_stalls_keeps_neither_the_lock_nor_the_merge_waiting() {
    let project = Project::new("tasks:\n  a: { run: seq 40000 | tee a, owns: a }");
    let mut command = project.fleet_command("apply --yes --json --merge");
    let run = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the merge", || project.root.join("a").exists());
    project.fleet("wait").exits(0);
    project.apply().exits(0);

    let ended = run.wait_with_output().unwrap();
    let printed = String::from_utf8(ended.stdout).unwrap();
    assert!(
        ended.status.success()
            && printed
                .lines()
                .last()
                .unwrap()
                .contains(r#""outcome":"merged""#)
    );
}

#[test]
fn what_a_failed_checkpoint_held_is_not_shown_and_is_done_again() {
    let project = Project::new(
        "tasks:\n  a: { brief: 'do: echo a > a; signal began; wait_for go', owns: a }",
    );
    let run = project.start("apply --yes --json");
    project.wait_for("began");
    let database = rusqlite::Connection::open(project.root.join(".git/fleet/state.db")).unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE UPDATE ON tasks BEGIN SELECT RAISE(ABORT, 'no room'); END;
                  CREATE TRIGGER refuse_new BEFORE INSERT ON tasks BEGIN SELECT RAISE(ABORT, 'no room'); END";
    database.execute_batch(refuse).unwrap();
    project.signal("go");
    let ran = run.wait().exits(3).says("no room");
    assert_eq!(
        (ran.events("answered").len(), ran.events("done").len()),
        (0, 0),
        "{ran}"
    );

    database
        .execute_batch("DROP TRIGGER refuse; DROP TRIGGER refuse_new")
        .unwrap();
    project.apply().exits(0);
    assert_eq!(project.landed("a"), "a");
}

#[test]
fn a_ref_lock_is_left_to_a_live_git_and_taken_from_a_dead_one() {
    let project = Project::new("tasks:\n  a: { brief: 'do: echo a > a', owns: a }");
    let lock = project.root.join(".git/refs/heads/fleet/work.lock");
    let mut git = project.command("git");
    let mut git = git
        .args(["update-ref", "--stdin"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let transaction = b"start\nupdate refs/heads/fleet/work HEAD\nprepare\n";
    std::io::Write::write_all(git.stdin.as_mut().unwrap(), transaction).unwrap();
    wait_until("git to lock the branch", || lock.exists());
    project.sh(&format!("touch -t 200101010000 {}", lock.display()));
    project.apply().exits(3);
    assert!(lock.exists());

    git.kill().unwrap();
    git.wait().unwrap();
    assert!(lock.exists());
    project.apply().exits(0);
    assert_eq!(project.launches(), "a");
}

#[test]
fn verbose_logs_git_calls_children_and_decisions_on_standard_error_with_no_secret() {
    let project = Project::new(
        "secrets: [WORD]\nvars: { word: \"open\\x7fe\\u0301 '$sesame\" }\ntasks:\n  a: { run: 'echo {{ vars.word }} | wc -c > a', owns: a }",
    );
    let project = project.with_env("WORD", "open\u{7f}e\u{301} '$sesame");
    let ran = project
        .fleet("apply --yes --json -v")
        .exits(0)
        .never_says("sesame");
    assert_eq!(ran.events("done").len(), 1);
    for line in ["git update-ref", "start sh", "decided: Run"] {
        assert!(ran.stderr.contains(line), "{line}: {ran}");
    }
    assert_eq!(project.fleet("apply --yes").exits(0).stderr, "");

    let filtered = project.with_env("FLEET_LOG", "fleet::run=debug");
    filtered
        .fleet("apply --yes --force a")
        .says("decided: Redo")
        .never_says("fleet::git");
    filtered
        .with_env("FLEET_LOG", "fleet=loud")
        .fleet("plan")
        .exits(2)
        .says("`FLEET_LOG` is not a filter");
}
