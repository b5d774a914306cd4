//! `fleet plan` on large workflows.

use crate::sandbox::{Sandbox, Timing, lines, median, numbered, report, source_file};

const RUNS: usize = 3;

fn plan(sandbox: &Sandbox, tasks: &str, count: usize) -> Timing {
    sandbox.write("fleet.yaml", &format!("tasks:\n{tasks}"));
    let timing = median(if count > 10_000 { 1 } else { RUNS }, || {
        sandbox.fleet("plan")
    });
    assert!(
        timing.stdout.contains(&format!("Plan: {count} to run")),
        "not every task was planned"
    );
    timing
}

/// Each task needs the one a hundred before it.
fn layered(n: usize, key: &str) -> String {
    n.checked_sub(100)
        .map(|earlier| format!("\n    {key}: [t{earlier}]"))
        .unwrap_or_default()
}

fn two_patterns(count: usize) -> String {
    lines(count, |n| {
        format!(
            "  t{n}:\n    run: echo {n}\n    owns: [\"src/m{n}/**\", \"docs/m{n}/*.md\"]{}",
            layered(n, "needs")
        )
    })
}

pub fn against_task() {
    const TASKS: usize = 10_000;
    let sandbox = Sandbox::with_files(100, 1);
    report(
        "fleet plan, 1,000 tasks",
        &plan(&sandbox, &two_patterns(1000), 1000),
        "",
    );
    let fleet = plan(&sandbox, &two_patterns(TASKS), TASKS);
    // Task fingerprints its `sources`, as fleet does `inputs`.
    let reading = two_patterns(TASKS).replace("owns:", "inputs:");
    let timings = [("owns", fleet), ("inputs", plan(&sandbox, &reading, TASKS))];
    let mut peer = None;
    if sandbox.has("task") {
        let all = numbered("t", TASKS);
        let tasks = lines(TASKS, |n| {
            format!(
                "  t{n}:\n    cmds: [echo {n}]\n    sources: [\"src/m{n}/**\", \"docs/m{n}/*.md\"]{}",
                layered(n, "deps")
            )
        });
        sandbox.write(
            "Taskfile.yml",
            &format!("version: '3'\nrun: once\ntasks:\n  default:\n    deps: [{all}]\n{tasks}"),
        );
        let task = median(RUNS, || sandbox.time(&["task", "--dry"]));
        assert_eq!(
            sandbox.stderr().matches("] echo ").count(),
            TASKS,
            "Task did not list every task"
        );
        report("task --dry, 10,000 tasks", &task, "");
        peer = Some(task.seconds);
    }
    for (key, timing) in timings {
        let ratio = peer.map(|peer| format!("{:.1}x Task", peer / timing.seconds));
        let what = format!("fleet plan, 10,000 tasks with `{key}`");
        report(&what, &timing, ratio.unwrap_or_default());
    }
}

pub fn shapes() {
    const TASKS: usize = 10_000;
    let sandbox = Sandbox::with_files(20_000, 1);
    let each = |keys: fn(usize) -> String| {
        lines(TASKS, |n| {
            format!("  t{n}: {{ brief: Do {n}, {} }}", keys(n))
        })
    };
    let shapes = [
        (
            "every pattern starts with **/",
            each(|n| format!("owns: ['**/a{n}.ts', '**/b{n}.md']")),
            TASKS,
        ),
        (
            "one chain that owns one folder",
            each(|n| {
                format!(
                    "owns: src/{}",
                    if n > 0 {
                        format!(", needs: t{}", n - 1)
                    } else {
                        String::new()
                    }
                )
            }),
            TASKS,
        ),
        (
            "a fan-in",
            each(|n| format!("owns: f{n}")) + "  last: { brief: Sum up, owns: '**', needs: '*' }\n",
            TASKS + 1,
        ),
        (
            "each reads a folder",
            each(|n| format!("owns: f{n}, inputs: src/package{}/", n % 20)),
            TASKS,
        ),
        (
            "for_each over 20,000 files",
            "  t: { for_each: { files: '**/*.ts' }, brief: 'Do {{ item }}', owns: '{{ item }}' }\n"
                .into(),
            20_000,
        ),
        ("100,000 tasks", two_patterns(100_000), 100_000),
    ];
    for (name, tasks, count) in shapes {
        report(name, &plan(&sandbox, &tasks, count), "");
    }
}

pub fn after_long_history() {
    const TASKS: usize = 1000;
    let sandbox = Sandbox::with_files(2000, 10_000);
    let tasks = lines(TASKS, |n| {
        format!(
            "  t{n}: {{ run: echo done >> {0}, owns: {0}, inputs: {1} }}",
            source_file(n),
            source_file(n + TASKS)
        )
    });
    sandbox.write("fleet.yaml", &format!("tasks:\n{tasks}"));
    sandbox.sh("git add -A; git commit -qm Workflow");
    report("apply, 1,000 writers", &sandbox.fleet("apply --yes"), "");
    let check = |what| report(what, &median(RUNS, || sandbox.fleet("plan --check")), "");
    check("plan --check, unmerged");
    sandbox.sh("echo x > other; git add other; git commit -qm Other");
    check("plan --check, the base has moved");
    report("merge", &sandbox.fleet("merge --yes"), "");
    check("plan --check, merged");
    sandbox.sh("git clone -q . ../clone");
    report(
        "plan --check, in a fresh clone",
        &median(RUNS, || {
            sandbox.time(&["sh", "-c", "cd ../clone && exec fleet plan --check"])
        }),
        "",
    );
}
