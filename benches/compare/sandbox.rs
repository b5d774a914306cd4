//! A place to run programs in, with a clean environment, and the clock.

use std::fmt;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, iter};

use fastrand::Rng;
use tempfile::TempDir;
use wait4::Wait4;

/// All that can be found on the PATH, so that no agent can be.
const TOOLS: [&str; 15] = [
    "git",
    "sh",
    "cat",
    "chmod",
    "flock",
    "head",
    "mkdir",
    "sed",
    "sleep",
    "true",
    "yes",
    "make",
    "ninja",
    "task",
    "parallel-orchestra",
];

pub struct Sandbox {
    dir: TempDir,
    pub repo: PathBuf,
}

/// One run of a program.
#[derive(Clone)]
pub struct Timing {
    pub seconds: f64,
    pub megabytes: u64,
    pub stdout: String,
}

impl Sandbox {
    pub fn new() -> Self {
        // Beside the build, since a temporary folder may be in memory.
        let dir = TempDir::with_prefix_in("bench-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        let at = |name| dir.path().join(name);
        for folder in ["repo", "home", "bin"] {
            fs::create_dir(at(folder)).unwrap();
        }
        for (tool, path) in TOOLS
            .iter()
            .filter_map(|tool| Some((tool, which::which(tool).ok()?)))
        {
            symlink(path, at("bin").join(tool)).unwrap();
        }
        let fleet = env::var_os("FLEET_BINARY").unwrap_or(env!("CARGO_BIN_EXE_fleet").into());
        symlink(fleet, at("bin/fleet")).unwrap();
        let settings = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n";
        fs::write(at("home/.gitconfig"), settings).unwrap();
        Self {
            repo: at("repo"),
            dir,
        }
    }

    /// A repository of `files` seeded source files, 50 to a folder, behind `commits` commits.
    pub fn with_files(files: usize, commits: usize) -> Self {
        let mut random = Rng::with_seed(files as u64);
        let sandbox = Self::new();
        // Not in memory: a child's peak, as the system reports it, is at least this process's.
        let mut stream = BufWriter::new(File::create(sandbox.repo.join("../stream")).unwrap());
        for commit in 0..commits {
            let _ = write!(
                stream,
                "commit refs/heads/main\ncommitter Bench <bench@example.com> {} +0000\ndata 6\nChange\n",
                1_700_000_000 + commit
            );
            for number in if commit == 0 {
                0..files
            } else {
                commit % files..commit % files + 1
            } {
                let lines = iter::repeat_with(|| {
                    format!("export const v{} = {};\n", random.u32(..), random.u32(..))
                });
                let content: String = lines.take(10 + number % 40).collect();
                let _ = write!(
                    stream,
                    "M 100644 inline {}\ndata {}\n{content}\n",
                    source_file(number),
                    content.len()
                );
            }
        }
        stream.flush().unwrap();
        sandbox.sh("git init -q; git fast-import --quiet < ../stream; git reset -q --hard");
        sandbox.settle();
        sandbox
    }

    /// Brings a new checkout to the state that one is in after a moment's rest: git no longer doubts
    /// the files' times, and the disk is not still writing them.
    pub fn settle(&self) {
        self.sh("sleep 1; git status --porcelain");
        rustix::fs::sync();
    }

    pub fn has(&self, program: &str) -> bool {
        let found = self.dir.path().join("bin").join(program).exists();
        if !found {
            println!("  {program} is not installed, so it is left out");
        }
        found
    }

    pub fn write(&self, path: impl AsRef<Path>, content: &str) {
        fs::write(self.repo.join(path), content).unwrap();
    }

    pub fn sh(&self, script: &str) -> String {
        self.time(&["sh", "-ec", script]).stdout.trim().into()
    }

    pub fn fleet(&self, arguments: &str) -> Timing {
        self.time(
            &iter::once("fleet")
                .chain(arguments.split(' '))
                .collect::<Vec<_>>(),
        )
    }

    /// Runs a program that must succeed.
    pub fn time(&self, words: &[&str]) -> Timing {
        let at = |name| self.dir.path().join(name);
        let mut command = Command::new(at("bin").join(words[0]));
        command
            .args(&words[1..])
            .current_dir(&self.repo)
            .env_clear();
        command
            .env("PATH", at("bin"))
            .env("HOME", at("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        // About as many as a login shell has. Task's time grows with their number.
        command.envs((0..40).map(|n| (format!("SETTING_{n}"), format!("/some/value/{n}"))));
        // The sandbox is inside this project's checkout, which nothing in it should find.
        command.env("GIT_CEILING_DIRECTORIES", self.dir.path());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(File::create(at("stderr")).unwrap());
        let (start, mut stdout) = (Instant::now(), String::new());
        let mut child = command.spawn().unwrap();
        child
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut stdout)
            .unwrap();
        let ended = child.wait4().unwrap();
        let seconds = start.elapsed().as_secs_f64();
        assert!(
            ended.status.success(),
            "{words:?} failed\n{stdout}{}",
            self.stderr()
        );
        Timing {
            seconds,
            megabytes: ended.rusage.maxrss / 1_000_000,
            stdout,
        }
    }

    /// Of the last program.
    pub fn stderr(&self) -> String {
        fs::read_to_string(self.dir.path().join("stderr")).unwrap()
    }
}

pub fn source_file(number: usize) -> String {
    format!(
        "src/package{}/module{}/file{number}.ts",
        number / 1000,
        number / 50
    )
}

/// The middle one of several runs.
pub fn median(runs: usize, run: impl FnMut() -> Timing) -> Timing {
    middle(iter::repeat_with(run).take(runs).collect())
}

pub fn middle(mut timings: Vec<Timing>) -> Timing {
    timings.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    timings.swap_remove(timings.len() / 2)
}

pub fn report(what: &str, timing: &Timing, remark: impl fmt::Display) {
    println!(
        "  {what:44} {:>9.3} s {:>5} MB  {remark}",
        timing.seconds, timing.megabytes
    );
}

/// `count` names between commas, each `prefix` and a number.
pub fn numbered(prefix: &str, count: usize) -> String {
    let names: Vec<String> = (0..count).map(|n| format!("{prefix}{n}")).collect();
    names.join(", ")
}

/// `count` lines of text, each made from its number.
pub fn lines(count: usize, line: impl FnMut(usize) -> String) -> String {
    (0..count)
        .map(line)
        .flat_map(|line| [line, "\n".into()])
        .collect()
}
