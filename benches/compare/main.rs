//! Times fleet beside its peers on seeded inputs. `docs/speed.md` has the method.
//!
//! `cargo bench -- [CASE...]` runs the cases whose names start with one of the words, or all.

mod agents;
mod commands;
mod dispatch;
mod planning;
mod sandbox;
mod schedule;
mod worktrees;

use std::env;

const CASES: [(&str, fn()); 9] = [
    ("worktrees", worktrees::generated),
    ("real", worktrees::real),
    ("plan", planning::against_task),
    ("shapes", planning::shapes),
    ("history", planning::after_long_history),
    ("dispatch", dispatch::run),
    ("schedule", schedule::run),
    ("commands", commands::run),
    ("agents", agents::run),
];

fn main() {
    let wanted: Vec<String> = env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, run) in CASES {
        if wanted.is_empty() || wanted.iter().any(|word| name.starts_with(word)) {
            println!("\n{name}");
            run();
        }
    }
}
