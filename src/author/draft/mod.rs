//! Having an agent write the workflow. Nothing that it writes is run.

mod call;
mod exchange;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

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
    /// The files of the user's checkout that changed during the draft, whoever changed them.
    pub changed_meanwhile: Vec<RepoPath>,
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
    let toolchain = Toolchain::of(&files).map_err(engine::Error::from)?;
    let brief = exchange::brief(request.goal, &toolchain);
    let call = AgentCall::new(request.agent.into(), request.default_cli, brief);
    let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let name = format!("{time}-{}", std::process::id());
    let folder = repo.state_dir().join("drafts").join(&name);
    fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
    let (masker, before) = (Masker::new(unicode_vars(), &[]), repo.checkout_snapshot()?);
    let mut conversation = Conversation {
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
            kind: JobKind::Review(Box::new(call)),
        },
        repo,
        log: folder.join("agent.log"),
        folder,
        masker,
        kept: None,
        controls,
        observer,
        transcript: Arc::default(),
    };
    let valid = ask_until_valid(&mut conversation, request.file, &files);
    let after = conversation.repo.checkout_snapshot();
    let changed = after.map(|it| it.files_changed_since(&before));
    Ok(DraftOutcome {
        failure: valid.and_then(|text| Ok(request.file.write(&text)?)).err(),
        kept: conversation.kept,
        log: conversation.log,
        spent: conversation.transcript.lock().spent,
        changed_meanwhile: changed.unwrap_or_default(),
    })
}

fn ask_until_valid(
    conversation: &mut Conversation,
    file: &NewFile,
    files: &TreeFiles,
) -> std::result::Result<String, DraftError> {
    let mut feedback = None;
    for round in 1..=ROUNDS {
        (conversation.observer)(DraftEvent::Asking { round });
        let asked = conversation.ask(feedback.as_ref());
        let text = conversation.save_draft(round)?;
        asked?;
        let findings = match file.check(&text, files) {
            Ok(graph) if graph.group_count() > 0 => return Ok(text),
            Ok(_) => Diagnostic::error("no-tasks", "the workflow has no tasks").into(),
            Err(GraphError::Invalid(findings)) => findings,
            Err(other) => return Err(Error::from(engine::Error::from(other)).into()),
        };
        (conversation.observer)(DraftEvent::Invalid(&findings));
        feedback = Some(exchange::feedback(&text, &findings));
    }
    Err(DraftError::Invalid)
}

impl From<Error> for DraftError {
    fn from(error: Error) -> Self {
        Self::Fleet(error)
    }
}
