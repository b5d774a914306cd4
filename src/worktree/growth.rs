//! When one more worktree is worth making.
//!
//! Making a worktree takes CPU time from running tasks. While git keeps every core busy, a waiting
//! task gets a returned worktree sooner than a new one. So the pool grows only after cores have
//! been idle, with a task waiting, for a share of the time that making a worktree takes.

use std::time::{Duration, Instant};

/// With agents that take minutes, each new worktree is held up for this share of its own cost.
const SHARE_OF_COST: u32 = 4;

pub(super) struct GrowthPolicy {
    cores: usize,
    /// What the last worktree took to make.
    pub cost: Duration,
    /// The leases that git is at work on, as opposed to an agent or a command.
    in_git: usize,
    waiting: usize,
    idle: Duration,
    counted_to: Instant,
}

impl GrowthPolicy {
    pub fn new(cores: usize, cost: Duration, now: Instant) -> Self {
        Self {
            cores,
            cost,
            in_git: 0,
            waiting: 0,
            idle: Duration::ZERO,
            counted_to: now,
        }
    }

    pub fn count_in_git(&mut self, change: isize, now: Instant) {
        self.count_idle(now);
        self.in_git = self.in_git.saturating_add_signed(change);
    }

    pub fn count_waiting(&mut self, change: isize, now: Instant) {
        self.count_idle(now);
        self.waiting = self.waiting.saturating_add_signed(change);
    }

    fn count_idle(&mut self, now: Instant) {
        if self.waiting > 0 {
            self.idle += (now - self.counted_to) * self.cores.saturating_sub(self.in_git) as u32;
        }
        self.counted_to = now;
    }

    /// Says whether to make a worktree now, with `leased` in use, and if so starts counting afresh.
    pub fn grows(&mut self, leased: usize, now: Instant) -> bool {
        self.count_idle(now);
        let grows = self.in_git < self.cores
            && (leased < self.cores || self.idle >= self.cost / SHARE_OF_COST);
        if grows {
            self.idle = Duration::ZERO;
        }
        grows
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::GrowthPolicy;

    #[test]
    fn it_grows_while_agents_work_and_not_while_git_has_every_core() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut growth = GrowthPolicy::new(2, Duration::from_millis(800), start);
        assert!(growth.grows(1, start));

        growth.count_in_git(2, start);
        growth.count_waiting(1, start);
        assert!(!growth.grows(2, at(5000)));

        growth.count_in_git(-2, at(5000));
        assert!(!growth.grows(2, at(5099)));
        assert!(growth.grows(2, at(5100)));
        assert!(!growth.grows(3, at(5101)));
    }
}
