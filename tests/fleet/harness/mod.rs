//! A repository to run fleet in, with a home of its own and no agent but the stub.

mod run;
mod terminal;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use run::{Ran, Running};
pub use terminal::Terminal;

/// Stands in for a workflow's `agents` where it has none. See the `stub` script beside this file.
const STUB_AGENTS: &str = "agents:
  general-purpose: { command: [stub] }
  judge: { command: [stub, judge], readonly: true }
";

/// All that tests may run. No agent of the machine's can be found among them.
static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let names = "git sh awk basename cat chmod cmp cp cut date dirname env false find grep head kill ln ls mkdir \
        mv printf ps rm rmdir sed seq sleep sort tail tee test touch tr true uname wc xargs yes";
    let found: Vec<PathBuf> = names
        .split(' ')
        .filter_map(|name| which::which(name).ok())
        .collect();
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!(
        "tools-{}",
        fleet::model::Digest::of(format!("{found:?}"))
    ));
    fs::create_dir_all(&dir).unwrap();
    for tool in found {
        // Another test process may have made it already.
        let _ = symlink(&tool, dir.join(tool.file_name().unwrap()));
    }
    dir
});

pub struct Project {
    /// The checkout.
    pub root: PathBuf,
    /// Holds the checkout, and beside it `home`, `bin` and `probe`.
    pub sandbox: PathBuf,
    env: BTreeMap<String, String>,
    _dir: std::sync::Arc<TempDir>,
}

impl Project {
    /// A repository on `main` whose one commit has `workflow` and a README.
    pub fn new(workflow: &str) -> Self {
        let project = Self::empty();
        project.git("init -q -b main");
        project
            .write("README.md", "A project.\n")
            .workflow(workflow)
            .commit("Start");
        project
    }

    /// A folder that is not yet a repository.
    pub fn empty() -> Self {
        let dir = TempDir::with_prefix("fleet-test-").unwrap();
        let sandbox = dir.path().canonicalize().unwrap();
        for folder in ["repo", "home", "bin", "probe"] {
            fs::create_dir(sandbox.join(folder)).unwrap();
        }
        fs::write(
            sandbox.join("home/.gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n",
        )
        .unwrap();
        let project = Self {
            root: sandbox.join("repo"),
            sandbox,
            env: BTreeMap::new(),
            _dir: dir.into(),
        };
        project.program("stub", include_str!("stub"));
        project
    }

    /// The same sandbox, seen from another checkout or a subfolder.
    pub fn at(&self, root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            sandbox: self.sandbox.clone(),
            env: self.env.clone(),
            _dir: self._dir.clone(),
        }
    }

