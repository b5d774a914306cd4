//! Finds the program that an agent stands for.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::Access;
use super::conversation::Conversation;
use super::dialect::{TurnCommand, TurnRequest};
use super::installed::{api_keys_set, find, install_command};
use super::{
    AgentEvent, AgentLaunch, AgentReply, acp, claude, codex, copilot, gemini, opencode, text,
};
use crate::process::{Controls, Env};
use crate::workflow::{Agent, Cli, Program, Protocol};

/// An agent whose program was found.
#[derive(Debug, Clone)]
pub struct Driver {
    agent: Arc<Agent>,
    kind: Kind,
    /// As the workflow names it, with its first arguments.
    argv: Vec<String>,
    program: PathBuf,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Cli(Cli),
    Command(Protocol),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MissingAgent {
    #[error(
        "agent `{agent}` needs `{cli}`, which is not on `PATH`; install it with `{}`, or choose another `cli`",
        install_command(*cli)
    )]
    Cli { agent: String, cli: Cli },
    #[error(
        "agent `{agent}` needs a coding agent, and none is on `PATH`; install one of {} (such as with `{}`), or give the agent a `command`",
        Cli::ALL.map(Cli::as_str).join(", "),
        install_command(Cli::ALL[0])
    )]
    AnyCli { agent: String },
    #[error(
        "agent `{agent}` runs `{program}`, which is not on `PATH`; install it, or write `./{program}` for a file of the repository"
    )]
    Command { agent: String, program: String },
    #[error(
        "agent `{agent}` runs `{program}`, which does not exist; a relative path starts at the repository's root"
    )]
    NoFile { agent: String, program: String },
    #[error(
        "agent `{agent}` runs `{program}`, which is not an executable file; `chmod +x` it, or put its interpreter first in `command`"
    )]
    NotExecutable { agent: String, program: String },
}

impl Driver {
    /// Takes the agent's own `cli`, else `preferred`, else the first that is installed.
    /// `root` is the user's checkout.
    pub fn resolve(
        agent: &Agent,
        preferred: Option<Cli>,
        root: &Path,
    ) -> Result<Self, MissingAgent> {
        let (kind, argv) = choose(agent, preferred);
        let name = &argv[0];
        let program = find(name, search_path(agent), root).ok_or_else(|| {
            let (chosen, program) = (&agent.program, name.clone());
            let agent = agent.name.clone();
            match kind {
                Kind::Cli(_) if *chosen == Program::Cli(None) && preferred.is_none() => {
                    MissingAgent::AnyCli { agent }
                }
                Kind::Cli(cli) => MissingAgent::Cli { agent, cli },
                Kind::Command(_) if !name.contains('/') => MissingAgent::Command { agent, program },
                Kind::Command(_) if root.join(name).exists() => {
                    MissingAgent::NotExecutable { agent, program }
                }
                Kind::Command(_) => MissingAgent::NoFile { agent, program },
            }
        })?;
        Ok(Self {
            agent: Arc::new(agent.clone()),
            kind,
            argv,
            program,
        })
    }

    pub fn label(&self) -> String {
        label_of(&self.argv)
    }

    /// The variables that it will use in place of a stored login.
    pub fn api_keys_set(&self) -> Vec<&'static str> {
        match self.kind {
            Kind::Cli(cli) => api_keys_set(cli, &agent_env(&self.agent, Env::new())),
            Kind::Command(_) => Vec::new(),
        }
    }

    /// Calls the agent and waits for its answer. An error is fleet's own, such as a full disk.
    pub async fn run(
        &self,
        launch: AgentLaunch<'_>,
        controls: &mut Controls,
        progress: &mut dyn FnMut(AgentEvent),
    ) -> io::Result<AgentReply> {
        Conversation::new(self, launch, progress)
            .run(controls)
            .await
    }

    pub(super) fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Who holds its sessions. The label would not tell `npx a` from `npx b`.
    pub(super) fn identity(&self) -> String {
        self.argv.join(" ")
    }

    /// A program of the repository runs from the worktree, where that has it.
    pub(super) fn program_in(&self, worktree: &Path) -> PathBuf {
        let name = &self.argv[0];
        let own_copy = name.contains('/').then(|| find(name, None, worktree));
        own_copy.flatten().unwrap_or_else(|| self.program.clone())
    }

    pub(super) fn start(&self, request: &TurnRequest<'_>) -> Result<TurnCommand, String> {
        start(self.kind, &self.argv, request)
    }
}

/// The name of an agent's program, which need not be installed. Agents with the same label share
/// their rate limits.
pub fn label(agent: &Agent, preferred: Option<Cli>) -> String {
    label_of(&choose(agent, preferred).1)
}

fn label_of(argv: &[String]) -> String {
    argv[0].rsplit('/').next().unwrap_or_default().into()
}

/// Whether a dollar budget can count on seeing this agent. It need not be installed.
pub fn reports_dollars(agent: &Agent, preferred: Option<Cli>) -> bool {
    let (kind, _) = choose(agent, preferred);
    matches!(kind, Kind::Cli(Cli::Claude | Cli::Opencode))
}

/// The command that starts a new conversation, with placeholders for what only a run can know.
/// The agent need not be installed.
pub fn command_line(
    agent: &Agent,
    preferred: Option<Cli>,
    model: Option<&str>,
    allowed: &[String],
) -> Vec<String> {
    let (kind, argv) = choose(agent, preferred);
    let request = TurnRequest {
        prompt: "",
        model: model.or(agent.model.as_deref()),
        profile: agent.profile.as_deref(),
        args: &agent.args,
        access: &Access::new(agent.readonly, &agent.allow, allowed),
        resume: None,
        new_id: "SESSION",
        root: Path::new("WORKTREE"),
        dir: Path::new("WORKTREE"),
        scratch: Path::new("SCRATCH"),
        env: &agent_env(agent, Env::new()),
    };
    let args = start(kind, &argv, &request).map(|start| start.args);
    [&argv[..1], &args.unwrap_or_default()].concat()
}

pub(super) fn agent_env(agent: &Agent, mut env: Env) -> Env {
    for (name, value) in &agent.env {
        match value {
            Some(value) => env.set(name, value),
            None => env.unset(name),
        };
    }
    env
}

fn choose(agent: &Agent, preferred: Option<Cli>) -> (Kind, Vec<String>) {
    match &agent.program {
        Program::Command { argv, protocol } => (Kind::Command(*protocol), argv.clone()),
        Program::Cli(own) => {
            let is_installed =
                |cli: &Cli| find(cli.as_str(), search_path(agent), Path::new(".")).is_some();
            let installed = || Cli::ALL.into_iter().find(is_installed);
            let cli = own.or(preferred).or_else(installed).unwrap_or(Cli::ALL[0]);
            (Kind::Cli(cli), vec![cli.to_string()])
        }
    }
}

fn search_path(agent: &Agent) -> Option<OsString> {
    agent_env(agent, Env::new()).get("PATH")
}

fn start(kind: Kind, argv: &[String], request: &TurnRequest<'_>) -> Result<TurnCommand, String> {
    let mut start = match kind {
        Kind::Cli(Cli::Claude) => claude::start(request),
        Kind::Cli(Cli::Copilot) => copilot::start(request),
        Kind::Cli(Cli::Codex) => codex::start(request),
        Kind::Cli(Cli::Gemini) => gemini::start(request),
        Kind::Cli(Cli::Opencode) => opencode::start(request)?,
        Kind::Command(Protocol::Text) => text::start(request),
        Kind::Command(Protocol::Acp) => acp::start(request),
    };
    start.args.splice(..0, argv[1..].iter().cloned());
    Ok(start)
}
