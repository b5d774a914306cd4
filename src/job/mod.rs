//! Jobs: a [`JobRequest`] goes in, [`JobEvent`]s come out, and controls go in.
//!
//! All three are plain data, so a job can run in another process. A job needs only the repository's
//! objects. It reads and writes no ref, no database and no terminal, and it judges no scope: it
//! reports trees, and the engine decides.

mod agent_call;
mod attempt;
mod commands;
mod context;
mod event;
mod request;
mod worker;

pub use event::{Ack, EventHandler, JobError, JobEvent, JobProgress};
pub use request::{AgentCall, Attempt, CheckoutRequest, JobKind, JobRequest, WorkStep};
pub use worker::{LocalWorker, Worker};
