//! How a first workflow comes to be.

mod demo;
mod error;

pub use demo::make_demo;
pub use error::{Error, Result};
