//! Make for coding agents.
//!
//! Each module may import only those listed after it. `docs/architecture.md` says what each is for.

// The blank lines keep rustfmt from sorting the layers.

pub mod cli;

mod view;

pub mod author;

pub mod engine;

mod run;

mod plan;

mod job;

mod worktree;

mod branch;

pub mod agent;

pub mod store;

mod git;

mod process;

pub mod graph;

pub mod workflow;

pub mod pattern;

pub mod model;
