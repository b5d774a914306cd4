//! A workflow in its repository, loaded and checked: where every command starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Result};
use crate::branch::{Base, Branch};
use crate::git::{BranchName, Repo, TreeFiles};
use crate::graph::{DiskFiles, Files, Graph, GraphError};
use crate::model::{Masker, TaskId, WorkRef, WorkflowName, slug};
use crate::process::unicode_vars;
use crate::store::{LockFile, Store, StoreError, WorkflowRow};
use crate::workflow::{self, Diagnostics, Workflow};

/// Which workflow is meant, and what the command line changes about it.
#[derive(Debug, Clone, Default)]
pub struct WorkflowArgs {
    pub cwd: PathBuf,
    pub file: Option<PathBuf>,
    pub vars: Vec<(String, String)>,
    pub base: Option<String>,
    pub branch: Option<String>,
}

/// Which earlier run's `--var`, `--base` and `--branch` hold where none is given.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RememberedArgs {
    /// For commands that start work.
    UnfinishedRun,
    /// For commands that are about work already done.
    LastRun,
}

#[derive(Clone)]
pub struct Project {
    pub(crate) repo: Repo,
    pub(crate) graph: Graph,
    /// The result branch.
    pub(crate) branch: Branch,
    pub(crate) masker: Masker,
    /// With what was remembered filled in.
    pub(super) args: WorkflowArgs,
    pub(super) files: Arc<TreeFiles>,
}

type LoadedWorkflow = (Option<Workflow>, Diagnostics);

impl Project {
    pub fn open(args: &WorkflowArgs, remembered: RememberedArgs) -> Result<Self> {
        let repo = Repo::discover(&args.cwd)?;
        let file = args.workflow_file(repo.root())?;
        let earlier = read_store(&repo, &Masker::new(unicode_vars(), &[]), Store::workflows)?.0;
        let (args, (workflow, findings)) = args.with_remembered(&repo, &file, &earlier, remembered);
        let Some(workflow) = workflow else {
            return Err(findings.into());
        };

        let revision = args.base.as_deref().or(workflow.base.as_deref());
        let mut branch = Branch {
            repo: repo.clone(),
            workflow: workflow.name.clone(),
            file: workflow.path.clone(),
            name: BranchName::new(args.branch.as_ref().unwrap_or(&workflow.branch)),
            base: find_base(&repo, revision)?,
            lock_path: workflow.lock_path(),
        };
        if revision.is_none_or(|it| it == "HEAD") {
            branch.base = original_base(&branch)?.unwrap_or(branch.base);
        }
        let tree = repo.tree_of(&branch.base.commit)?;
        let files = Arc::new(TreeFiles::new(repo.clone(), tree));
        let graph = Graph::build(workflow, findings, &*files)?;
        let project = Self {
            repo,
            masker: masker(&graph),
            graph,
            branch,
            args,
            files,
        };
        if let Some(row) = earlier.iter().find(|row| row.name == *project.name()) {
            project.require_name_free(&row.file, &row.vars)?;
        }
        Ok(project)
    }

    /// Every finding, going by the files on disk. It needs no repository.
    pub fn validate(args: &WorkflowArgs) -> Result<Diagnostics> {
        let repo = Repo::discover(&args.cwd).ok();
        let is_root = |dir: &&Path| dir.join(".git").exists();
        let root = match &repo {
            Some(repo) => repo.root(),
            None => args.cwd.ancestors().find(is_root).unwrap_or(&args.cwd),
        };
        let (workflow, findings) = Workflow::read(&args.workflow_file(root)?, root, &args.vars);
        let Some(workflow) = workflow else {
            return Ok(findings);
        };
        let disk = DiskFiles::new(root);
        let bytes = match workflow.lock_path() {
            Some(path) => disk.read(&path)?,
            None => None,
        };
        let lock = bytes.and_then(|bytes| LockFile::parse(&bytes).ok());
        let lock = lock.unwrap_or_default();
        let graph = match Graph::build(workflow, findings, &disk) {
            Err(GraphError::Invalid(findings)) => return Ok(findings),
            built => built?,
        };
        let mut warnings = graph.warnings(&disk)?;
        warnings.extend(graph.empty_groups(lock.receipts(&graph.workflow().name).keys()));
        Ok(warnings)
    }

    pub fn workflow(&self) -> &Workflow {
        self.graph.workflow()
    }

    pub fn name(&self) -> &WorkflowName {
        &self.workflow().name
    }

    /// Each `--var` that holds, whether it was given now or to an unfinished run.
    pub fn given_vars(&self) -> &[(String, String)] {
        &self.args.vars
    }

    /// Where a task's output is. Without a task, that of the gate.
    pub fn log_path(&self, task: Option<&TaskId>) -> PathBuf {
        // A slug never contains a dot, so no task's log can have the gate's name.
        let name = task.map_or_else(|| ".gate".into(), |task| slug(task.as_str()));
        self.state_folder("logs").join(format!("{name}.log"))
    }

    /// A folder of this workflow's own in the repository's git folder.
    pub fn state_folder(&self, kind: &str) -> PathBuf {
        let name = slug(self.name().as_str());
        self.repo.state_dir().join(kind).join(name)
    }

    /// The branch that a task lands on: the result branch, or the task's own.
    pub(super) fn branch_named(&self, own: Option<&str>) -> Branch {
        let mut branch = self.branch.clone();
        if let Some(name) = own {
            branch.name = BranchName::new(name);
            branch.lock_path = None;
        }
        branch
    }

    pub(super) fn work_ref(&self, task: &TaskId, number: i64) -> WorkRef {
        WorkRef {
            workflow: self.name().clone(),
            task: task.clone(),
            number,
        }
    }

