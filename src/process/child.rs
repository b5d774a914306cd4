//! One running child: feeding it, reading it and ending its group.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{Instant, timeout_at};

use super::Supervisor;
use super::supervisor::stop_groups;

const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe holds. What comes after that, from a child that has gone, is a daemon's.
const PIPE_BYTES: usize = 1 << 20;
/// How long to wait for a group that KILL does not end, such as one that belongs to root.
pub(super) const KILL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, Eq)]
pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// Comes last, once all output is read and the whole group is gone.
    Exited(ExitStatus),
}

/// Dropping it before it has exited kills its group at once.
pub struct Child {
    process: tokio::process::Child,
    group: Pid,
    supervisor: Supervisor,
    stdin: Input,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    status: Option<ExitStatus>,
    state: Group,
}

enum Group {
    Running,
    Stopping(Box<tokio::process::Child>, Instant),
    Gone,
}

impl Child {
    /// Registers a process that waits at its start barrier, and lets it through.
    pub(super) fn adopt(
        mut process: tokio::process::Child,
        supervisor: Supervisor,
    ) -> io::Result<Self> {
        let group = (process.id())
            .and_then(|id| Pid::from_raw(id.cast_signed()))
            .expect("a child that was not waited for has an id");
        supervisor.register(group)?;
        let stdin = process.stdin.take();
        if let Some(barrier) = &stdin {
            // An empty pipe takes a byte. It fails only if the child has already exited.
            let _ = rustix::io::write(barrier, b"\n");
        }
        Ok(Self {
            stdin: Input {
                pipe: stdin,
                ..Input::default()
            },
            stdout: Pipe::new(process.stdout.take()),
            stderr: Pipe::new(process.stderr.take()),
            process,
            group,
            supervisor,
            status: None,
            state: Group::Running,
        })
    }

    /// A Node program that exits drops what its pipe has no room for, and its answer comes last.
    /// Only Linux can make more room.
    pub(super) fn widen_stdout(&self) {
        #[cfg(target_os = "linux")]
        if let Some(pipe) = &self.stdout.reader {
            // Past the user's allowance, the pipe stays as it is.
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
        }
    }

    /// Queues bytes for its stdin. They are written while `next` waits, so neither side blocks.
    pub fn send(&mut self, bytes: &[u8]) {
        if self.stdin.pipe.is_some() {
            self.stdin.queued.extend(bytes);
        }
    }

    /// Closes its stdin after what is queued.
    pub fn close_stdin(&mut self) {
        self.stdin.closing = true;
        self.stdin.close_if_due();
    }

    /// Starts to end it and its descendants: TERM, and half a second later KILL.
    pub fn stop(&mut self) {
        if !matches!(self.state, Group::Running) {
            return;
        }
        match stop_groups(&[self.group]) {
            Ok(stopper) => {
                self.state = Group::Stopping(Box::new(stopper), Instant::now() + KILL_TIMEOUT);
            }
            // The stop script could not be started, so the group is killed at once.
            Err(_) => self.kill(),
        }
    }

    /// Waits for more output, or the end. Cancel safe.
    pub async fn next(&mut self) -> io::Result<Output<'_>> {
        loop {
            if let (Some(status), Group::Gone) = (self.status, &self.state) {
                // Waiting for the pipes to close would hang on a daemon that has inherited them.
                return Ok(if self.stdout.drain() {
                    Output::Stdout(&self.stdout.chunk)
                } else if self.stderr.drain() {
                    Output::Stderr(&self.stderr.chunk)
                } else {
                    Output::Exited(status)
                });
            }
            tokio::select! {
                read = self.stdout.read(), if self.stdout.is_open() => if read? {
                    return Ok(Output::Stdout(&self.stdout.chunk));
                },
                read = self.stderr.read(), if self.stderr.is_open() => if read? {
                    return Ok(Output::Stderr(&self.stderr.chunk));
                },
                () = self.stdin.write(), if !self.stdin.queued.is_empty() => {}
                status = self.process.wait(), if self.status.is_none() => {
                    self.status = Some(status?);
                    tracing::debug!("process {} ended: {:?}", self.group, self.status.and_then(|it| it.code()));
                    self.stop_leftovers();
                }
                stopped = self.state.stopped() => if stopped {
                    self.release();
                } else {
                    self.kill();
                },
            }
        }
    }

    fn stop_leftovers(&mut self) {
        let is_running = matches!(self.state, Group::Running);
        if is_running && test_kill_process_group(self.group) == Err(Errno::SRCH) {
            self.release();
        } else {
            self.stop();
        }
    }

    fn kill(&mut self) {
        // It fails when the group is already gone.
        let _ = kill_process_group(self.group, Signal::KILL);
        self.release();
    }

    fn release(&mut self) {
        self.supervisor.release(self.group);
        self.state = Group::Gone;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !matches!(self.state, Group::Gone) {
            self.kill();
        }
    }
}

impl Group {
    /// Waits for a stop to end, and says whether it did its job.
    async fn stopped(&mut self) -> bool {
        let Self::Stopping(stopper, limit) = self else {
            return std::future::pending().await;
        };
        matches!(timeout_at(*limit, stopper.wait()).await, Ok(Ok(status)) if status.success())
    }
}

#[derive(Default)]
struct Input {
    pipe: Option<ChildStdin>,
    queued: VecDeque<u8>,
    closing: bool,
}

impl Input {
    async fn write(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        match pipe.write(self.queued.as_slices().0).await {
            Ok(written) => drop(self.queued.drain(..written)),
            // A child is free not to read its input.
            Err(_) => {
                self.queued.clear();
                self.closing = true;
            }
        }
        self.close_if_due();
    }

    fn close_if_due(&mut self) {
        if self.closing && self.queued.is_empty() {
            self.pipe = None;
            self.queued.shrink_to_fit();
        }
    }
}

struct Pipe<R> {
    reader: Option<R>,
    chunk: Vec<u8>,
    drained: usize,
}

impl<R: AsyncRead + AsFd + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self {
            reader,
            chunk: Vec::with_capacity(CHUNK_BYTES),
            drained: 0,
        }
    }

    fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    /// Waits for the next chunk, and says whether there was one.
    async fn read(&mut self) -> io::Result<bool> {
        self.chunk.clear();
        if let Some(reader) = &mut self.reader
            && reader.read_buf(&mut self.chunk).await? == 0
        {
            self.reader = None;
        }
        Ok(self.is_open())
    }

    /// Takes a chunk that is already in the pipe, and says whether there was one.
    fn drain(&mut self) -> bool {
        self.chunk.clear();
        if let Some(reader) = &self.reader {
            // Tokio has made the pipe non-blocking.
            match rustix::io::read(reader, rustix::buffer::spare_capacity(&mut self.chunk)) {
                Ok(count @ 1..) if self.drained < PIPE_BYTES => self.drained += count,
                _ => self.reader = None,
            }
        }
        self.is_open()
    }
}
