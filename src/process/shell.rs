//! Runs a workflow's command.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::time::Instant;

use super::{Alarm, Child, Control, Controls, Env, Log, Output, Supervisor, Tail, Watch};

/// A longer script goes in a file: Linux takes at most 128 KiB in one argument.
const ARGUMENT_BYTES: usize = 100_000;

/// A script for `sh -e`.
#[derive(Clone, Copy)]
pub struct Shell<'a> {
    pub script: &'a str,
    pub dir: &'a Path,
    pub env: &'a Env,
    pub log: &'a Log,
    pub deadline: Instant,
    /// How long it may print nothing.
    pub stall: Option<Duration>,
}

#[derive(Debug)]
pub struct ShellOutput {
    pub end: ShellEnd,
    /// Not masked. Past [`Tail::ANSWER_BYTES`], only its end, after a line that says so.
    pub stdout: String,
    /// The end of stdout and then of stderr, masked, for an error message.
    pub tail: String,
    /// The controls that came meanwhile, and that only an agent can act on.
    pub for_agent: Vec<Control>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShellEnd {
    Exited(ExitStatus),
    TimedOut,
    Stalled,
    Stopped,
}

impl Supervisor {
    /// Runs a script with no input. When this returns, nothing of its group is alive.
    pub async fn shell(
        &self,
        shell: Shell<'_>,
        controls: &mut Controls,
    ) -> io::Result<ShellOutput> {
        let (mut child, _script_file) = self.spawn_shell(&shell)?;
        child.close_stdin();
        let mut watch = Watch::new(controls, shell.deadline, shell.stall);
        let (mut stdout_log, mut stderr_log) = (shell.log.stream(), shell.log.stream());
        let mut stdout = Tail::default();
        let (mut early_end, mut for_agent) = (None, Vec::new());
        let status = loop {
            tokio::select! {
                output = child.next() => {
                    watch.heard();
                    match output? {
                        Output::Stdout(bytes) => {
                            stdout.push(bytes);
                            stdout_log.write(bytes)?;
                        }
                        Output::Stderr(bytes) => stderr_log.write(bytes)?,
                        Output::Exited(status) => break status,
                    }
                }
                alarm = watch.alarm(), if early_end.is_none() => {
                    early_end = Some(match alarm {
                        Alarm::Control(Control::Stop) => ShellEnd::Stopped,
                        Alarm::Control(control) => {
                            for_agent.push(control);
                            continue;
                        }
                        Alarm::TimedOut => ShellEnd::TimedOut,
                        Alarm::Stalled => ShellEnd::Stalled,
                    });
                    child.stop();
                }
            }
        };
        let mut tail = stdout_log.finish()?;
        let errors = stderr_log.finish()?;
        if !(tail.is_empty() || tail.ends_with('\n') || errors.is_empty()) {
            tail.push('\n');
        }
        Ok(ShellOutput {
            end: early_end.unwrap_or(ShellEnd::Exited(status)),
            stdout: stdout.into_text(),
            tail: tail + &errors,
            for_agent,
        })
    }

    fn spawn_shell(&self, shell: &Shell<'_>) -> io::Result<(Child, Option<NamedTempFile>)> {
        // All on the script's first line, so that the shell's line numbers stay true.
        let spawn = |script: &str| {
            self.spawn_script(&format!("exec </dev/null; {script}"), shell.dir, shell.env)
        };
        if shell.script.len() <= ARGUMENT_BYTES {
            return Ok((spawn(shell.script)?, None));
        }
        let mut file = NamedTempFile::with_prefix("fleet-script-")?;
        file.write_all(shell.script.as_bytes())?;
        let path = file.path().to_string_lossy();
        let quoted = shlex::try_quote(&path).map_err(io::Error::other)?;
        Ok((spawn(&format!(". {quoted}"))?, Some(file)))
    }
}
