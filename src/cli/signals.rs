//! The signals that ask fleet to stop.

use std::{process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::exit::{CliError, Exit};

/// From now on, each of them calls `stop`. When that has nothing left to stop, fleet exits.
pub fn on_stop_signal(stop: impl Fn() -> bool + Send + 'static) -> Result<(), CliError> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).map_err(|error| {
        CliError::new(
            format!("cannot listen for signals: {error}"),
            "raise `ulimit -n`",
        )
    })?;
    thread::spawn(move || {
        signals.forever().find(|_| !stop());
        process::exit(Exit::Interrupted as i32);
    });
    Ok(())
}
