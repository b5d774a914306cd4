//! One call of an agent, over as many processes as it takes.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::access::{Access, Denial};
use super::dialect::{TurnCommand, TurnRequest};
use super::driver::agent_env;
use super::json::uncounted;
use super::transcript::Transcript;
use super::turn::{Turn, TurnEnd};
use super::{AgentEvent, AgentLaunch, AgentReply, Driver, TurnOutcome};
use crate::model::{AgentSession, Usage};
use crate::process::{Controls, Env, Tail};

const BRIEF_FILE_VAR: &str = "FLEET_BRIEF_FILE";

/// What a coding agent sets for its own commands. A CLI that finds them behaves as a part of that
/// agent, or refuses to start.
const NESTING_VARS: [&str; 10] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CODEX_THREAD_ID",
    "COPILOT_CLI",
    "GEMINI_CLI",
    "GEMINI_CLI_IDE_SERVER_PORT",
    "GEMINI_CLI_IDE_WORKSPACE_PATH",
    "OPENCODE",
];

const MAX_NUDGES: usize = 2;
const MAX_DENIALS: usize = 10;
const NUDGE: &str = "You were silent for too long and were stopped. Your changes so far are still \
    in the working folder. Go on from there, and avoid commands that wait for input or never end.";
const GO_ON: &str = "You were interrupted. Go on with the task from where you were.";

/// Steering as the agent reads it. The opening also keeps a leading `/` from being a command.
pub fn framed(steering: &str) -> String {
    format!("A message from the person who runs this task:\n\n{steering}")
}

/// Something that the agent is told after its brief.
struct FollowUp {
    text: String,
    is_steering: bool,
    /// `Update::Steered` has been sent for it.
    handed_over: bool,
    /// The conversation holds it, so a resumed process need not be told again.
    taken: bool,
}

