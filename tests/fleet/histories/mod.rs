//! Random histories of a repository, held against a model.
//!
//! `FLEET_HISTORIES=100..400 cargo test --test fleet histories` tries those seeds. A history that
//! fails prints all that was done in it.

mod model;
mod world;

use std::panic::catch_unwind;

use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use model::TASKS;
use world::World;

type Task = &'static str;

#[derive(Debug, Clone)]
enum Step {
    Edit(Edit),
    /// Commits the workflow, and a file that no task knows of.
    CommitToBase,
    CommitToBranch,
    ChangeInput,
    Apply,
    ApplyWithoutApproving,
    Fail(Task),
    /// It is forced, and does work that its reviewer or the gate must stop.
    Spoil(Task),
    /// fleet is killed when this task starts.
    Kill(Task),
    Force(Task),
    Target(Task),
    Revert(Task),
    Merge {
        way: Way,
        deletes_branch: bool,
    },
    DeleteBranch,
    DeleteDatabase,
    CloneAfresh,
}

#[derive(Debug, Clone)]
enum Edit {
    Result(Task, u32),
    Wording(Task),
    Check,
    DropOrAdd,
    Switch,
}

#[derive(Debug, Clone, Copy)]
enum Way {
    Fleet,
    FleetChosen(Task),
    Merge,
    Squash,
    Rebase,
}

fn step() -> impl Strategy<Value = Step> {
    let task = || select(TASKS.map(|(id, _)| id).to_vec());
    let target = || prop_oneof![5 => task(), 1 => Just("each:9")];
    let edit = prop_oneof![
        4 => (task(), 0..3u32).prop_map(|(task, version)| Edit::Result(task, version)),
        2 => task().prop_map(Edit::Wording),
        3 => select(vec![Edit::Check, Edit::DropOrAdd, Edit::Switch]),
    ];
    let way = prop_oneof![
        1 => target().prop_map(Way::FleetChosen),
        4 => select(vec![Way::Fleet, Way::Merge, Way::Squash, Way::Rebase]),
    ];
    prop_oneof![
        6 => edit.prop_map(Step::Edit),
        4 => select(vec![Step::CommitToBase, Step::CommitToBranch, Step::ChangeInput]),
        4 => Just(Step::Apply),
        1 => Just(Step::ApplyWithoutApproving),
        1 => task().prop_map(Step::Fail),
        2 => select(vec!["source", "reviewed", "left"]).prop_map(Step::Spoil),
        2 => task().prop_map(Step::Kill),
        1 => target().prop_map(Step::Force),
        1 => target().prop_map(Step::Target),
        2 => target().prop_map(Step::Revert),
        4 => (way, any::<bool>()).prop_map(|(way, deletes_branch)| Step::Merge { way, deletes_branch }),
        3 => select(vec![Step::DeleteBranch, Step::DeleteDatabase, Step::CloneAfresh]),
    ]
}

fn history(seed: u64) -> Vec<Step> {
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        ..Config::default()
    });
    let steps = proptest::collection::vec(step(), 8..16)
        .new_tree(&mut runner)
        .unwrap();
    // Most of what can go wrong needs finished work to go wrong with.
    let first = (!seed.is_multiple_of(4)).then_some(Step::Apply);
    first
        .into_iter()
        .chain(steps.current())
        .chain([Step::Apply])
        .collect()
}

#[test]
fn apply_does_what_plan_said_once_and_loses_nobodys_commit() {
    let seeds = std::env::var("FLEET_HISTORIES").unwrap_or("0..2".into());
    let (first, past) = seeds
        .split_once("..")
        .expect("seeds are given as in `0..100`");
    let fails = |&seed: &u64| {
        let live = || {
            let mut world = World::new(seed);
            history(seed).into_iter().for_each(|step| world.take(step));
        };
        catch_unwind(live).is_err()
    };
    let failed: Vec<u64> = (first.parse().unwrap()..past.parse().unwrap())
        .filter(fails)
        .collect();
    assert!(
        failed.is_empty(),
        "the histories with these seeds failed: {failed:?}"
    );
}
