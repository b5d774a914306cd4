//! Every git call is built here.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process};

use super::{GitError, GitLock, Result};
use crate::process::{GIT_REPOSITORY_VARS, with_spawn_lock};

/// Settings for every call: no hook or background job may run because of fleet, and messages are
/// stored as the UTF-8 that they are.
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "i18n.commitEncoding=UTF-8",
];

pub struct Git {
    command: Command,
    dir: PathBuf,
    name: &'static str,
    args: Vec<std::ffi::OsString>,
    input: Option<Vec<u8>>,
    lock: Option<File>,
    foreground: bool,
}

impl Git {
    /// `words` is the subcommand and its fixed options, such as `"rev-list --reverse"`.
    pub fn new(dir: &Path, words: &'static str) -> Self {
        let (name, options) = words.split_once(' ').unwrap_or((words, ""));
        let mut command = Command::new("git");
        command.arg("-C").arg(dir).arg("--literal-pathspecs");
        // Git refuses these beside `--literal-pathspecs`.
        let pathspec_vars = ["GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"];
        for variable in GIT_REPOSITORY_VARS.iter().chain(&pathspec_vars) {
            command.env_remove(variable);
        }
        command
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_FLUSH", "1")
            // An error, a full disk and a denied file are recognised only by git's English messages.
            .env("LANGUAGE", "C")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let git = Self {
            command,
            dir: dir.into(),
            name,
            args: options.split_whitespace().map(Into::into).collect(),
            input: None,
            lock: None,
            foreground: false,
        };
        git.settings(SETTINGS)
    }

    pub fn settings(mut self, settings: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for setting in settings {
            self.command.arg("-c").arg(setting);
        }
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes.into());
        self
    }

    /// Adds `-z --stdin`, and gives git the items that way.
    pub fn input_list(self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut bytes = Vec::new();
        for item in items {
            bytes.extend(item.as_ref());
            bytes.push(0);
        }
        self.args(["-z", "--stdin"]).input(bytes)
    }

    /// Lets git inherit the lock, in place of its input or, where it has input, of its output.
    pub fn holding(mut self, lock: &GitLock) -> Result<Self> {
        self.lock = Some(lock.share()?);
        Ok(self)
    }

    /// Leaves git in the terminal's process group, where a signer can ask for a passphrase.
    pub fn foreground(mut self) -> Self {
        self.foreground = true;
        self
    }

    fn spawn(&mut self) -> Result<Child> {
        // In a group of its own, git is spared a Ctrl-C, and fleet can still save work afterwards.
        if !self.foreground {
            // There, an ssh that asked the terminal for a passphrase would be suspended for ever.
            (self.command.process_group(0)).env("SSH_ASKPASS_REQUIRE", "force");
        }
        match self.lock.take() {
            Some(lock) if self.input.is_some() => self.command.stdout(lock),
            Some(lock) => self.command.stdin(lock),
            None => &mut self.command,
        };
        self.command.arg(self.name).args(&self.args);
        let words = || self.args.join(" ".as_ref());
        tracing::debug!(dir = %self.dir.display(), "git {} {}", self.name, words().display());
        with_spawn_lock(|| self.command.spawn()).map_err(GitError::Spawn)
    }

    /// Starts a git that answers requests for as long as its input is open.
    pub(super) fn serve(mut self) -> Result<Child> {
        self.command.stdin(Stdio::piped());
        self.spawn()
    }

    /// Runs git to its end, whatever its exit code.
    pub fn output(mut self) -> Result<GitOutput> {
        let child = self.spawn()?;
        self.finish(child)
    }

    /// Like [`Self::output`], but kills git and gives `None` when it takes longer than `limit`.
    pub fn output_within(mut self, limit: Duration) -> Result<Option<GitOutput>> {
        let child = self.spawn()?;
        let pid = Pid::from_child(&child);
        let (sender, receiver) = mpsc::channel();
        // Not joined: a helper of git's that hangs keeps the pipes open after git is gone.
        thread::spawn(move || sender.send(self.finish(child)));
        let exit = receiver.recv_timeout(limit).ok();
        if exit.is_none() {
            let _ = kill_process(pid, Signal::KILL);
        }
        exit.transpose()
    }

    fn finish(self, mut child: Child) -> Result<GitOutput> {
        let feed = child.stdin.take().zip(self.input);
        let output = thread::scope(|scope| {
            if let Some((mut stdin, input)) = feed {
                // A git that stops reading says why in its exit code.
                scope.spawn(move || stdin.write_all(&input));
            }
            child.wait_with_output()
        });
        Ok(GitOutput {
            name: self.name,
            output: output.map_err(GitError::Spawn)?,
        })
    }

    /// Standard output of a call that must succeed.
    pub fn run(self) -> Result<Vec<u8>> {
        self.output()?.success()
    }

    /// Runs a call that must succeed, and whose output is of no use.
    pub fn execute(self) -> Result<()> {
        self.run().map(drop)
    }

    pub fn line(self) -> Result<String> {
        self.run().map(|stdout| text(&stdout))
    }

    /// For calls that say "no" or "none" by exiting 1 with no error. Warnings and traces may come too.
    pub fn answer(self) -> Result<Option<String>> {
        let exit = self.output()?;
        let is_error = |line: &[u8]| line.starts_with(b"error:") || line.starts_with(b"fatal:");
        if exit.code() == Some(1) && !exit.output.stderr.lines().any(is_error) {
            return Ok(None);
        }
        exit.success().map(|stdout| Some(text(&stdout)))
    }
}

pub struct GitOutput {
    pub(super) name: &'static str,
    pub output: Output,
}

impl GitOutput {
    pub fn code(&self) -> Option<i32> {
        self.output.status.code()
    }

    pub fn success(self) -> Result<Vec<u8>> {
        if !self.output.status.success() {
            return Err(self.error());
        }
        Ok(self.output.stdout)
    }

    pub fn error(&self) -> GitError {
        let mut stderr = text(&self.output.stderr);
        if stderr.is_empty() {
            stderr = self.output.status.to_string();
        }
        let command = self.name.into();
        GitError::Failed { command, stderr }
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    bytes.trim_end().to_str_lossy().into_owned()
}

/// The items of `-z` output.
pub fn items(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_str("\0").filter(|item| !item.is_empty())
}