pub struct Conversation<'a> {
    driver: &'a Driver,
    pub(super) launch: AgentLaunch<'a>,
    pub(super) reporter: Transcript<'a>,
    /// The last message so far.
    pub(super) message: Tail,
    /// A person has asked for it to stop, so no further process starts.
    pub(super) stopped: bool,
    /// It may finish what it is saying, and is stopped if it turns to a tool.
    pub(super) winding_down: bool,
    access: Access,
    session: Option<AgentSession>,
    /// The last running total that the CLI gave for this conversation.
    total: Usage,
    remarks: Vec<FollowUp>,
    denied: Vec<String>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        driver: &'a Driver,
        launch: AgentLaunch<'a>,
        progress: &'a mut dyn FnMut(AgentEvent),
    ) -> Self {
        let agent = driver.agent();
        // Even where a CLI could resume in another folder, the conversation is full of paths
        // into the old one, which may be another task's by now.
        let session = (launch.resume)
            .filter(|session| session.program == driver.identity() && session.dir == launch.dir);
        let mut conversation = Self {
            driver,
            launch,
            reporter: Transcript::new(launch.log, launch.root, progress),
            message: Tail::default(),
            stopped: false,
            winding_down: false,
            access: Access::new(
                launch.readonly || agent.readonly,
                &agent.allow,
                launch.allowed,
            ),
            session: session.cloned(),
            total: Usage::default(),
            remarks: Vec::new(),
            denied: Vec::new(),
        };
        if let Some(follow_up) = launch.follow_up {
            conversation.add_remark(follow_up, false);
        }
        conversation
    }

    pub async fn run(mut self, controls: &mut Controls) -> io::Result<AgentReply> {
        // The brief, and a policy that lists commands, may hold a secret that a task passed on.
        let scratch = self.launch.scratch;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(scratch)?;
        self.stop_strays().await?;
        let end = self.take_turns(controls).await;
        // An answer that has been paid for is not given up for what will not go.
        let _ = self.stop_strays().await;
        let _ = fs::remove_dir_all(scratch);
        let unseen =
            (self.remarks.into_iter()).filter(|remark| remark.is_steering && !remark.taken);
        Ok(AgentReply {
            end: end?,
            message: self.message.into_text(),
            denied: self.denied,
            undelivered: unseen.map(|remark| remark.text).collect(),
        })
    }

    async fn take_turns(&mut self, controls: &mut Controls) -> io::Result<TurnOutcome> {
        let program = self.driver.program_in(self.launch.root);
        let mut nudges = 0;
        loop {
            let (resumed, told) = (self.session.is_some(), self.remarks.len());
            let start = match self.prepare()? {
                Ok(start) => start,
                Err(problem) => return Ok(TurnOutcome::Failed(problem)),
            };
            let outcome = Turn::run(self, &program, start, controls).await?;
            if outcome.kept {
                (0..told).for_each(|place| self.taken(place));
            }
            let has_news = self.remarks.iter().any(|remark| !remark.taken);
            match outcome.close {
                TurnEnd::Ended(TurnOutcome::Answered) if has_news && !self.stopped => {}
                TurnEnd::Ended(TurnOutcome::Failed(_)) if resumed && !outcome.opened => {
                    self.note("the conversation cannot be resumed, so a new one starts")?;
                    self.session = None;
                }
                TurnEnd::Ended(TurnOutcome::Stalled) if nudges < MAX_NUDGES => {
                    nudges += 1;
                    self.note("the agent was silent for too long, and is nudged")?;
                    self.add_remark(NUDGE, false);
                }
                TurnEnd::Ended(ending) => return Ok(ending),
                TurnEnd::ForMessage => {}
            }
            if self.stopped {
                return Ok(TurnOutcome::Stopped);
            }
        }
    }

    /// Gets the next process ready. The inner error is a fault in the agent's settings.
    fn prepare(&mut self) -> io::Result<Result<TurnCommand, String>> {
        let (launch, agent) = (self.launch, self.driver.agent());
        let opening = agent.role.as_deref().into_iter().chain([launch.brief]);
        let whole = paragraphs(opening, self.remarks.iter());
        fs::write(self.brief_file(), &whole)?;
        let prompt = match &self.session {
            None => whole,
            Some(_) if self.remarks.iter().all(|remark| remark.taken) => GO_ON.to_owned(),
            Some(_) => paragraphs([], self.remarks.iter().filter(|remark| !remark.taken)),
        };
        self.total = self
            .session
            .as_ref()
            .map(|session| session.usage)
            .unwrap_or_default();
        self.message = Tail::default();
        self.hand_over();
        Ok(self.driver.start(&TurnRequest {
            prompt: &prompt,
            model: launch.model.or(agent.model.as_deref()),
            profile: agent.profile.as_deref(),
            args: &agent.args,
            access: &self.access,
            resume: self.session.as_ref().map(|session| session.id.as_str()),
            new_id: &uuid::Uuid::new_v4().to_string(),
            root: launch.root,
            dir: launch.dir,
            scratch: launch.scratch,
            env: &self.env(),
        }))
    }

    fn env(&self) -> Env {
        let mut env = self.launch.env.clone();
        for name in NESTING_VARS {
            env.unset(name);
        }
        let mut env = agent_env(self.driver.agent(), env);
        env.set(BRIEF_FILE_VAR, self.brief_file());
        env
    }

    fn brief_file(&self) -> PathBuf {
        self.launch.scratch.join("brief.md")
    }

    async fn stop_strays(&self) -> io::Result<()> {
        let AgentLaunch {
            supervisor, root, ..
        } = self.launch;
        supervisor
            .stop_strays(root, BRIEF_FILE_VAR, &self.brief_file())
            .await
    }

    fn note(&self, text: &str) -> io::Result<()> {
        self.launch.log.note(&format!("[fleet] {text}"))
    }

    fn add_remark(&mut self, text: &str, is_steering: bool) {
        self.remarks.push(FollowUp {
            text: text.to_owned(),
            is_steering,
            handed_over: false,
            taken: false,
        });
    }

    /// Keeps a person's message until the model has it, and gives its place.
    pub(super) fn add_steering(&mut self, message: &str) -> io::Result<usize> {
        self.note(&format!("steered: {message}"))?;
        self.add_remark(message, true);
        Ok(self.remarks.len() - 1)
    }

    /// Tells that the steering so far is on its way to the agent.
    pub(super) fn hand_over(&mut self) {
        for remark in &mut self.remarks {
            if remark.is_steering && !std::mem::replace(&mut remark.handed_over, true) {
                self.reporter
                    .update(AgentEvent::Steered(remark.text.clone()));
            }
        }
    }

    pub(super) fn taken(&mut self, place: usize) {
        self.remarks[place].taken = true;
    }

    pub(super) fn resumable(&mut self, id: &str) {
        let is_known = |known: &AgentSession| known.id == id && known.usage == self.total;
        if !self.session.as_ref().is_some_and(is_known) {
            let session = self.session.insert(AgentSession {
                program: self.driver.identity(),
                id: id.to_owned(),
                dir: self.launch.dir.to_owned(),
                usage: self.total,
            });
            self.reporter.update(AgentEvent::Session(session.clone()));
        }
    }

    pub(super) fn spend(&mut self, usage: Usage) {
        if usage.tokens().is_some_and(|tokens| tokens > 0) || usage.usd.is_some_and(|usd| usd > 0.0)
        {
            self.reporter.update(AgentEvent::Spent(usage));
        }
    }

    pub(super) fn reach_total(&mut self, total: Usage) {
        let more = uncounted(total, self.total);
        self.total += more;
        self.spend(more);
        // The next process starts from this total, even if this one's turn is not kept.
        if let Some(id) = self.session.as_ref().map(|session| session.id.clone()) {
            self.resumable(&id);
        }
    }

    pub(super) fn deny(&mut self, denial: &Denial) -> io::Result<()> {
        let explained = self.access.explain(denial, &self.driver.agent().name);
        if self.denied.contains(&explained) {
            return Ok(());
        }
        self.note(&explained)?;
        if self.denied.len() < MAX_DENIALS {
            self.denied.push(explained);
        }
        Ok(())
    }
}

fn paragraphs<'a>(
    opening: impl IntoIterator<Item = &'a str>,
    remarks: impl Iterator<Item = &'a FollowUp>,
) -> String {
    let remarks = remarks.map(|remark| match remark.is_steering {
        true => framed(&remark.text),
        false => remark.text.clone(),
    });
    let all: Vec<String> = opening
        .into_iter()
        .map(str::to_owned)
        .chain(remarks)
        .collect();
    all.join("\n\n")
}
