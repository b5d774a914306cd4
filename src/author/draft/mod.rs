//! Having an agent write the workflow. Nothing that it writes is run.

mod call;
mod exchange;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, mem};

use call::Conversation;
pub use exchange::workflow_in;

use super::{Error, NewFile, Result, Toolchain};
use crate::engine::{self, find_base};
use crate::git::{Repo, TreeFiles};
use crate::graph::GraphError;
use crate::job::{AgentCall, CheckoutRequest, JobKind, JobRequest, LocalWorker};
use crate::model::{Masker, RepoPath, TaskId, Usage, WorkflowName};
use crate::process::{Controls, unicode_vars};
use crate::workflow::{Agent, Cli, Diagnostic, Diagnostics};

const TIMEOUT: Duration = Duration::from_mins(30);
/// How many answers an agent may give.
pub const ROUNDS: usize = 4;

pub struct DraftRequest<'a> {
    pub file: &'a NewFile,
    pub base: Option<&'a str>,
    pub goal: &'a str,
    pub agent: Agent,
    /// For an agent that names no CLI.
    pub default_cli: Option<Cli>,
}

pub type DraftObserver = Arc<dyn Fn(DraftEvent<'_>) + Send + Sync>;

pub enum DraftEvent<'a> {
    Asking {
        round: usize,
    },
    Doing(&'a str),
    RateLimited(Duration),
    Invalid(&'a Diagnostics),
    /// The agent changed these files of its worktree, which were put back.
    Undone(&'a [RepoPath]),
}

pub enum DraftError {
    /// The last answer had errors too.
    Invalid,
    Agent(String),
    /// A quota, a login or a rate limit.
    Limit(String),
    Interrupted,
    Fleet(Error),
}

pub struct DraftOutcome {
    /// `None` when the file was written.
    pub failure: Option<DraftError>,
    /// The latest draft, in the git folder beside the earlier ones and the log.
    pub kept: Option<PathBuf>,
    pub log: PathBuf,
    pub spent: Usage,
    /// The files of the user's checkout that changed meanwhile, by whoever's hand.
    pub changed_meanwhile: Vec<RepoPath>,
}

struct Drafter<'a> {
    file: &'a NewFile,
    files: TreeFiles,
    masker: Masker,
    folder: PathBuf,
    conversation: Conversation,
    kept: Option<PathBuf>,
}

/// An error means that no agent was called.
pub fn draft(
    request: DraftRequest<'_>,
    controls: Controls,
    observer: DraftObserver,
) -> Result<DraftOutcome> {
    let repo = Repo::discover(&request.file.root)?;
    let start = find_base(&repo, request.base)?.commit;
    let files = TreeFiles::new(repo.clone(), repo.tree_of(&start)?);
    let brief = exchange::brief(
        request.goal,
        &Toolchain::of(&files).map_err(engine::Error::from)?,
    );
    let name = format!(
        "{}-{}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        std::process::id()
    );
    let folder = repo.state_dir().join("drafts").join(&name);
    fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
    let (masker, before) = (Masker::new(unicode_vars(), &[]), repo.checkout_snapshot()?);
    let conversation = Conversation {
        worker: LocalWorker::start(&repo, None, 1, masker.clone(), &folder.join("agent.lock"))?,
        request: JobRequest {
            workflow: WorkflowName::new("draft"),
            name: TaskId::new(name),
            checkout: CheckoutRequest {
                start,
                tree: None,
                holder: None,
                workspace: Arc::default(),
            },
            env: [("FLEET_TASK".into(), "draft".into())].into(),
            dir: None,
            timeout: TIMEOUT,
            stall: None,
            kind: JobKind::Review(Box::new(AgentCall::new(
                request.agent.into(),
                request.default_cli,
                brief,
            ))),
        },
        repo,
        log: folder.join("agent.log"),
        controls,
        observer,
        transcript: Arc::default(),
    };
    let mut drafter = Drafter {
        file: request.file,
        files,
        masker,
        folder,
        conversation,
        kept: None,
    };
    let valid = drafter.until_valid();
    let Conversation {
        repo,
        log,
        transcript,
        ..
    } = drafter.conversation;
    let after = repo.checkout_snapshot();
    Ok(DraftOutcome {
        failure: valid.and_then(|text| Ok(request.file.write(&text)?)).err(),
        kept: drafter.kept,
        log,
        spent: transcript.lock().spent,
        changed_meanwhile: after
            .map(|it| it.files_changed_since(&before))
            .unwrap_or_default(),
    })
}

impl Drafter<'_> {
    fn until_valid(&mut self) -> std::result::Result<String, DraftError> {
        let mut feedback = None;
        for round in 1..=ROUNDS {
            (self.conversation.observer)(DraftEvent::Asking { round });
            let asked = self.conversation.ask(feedback.as_ref());
            let text = self.keep_last_draft(round)?;
            asked?;
            let findings = match self.file.check(&text, &self.files) {
                Ok(graph) if graph.group_count() > 0 => return Ok(text),
                Ok(_) => Diagnostic::error("no-tasks", "the workflow has no tasks").into(),
                Err(GraphError::Invalid(findings)) => findings,
                Err(other) => return Err(Error::from(engine::Error::from(other)).into()),
            };
            (self.conversation.observer)(DraftEvent::Invalid(&findings));
            feedback = Some(exchange::feedback(&text, &findings));
        }
        Err(DraftError::Invalid)
    }

    fn keep_last_draft(&mut self, round: usize) -> Result<String> {
        let answer = mem::take(&mut self.conversation.transcript.lock().last_message);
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
}

impl From<Error> for DraftError {
    fn from(error: Error) -> Self {
        Self::Fleet(error)
    }
}
