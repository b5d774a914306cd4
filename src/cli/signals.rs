//! The signals that ask fleet to stop.

use std::{process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{CliError, Exit};

/// Calls `stop` at each SIGINT, SIGTERM or SIGHUP. Once `stop` returns false, fleet exits.
pub fn on_stop_signal(stop: impl Fn() -> bool + Send + 'static) -> Result<(), CliError> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).map_err(|error| {
        let message = format!("cannot listen for signals: {error}");
        CliError::new(message, "raise `ulimit -n`")
    })?;
    thread::spawn(move || {
        signals.forever().find(|_| !stop());
        process::exit(Exit::Interrupted as i32);
    });
    Ok(())
}
