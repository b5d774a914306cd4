//! What agents ask of fleet: taking in all that they print, and passing on a person's orders.

use std::time::{Duration, Instant};
use std::{fs, iter, thread};

use crate::sandbox::{Sandbox, lines, report};

const EVENT: &str = r#"{"type":"tool_use","part":{"tool":"read","state":{"output":"PADDING"}}}"#;
const ANSWER: &str = r#"{"type":"text","part":{"text":"Done"}}"#;

pub fn run() {
    orders();
    flood("text", "command: [opencode]", &"word ".repeat(20));
    flood(
        "events",
        "cli: opencode",
        &EVENT.replace("PADDING", &"word ".repeat(400)),
    );
}

/// A repository whose only agent, `opencode`, is `script`.
fn with_agent(script: &str, agent: &str, tasks: usize) -> Sandbox {
    let sandbox = Sandbox::with_files(1, 1);
    sandbox.write("../bin/opencode", &format!("#!/bin/sh\n{script}\n"));
    let tasks = lines(tasks, |n| format!("  t{n}: {{ goal: Work }}"));
    // A secret to look for, as most machines have.
    let agent = format!("{{ {agent}, env: {{ API_KEY: not-a-real-key }} }}");
    sandbox.write(
        "fleet.yaml",
        &format!("agents:\n  general-purpose: {agent}\ntasks:\n{tasks}"),
    );
    sandbox.sh("chmod +x ../bin/opencode; git add -A; git commit -qm Workflow");
    sandbox
}

/// Five agents print 1 GB between them.
fn flood(kind: &str, agent: &str, line: &str) {
    let script = format!("yes '{line}' | head -c 200000000; echo; echo '{ANSWER}'");
    let sandbox = with_agent(&script, agent, 5);
    report(
        &format!("apply, 1 GB of {kind}"),
        &sandbox.fleet("apply --yes"),
        "",
    );
    let files = walkdir::WalkDir::new(sandbox.repo.join(".git/fleet/logs"));
    let logged: u64 = files
        .into_iter()
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!(logged >= 1_000_000_000, "only {logged} bytes were logged");
    let logs = sandbox.time(&["sh", "-c", "exec fleet logs > /dev/null"]);
    report("logs of that", &logs, "");
}

/// From the start of the command until the agent has the message, or is told to end.
fn orders() {
    let script = "trap ': > ~/stopped; exit' TERM; : > ~/started; sleep 600 & wait";
    let sandbox = with_agent(script, "command: [opencode]", 1);
    let take = |sign: &str| fs::remove_file(sandbox.repo.join("../home").join(sign)).is_ok();
    let latency = |order: &str, sign: &str| {
        take(sign);
        thread::scope(|scope| {
            let start = Instant::now();
            scope.spawn(|| sandbox.fleet(order));
            while !take(sign) {
                assert!(start.elapsed().as_secs() < 60, "`{order}` had no effect");
                thread::sleep(Duration::from_millis(1));
            }
            start.elapsed().as_secs_f64()
        })
    };
    let round = || {
        latency("apply --yes --detach", "started");
        [
            latency("steer t0 Hurry", "started"),
            latency("cancel", "stopped"),
        ]
    };
    let rounds: Vec<[f64; 2]> = iter::repeat_with(round).take(9).collect();
    for (place, order) in ["steer", "cancel"].into_iter().enumerate() {
        let slowest = rounds.iter().map(|round| round[place]).fold(0.0, f64::max);
        println!(
            "  {:44} {slowest:>9.3} s",
            format!("{order}, the slowest of 9")
        );
    }
}
