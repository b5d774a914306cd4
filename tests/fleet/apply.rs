//! A run from start to end: order, landing, failure and resuming.

use rustix::process::Signal;

use crate::harness::{Project, wait_until};

const CHAIN: &str = r#"
    tasks:
      a: { goal: Write a, brief: "do: echo A > a.txt; echo wrote a", owns: a.txt }
      b: { brief: "do: cat a.txt > b.txt", owns: b.txt, needs: a, verify: grep -q A b.txt }
      c: { run: echo C > c.txt, owns: c.txt }
"#;

#[test]
fn each_writer_lands_one_commit_and_a_second_apply_does_nothing() {
    let project = Project::new(CHAIN);
    assert_eq!(project.actions(), "a=run b=run c=run");
    project.apply().exits(0).says("The work is on fleet/work");

    assert_eq!(project.landed("b.txt"), "A");
    assert_eq!(project.launches(), "a b");
    assert_eq!(project.landed_tasks().len(), 3);
    assert_eq!(
        project.git("log -1 --format=%s,%an fleet/work -- a.txt"),
        "Write a,Test"
    );
    assert!(project.brief("b").contains("wrote a"));
    assert_eq!(project.states(), "a=done b=done c=done");

    let tip = project.git("rev-parse fleet/work");
    project.apply().exits(0).says("Nothing to do");
    project.fleet("plan --check").exits(0);
    assert_eq!(
        (project.launches(), project.git("rev-parse fleet/work")),
        (String::new(), tip)
    );
}

#[test]
fn merging_brings_the_work_in_and_leaves_nothing_to_do() {
    let project = Project::new(CHAIN);
    project.apply().exits(0);
    project.fleet("merge").exits(2).says("--yes");
    project
        .fleet("merge --yes")
        .exits(0)
        .says("Merged 3 tasks (3 files)");
    assert_eq!(project.read("b.txt"), "A\n");
    assert_eq!(project.git("status --porcelain"), "");
    project.fleet("plan --check").exits(0).says("merged");
}

#[test]
fn an_invalid_file_starts_nothing() {
    let project = Project::new(CHAIN);
    project.edit("owns: c.txt", "owns: '*.txt'");
    project.apply().exits(2).says("a.txt");
    assert_eq!(project.launches(), "");
    assert!(!project.root.join(".git/fleet").exists());
}

#[test]
fn without_a_terminal_apply_needs_yes() {
    let project = Project::new(CHAIN);
    project.fleet("apply").exits(2).says("--yes");
    assert_eq!(project.launches(), "");
}

#[test]
fn a_failed_check_goes_back_to_the_agent_with_the_error() {
    let project = Project::new(
        r#"
        tasks:
          a:
            brief: "do: if [ $FLEET_ATTEMPT = 1 ]; then echo first > a.txt; else echo more >> a.txt; fi"
            owns: a.txt
            verify: grep -q more a.txt || { echo too short | tr a-z A-Z; exit 1; }
        "#,
    );
    project.apply().exits(0).says("retrying");
    assert_eq!(project.landed("a.txt"), "first\nmore");
    assert_eq!(project.task("a")["attempts"], 2);
    assert!(project.brief("a").contains("TOO SHORT"));
}

#[test]
fn a_failed_task_blocks_only_its_dependents() {
    let project = Project::new(CHAIN);
    project.edit(
        "echo A > a.txt;",
        "echo A > a.txt; test -e $PROBE/mended || exit 1;",
    );
    project.apply().exits(1).says("it needs `a`, which failed");
    assert_eq!(project.states(), "a=failed b=blocked c=done");
    assert_eq!(project.launches(), "a a");
    assert_eq!(project.actions(), "a=resume b=run c=keep");

    project.signal("mended");
    project.apply().exits(0);
    assert_eq!(project.launches(), "a b");
}

#[test]
fn after_a_signal_apply_finishes_the_rest_and_repeats_nothing() {
    for (signal, code) in [
        (Signal::INT, Some(130)),
        (Signal::TERM, Some(130)),
        (Signal::KILL, None),
    ] {
        let project = Project::new(CHAIN);
        project.edit(
            "cat a.txt > b.txt",
            "echo half >> b.txt; signal b; wait_for go; cat a.txt >> b.txt",
        );
        let run = project.start("apply --yes");
        project.wait_for("b");
        wait_until("c to land", || project.task("c")["state"] == "done");
        assert_eq!(run.stop(signal).code, code);
        assert_eq!(project.states(), "a=done b=interrupted c=done");
        assert_eq!(project.launches(), "a b");

        project.signal("go");
        project.apply().exits(0);
        assert_eq!(project.launches(), "b");
        assert_eq!(
            project.landed("b.txt"),
            "half\nhalf\nA",
            "it goes on from its saved work"
        );
        assert_eq!(project.landed_tasks().len(), 3);
    }
}

#[test]
fn the_checkout_is_byte_for_byte_as_it_was() {
    let project = Project::new(CHAIN);
    project.write(".gitignore", "ignored\n").commit("Ignore");
    project.sh("echo staged > a.txt; git add a.txt; echo unstaged >> README.md; echo new > b.txt; echo x > ignored");
    let look = || {
        let files = [
            "a.txt",
            "b.txt",
            "README.md",
            "ignored",
            ".git/index",
            ".git/HEAD",
            ".git/refs/heads/main",
        ];
        (
            files.map(|file| std::fs::read(project.root.join(file)).unwrap()),
            project.sh("ls -A"),
        )
    };
    let before = look();
    project
        .apply()
        .exits(0)
        .says("will not see your uncommitted changes");
    assert!(look() == before);
}

#[test]
fn many_tasks_make_no_more_worktrees_than_run_at_once() {
    let items: Vec<String> = (0..20).map(|number| number.to_string()).collect();
    let project = Project::new(&format!(
        "tasks:\n  t: {{ for_each: [{}], run: 'echo x > f{{{{ item }}}}', owns: 'f{{{{ item }}}}' }}",
        items.join(", ")
    ));
    project.apply().exits(0);
    assert_eq!(project.landed_tasks().len(), 20);
    assert!(project.git("worktree list").lines().count() <= 1 + 5);
}
