//! A git that stays to answer requests, which saves a spawn for each.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, ChildStdout, Output};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::command::{Git, GitOutput};
use super::{GitError, Result};

pub(super) struct Server {
    child: Child,
    pub answers: BufReader<ChildStdout>,
    /// Read on a thread: git would stop once warnings had filled the pipe.
    stderr: Option<JoinHandle<Vec<u8>>>,
    /// `hash-object` takes many objects only by path.
    request_file: Option<NamedTempFile>,
}

impl Server {
    fn start(git: Git) -> Result<Self> {
        let mut child = git.serve()?;
        let answers = BufReader::new(child.stdout.take().expect("git's output is piped"));
        let stderr = child.stderr.take().map(|mut stderr| {
            thread::spawn(move || {
                let mut said = Vec::new();
                let _ = stderr.read_to_end(&mut said);
                said
            })
        });
        Ok(Self {
            child,
            answers,
            stderr,
            request_file: None,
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

    /// Writes `content` to a file, and sends that file's path.
    pub fn ask_by_path(&mut self, content: &[u8]) -> io::Result<String> {
        let file = match &mut self.request_file {
            Some(file) => file,
            empty => empty.insert(NamedTempFile::with_prefix("fleet-")?),
        };
        file.as_file().write_all_at(content, 0)?;
        file.as_file().set_len(content.len() as u64)?;
        let path = file.path().as_os_str().as_encoded_bytes().to_vec();
        self.ask(&path)
    }

    fn stop(&mut self) -> io::Result<Output> {
        drop(self.child.stdin.take());
        io::copy(&mut self.answers, &mut io::sink())?;
        let stderr = self.stderr.take().and_then(|it| it.join().ok());
        Ok(Output {
            status: self.child.wait()?,
            stdout: Vec::new(),
            stderr: stderr.unwrap_or_default(),
        })
    }

    /// Runs `talk` with the server in `slot`. One that fails is dropped, so the next call starts anew.
    pub fn with<T>(
        slot: &Mutex<Option<Self>>,
        name: &'static str,
        start: impl FnOnce() -> Git,
        talk: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> Result<T> {
        let mut slot = slot.lock();
        let mut server = slot.take().map_or_else(|| Self::start(start()), Ok)?;
        let answer = talk(&mut server).map_err(|error| match server.stop() {
            Ok(output) if !output.status.success() => GitOutput { name, output }.error(),
            _ => GitError::Failed {
                command: name.into(),
                stderr: error.to_string(),
            },
        })?;
        *slot = Some(server);
        Ok(answer)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
