//! fleet against the real agent CLIs, which talk to a scripted model. Run it with `tests/real/run`.

mod adapters;
mod draft;
mod model;
mod record;
mod world;
