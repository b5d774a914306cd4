//! fleet as its users meet it: the real binary, real git, real SQLite and real processes.

mod apply;
mod capture;
mod demo;
mod docs;
mod draft;
mod equipped;
mod faults;
mod harness;
mod histories;
mod init;
mod input;
mod limits;
mod lock_file;
mod merging;
mod planning;
mod pool;
mod pool_growth;
mod rebuilding;
mod repositories;
mod state;
mod submodules;
mod workspace;
