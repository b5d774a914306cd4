//! One call of an agent, over as many processes as it takes.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::access::{Access, ToolCall};
use super::dialect::{TurnCommand, TurnRequest};
use super::driver::agent_env;
use super::json::usage_delta;
use super::transcript::Transcript;
use super::turn::{Turn, TurnEnd};
use super::{AgentEvent, AgentLaunch, AgentReply, Driver, TurnOutcome};
use crate::model::{AgentSession, Usage};
use crate::process::{Controls, Env, Tail};

const BRIEF_FILE_VAR: &str = "FLEET_BRIEF_FILE";

/// Variables that a coding agent sets for its own commands. A CLI that inherits them behaves as a
/// part of that agent, or refuses to start.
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
const CONTINUE: &str = "You were interrupted. Go on with the task from where you were.";

/// Introduces a steering message to the agent. The prefix also keeps a leading `/` from being read
/// as a slash command.
pub fn steering_prompt(steering: &str) -> String {
    format!("A message from the person who runs this task:\n\n{steering}")
}

/// A message that follows the brief: feedback, a nudge or steering.
struct QueuedMessage {
    text: String,
    is_steering: bool,
    /// `AgentEvent::Steered` has been emitted for this message.
    announced: bool,
    /// The CLI's session has this message, so a resume need not send it again.
    delivered: bool,
}

impl QueuedMessage {
    fn text_for_agent(&self) -> String {
        match self.is_steering {
            true => steering_prompt(&self.text),
            false => self.text.clone(),
        }
    }
}

