//! A conversation with a read-only agent. Each turn is a review job.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fs, mem};

use parking_lot::Mutex;

use super::{DraftError, DraftEvent, DraftObserver, workflow_in};
use crate::agent::AgentEvent;
use crate::author::Error;
use crate::engine::saving_handler;
use crate::git::Repo;
use crate::job::{Ack, JobError, JobEvent, JobKind, JobProgress, JobRequest, LocalWorker, Worker};
use crate::model::{AgentSession, Masker, PauseReason, Usage};
use crate::process::Controls;
use crate::run::{BackOff, RateLimits};

const POLL: Duration = Duration::from_millis(50);

pub(super) struct Conversation {
    pub repo: Repo,
    pub worker: LocalWorker,
    pub request: JobRequest,
    pub log: PathBuf,
    /// Where drafts are saved.
    pub folder: PathBuf,
    pub masker: Masker,
    /// The latest saved draft.
    pub kept: Option<PathBuf>,
    pub controls: Controls,
    pub observer: DraftObserver,
    pub transcript: Arc<Mutex<Transcript>>,
}

/// What the turns so far have reported.
#[derive(Default)]
pub(super) struct Transcript {
    session: Option<AgentSession>,
    pub spent: Usage,
    /// The agent's last message, even if its turn failed.
    last_message: String,
}

impl Conversation {
    /// Takes one turn, and waits out rate limits.
    pub fn ask(&mut self, feedback: Option<&String>) -> Result<(), DraftError> {
        let mut rate_limits = RateLimits::default();
        loop {
            let asked = match self.run_job(feedback) {
                Ok(()) => return Ok(()),
                Err(JobError::RateLimited(asked)) => asked,
                Err(JobError::Stopped) => return Err(DraftError::Interrupted),
                Err(JobError::Paused(
                    PauseReason::Quota { message, .. } | PauseReason::Login { message, .. },
                )) => return Err(DraftError::Limit(message)),
                Err(other) => return Err(DraftError::Agent(other.to_string())),
            };
            let BackOff::For(delay) = rate_limits.limited("", asked) else {
                return Err(DraftError::Limit("its rate limit did not lift".into()));
            };
            (self.observer)(DraftEvent::RateLimited(delay));
            let since = Instant::now();
            while since.elapsed() < delay && self.controls.is_empty() {
                sleep(POLL);
            }
            rate_limits.reopen("");
        }
    }

    /// Takes the workflow out of the last answer, and saves it if it has tasks.
    pub fn save_draft(&mut self, round: usize) -> Result<String, Error> {
        let answer = mem::take(&mut self.transcript.lock().last_message);
        // The file is meant to be committed, so no secret may reach it.
        let text = workflow_in(&self.masker.mask(&answer));
        // An apology or an error must not take the place of the last real draft.
        if text.contains("tasks:") {
            let path = self.folder.join(format!("{round}.yaml"));
            fs::write(&path, &text).map_err(Error::writing(&path))?;
            self.kept = Some(path);
        }
        Ok(text)
    }

    fn run_job(&mut self, feedback: Option<&String>) -> Result<(), JobError> {
        let mut request = self.request.clone();
        if let JobKind::Review(call) = &mut request.kind {
            call.feedback.extend(feedback.cloned());
            call.session.clone_from(&self.transcript.lock().session);
        }
        let (transcript, observer) = (Arc::clone(&self.transcript), Arc::clone(&self.observer));
        let on_event = saving_handler(&self.repo, self.log.clone(), move |event| {
            let mut transcript = transcript.lock();
            match event {
                JobEvent::Progress(JobProgress::Agent(event)) => match event {
                    AgentEvent::Session(session) => transcript.session = Some(session),
                    AgentEvent::Spent(usage) => transcript.spent += usage,
                    AgentEvent::Doing(what) => observer(DraftEvent::Doing(&what)),
                    AgentEvent::Steered(_) => {}
                },
                JobEvent::Reviewed { message, edited } => {
                    transcript.last_message = message;
                    if !edited.is_empty() {
                        observer(DraftEvent::Undone(&edited));
                    }
                }
                _ => {}
            }
            Ok(Ack::default())
        });
        self.worker.run(request, &mut self.controls, on_event)
    }
}
