//! Times fleet beside its peers on seeded inputs. `docs/speed.md` has the method.
//!
//! `cargo bench -- [CASE...]` runs those cases, or all.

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
    let names = CASES.map(|(name, _)| name);
    for word in &wanted {
        assert!(
            names.contains(&word.as_str()),
            "`{word}` is none of {names:?}"
        );
    }
    for (name, run) in CASES {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n{name}");
            run();
        }
    }
}
