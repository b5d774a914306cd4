//! The signals that ask fleet to stop.

use std::ffi::c_int;
use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::signal;
use tokio::sync::mpsc::UnboundedSender;

pub const STOP_SIGNALS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];

/// From now on each of them sends a message, in place of ending fleet. Call it within a runtime.
pub fn forward_stop_signals<T: Send + 'static>(
    to: &UnboundedSender<T>,
    message: fn() -> T,
) -> io::Result<()> {
    for kind in STOP_SIGNALS {
        let (mut signals, to) = (signal(kind.into())?, to.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() && to.send(message()).is_ok() {}
        });
    }
    Ok(())
}
