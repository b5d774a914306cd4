//! Numbers as people read them.

use std::time::Duration;

use crate::model::Usage;

pub(super) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn scaled(count: u64, units: [&str; 4]) -> String {
    let power = (count.max(1).ilog10() / 3).min(3);
    let decimals = usize::from(power > 0);
    format!(
        "{:.decimals$}{}",
        count as f64 / 1000f64.powi(power as i32),
        units[power as usize]
    )
}

pub fn size(bytes: u64) -> String {
    scaled(bytes, [" B", " kB", " MB", " GB"])
}

pub(super) fn dollars(usd: f64) -> String {
    format!(
        "${usd:.decimals$}",
        decimals = if usd > 0.0 && usd < 0.01 { 3 } else { 2 }
    )
}

/// For a column: dollars where they are known, and otherwise tokens.
pub(super) fn short_cost(usage: Usage) -> String {
    let tokens = usage
        .tokens()
        .map(|it| format!("{} tok", scaled(it, ["", "k", "M", "G"])));
    usage.usd.map(dollars).or(tokens).unwrap_or_default()
}

/// Empty when nothing was reported. What an agent does not report is unknown, never zero.
pub fn cost(usage: Usage) -> String {
    let tokens = usage
        .tokens()
        .map(|tokens| format!("{} tokens", scaled(tokens, ["", "k", "M", "G"])));
    match (tokens, usage.usd) {
        (Some(tokens), Some(usd)) => format!("{tokens}, {}", dollars(usd)),
        (Some(tokens), None) => format!("{tokens}, $ unknown"),
        (None, usd) => usd.map(dollars).unwrap_or_default(),
    }
}
