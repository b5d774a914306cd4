//! Input: a task list. Whatever it holds, it gives a valid workflow with a task for each item.
#![no_main]

use fleet::author::{TaskList, Toolchain, starter, tasks};
use fleet::graph::Files;
use fleet_fuzz::{Repository, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = fleet::workflow::read_text(bytes) else {
        return;
    };
    let items = TaskList::from_phrases(&text).items;
    let workflow = starter(&Toolchain::default(), None, &tasks(&items, Repository.paths().unwrap()));
    let graph = load(&workflow).unwrap_or_else(|findings| panic!("{findings:?}\n{workflow}"));
    assert_eq!(graph.task_count(), items.len().max(1));
});
