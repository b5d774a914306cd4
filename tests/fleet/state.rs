//! The database and the locks: killed runs, runs side by side, and state from another version.

use rustix::process::Signal;

use crate::harness::Project;

const HELD: &str = r#"
    name: "{{ vars.name }}"
    vars: { name: work }
    tasks:
      a: { brief: "do: echo A > a; signal {{ vars.name }}; wait_for go", owns: a }
"#;

#[test]
fn a_kill_between_the_branch_update_and_its_checkpoint_repeats_nothing() {
    let project = Project::new(
        r#"
        tasks:
          a: { brief: "do: echo A > a; echo said a", owns: a }
          b: { brief: "do: echo B > b", owns: b, needs: a }
          c: { brief: "do: echo C > c", owns: c, needs: b }
        "#,
    );
    project.before_git(
        "*update-ref*refs/heads/*",
        r#"$git "$@"; kill -9 $PPID; exit"#,
    );
    for landed in 1..=3 {
        assert_eq!(project.apply().code, None);
        assert_eq!(project.landed_tasks().len(), landed);
    }
    project.sh("rm ../bin/git");
    project.apply().exits(0);
    assert_eq!(project.launches(), "a b c");
    assert_eq!(project.landed_tasks(), ["a", "b", "c"]);
    assert_eq!(project.task("a")["summary"], "said a");
}

#[test]
fn a_second_apply_is_refused_until_the_first_is_dead() {
    let project = Project::new(HELD);
    let first = project.start("apply --yes");
    project.wait_for("work");
    project.apply().exits(2).says("being applied already");

    first.stop(Signal::KILL);
    assert_eq!(project.states(), "a=interrupted");
    project.signal("go");
    project.apply().exits(0);
}

#[test]
fn different_workflows_run_side_by_side() {
    let project = Project::new(HELD);
    let names = ["one", "two", "three"];
    let runs = names.map(|name| project.start(&format!("apply --yes --var name={name}")));
    names.iter().for_each(|name| project.wait_for(name));
    project.signal("go");
    for (run, name) in runs.into_iter().zip(names) {
        run.wait().exits(0);
        assert_eq!(project.git(&format!("show fleet/{name}:a")), "A");
    }
}

#[test]
fn many_chatty_tasks_and_a_busy_committer_trip_over_no_lock() {
    let items: Vec<String> = (1..=32).map(|item| item.to_string()).collect();
    let project = Project::new(&format!(
        r#"
        concurrency: 33
        defaults: {{ retries: 0 }}
        tasks:
          chatty: {{ for_each: [{}], brief: "do: seq 300; echo > f{{{{ item }}}}", owns: "f{{{{ item }}}}" }}
          busy:
            run: for n in $(seq 200); do git commit -q --allow-empty -m $n; done; echo > busy; touch $PROBE/over
            owns: busy
        "#,
        items.join(", ")
    ));
    project.git("config maintenance.auto false");
    let run = project.start("apply --yes");
    crate::harness::wait_until("the commits", || {
        let status = project.fleet("status").never_says("locked");
        status.never_says("damaged").never_says("failed");
        project.sandbox.join("probe/over").exists()
    });
    run.wait().exits(0);
    assert_eq!(project.landed_tasks().len(), 33);
}

#[test]
fn a_database_from_a_newer_fleet_is_refused_and_left_as_it_is() {
    let project = Project::new(HELD);
    project.signal("go");
    project.apply().exits(0);
    let path = project.root.join(".git/fleet/state.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    database.pragma_update(None, "user_version", 99).unwrap();
    drop(database);

    let before = std::fs::read(&path).unwrap();
    for command in ["plan", "status", "apply --yes --force a", "clean"] {
        project.fleet(command).exits(2).says("newer fleet");
    }
    assert!(std::fs::read(&path).unwrap() == before);
}

#[test]
fn a_damaged_database_is_set_aside_and_finished_work_stays_finished() {
    for harm in [
        "echo junk > state.db",
        "seq 9000 | head -c 9000 >> page; head -c 4096 state.db | cat - page > cut; mv cut state.db",
    ] {
        let project = Project::new(HELD);
        project.signal("go");
        project.apply().exits(0);
        project.sh(&format!("cd .git/fleet; {harm}"));
        assert_eq!(project.actions(), "a=keep");
        project.fleet("clean").exits(0);

        project.edit("tasks:", "tasks:\n  b: { run: echo B > b, owns: b }");
        project.apply().exits(0).says("damaged");
        assert_eq!(project.launches(), "a");
        project.sh("ls .git/fleet/damaged-*.db");
    }
}
