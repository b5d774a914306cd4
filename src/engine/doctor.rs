//! `fleet doctor`: whether all that a run needs is in place, and what to do where it is not.

use std::collections::BTreeMap;
use std::path::Path;
use std::{io, thread};

use miette::Diagnostic;
use serde::Serialize;

use super::{Error, Project, RememberedArgs, WorkflowArgs, find_base};
use crate::agent::{self, Driver};
use crate::git::Repo;
use crate::model::{counted, listing};
use crate::process::Env;
use crate::store::Store;
use crate::workflow::{Agent, Cli};
use crate::worktree::{self, Pool, WorktreeInfo};

#[derive(Serialize)]
pub struct DoctorFinding {
    /// What was looked at.
    pub check: String,
    pub health: Health,
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The disk space of what it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// It is not there, and need not be.
    Absent,
    Warning,
    /// A run would be refused, or fail.
    Problem,
}

impl DoctorFinding {
    fn new(check: impl ToString, health: Health, message: impl ToString) -> Self {
        Self {
            check: check.to_string(),
            health,
            message: message.to_string(),
            help: None,
            bytes: None,
        }
    }

    fn of(check: &str, health: Health, error: &dyn Diagnostic) -> Self {
        Self {
            help: error.help().map(|help| help.to_string()),
            ..Self::new(check, health, error)
        }
    }

    fn help(self, help: impl Into<String>) -> Self {
        let help = Some(help.into());
        Self { help, ..self }
    }
}

/// Looks at the machine, and at the repository and the workflow where there is one. It changes nothing.
pub fn examine(place: &WorkflowArgs, preferred: Option<Cli>) -> Vec<DoctorFinding> {
    let git = Repo::require_recent_git();
    let mut findings = vec![match &git {
        Ok(version) => DoctorFinding::new("git", Health::Ok, version),
        Err(error) => DoctorFinding::of("git", Health::Problem, error),
    }];
    findings.extend(clis());
    match git.map(|_| Repo::discover(&place.cwd)) {
        Ok(Ok(repo)) => findings.extend(in_repository(&repo, place, preferred)),
        Ok(Err(error)) => findings.push(DoctorFinding::of("repository", Health::Absent, &error)),
        Err(_) => {}
    }
    findings
}

fn in_repository(repo: &Repo, place: &WorkflowArgs, preferred: Option<Cli>) -> Vec<DoctorFinding> {
    let mut findings = vec![committing(repo)];
    let project = Project::open(place, RememberedArgs::UnfinishedRun);
    match &project {
        Ok(project) => {
            let tasks = counted(project.graph.task_count(), "task");
            let about = format!("`{}`, with {tasks}", project.name());
            findings.push(DoctorFinding::new("workflow", Health::Ok, about));
            let agents = agents_in_use(project).into_values();
            findings.extend(agents.map(|agent| agent_of(project, agent, preferred)));
        }
        Err(error @ Error::NoWorkflow) => {
            findings.push(DoctorFinding::of("workflow", Health::Absent, error))
        }
        Err(Error::Invalid(errors)) => {
            let health = if errors.only_missing_vars() {
                Health::Warning
            } else {
                Health::Problem
            };
            let first = errors.errors().next();
            let message = first.map(ToString::to_string).unwrap_or_default();
            findings.push(
                DoctorFinding::new("workflow", health, message)
                    .help("`fleet validate` shows each error, and its fix"),
            );
        }
        // These have findings of their own.
        Err(Error::NoCommit | Error::Store(_)) => {}
        Err(error) => findings.push(DoctorFinding::of("workflow", Health::Problem, error)),
    }
    let root = project
        .ok()
        .and_then(|it| it.workflow().workspace.root.clone());
    findings.extend([database(repo), pool(repo, root.as_deref())]);
    findings
}

fn committing(repo: &Repo) -> DoctorFinding {
    let checked = || -> Result<&str, Error> {
        repo.check_committing(&find_base(repo, None)?.commit)?;
        Ok(match repo.signs()? {
            true => "git knows who you are, and your signer works",
            false => "git knows who you are, and does not sign",
        })
    };
    match checked() {
        Ok(message) => DoctorFinding::new("commits", Health::Ok, message),
        Err(error) => DoctorFinding::of("commits", Health::Problem, &error),
    }
}