    /// Reads the database without changing it. A damaged one reads as empty, with the reason.
    pub(super) fn read<T>(
        &self,
        query: impl Fn(&Store) -> crate::store::Result<T>,
    ) -> Result<(T, Option<StoreError>)> {
        read_store(&self.repo, &self.masker, query)
    }

    /// Opens the database for writing. A damaged one is set aside, and its new place given.
    pub(super) fn open_store(&self) -> Result<(Store, Option<PathBuf>)> {
        let dir = self.repo.state_dir();
        let open = || {
            let store = Store::open(&dir)?.masking(self.masker.clone());
            store.check()?;
            store.workflows()?;
            store.records(self.name())?;
            Ok(store)
        };
        match open() {
            Err(error) if StoreError::is_damage(&error) => {
                let aside = Store::set_aside(&dir)?;
                Ok((open()?, Some(aside)))
            }
            opened => Ok((opened?, None)),
        }
    }

    pub(super) fn file_key(&self) -> String {
        file_key(&self.repo, &self.workflow().file)
    }

    /// Fails if `file`, which used this workflow's name before, is another file and still uses it.
    pub(super) fn require_name_free(&self, file: &str, vars: &[(String, String)]) -> Result<()> {
        let root = self.repo.root();
        if file_key(&self.repo, &root.join(file)) == self.file_key() {
            return Ok(());
        }
        match Workflow::read(&root.join(file), root, vars).0 {
            Some(other) if other.name == *self.name() => Err(Error::NameInUse {
                name: other.name,
                file: file.into(),
            }),
            _ => Ok(()),
        }
    }
}

impl WorkflowArgs {
    pub(super) fn workflow_file(&self, root: &Path) -> Result<PathBuf> {
        match &self.file {
            Some(file) => Ok(self.cwd.join(file)),
            None => workflow::find(&self.cwd, root).ok_or(Error::NoWorkflow),
        }
    }

    /// Reads the file with the arguments of its latest run, overridden by those given now.
    fn with_remembered(
        &self,
        repo: &Repo,
        file: &Path,
        earlier: &[WorkflowRow],
        remembered: RememberedArgs,
    ) -> (Self, LoadedWorkflow) {
        let key = file_key(repo, file);
        let rows = earlier.iter().filter(|row| {
            row.file == key && (remembered == RememberedArgs::LastRun || !row.finished)
        });
        for row in rows {
            let is_given = |name: &String| self.vars.iter().any(|(given, _)| given == name);
            let remembered = row.vars.iter().filter(|(name, _)| !is_given(name));
            let args = Self {
                vars: remembered.chain(&self.vars).cloned().collect(),
                base: self.base.clone().or(row.base.clone()),
                branch: self.branch.clone().or(row.branch.clone()),
                ..self.clone()
            };
            let (workflow, findings) = Workflow::read(file, repo.root(), &args.vars);
            if workflow.as_ref().is_some_and(|it| it.name == row.name) && !findings.has_errors() {
                return (args, (workflow, findings));
            }
        }
        (self.clone(), Workflow::read(file, repo.root(), &self.vars))
    }
}

/// What `revision` names, or with none the user's HEAD.
pub fn find_base(repo: &Repo, revision: Option<&str>) -> Result<Base> {
    let named = revision.unwrap_or("HEAD");
    let Some(commit) = repo.resolve(named)? else {
        return Err(revision.map_or(Error::NoCommit, |it| Error::UnknownBase(it.into())));
    };
    let branch = repo.branch_named_by(named)?;
    Ok(Base { commit, branch })
}

/// If the result branch itself is checked out, the local branch that it was started from.
fn original_base(branch: &Branch) -> Result<Option<Base>> {
    if branch.base.branch.as_ref() != Some(&branch.name) {
        return Ok(None);
    }
    let last = branch.last_base(&branch.base.commit)?;
    let Some(name) = last.and_then(|it| it.branch) else {
        return Ok(None);
    };
    let (tip, branch) = (branch.repo.branch_tip(&name)?, Some(name));
    Ok(tip.map(|commit| Base { commit, branch }))
}

/// Masks the secrets of fleet's environment, and those that the workflow adds to its children's.
fn masker(graph: &Graph) -> Masker {
    let workflow = graph.workflow();
    let of_agents = workflow.agents.values().flat_map(|agent| agent.env.clone());
    let of_agents = of_agents.filter_map(|(name, value)| Some((name, value?)));
    let groups = graph.groups().map(|group| &graph[group]);
    let of_tasks = groups
        .filter(|group| !group.spec.env.is_empty())
        .filter_map(|group| group.members.first())
        .flat_map(|&task| graph.preview(task).env);
    let added: BTreeSet<_> = of_agents.chain(of_tasks).collect();
    Masker::new(unicode_vars().chain(added), &workflow.secrets)
}

pub(super) fn file_key(repo: &Repo, file: &Path) -> String {
    let file = file.canonicalize().unwrap_or_else(|_| file.into());
    let relative = file.strip_prefix(repo.root()).unwrap_or(&file);
    relative.to_string_lossy().into()
}

fn read_store<T>(
    repo: &Repo,
    masker: &Masker,
    query: impl Fn(&Store) -> crate::store::Result<T>,
) -> Result<(T, Option<StoreError>)> {
    match Store::peek(&repo.state_dir()).and_then(|store| query(&store.masking(masker.clone()))) {
        Err(error) if error.is_damage() => Ok((query(&Store::empty()?)?, Some(error))),
        read => Ok((read?, None)),
    }
}
