//! Following a run without a terminal, and the table that ends it.

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Project, wait_until};
use crate::planning::{applied, clone};

pub const HELD: &str = r#"
    tasks:
      a:
        brief: "do: echo the-work > a.txt; printf 'at \\033]0;work\\007 %s\\n' \"$API_KEY\"; signal up; wait_for go"
        owns: a.txt
        approve: true
      b: { run: "true", needs: a }
"#;

#[test]
fn without_a_terminal_watching_prints_changes_and_ends_with_the_run() {
    let project = Project::new(&HELD.replace("approve: true", ""));
    project.fleet("status --watch").exits(0).says("2 pending");

    let running = project.start("apply --yes");
    project.wait_for("up");
    let watch = |arguments: &str, file: &str| {
        let output = std::fs::File::create(project.sandbox.join("probe").join(file)).unwrap();
        let child = project
            .fleet_command(arguments)
            .stdout(output)
            .spawn()
            .unwrap();
        wait_until("the first status", || !project.probe(file).is_empty());
        child
    };
    let watchers = [
        watch("status --watch", "text"),
        watch("status --watch --json", "json"),
    ];
    project.signal("go");
    running.wait().exits(0);
    for mut watcher in watchers {
        assert!(watcher.wait().unwrap().success());
    }

    let text = project.probe("text");
    assert!(
        text.contains("done b") && text.ends_with("2 tasks: 2 done.\n"),
        "{text}"
    );
    let lines = project.probe("json");
    let lines: Vec<Value> = lines
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    assert_eq!(lines[0]["tasks"][0]["state"], "running");
    assert_eq!(lines.last().unwrap()["live"], false);
}

#[test]
fn a_large_run_ends_with_only_the_tasks_that_are_in_trouble() {
    let items = format!("{:?}", (0..40).collect::<Vec<_>>());
    let project = Project::new(&format!(
        "tasks:\n  a: {{ run: 'false' }}\n  b: {{ for_each: {items}, run: 'true', needs: a }}"
    ));
    let ran = project
        .apply()
        .exits(1)
        .says("and 29 more, which `fleet status` lists");
    let mut table = ran
        .stdout
        .lines()
        .skip_while(|line| !line.starts_with("TASK"));
    assert!(table.nth(1).unwrap().starts_with("a "));
}

#[test]
fn a_group_s_failed_items_get_one_piece_of_advice() {
    let project =
        Project::new("tasks: { a: { for_each: [x, y], run: 'false' }, b: { run: 'false' } }");
    let ran = project.apply().exits(1);
    ran.says("fleet show a:x")
        .says("fleet show b")
        .never_says("fleet show a:y");
}

#[test]
fn the_diff_of_the_final_review_is_all_that_it_judged() {
    let project = Project::new(
        r#"
        review: { agent: judge, brief: "judge: echo '{\"spec\": false, \"quality\": true, \"findings\": []}'" }
        tasks: { a: { run: echo judged > a, owns: a } }
        "#,
    );
    project.apply().exits(3).says("fleet diff review");
    project.fleet("diff review").exits(0).says("+judged");
}

#[test]
fn another_clone_shows_the_diff_of_merged_work_or_says_why_it_cannot() {
    let project = applied(
        r#"
        tasks:
          a: { for_each: [x, y], run: "echo made-{{ item }} > {{ item }}", owns: "{{ item }}" }
          idle: { run: "true", owns: z }
        "#,
    );
    project.fleet("merge --yes").exits(0);
    let whole = clone(&project, "");
    whole.fleet("diff a").says("+made-x").says("+made-y");
    whole.fleet("diff a:y").says("+made-y").never_says("made-x");
    whole.fleet("diff idle").exits(0).says("No changes");
    let shallow = clone(&project, "--depth 1");
    shallow.fleet("diff a:x").exits(2).says("--unshallow");
}

#[test]
fn an_interrupted_task_is_not_put_last_for_having_been_quick() {
    let project = Project::new(
        r#"
        concurrency: 1
        tasks:
          a: { run: sleep 1 }
          b: { needs: a, brief: "do: signal up; wait_for go" }
          c: { needs: a, brief: "do: true" }
        "#,
    );
    let running = project.start("apply --yes");
    project.wait_for("up");
    running.stop(Signal::INT).exits(130);
    project.signal("go");
    let started = project
        .fleet("apply --yes --json")
        .exits(0)
        .events("started");
    assert_eq!(started[0]["task"], "b");
}
