//! One real CLI with a home, a repository and a scripted model of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fleet::agent::{Driver, Launch, Reply, Update};
use fleet::model::{Masker, Session, Usage};
use fleet::process::{Control, Log, Supervisor};
use fleet::workflow::{Agent, Cli, Program, Protocol};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep};

use crate::model::{Model, model_of, write};
use crate::record::Recorder;

pub const BRIEF: &str = "Greet the aardvark.";

/// A CLI, and the way in which it is driven.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Native(Cli),
    CodexExec,
    Acp(Cli),
}

impl Subject {
    pub fn named(name: &str) -> Self {
        match name.split_once('_') {
            None => Self::Native(name.parse().unwrap()),
            Some((_, "exec")) => Self::CodexExec,
            Some((cli, _)) => Self::Acp(cli.parse().unwrap()),
        }
    }

    pub fn cli(self) -> Cli {
        match self {
            Self::Native(cli) | Self::Acp(cli) => cli,
            Self::CodexExec => Cli::Codex,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Native(cli) => cli.to_string(),
            Self::CodexExec => "codex-exec".into(),
            Self::Acp(cli) => format!("{cli}-acp"),
        }
    }

    fn agent(self) -> Agent {
        let mut agent = Agent::new("tester");
        agent.model = Some(model_of(self.cli()).into());
        agent.program = Program::Cli(Some(self.cli()));
        match self {
            Self::Native(_) => {}
            Self::CodexExec => agent.args.push("--color=never".into()),
            Self::Acp(cli) => {
                let argv = vec![cli.to_string(), "--acp".into()];
                agent.program = Program::Command {
                    argv,
                    protocol: Protocol::Acp,
                };
                agent
                    .args
                    .extend((cli == Cli::Gemini).then(|| "--skip-trust".into()));
            }
        }
        agent
    }
}

/// The fields are the next call's settings, and then what the calls so far have told.
pub struct World {
    pub agent: Agent,
    pub brief: String,
    pub verify: Vec<String>,
    pub dir: PathBuf,
    pub stall: Option<Duration>,
    pub session: Option<Session>,
    pub spent: Usage,
    pub steered: Vec<String>,
    pub model: Model,
    pub home: PathBuf,
    pub root: PathBuf,
    subject: Subject,
    recorder: Option<Recorder>,
    folder: TempDir,
}

impl World {
    /// `script` gets the path of the worktree.
    pub fn new(subject: Subject, script: impl FnOnce(&Path) -> Vec<Value>) -> Self {
        let folder = TempDir::new().unwrap();
        let (home, root) = (folder.path().join("home"), folder.path().join("tree"));
        write(
            &root.join("test.sh"),
            "echo passed; touch \"${1-tested}\"\n",
        );
        assert!(
            Command::new("git")
                .args(["init", "-q"])
                .arg(&root)
                .status()
                .unwrap()
                .success()
        );
        let model = Model::start(folder.path(), &script(&root));
        let mut agent = subject.agent();
        let variables = model.connect(&home).into_iter();
        agent
            .env
            .extend(variables.map(|(name, value)| (name.into(), Some(value))));
        Self {
            agent,
            brief: BRIEF.into(),
            verify: vec!["sh test.sh".into()],
            dir: root.clone(),
            stall: None,
            session: None,
            spent: Usage::default(),
            steered: Vec::new(),
            model,
            home,
            root,
            subject,
            recorder: None,
            folder,
        }
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.agent.env.insert(name.into(), Some(value.into()));
    }

    /// Records the next call under `name`, if recordings were asked for.
    pub fn record(&mut self, name: &str) {
        let name = format!("{}/{name}", self.subject.name());
        self.recorder = Recorder::if_asked(self.folder.path(), self.subject.cli().as_str(), name);
        if let Some(recorder) = &self.recorder {
            let path = format!(
                "{}:{}",
                recorder.bin.display(),
                std::env::var("PATH").unwrap()
            );
            self.set_env("PATH", &path);
        }
    }

    pub fn has(&self, file: &str) -> bool {
        self.root.join(file).exists()
    }

    /// What git would see as new, one path a line.
    pub fn untracked(&self) -> String {
        let mut git = Command::new("git");
        git.args(["ls-files", "--others", "--exclude-standard"])
            .current_dir(&self.root);
        String::from_utf8(git.output().unwrap().stdout).unwrap()
    }

    pub fn last_request(&self) -> String {
        self.model.requests().pop().expect("the model was asked")
    }

    pub fn call(&mut self, follow_up: Option<&str>) -> Reply {
        self.call_with(follow_up, Vec::new())
    }

    /// Sends each control once the model has had that many requests.
    pub fn call_with(&mut self, follow_up: Option<&str>, controls: Vec<(usize, Control)>) -> Reply {
        let outside = self.folder.path();
        let (log, scratch) = (
            Log::new(outside.join("log"), Masker::default()),
            outside.join("scratch"),
        );
        let driver = Driver::resolve(&self.agent, None, &self.root).unwrap();
        let resume = self.session.clone();
        let launch = Launch {
            supervisor: &Supervisor::start(&outside.join("lock")).unwrap(),
            brief: &self.brief,
            follow_up,
            resume: resume.as_ref(),
            model: None,
            readonly: false,
            allowed: &self.verify,
            root: &self.root,
            dir: &self.dir,
            scratch: &scratch,
            env: &fleet::process::Env::new(),
            log: &log,
            deadline: Instant::now() + Duration::from_secs(90),
            stall: self.stall,
        };
        let mut on_update = |update| match update {
            Update::Session(session) => self.session = Some(session),
            Update::Spent(usage) => self.spent += usage,
            Update::Steered(message) => self.steered.push(message),
            Update::Doing(_) => {}
        };
        let (sender, mut receiver) = unbounded_channel();
        let send_controls = async {
            for (requests, control) in controls {
                while self.model.requests().len() < requests {
                    sleep(Duration::from_millis(10)).await;
                }
                sender.send(control).unwrap();
            }
            std::future::pending().await
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let reply = runtime.block_on(async {
            tokio::select! {
                reply = driver.run(launch, &mut receiver, &mut on_update) => reply.unwrap(),
                never = send_controls => never,
            }
        });
        // The test runner shows this only for a test that fails.
        println!(
            "{}\n{reply:?}",
            fs::read_to_string(log.path()).unwrap_or_default()
        );
        if let Some(recorder) = self.recorder.take() {
            recorder.save(outside, &scratch.join("usage.json"));
            self.agent.env.remove("PATH");
        }
        reply
    }
}
