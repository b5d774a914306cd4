//! fleet as its users meet it: the real binary, real git, real SQLite and real processes.

mod apply;
mod demo;
mod docs;
mod draft;
mod faults;
mod harness;
mod histories;
mod init;
mod input;
mod limits;
mod lock_file;
mod merging;
mod planning;
mod rebuilding;
