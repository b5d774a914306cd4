//! 40 one-file writers, 5 at once, against runners that make a worktree for each task.

use std::env;

use crate::sandbox::{Sandbox, Timing, lines, middle, numbered, report};

const TASKS: usize = 40;
const ROUNDS: usize = 3;

/// Edits each of the files in a task of its own.
type Peer = fn(&Sandbox, &[&str]) -> Timing;

const PEERS: [(&str, Peer); 2] = [("make", make), ("parallel-orchestra", parallel_orchestra)];

/// Stands in for an agent. Its prompt is an argument or its input, and names a file and a line.
const STUB: &str = r#"#!/bin/sh
case "$*" in *APPEND*) prompt="$*" ;; *) read -r prompt ;; esac
set -- ${prompt#*APPEND }
echo "$1" >> "$2"
"#;

pub fn generated() {
    compare(&Sandbox::with_files(20_000, 1));
}

pub fn real() {
    let Ok(source) = env::var("FLEET_BENCH_REPOSITORY") else {
        return println!(
            "  set FLEET_BENCH_REPOSITORY to the path or URL of a repository to run this"
        );
    };
    let sandbox = Sandbox::new();
    sandbox.time(&["git", "clone", "-q", &source, "."]);
    sandbox.sh("git checkout -q -B main");
    sandbox.settle();
    compare(&sandbox);
}

fn compare(sandbox: &Sandbox) {
    let listing = sandbox.sh("git ls-files --stage");
    let is_plain = |path: &&str| {
        path.chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
            && !path.contains(".git")
    };
    let all: Vec<&str> = listing
        .lines()
        .filter_map(|line| line.strip_prefix("100644")?.split('\t').nth(1))
        .filter(is_plain)
        .collect();
    let files: Vec<&str> = all
        .iter()
        .copied()
        .step_by(all.len() / TASKS)
        .take(TASKS)
        .collect();
    println!("  {} files", listing.lines().count());
    sandbox.write("../bin/stub", STUB);
    sandbox.sh("chmod +x ../bin/stub; git tag start");

    let (mut cold, mut warm) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        sandbox.fleet("clean");
        sandbox.settle();
        cold.push(fleet(sandbox, &files, &format!("cold{round}")));
        sandbox.settle();
        warm.push(fleet(sandbox, &files, &format!("warm{round}")));
    }
    let worktrees = sandbox.sh("git worktree list").lines().count() - 1;
    sandbox.fleet("clean");

    let mut fastest = None::<f64>;
    for (name, run) in PEERS.into_iter().filter(|(name, _)| sandbox.has(name)) {
        sandbox.sh("git reset -q --hard start");
        sandbox.settle();
        let timing = run(sandbox, &files);
        require_all_done(sandbox, "peer");
        report(name, &timing, "");
        fastest = Some(fastest.map_or(timing.seconds, |best| best.min(timing.seconds)));
    }
    for (pool, rounds) in [("cold", cold), ("warm", warm)] {
        let (applies, merges) = rounds.into_iter().unzip();
        let (apply, merge) = (middle(applies), middle(merges));
        let ratios = fastest.map(|peer| {
            let (alone, merged) = (peer / apply.seconds, peer / (apply.seconds + merge.seconds));
            format!("{alone:.1}x the fastest peer above; with `merge`, {merged:.1}x")
        });
        report(
            &format!("fleet, {pool} pool"),
            &apply,
            ratios.unwrap_or_default(),
        );
    }
    println!("  fleet made {worktrees} worktrees");
}

fn require_all_done(sandbox: &Sandbox, line: &str) {
    let changed = sandbox.sh(&format!("git diff --name-only -S{line}-line start main"));
    assert_eq!(
        changed.lines().count(),
        TASKS,
        "not all of the work is on main"
    );
}

/// Times `apply` and `merge`. The peers end with the work in the checkout.
fn fleet(sandbox: &Sandbox, files: &[&str], name: &str) -> (Timing, Timing) {
    let tasks = lines(TASKS, |n| {
        format!(
            "  t{n}: {{ agent: stub, brief: APPEND {name}-line {0}, owns: '{0}' }}",
            files[n]
        )
    });
    sandbox.write(
        "fleet.yaml",
        &format!("name: {name}\nagents:\n  stub: {{ command: [stub] }}\ntasks:\n{tasks}"),
    );
    let timings = (sandbox.fleet("apply --yes"), sandbox.fleet("merge --yes"));
    require_all_done(sandbox, name);
    timings
}

/// What people write by hand: a worktree and a commit for each task, and then the merges.
fn make(sandbox: &Sandbox, files: &[&str]) -> Timing {
    let names = numbered("t", TASKS).replace(',', "");
    let rules = lines(TASKS, |n| {
        let steps = [
            format!("flock ../lock git worktree add -q --no-checkout -b t{n} ../t{n}"),
            format!(
                "cd ../t{n} && git reset -q --hard && stub APPEND peer-line {} && git add -A && git commit -qm t{n}",
                files[n]
            ),
            format!("git worktree remove ../t{n}"),
        ];
        format!("t{n}:\n\t{}", steps.join("\n\t"))
    });
    sandbox.write(
        "../Makefile",
        &format!("all: {names}\n\tgit cherry-pick {names}\n.PHONY: all {names}\n{rules}"),
    );
    sandbox.time(&["make", "-s", "-j5", "-f", "../Makefile"])
}

fn parallel_orchestra(sandbox: &Sandbox, files: &[&str]) -> Timing {
    let tasks = lines(TASKS, |n| {
        format!(
            "  - {{ id: t{n}, agent: stub, read_only: false, prompt: APPEND peer-line {} }}",
            files[n]
        )
    });
    sandbox.write(
        "plan.md",
        &format!("---\npo_plan_version: \"0.1\"\nname: bench\ncwd: \".\"\ntasks:\n{tasks}---\n"),
    );
    sandbox.time(&[
        "parallel-orchestra",
        "run",
        "plan.md",
        "--max-workers",
        "5",
        "--claude-exe",
        "stub",
        "--no-dashboard",
        "--quiet",
    ])
}
