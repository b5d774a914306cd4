//! Commands under test, finished or not.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::wait_until;

pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "it did not say `{text}`\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "it said `{text}`\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// The events of `apply --json` that have this name.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<Value> {
        let events = self
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == name).collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "exit: {:?}\n--- stdout\n{}--- stderr\n{}",
            self.code, self.stdout, self.stderr
        )
    }
}

/// It is killed if a test ends without waiting for it.
pub struct Running {
    child: Child,
    streams: [File; 2],
}

impl Running {
    pub fn of(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command
            .stdout(streams[0].try_clone().unwrap())
            .stderr(streams[1].try_clone().unwrap());
        Self {
            child: command.spawn().unwrap(),
            streams,
        }
    }

    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends a signal, and waits for the end.
    pub fn stop(self, signal: Signal) -> Ran {
        self.send(signal);
        self.wait()
    }

    pub fn wait(mut self) -> Ran {
        wait_until("fleet to end", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.streams.each_mut().map(|stream| {
            let mut bytes = Vec::new();
            stream
                .rewind()
                .and_then(|()| stream.read_to_end(&mut bytes))
                .unwrap();
            String::from_utf8_lossy(&bytes).into()
        });
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
