//! `-v` and `FLEET_LOG`: each git call, child and decision, on standard error.

use std::sync::LazyLock;
use std::{env, io};

use parking_lot::Mutex;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::printer::Printer;
use super::{CliError, Context};
use crate::view::{Console, Tone};

/// The console masks each line. It is replaced once the workflow's own secrets are known.
pub static CONSOLE: LazyLock<Mutex<Console>> = LazyLock::new(Mutex::default);

static LINES: Mutex<Option<Printer<String>>> = Mutex::new(None);

pub fn start(context: &Context) -> Result<(), CliError> {
    let filter = match env::var("FLEET_LOG") {
        Ok(filter) if !filter.is_empty() => filter,
        _ if context.globals.verbose => "fleet=debug".into(),
        _ => return Ok(()),
    };
    let targets: Targets = filter.parse().map_err(|error| {
        let message = format!("`FLEET_LOG` is not a filter: {error}");
        CliError::new(message, "write it as `debug`, or as `fleet::git=debug`")
    })?;
    *CONSOLE.lock() = context.console.clone();
    LINES.lock().get_or_insert_with(|| {
        Printer::start(|lines| {
            for line in lines {
                let console = CONSOLE.lock().clone();
                console.note(Tone::Faint, line);
            }
        })
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_level(false)
        // An escaped secret would not be masked. The console defuses escapes after it has masked.
        .with_ansi_sanitization(false)
        .with_writer(|| LineWriter);
    // `demo` runs a second command in this process, whose log has started already.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .try_init();
    Ok(())
}

/// Waits until the log is printed.
pub fn finish(is_interrupted: bool) {
    let printer = LINES.lock().take();
    printer
        .into_iter()
        .for_each(|it| it.close().wait(is_interrupted));
}

/// Sends the log to the console. `tracing` writes one whole line at a time, so no secret is split.
struct LineWriter;

impl io::Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(printer) = &*LINES.lock() {
            printer.print(String::from_utf8_lossy(line).trim_end().into());
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