fn clis() -> Vec<DoctorFinding> {
    let installed = agent::installed();
    // Some take seconds to start.
    let mut versions: BTreeMap<Cli, (&Path, io::Result<String>)> = thread::scope(|scope| {
        let asked: Vec<_> = (installed.iter())
            .map(|(cli, path)| scope.spawn(move || (*cli, (path.as_path(), agent::version(path)))))
            .collect();
        asked.into_iter().filter_map(|it| it.join().ok()).collect()
    });
    let mut findings = Vec::new();
    for cli in Cli::ALL {
        let install = agent::install_command(cli);
        let Some((path, version)) = versions.remove(&cli) else {
            let finding = DoctorFinding::new(cli, Health::Absent, "not installed");
            findings.push(if installed.is_empty() {
                finding.help(install)
            } else {
                finding
            });
            continue;
        };
        let path = path.display();
        findings.push(match version {
            Ok(version) => DoctorFinding::new(cli, Health::Ok, format!("{version} at {path}")),
            Err(error) => DoctorFinding::new(cli, Health::Warning, format!("{path}: {error}"))
                .help(format!("install it again with `{install}`")),
        });
        let keys = agent::api_keys_set(cli, &Env::new());
        if let Some(first) = keys.first() {
            let message = format!(
                "it uses {} in place of any login, which may bill another account",
                listing(&keys)
            );
            let help =
                format!("to use the login, unset it, or give the agent `env: {{ {first}: null }}`");
            findings.push(DoctorFinding::new(cli, Health::Warning, message).help(help));
        }
    }
    findings
}

fn agents_in_use(project: &Project) -> BTreeMap<&str, &Agent> {
    let specs = project
        .graph
        .groups()
        .map(|group| &project.graph[group].spec);
    specs
        .flat_map(|spec| spec.agents())
        .map(|agent| (agent.name.as_str(), &**agent))
        .collect()
}

fn agent_of(project: &Project, agent: &Agent, preferred: Option<Cli>) -> DoctorFinding {
    let check = format!("agent {}", agent.name);
    match Driver::resolve(agent, preferred, project.repo.root()) {
        Ok(driver) => {
            let keys = driver.api_keys_set();
            let with = if keys.is_empty() {
                String::new()
            } else {
                format!(", with {}", listing(keys))
            };
            DoctorFinding::new(
                check,
                Health::Ok,
                format!("runs `{}`{with}", driver.label()),
            )
        }
        Err(missing) => DoctorFinding::new(check, Health::Problem, missing),
    }
}

fn database(repo: &Repo) -> DoctorFinding {
    let read = Store::peek(&repo.state_dir()).and_then(|store| {
        store.check()?;
        store.workflows()
    });
    match read {
        Ok(rows) if rows.is_empty() => {
            DoctorFinding::new("database", Health::Absent, "nothing has been run here")
        }
        Ok(rows) => {
            let message = format!(
                "sound, with the state of {}",
                counted(rows.len(), "workflow")
            );
            DoctorFinding::new("database", Health::Ok, message)
        }
        Err(error) if error.is_damage() => DoctorFinding::new("database", Health::Warning, error)
            .help("the next `fleet apply` sets it aside; git still says what has landed"),
        Err(error) => DoctorFinding::of("database", Health::Problem, &error),
    }
}

fn pool(repo: &Repo, root: Option<&Path>) -> DoctorFinding {
    let home = match Pool::home(repo, root) {
        Ok(home) => home,
        Err(error) => return DoctorFinding::of("pool", Health::Problem, &error),
    };
    let is_writable =
        |dir: &Path| dir.is_dir() && rustix::fs::access(dir, rustix::fs::Access::WRITE_OK).is_ok();
    if !home
        .ancestors()
        .find(|dir| dir.exists())
        .is_some_and(is_writable)
    {
        let message = format!("worktrees cannot be made in {}", home.display());
        return DoctorFinding::new("pool", Health::Problem, message)
            .help("set `workspace.root` in the workflow to a folder that you can write to");
    }
    let worktrees = worktree::worktrees(repo);
    let message = format!(
        "{} in {}",
        counted(worktrees.len(), "worktree"),
        home.display()
    );
    DoctorFinding {
        bytes: Some(worktrees.iter().map(WorktreeInfo::bytes).sum()),
        help: (!worktrees.is_empty()).then(|| "`fleet clean` gives the space back".into()),
        ..DoctorFinding::new("pool", Health::Ok, message)
    }
}
