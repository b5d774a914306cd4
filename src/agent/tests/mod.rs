//! Runs shell scripts in place of agents, through `Driver::run`.

mod acp;
mod replay;
mod resolve;
mod stream;
mod text;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::time::Instant;

use super::{AgentEvent, AgentLaunch, AgentReply, Driver};
use crate::model::{AgentSession, Usage};
use crate::process::testing::{TestBed, far_off};
use crate::process::{Control, Env};
use crate::workflow::{Agent, Cli, Program, Protocol};

/// A script that plays an agent. The fields are the next call's settings.
struct Stub {
    bench: TestBed,
    agent: Agent,
    env: Env,
    follow_up: Option<&'static str>,
    resume: Option<AgentSession>,
    deadline: Instant,
    stall: Option<Duration>,
}

struct Called {
    reply: AgentReply,
    session: Option<AgentSession>,
    spent: Usage,
    doing: Vec<String>,
    steered: Vec<String>,
}

fn write_program(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Written by a child: a file that this process has open cannot be run by another's fork.
    let mut writer = std::process::Command::new("/bin/sh");
    writer.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#]);
    assert!(writer.arg(path).arg(script).status().unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

impl Stub {
    fn command(protocol: Protocol, script: &str) -> Self {
        let argv = ["/bin/sh", "-c", script, "stub"].map(str::to_owned).into();
        Self::new(Program::Command { argv, protocol })
    }

    fn cli(cli: Cli, script: &str) -> Self {
        let mut stub = Self::new(Program::Cli(Some(cli)));
        let bin = stub.bench.outside.path().join("bin");
        write_program(
            &bin.join(cli.as_str()),
            &format!("PATH=/usr/bin:/bin\n{script}"),
        );
        let env = &mut stub.agent.env;
        env.insert("PATH".into(), Some(bin.display().to_string()));
        env.insert("CODEX_API_KEY".into(), None);
        env.insert("HOME".into(), None);
        stub
    }

    fn new(program: Program) -> Self {
        Self {
            bench: TestBed::new(),
            agent: Agent {
                program,
                ..Agent::new("stub")
            },
            env: Env::new(),
            follow_up: None,
            resume: None,
            deadline: far_off(),
            stall: None,
        }
    }

    async fn call(&self) -> Called {
        self.call_with(Vec::new()).await
    }

    /// Sends each control once the script has written a line to the file that goes with it.
    async fn call_with(&self, controls: Vec<(&str, Control)>) -> Called {
        let bench = &self.bench;
        let driver = Driver::resolve(&self.agent, None, &bench.dir).unwrap();
        let launch = AgentLaunch {
            supervisor: &bench.supervisor,
            brief: "The brief.",
            follow_up: self.follow_up,
            resume: self.resume.as_ref(),
            model: None,
            readonly: false,
            allowed: &["make test".into()],
            root: &bench.dir,
            dir: &bench.dir,
            scratch: &bench.outside.path().join("scratch"),
            env: &self.env,
            log: &bench.log,
            deadline: self.deadline,
            stall: self.stall,
        };
        let (mut session, mut spent) = (None, Usage::default());
        let (mut doing, mut steered) = (Vec::new(), Vec::new());
        let mut on_update = |update| match update {
            AgentEvent::Session(latest) => session = Some(latest),
            AgentEvent::Spent(usage) => spent += usage,
            AgentEvent::Doing(text) => doing.push(text),
            AgentEvent::Steered(message) => steered.push(message),
        };
        let (sender, mut receiver) = unbounded_channel();
        let (reply, ()) = tokio::join!(driver.run(launch, &mut receiver, &mut on_update), async {
            for (file, control) in controls {
                bench.written(file).await;
                sender.send(control).unwrap();
            }
        });
        Called {
            reply: reply.unwrap(),
            session,
            spent,
            doing,
            steered,
        }
    }

    fn raw_log(&self) -> String {
        let raw = fs::read(self.bench.log_path().with_added_extension("jsonl")).unwrap();
        String::from_utf8_lossy(&raw).into_owned()
    }
}
