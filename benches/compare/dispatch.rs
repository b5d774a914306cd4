//! Many trivial tasks, where all the time is the runner's own.

use std::fs;

use crate::sandbox::{Sandbox, lines, middle, numbered, report};

const TASKS: usize = 1000;
const ROUNDS: usize = 7;

pub fn run() {
    // Task has a shell inside it, and starts no process at all for the first.
    trivial_tasks("a shell builtin", "echo x >> ../done");
    trivial_tasks("a program", "cat ../line >> ../done");
    for items in [250, 1000] {
        fan_out_into_fan_out(items);
    }
}

fn trivial_tasks(kind: &str, command: &str) {
    println!("  each runs {kind}");
    let sandbox = Sandbox::with_files(10, 1);
    sandbox.write("../line", "x\n");
    let names = numbered("t", TASKS);
    sandbox.write(
        "fleet.yaml",
        &format!(
            "defaults: {{ isolation: shared }}\ntasks:\n{}",
            lines(TASKS, |n| format!("  t{n}: {{ run: {command} }}"))
        ),
    );
    sandbox.write(
        "build.ninja",
        &format!(
            "rule run\n  command = {command}\n{}",
            lines(TASKS, |n| format!("build t{n}: run"))
        ),
    );
    let tasks = lines(TASKS, |n| format!("  t{n}: {{ cmds: [{command}] }}"));
    sandbox.write(
        "Taskfile.yml",
        &format!("version: '3'\ntasks:\n  default:\n    deps: [{names}]\n{tasks}"),
    );

    let runners: [&[&str]; 3] = [
        &["ninja", "-j5"],
        &["task", "-C5"],
        &["fleet", "apply", "--yes"],
    ];
    let mut runners: Vec<_> = runners
        .into_iter()
        .filter(|words| sandbox.has(words[0]))
        .map(|words| (words, Vec::new()))
        .collect();
    let done = sandbox.repo.join("../done");
    // In turns, so that a noisy moment falls on all alike.
    for _ in 0..ROUNDS {
        for (words, timings) in &mut runners {
            let _ = fs::remove_dir_all(sandbox.repo.join(".git/fleet"));
            timings.push(sandbox.time(words));
            assert_eq!(
                fs::read_to_string(&done).unwrap().lines().count(),
                TASKS,
                "{words:?} did not run every task"
            );
            fs::remove_file(&done).unwrap();
        }
    }
    let mut timings: Vec<_> = runners
        .into_iter()
        .map(|(words, timings)| (words[0], middle(timings)))
        .collect();
    let (_, fleet) = timings.pop().unwrap();
    for (name, timing) in &timings {
        report(
            name,
            timing,
            format_args!(
                "fleet takes {:.2} of its time",
                fleet.seconds / timing.seconds
            ),
        );
    }
    report("fleet, 1,000 tasks", &fleet, "");
}

fn fan_out_into_fan_out(items: usize) {
    let sandbox = Sandbox::with_files(10, 1);
    let list = numbered("", items);
    let workflow = format!(
        "agents:\n  general-purpose: {{ command: [sh, -c, 'cat > /dev/null; echo $FLEET_TASK'] }}\n\
         defaults: {{ isolation: shared }}\n\
         tasks:\n  \
           scout: {{ run: 'echo [{list}]', output: {{ type: array }} }}\n  \
           first: {{ needs: scout, for_each: {{ from: needs.scout.output, max: {items} }}, brief: 'Study {{{{ item }}}}' }}\n  \
           second: {{ needs: first, for_each: {{ from: \"needs.first | map(attribute='item') | list\", max: {items} }}, brief: 'Judge {{{{ item }}}}' }}\n"
    );
    sandbox.write("fleet.yaml", &workflow);
    let timing = sandbox.fleet("apply --yes");
    assert!(
        timing.stdout.contains(&format!("{} done", 2 * items + 1)),
        "not every item ran"
    );
    report(
        &format!("{items} items feeding {items}"),
        &timing,
        format_args!("{:.2} ms a task", timing.seconds * 500.0 / items as f64),
    );
}
