//! A conversation with a read-only agent, in a worktree of the pool.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;

use super::{DraftError, DraftEvent};
use crate::agent::{AgentEvent, AgentLaunch, Driver, TurnOutcome};
use crate::model::{AgentSession, Usage};
use crate::process::{Control, Controls, Env, Log, Supervisor, awake_now, forward_stop_signals};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MOST_RATE_LIMITS: usize = 3;
const USUAL_WAIT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub(super) struct Caller {
    driver: Driver,
    log: Log,
    scratch: PathBuf,
    supervisor: Supervisor,
    controls: Controls,
    session: Option<AgentSession>,
    runtime: Runtime,
    pub spent: Usage,
}

impl Caller {
    /// From here on, a signal stops the agent and not fleet.
    pub fn new(driver: Driver, log: Log, scratch: PathBuf) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (stop, controls) = unbounded_channel();
        runtime.block_on(async { forward_stop_signals(&stop, || Control::Stop) })?;
        Ok(Self {
            supervisor: Supervisor::start(log.sibling("lock").path())?,
            driver,
            log,
            scratch,
            controls,
            session: None,
            runtime,
            spent: Usage::default(),
        })
    }

    /// The agent's last message, which may be empty, and why the call failed if it did.
    pub fn ask(
        &mut self,
        root: &Path,
        brief: &str,
        follow_up: Option<&str>,
        tell: &mut dyn FnMut(DraftEvent<'_>),
    ) -> io::Result<(String, Option<DraftError>)> {
        let mut env = Env::new();
        env.set("FLEET_TASK", "draft");
        let mut rate_limits = 0;
        loop {
            let resume = self.session.clone();
            let launch = AgentLaunch {
                supervisor: &self.supervisor,
                brief,
                follow_up,
                resume: resume.as_ref(),
                model: None,
                readonly: true,
                allowed: &[],
                root,
                dir: root,
                scratch: &self.scratch,
                env: &env,
                log: &self.log,
                deadline: awake_now() + TIMEOUT,
                stall: None,
            };
            let mut on_update = |update| match update {
                AgentEvent::Session(session) => self.session = Some(session),
                AgentEvent::Spent(usage) => self.spent += usage,
                AgentEvent::Doing(what) => tell(DraftEvent::Doing(&what)),
                AgentEvent::Steered(_) => {}
            };
            let call = self.driver.run(launch, &mut self.controls, &mut on_update);
            let reply = self.runtime.block_on(call)?;
            let failure = match reply.end {
                TurnOutcome::Answered => None,
                TurnOutcome::RateLimited { retry_after } if rate_limits < MOST_RATE_LIMITS => {
                    rate_limits += 1;
                    let wait = retry_after.unwrap_or(USUAL_WAIT).min(LONGEST_WAIT);
                    tell(DraftEvent::RateLimited(wait));
                    let stopped = async { timeout(wait, self.controls.recv()).await.is_ok() };
                    if !self.runtime.block_on(stopped) {
                        continue;
                    }
                    Some(DraftError::Interrupted)
                }
                TurnOutcome::RateLimited { .. } => {
                    Some(DraftError::Limit("its rate limit did not lift".into()))
                }
                TurnOutcome::Quota(why) | TurnOutcome::Login(why) => Some(DraftError::Limit(why)),
                TurnOutcome::Failed(why) => Some(DraftError::Agent(why)),
                TurnOutcome::TimedOut | TurnOutcome::Stalled => Some(DraftError::Agent(format!(
                    "it had no answer after {}",
                    humantime::format_duration(TIMEOUT)
                ))),
                TurnOutcome::Stopped => Some(DraftError::Interrupted),
            };
            return Ok((reply.message, failure));
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.scratch);
    }
}