pub struct Conversation<'a> {
    driver: &'a Driver,
    pub(super) launch: AgentLaunch<'a>,
    pub(super) transcript: Transcript<'a>,
    /// The last message so far.
    pub(super) message: Tail,
    /// A stop was requested, so no further process starts.
    pub(super) stopped: bool,
    /// The agent may finish its message, but is stopped at its next tool call.
    pub(super) winding_down: bool,
    access: Access,
    session: Option<AgentSession>,
    /// The last running total that the CLI gave for this conversation.
    total: Usage,
    queue: Vec<QueuedMessage>,
    denied: Vec<String>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        driver: &'a Driver,
        launch: AgentLaunch<'a>,
        on_event: &'a mut dyn FnMut(AgentEvent),
    ) -> Self {
        let agent = driver.agent();
        // Even where a CLI could resume in another folder, the conversation is full of paths
        // into the old one, which may be another task's by now.
        let session = (launch.resume)
            .filter(|session| session.program == driver.identity() && session.dir == launch.dir);
        let readonly = launch.readonly || agent.readonly;
        let mut conversation = Self {
            driver,
            launch,
            transcript: Transcript::new(launch.log, launch.root, on_event),
            message: Tail::default(),
            stopped: false,
            winding_down: false,
            access: Access::new(readonly, &agent.allow, launch.allowed),
            session: session.cloned(),
            total: Usage::default(),
            queue: Vec::new(),
            denied: Vec::new(),
        };
        if let Some(follow_up) = launch.follow_up {
            conversation.enqueue(follow_up, false);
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
        self.stop_daemons().await?;
        let end = self.run_turns(controls).await;
        // A failed cleanup must not discard an answer that has been paid for.
        let _ = self.stop_daemons().await;
        let _ = fs::remove_dir_all(scratch);
        let undelivered =
            (self.queue.into_iter()).filter(|queued| queued.is_steering && !queued.delivered);
        Ok(AgentReply {
            end: end?,
            message: self.message.into_text(),
            denied: self.denied,
            was_stopped: self.stopped,
            undelivered: undelivered.map(|queued| queued.text).collect(),
        })
    }

    async fn run_turns(&mut self, controls: &mut Controls) -> io::Result<TurnOutcome> {
        let program = self.driver.program_in(self.launch.root);
        let mut nudges = 0;
        loop {
            let (resumed, sent) = (self.session.is_some(), self.queue.len());
            let command = match self.prepare()? {
                Ok(command) => command,
                Err(problem) => return Ok(TurnOutcome::Failed(problem)),
            };
            let turn = Turn::run(self, &program, command, controls).await?;
            if turn.prompt_saved {
                (0..sent).for_each(|index| self.mark_delivered(index));
            }
            let has_undelivered = self.queue.iter().any(|queued| !queued.delivered);
            match turn.end {
                TurnEnd::Ended(TurnOutcome::Answered) if has_undelivered && !self.stopped => {}
                TurnEnd::Ended(TurnOutcome::Failed(_)) if resumed && !turn.session_opened => {
                    self.note("the conversation cannot be resumed, so a new one starts")?;
                    self.session = None;
                }
                TurnEnd::Ended(TurnOutcome::Stalled) if nudges < MAX_NUDGES => {
                    nudges += 1;
                    self.note("the agent was silent for too long, and is nudged")?;
                    self.enqueue(NUDGE, false);
                }
                TurnEnd::Ended(outcome) => return Ok(outcome),
                TurnEnd::Steered => {}
            }
            if self.stopped {
                return Ok(TurnOutcome::Stopped);
            }
        }
    }

    /// Builds the command for the next turn. The inner error is a fault in the agent's settings.
    fn prepare(&mut self) -> io::Result<Result<TurnCommand, String>> {
        let (launch, agent) = (self.launch, self.driver.agent());
        let texts = self.queue.iter().map(QueuedMessage::text_for_agent);
        let brief = agent.role.iter().cloned().chain([launch.brief.to_owned()]);
        let whole = brief.chain(texts).collect::<Vec<_>>().join("\n\n");
        fs::write(self.brief_file(), &whole)?;
        let unsent = self.queue.iter().filter(|queued| !queued.delivered);
        let unsent: Vec<_> = unsent.map(QueuedMessage::text_for_agent).collect();
        let session = self.session.as_ref();
        let prompt = match session {
            None => whole,
            Some(_) if unsent.is_empty() => CONTINUE.to_owned(),
            Some(_) => unsent.join("\n\n"),
        };
        self.total = session.map(|it| it.usage).unwrap_or_default();
        self.message = Tail::default();
        self.announce_steering();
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

    async fn stop_daemons(&self) -> io::Result<()> {
        let (supervisor, root) = (self.launch.supervisor, self.launch.root);
        let brief = self.brief_file();
        supervisor.stop_daemons(root, BRIEF_FILE_VAR, &brief).await
    }

    fn note(&self, text: &str) -> io::Result<()> {
        self.launch.log.note(&format!("[fleet] {text}"))
    }

    fn enqueue(&mut self, text: &str, is_steering: bool) {
        self.queue.push(QueuedMessage {
            text: text.to_owned(),
            is_steering,
            announced: false,
            delivered: false,
        });
    }

    /// Queues a steering message and returns its index in the queue.
    pub(super) fn add_steering(&mut self, message: &str) -> io::Result<usize> {
        self.note(&format!("steered: {message}"))?;
        self.enqueue(message, true);
        Ok(self.queue.len() - 1)
    }

    /// Emits `AgentEvent::Steered` once for each queued steering message.
    pub(super) fn announce_steering(&mut self) {
        for queued in &mut self.queue {
            if queued.is_steering && !std::mem::replace(&mut queued.announced, true) {
                self.transcript
                    .emit(AgentEvent::Steered(queued.text.clone()));
            }
        }
    }

    pub(super) fn mark_delivered(&mut self, index: usize) {
        self.queue[index].delivered = true;
    }

    pub(super) fn save_session(&mut self, id: &str) {
        let is_known = |known: &AgentSession| known.id == id && known.usage == self.total;
        if !self.session.as_ref().is_some_and(is_known) {
            let session = self.session.insert(AgentSession {
                program: self.driver.identity(),
                id: id.to_owned(),
                dir: self.launch.dir.to_owned(),
                usage: self.total,
            });
            self.transcript.emit(AgentEvent::Session(session.clone()));
        }
    }

    pub(super) fn report_usage(&mut self, usage: Usage) {
        if usage.tokens().is_some_and(|tokens| tokens > 0) || usage.usd.is_some_and(|usd| usd > 0.0)
        {
            self.transcript.emit(AgentEvent::Spent(usage));
        }
    }

    pub(super) fn report_total(&mut self, total: Usage) {
        let more = usage_delta(total, self.total);
        self.total += more;
        self.report_usage(more);
        // The next process counts from this total, even if the CLI forgets this turn.
        if let Some(id) = self.session.as_ref().map(|session| session.id.clone()) {
            self.save_session(&id);
        }
    }

    pub(super) fn record_denial(&mut self, call: &ToolCall) -> io::Result<()> {
        let explained = self.access.explain(call, &self.driver.agent().name);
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
