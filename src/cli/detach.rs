//! `apply --detach`: the same command again, in a session of its own.

use std::env;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use super::{CliError, CliResult, Context, Exit};
use crate::engine::json::CommandEvent;
use crate::engine::{Project, RunLock};
use crate::view::{Page, Tone};

/// Holds the id of the process that detached this one. Tasks inherit it, and do not match.
const DETACHED_BY: &str = "FLEET_DETACHED_BY";
const POLL: Duration = Duration::from_millis(10);

/// Says whether `--detach` started this process, and if so leaves the terminal's session.
pub fn leave_terminal() -> bool {
    let is_child = env::var(DETACHED_BY)
        .is_ok_and(|parent| parent == std::os::unix::process::parent_id().to_string());
    is_child && rustix::process::setsid().is_ok()
}

/// Returns once the run is on record, so that `wait` and `status` see it.
pub fn start(context: &Context, project: &Project, lock: RunLock) -> CliResult {
    let output = project.state_folder("logs").join(".detached.log");
    let last_run = || Ok::<_, CliError>(project.runs()?.last().map(|(_, run)| run.started));
    let before = last_run()?;
    drop(lock);
    let error = |error: io::Error| {
        let message = format!("cannot start a run in the background: {error}");
        CliError::new(message, "run it without `--detach`")
    };
    let mut child = spawn(&output).map_err(error)?;
    while last_run()? == before {
        match child.try_wait().map_err(error)? {
            None => sleep(POLL),
            Some(status) if status.success() || last_run()? != before => break,
            Some(_) => {
                let log = fs::read_to_string(&output).unwrap_or_default();
                return Err(CliError::new("the background run did not start", log));
            }
        }
    }
    let fleet = context.fleet();
    let message = format!(
        "Running in the background. See `{fleet} status --watch`, `{fleet} logs --follow`, `{fleet} wait` and `{fleet} cancel`."
    );
    let event = CommandEvent::Detached { pid: child.id() }.now();
    context.output(&event, || Page::of(Tone::Plain, message));
    Ok(Exit::Done)
}

fn spawn(output: &Path) -> io::Result<Child> {
    output.parent().map_or(Ok(()), fs::create_dir_all)?;
    let output = File::create(output)?;
    Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(DETACHED_BY, std::process::id().to_string())
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()
}
