//! The real coordinator on random workflows, with dice in place of agents, git, people and the machine.

mod jobs;
mod oracle;
mod people;
mod promises;
mod simulation;
mod workflows;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use simulation::Simulation;

const WORKFLOWS: u64 = 100;
const RUNS_OF_EACH: u64 = 6;

/// The oracle checks each effect against the workflow's order and limits. `Promises` checks, across
/// kills, that no work is paid for twice or lands unjudged. In the end every workflow must finish.
#[test]
fn every_run_keeps_order_and_limits_and_accounts_for_every_task() {
    let mut seen = BTreeSet::new();
    for seed in 0..WORKFLOWS {
        let (yaml, graph) = workflows::random(&mut Rng::with_seed(seed));
        for run in seed * RUNS_OF_EACH..(seed + 1) * RUNS_OF_EACH {
            let simulate =
                || Simulation::new(graph.clone(), Rng::with_seed(run)).apply_until_done();
            match catch_unwind(AssertUnwindSafe(simulate)) {
                Ok(happenings) => seen.extend(happenings),
                Err(_) => panic!("run {run} of this workflow:\n{yaml}"),
            }
        }
    }
    let expected = "approved, batch, behind agent, behind claim, behind cli, behind file, behind lock, \
        behind paths, blocked, cancelled, expanded, gate broke, git failed, held back, interrupted, killed, \
        killed after landing, landed together, left waiting, lost race, no verdict, ordered with no run, \
        over budget, paused, reassigned, rejected, singled out, steered, store failed";
    assert_eq!(Vec::from_iter(seen).join(", "), expected);
}