    /// Sets a variable for every command from here on.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Puts a script on the PATH.
    pub fn program(&self, name: &str, script: &str) -> &Self {
        // Written by another process, so that no child forked meanwhile holds it open for writing.
        let path = self.sandbox.join("bin").join(name);
        let draft = path.with_extension("draft");
        fs::write(&draft, script).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(
            Command::new("cp")
                .arg(&draft)
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        self
    }

    /// Runs `script` before each git call whose arguments match the shell pattern `call`. In it,
    /// `$git` is the real one.
    pub fn before_git(&self, call: &str, script: &str) -> &Self {
        let git = TOOLS.join("git");
        let git = git.display();
        let body =
            format!("git='{git}'\ncase $* in {call}) {script} ;; esac\nexec \"$git\" \"$@\"");
        self.program("git", &format!("#!/bin/sh\n{body}\n"))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Writes `fleet.yaml`, without committing it.
    pub fn workflow(&self, text: &str) -> &Self {
        let text = unindented(text);
        let agents = if text.lines().any(|line| line.starts_with("agents:")) {
            ""
        } else {
            STUB_AGENTS
        };
        self.write("fleet.yaml", format!("{text}\n{agents}"))
    }

    /// Replaces text in `fleet.yaml`, without committing it.
    pub fn edit(&self, from: &str, to: &str) -> &Self {
        let text = self.read("fleet.yaml");
        assert!(text.contains(from), "the workflow has no `{from}`");
        self.write("fleet.yaml", text.replace(from, to))
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m '{message}'"));
        self
    }

    /// A command in the checkout, with a clean environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .stdin(Stdio::null());
        command.env(
            "PATH",
            std::env::join_paths([&self.sandbox.join("bin"), &*TOOLS]).unwrap(),
        );
        command
            .env("HOME", self.sandbox.join("home"))
            .env("PROBE", self.sandbox.join("probe"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").envs(&self.env);
        command
    }

    /// Runs a script that must succeed, and gives its output, trimmed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", script]))
            .exits(0)
            .stdout
            .trim()
            .into()
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        Ran::of(self.command(TOOLS.join("git")).args(words(arguments)))
            .exits(0)
            .stdout
            .trim()
            .into()
    }

    pub fn fleet_command(&self, arguments: &str) -> Command {
        let other = std::env::var_os("FLEET_TEST_BINARY");
        let mut command = self.command(other.unwrap_or(env!("CARGO_BIN_EXE_fleet").into()));
        command.args(words(arguments));
        command
    }

    pub fn fleet(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.fleet_command(arguments))
    }

    pub fn apply(&self) -> Ran {
        self.fleet("apply --yes")
    }

    /// Starts fleet, and does not wait for it.
    pub fn start(&self, arguments: &str) -> Running {
        Running::of(&mut self.fleet_command(arguments))
    }

    /// What the plan says of each task, as in `a=run b=keep`.
    #[track_caller]
    pub fn actions(&self) -> String {
        pairs(&self.fleet("plan --json").exits(0).json(), "action")
    }

    /// Each task's state, as in `a=done b=failed`.
    #[track_caller]
    pub fn states(&self) -> String {
        pairs(&self.fleet("status --json").exits(0).json(), "state")
    }

    /// One task's entry in `status --json`.
    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        let status = self.fleet("status --json").exits(0).json();
        let found = status["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|task| task["id"] == id);
        found
            .unwrap_or_else(|| panic!("no `{id}` in {status}"))
            .clone()
    }

    /// A file as the result branch has it, trimmed.
    #[track_caller]
    pub fn landed(&self, path: &str) -> String {
        self.git(&format!("show 'fleet/work:{path}'"))
    }

    /// The tasks of the result branch's commits, oldest first.
    pub fn landed_tasks(&self) -> Vec<String> {
        let log =
            self.git("log --reverse --format=%(trailers:key=Fleet-Task,valueonly) fleet/work");
        log.lines()
            .filter(|line| !line.is_empty())
            .map(String::from)
            .collect()
    }

    /// Whether any ref of fleet's holds a file with this text.
    pub fn is_saved(&self, text: &str) -> bool {
        let refs = self.git("for-each-ref --format=%(refname) refs/fleet/");
        !refs.is_empty()
            && Ran::of(
                self.command("git")
                    .args(["grep", "-qF", text])
                    .args(refs.lines()),
            )
            .code
                == Some(0)
    }

    /// The stub's launches since the last call, sorted, as in `a b b`.
    pub fn launches(&self) -> String {
        let path = self.sandbox.join("probe/launches");
        let text = fs::read_to_string(&path).unwrap_or_default();
        fs::write(path, "").unwrap();
        let mut launches: Vec<&str> = text.lines().collect();
        launches.sort_unstable();
        launches.join(" ")
    }

    /// The brief of the stub's last launch for `task`.
    pub fn brief(&self, task: &str) -> String {
        self.probe(&format!("brief.{}", task.replace('/', "_")))
    }

    /// A file that a task wrote to `$PROBE`.
    pub fn probe(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.join("probe").join(name)).unwrap_or_default()
    }

    /// Releases a stub that is in `wait_for NAME`.
    pub fn signal(&self, name: &str) {
        fs::write(self.sandbox.join("probe").join(name), "").unwrap();
    }

    /// Waits until a stub has run `signal NAME`.
    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.sandbox.join("probe").join(name).exists());
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn words(arguments: &str) -> Vec<String> {
    shlex::split(arguments).expect("quotes are balanced")
}

fn pairs(listing: &Value, field: &str) -> String {
    let pair = |task: &Value| {
        format!(
            "{}={}",
            task["id"].as_str().unwrap(),
            task[field].as_str().unwrap()
        )
    };
    listing["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(pair)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Lets a workflow be indented with the test that it is in.
fn unindented(text: &str) -> String {
    let lines = || text.lines().skip_while(|line| line.trim().is_empty());
    let indent = lines()
        .next()
        .map_or(0, |line| line.len() - line.trim_start().len());
    lines()
        .map(|line| format!("{}\n", line.get(indent..).unwrap_or_default()))
        .collect()
}
