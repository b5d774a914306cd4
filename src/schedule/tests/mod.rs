//! Random workflows, run to their end by a simulated engine whose jobs end at random.

mod oracle;
mod simulation;
mod workflows;

use std::collections::BTreeSet;

use fastrand::Rng;

use simulation::Simulation;

const WORKFLOWS: u64 = 100;
const RUNS_OF_EACH: u64 = 25;

/// The oracle makes the assertions, at every move and at each run's end.
#[test]
fn every_run_keeps_order_and_limits_and_accounts_for_every_task() {
    let mut seen = BTreeSet::new();
    for seed in 0..WORKFLOWS {
        let (yaml, graph) = workflows::random(&mut Rng::with_seed(seed));
        for run in seed * RUNS_OF_EACH..(seed + 1) * RUNS_OF_EACH {
            let simulate = || Simulation::new(graph.clone(), Rng::with_seed(run)).run();
            match std::panic::catch_unwind(std::panic::AssertUnwindSafe(simulate)) {
                Ok(happenings) => seen.extend(happenings),
                Err(_) => panic!("run {run} of this workflow:\n{yaml}"),
            }
        }
    }
    let expected = "approved, batch, behind agent, behind claim, behind cli, behind file, behind lock, \
        behind paths, blocked, cancelled, expanded, gate broke, held back, killed, landed together, left waiting, \
        lost race, no verdict, reassigned, rejected, singled out, steered";
    assert_eq!(Vec::from_iter(seen).join(", "), expected);
}
