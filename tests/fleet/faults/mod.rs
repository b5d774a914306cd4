//! Every fault at every point of a run. After each, a plain `apply` must finish the work.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod fault;
mod trial;

use std::collections::BTreeMap;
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
#[ignore = "takes many minutes: run tests/faults"]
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

    let cases = Mutex::new(cases);
    let (struck, failed) = (Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().pop();
    let work = || {
        while let Some((fault, nth)) = next() {
            match catch_unwind(AssertUnwindSafe(|| baseline.try_fault(fault, nth))) {
                Ok(did) => *struck.lock().unwrap().entry(fault.name).or_default() += u32::from(did),
                Err(_) => {
                    println!("FAILED {}:{nth}:", fault.name);
                    failed.lock().unwrap().push((fault.name, nth));
                }
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 0..setting("JOBS").parse().unwrap_or(cores + 1) {
            scope.spawn(work);
        }
    });

    let struck: BTreeMap<&str, u32> = struck.into_inner().unwrap();
    let total: u32 = struck.values().sum();
    println!("recovered from {total} faults: {struck:#?}");
    assert_eq!(failed.into_inner().unwrap(), []);
}

/// Every point at which `fault` can strike, shuffled by `seed`.
fn points(baseline: &Baseline, fault: &Fault, seed: &str) -> impl Iterator<Item = u64> + use<> {
    let mut points: Vec<u64> = (1..=baseline.calls(fault.point)).collect();
    points.sort_by_cached_key(|nth| Digest::of(format!("{seed} {} {nth}", fault.name)).to_string());
    points.into_iter()
}
