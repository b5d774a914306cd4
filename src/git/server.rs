//! A git that stays to answer requests, which saves a spawn for each.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Output};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::command::{Git, failure};
use super::{GitError, Result};

pub(super) struct Server {
    child: Child,
    pub answers: BufReader<ChildStdout>,
    /// Read as it comes: git would stop once warnings had filled the pipe.
    complaints: Option<JoinHandle<Vec<u8>>>,
    /// `hash-object` takes many objects only by path.
    pub mailbox: Option<NamedTempFile>,
}

impl Server {
    fn start(git: Git) -> Result<Self> {
        let mut child = git.serve()?;
        let answers = BufReader::new(child.stdout.take().expect("git's output is piped"));
        let complaints = child.stderr.take().map(|mut stderr| {
            thread::spawn(move || {
                let mut said = Vec::new();
                let _ = stderr.read_to_end(&mut said);
                said
            })
        });
        Ok(Self {
            child,
            answers,
            complaints,
            mailbox: None,
        })
    }

    /// Sends a line, and gives the first line of the answer.
    pub fn ask(&mut self, request: &[u8]) -> io::Result<String> {
        let stdin = self.child.stdin.as_mut();
        stdin
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(&[request, b"\n"].concat())?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        line.pop().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(line)
    }

    fn stop(&mut self) -> io::Result<Output> {
        drop(self.child.stdin.take());
        io::copy(&mut self.answers, &mut io::sink())?;
        let complaints = self.complaints.take().and_then(|it| it.join().ok());
        Ok(Output {
            status: self.child.wait()?,
            stdout: Vec::new(),
            stderr: complaints.unwrap_or_default(),
        })
    }

    /// Runs `talk` with the server in `slot`. One that fails is dropped, so the next call starts anew.
    pub fn with<T>(
        slot: &Mutex<Option<Self>>,
        name: &'static str,
        start: impl FnOnce() -> Result<Git>,
        talk: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> Result<T> {
        let mut slot = slot.lock();
        let mut server = slot.take().map_or_else(|| Self::start(start()?), Ok)?;
        match talk(&mut server) {
            Ok(answer) => {
                *slot = Some(server);
                Ok(answer)
            }
            Err(error) => Err(match server.stop() {
                Ok(output) if !output.status.success() => failure(name, &output),
                _ => GitError::Failed {
                    command: name.into(),
                    stderr: error.to_string(),
                },
            }),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
