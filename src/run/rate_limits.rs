//! How long a rate-limited CLI is left alone.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// A rate limit that names no time is waited out for this long, and twice that each time again.
const FIRST_BACK_OFF: Duration = Duration::from_secs(2);
/// A limit that outlasts this many waits, or one wait this long, is a spent quota by another name.
const MOST_BACK_OFFS: u32 = 8;
const LONGEST_BACK_OFF: Duration = Duration::from_mins(15);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BackOff {
    /// Close the CLI, and reopen it after this long.
    For(Duration),
    /// Another task's limit has closed it.
    Already,
    GiveUp,
}

#[derive(Default)]
pub struct RateLimits {
    /// How many times in a row each CLI has been rate limited.
    streaks: HashMap<String, u32>,
    closed: HashSet<String>,
}

impl RateLimits {
    /// `asked` is the wait that the CLI named.
    pub fn limited(&mut self, cli: &str, asked: Option<Duration>) -> BackOff {
        if self.closed.contains(cli) {
            return BackOff::Already;
        }
        let streak = self.streaks.entry(cli.into()).or_default();
        let delay = asked.unwrap_or(FIRST_BACK_OFF * 2u32.pow(*streak));
        if *streak == MOST_BACK_OFFS || delay > LONGEST_BACK_OFF {
            return BackOff::GiveUp;
        }
        *streak += 1;
        self.closed.insert(cli.into());
        BackOff::For(delay)
    }

    /// A job of this CLI ended in any other way.
    pub fn got_through(&mut self, cli: &str) {
        self.streaks.remove(cli);
    }

    pub fn reopen(&mut self, cli: &str) {
        self.closed.remove(cli);
    }

    pub fn is_any_closed(&self) -> bool {
        !self.closed.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::{BackOff, Duration, RateLimits};

    #[test]
    fn waits_double_until_the_limit_counts_as_a_spent_quota() {
        let mut rate_limits = RateLimits::default();
        for seconds in [2, 4, 8, 16, 32, 64, 128, 256] {
            let wait = BackOff::For(Duration::from_secs(seconds));
            assert_eq!(rate_limits.limited("claude", None), wait);
            assert_eq!(rate_limits.limited("claude", None), BackOff::Already);
            rate_limits.reopen("claude");
        }
        assert_eq!(rate_limits.limited("claude", None), BackOff::GiveUp);

        rate_limits.got_through("claude");
        let first = BackOff::For(Duration::from_secs(2));
        assert_eq!(rate_limits.limited("claude", None), first);
        let asked = Some(Duration::from_hours(1));
        assert_eq!(rate_limits.limited("codex", asked), BackOff::GiveUp);
    }
}
