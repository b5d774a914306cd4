//! The time that limits are measured in. It stands still while fleet is suspended, as by Ctrl-Z:
//! a child is not silent because nobody listens, nor slow because its output is not read.

use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// Nothing tells a process for how long it was stopped, so the clock is read this often.
const TICK: Duration = Duration::from_millis(100);

/// Of the time between two readings, no more than this counts.
const LONGEST_GAP: Duration = Duration::from_millis(500);

struct Reading {
    real: Instant,
    awake: Instant,
}

static LAST: LazyLock<Mutex<Reading>> = LazyLock::new(|| {
    thread::spawn(|| {
        loop {
            thread::sleep(TICK);
            awake_now();
        }
    });
    let real = Instant::now();
    Mutex::new(Reading { real, awake: real })
});

/// The present, less the time for which fleet has been suspended.
pub fn awake_now() -> Instant {
    let mut last = LAST.lock();
    let real = Instant::now();
    let awake = last.awake + (real - last.real).min(LONGEST_GAP);
    *last = Reading { real, awake };
    awake
}

pub(super) async fn sleep_until_awake(time: Instant) {
    while let Some(left) = time.checked_duration_since(awake_now()) {
        sleep(left).await;
    }
}
