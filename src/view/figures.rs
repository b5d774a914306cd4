//! Numbers as people read them.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::Usage;

pub(super) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub(super) fn millis(millis: u64) -> String {
    duration(Duration::from_millis(millis))
}

pub(super) fn elapsed_since(start: Timestamp) -> Duration {
    Timestamp::now().duration_since(start).unsigned_abs()
}

fn scaled(count: u64, units: [&str; 4]) -> String {
    let power = (count.max(1).ilog10() / 3).min(3);
    let decimals = usize::from(power > 0);
    let value = count as f64 / 1000f64.powi(power as i32);
    format!("{value:.decimals$}{}", units[power as usize])
}

pub fn size(bytes: u64) -> String {
    scaled(bytes, [" B", " kB", " MB", " GB"])
}

pub(super) fn dollars(usd: f64) -> String {
    let decimals = if usd > 0.0 && usd < 0.01 { 3 } else { 2 };
    format!("${usd:.decimals$}")
}

fn tokens(usage: Usage) -> Option<String> {
    Some(scaled(usage.tokens()?, ["", "k", "M", "G"]))
}

/// For a column: dollars where they are known, and otherwise tokens.
pub(super) fn short_cost(usage: Usage) -> String {
    let tokens = tokens(usage).map(|count| count + " tok");
    usage.usd.map(dollars).or(tokens).unwrap_or_default()
}

/// Empty when nothing was reported. What an agent does not report is unknown, never zero.
pub fn cost(usage: Usage) -> String {
    match (tokens(usage), usage.usd.map(dollars)) {
        (Some(count), Some(usd)) => format!("{count} tokens, {usd}"),
        (Some(count), None) => format!("{count} tokens, $ unknown"),
        (None, usd) => usd.unwrap_or_default(),
    }
}
