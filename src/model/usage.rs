//! What agents cost.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// Tokens and dollars. `None` means that nothing reported the figure, which is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes cached tokens.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> Option<u64> {
        known_sum(self.input_tokens, self.output_tokens, u64::saturating_add)
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

fn known_sum<T>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(add)
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: known_sum(self.input_tokens, other.input_tokens, u64::saturating_add),
            output_tokens: known_sum(self.output_tokens, other.output_tokens, u64::saturating_add),
            usd: known_sum(self.usd, other.usd, f64::add),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
