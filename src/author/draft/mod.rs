//! Having an agent write the workflow. Nothing that it writes is run.

mod call;
mod exchange;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use call::Caller;
pub use exchange::workflow_in;

use super::{Error, NewFile, Result, Toolchain};
use crate::agent::Driver;
use crate::engine::find_base;
use crate::git::{Repo, TreeFiles};
use crate::model::{Masker, RepoPath, TaskId, Usage, WorkflowName};
use crate::process::{Log, unicode_vars};
use crate::workflow::{Diagnostic, Diagnostics};
use crate::worktree::{Pool, SetupState, Worktree};

/// How many answers an agent may give.
pub const ROUNDS: usize = 4;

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

struct Drafting<'a> {
    file: &'a NewFile,
    files: Arc<TreeFiles>,
    masker: Masker,
    folder: PathBuf,
    caller: Caller,
    worktree: Worktree,
    kept: Option<PathBuf>,
}

/// An error means that no agent was called.
pub fn draft(
    file: &NewFile,
    base: Option<&str>,
    goal: &str,
    driver: Driver,
    tell: &mut dyn FnMut(DraftEvent<'_>),
) -> Result<DraftOutcome> {
    let repo = Repo::discover(&file.root)?;
    let commit = find_base(&repo, base)?.commit;
    let tree = repo.tree_of(&commit)?;
    let pool = Pool::open(&repo, None, 1)?;
    let mut worktree = pool.lease(
        None,
        &SetupState::new(),
        &Arc::default(),
        &crate::engine::saver(&repo),
    )?;
    worktree.check_out(None, &commit, &tree)?;

    let name = format!(
        "{}-{}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        std::process::id()
    );
    let folder = repo.state_dir().join("drafts").join(&name);
    fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
    let (masker, log) = (Masker::new(unicode_vars(), &[]), folder.join("agent.log"));
    let scratch = pool.scratch(&WorkflowName::new("draft"), &TaskId::new(name));
    let before = repo.checkout_snapshot()?;
    let mut drafting = Drafting {
        file,
        files: Arc::new(TreeFiles::new(repo.clone(), tree)),
        caller: Caller::new(driver, Log::new(&log, masker.clone()), scratch)
            .map_err(Error::writing(&folder))?,
        masker,
        folder,
        worktree,
        kept: None,
    };
    let valid = drafting.until_valid(goal, tell);
    let after = repo.checkout_snapshot();
    Ok(DraftOutcome {
        failure: valid.and_then(|text| Ok(file.write(&text)?)).err(),
        kept: drafting.kept,
        log,
        spent: drafting.caller.spent,
        changed_meanwhile: after
            .map(|it| it.files_changed_since(&before))
            .unwrap_or_default(),
    })
}

impl Drafting<'_> {
    fn until_valid(
        &mut self,
        goal: &str,
        tell: &mut dyn FnMut(DraftEvent<'_>),
    ) -> std::result::Result<String, DraftError> {
        let brief = exchange::brief(goal, &Toolchain::of(&*self.files));
        let mut feedback = None;
        for round in 1..=ROUNDS {
            tell(DraftEvent::Asking { round });
            let text = self.ask(round, &brief, feedback.as_deref(), tell)?;
            let findings = match self.file.check(&text, self.files.clone()) {
                Ok(graph) if graph.group_count() > 0 => return Ok(text),
                Ok(_) => Diagnostic::error("no-tasks", "the workflow has no tasks").into(),
                Err(findings) => findings,
            };
            self.files.check().map_err(Error::from)?;
            tell(DraftEvent::Invalid(&findings));
            feedback = Some(exchange::feedback(&text, &findings));
        }
        Err(DraftError::Invalid)
    }

    fn ask(
        &mut self,
        round: usize,
        brief: &str,
        feedback: Option<&str>,
        tell: &mut dyn FnMut(DraftEvent<'_>),
    ) -> std::result::Result<String, DraftError> {
        self.worktree.begin_checks().map_err(Error::from)?;
        let asked = self.caller.ask(self.worktree.path(), brief, feedback, tell);
        let (answer, failure) = asked.map_err(Error::writing(&self.folder))?;
        // The file is meant to be committed, so no secret may reach it.
        let text = workflow_in(&self.masker.mask(&answer));
        // An apology or an error must not take the place of the last real draft.
        if text.contains("tasks:") {
            self.keep(&self.folder.join(format!("{round}.yaml")), &text)?;
        }
        // A worktree that cannot be put back is set aside by the pool, and the draft is still good.
        let edits = self.worktree.undo_checks().unwrap_or_default();
        if !edits.is_empty() {
            let paths: Vec<_> = edits.into_iter().map(|edit| edit.path).collect();
            tell(DraftEvent::Undone(&paths));
        }
        failure.map_or(Ok(text), Err)
    }

    fn keep(&mut self, path: &Path, text: &str) -> Result<()> {
        fs::write(path, text).map_err(Error::writing(path))?;
        self.kept = Some(path.into());
        Ok(())
    }
}

impl From<Error> for DraftError {
    fn from(error: Error) -> Self {
        Self::Fleet(error)
    }
}
