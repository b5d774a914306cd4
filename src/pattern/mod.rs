//! Path patterns: matching, exact overlap of two lists, and an index of the lists that may overlap.

mod automaton;
mod index;
mod overlap;
mod parse;
mod set;
mod shape;

pub use automaton::TooComplex;
pub use index::candidates;
pub use overlap::Overlap;
pub use parse::{Pattern, PatternError, escape};
pub use set::PatternSet;

#[cfg(test)]
mod tests;
