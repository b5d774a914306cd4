//! Every fault at every point of a run. After each, a plain `apply` must finish the work.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod fault;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{env, thread};

use fleet::model::Digest;

use fault::{FAULTS, Fault};
use trial::Baseline;

#[test]
fn a_plain_apply_recovers_from_each_kind_of_fault() {
    let baseline = Baseline::measure();
    for fault in &FAULTS {
        // Runs differ a little in length, so a late call may never come.
        let struck = points(&baseline, fault, "").find(|&nth| baseline.try_fault(fault, nth));
        assert!(struck.is_some(), "{} never struck", fault.name);
    }
}

#[test]
#[ignore = "takes many minutes: run scripts/test-faults"]
fn a_plain_apply_recovers_from_every_fault_at_every_point() {
    let setting = |name: &str| env::var(format!("FAULTS_{name}")).unwrap_or_default();
    let (only, seed) = (setting("ONLY"), setting("SEED"));
    let most = setting("EACH").parse().unwrap_or(usize::MAX);
    let baseline = Baseline::measure();
    let mut cases = Vec::new();
    for fault in &FAULTS {
        let chosen = points(&baseline, fault, &seed)
            .filter(|nth| format!("{}:{nth}:", fault.name).contains(&only));
        cases.extend(chosen.take(most).map(|nth| (fault, nth)));
    }
    assert!(!cases.is_empty(), "no fault is called `{only}`");

    // Mixed, so that a run that is cut short has tried every kind.
    cases.sort_by_cached_key(|(fault, nth)| rank(&seed, fault, *nth));
    println!("{} cases", cases.len());

    let (cases, outcomes) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().pop();
    let work = || {
        while let Some((fault, nth)) = next() {
            let outcome = match catch_unwind(AssertUnwindSafe(|| baseline.try_fault(fault, nth))) {
                Ok(true) => "recovered",
                Ok(false) => "not reached",
                Err(_) => "FAILED",
            };
            println!("{}:{nth}: {outcome}", fault.name);
            outcomes.lock().unwrap().push(outcome);
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 0..setting("JOBS").parse().unwrap_or(cores + 1) {
            scope.spawn(work);
        }
    });

    let outcomes = outcomes.into_inner().unwrap();
    let count = |wanted: &str| outcomes.iter().filter(|it| **it == wanted).count();
    println!("recovered from {} faults", count("recovered"));
    assert_eq!(count("FAILED"), 0);
}

/// Every point at which `fault` can strike, shuffled by `seed`.
fn points(baseline: &Baseline, fault: &Fault, seed: &str) -> impl Iterator<Item = u64> + use<> {
    let mut points: Vec<u64> = (1..=baseline.calls(fault.point)).collect();
    points.sort_by_cached_key(|&nth| rank(seed, fault, nth));
    points.into_iter()
}

fn rank(seed: &str, fault: &Fault, nth: u64) -> String {
    Digest::of(format!("{seed} {} {nth}", fault.name)).to_string()
}
