//! `fleet doctor`: whether all that a run needs is in place, and what to do where it is not.

use std::collections::BTreeMap;
use std::path::Path;
use std::{io, thread};

use miette::Diagnostic;
use serde::Serialize;

use self::Health::{Absent, Problem, Warning};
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

    fn ok(check: impl ToString, message: impl ToString) -> Self {
        Self::new(check, Health::Ok, message)
    }

    fn of(check: &str, health: Health, error: &dyn Diagnostic) -> Self {
        Self {
            help: error.help().map(|help| help.to_string()),
            ..Self::new(check, health, error)
        }
    }

    fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// Looks at the machine, and at the repository and the workflow where there is one. It changes nothing.
pub fn examine(args: &WorkflowArgs, preferred: Option<Cli>) -> Vec<DoctorFinding> {
    let git = Repo::require_recent_git();
    let mut findings = vec![match &git {
        Ok(version) => DoctorFinding::ok("git", version),
        Err(error) => DoctorFinding::of("git", Problem, error),
    }];
    findings.extend(clis());
    match git.map(|_| Repo::discover(&args.cwd)) {
        Ok(Ok(repo)) => findings.extend(in_repository(&repo, args, preferred)),
        Ok(Err(error)) => findings.push(DoctorFinding::of("repository", Absent, &error)),
        Err(_) => {}
    }
    findings
}

fn in_repository(repo: &Repo, args: &WorkflowArgs, preferred: Option<Cli>) -> Vec<DoctorFinding> {
    let mut findings = vec![committing(repo)];
    let project = Project::open(args, RememberedArgs::UnfinishedRun);
    match &project {
        Ok(project) => {
            let tasks = counted(project.graph.task_count(), "task");
            let about = format!("`{}`, with {tasks}", project.name());
            findings.push(DoctorFinding::ok("workflow", about));
            let agents = agents_in_use(project).into_values();
            findings.extend(agents.map(|agent| agent_of(project, agent, preferred)));
        }
        Err(error @ Error::NoWorkflow) => {
            findings.push(DoctorFinding::of("workflow", Absent, error))
        }
        Err(Error::Invalid(errors)) => {
            let only_lacks_vars = errors.only_missing_vars();
            let health = if only_lacks_vars { Warning } else { Problem };
            let first = errors.errors().next();
            let message = first.map(ToString::to_string).unwrap_or_default();
            let help = "`fleet validate` shows each error, and its fix";
            findings.push(DoctorFinding::new("workflow", health, message).help(help));
        }
        // These have findings of their own.
        Err(Error::NoCommit | Error::Store(_)) => {}
        Err(error) => findings.push(DoctorFinding::of("workflow", Problem, error)),
    }
    let workflow = project.as_ref().ok().map(Project::workflow);
    let root = workflow.and_then(|it| it.workspace.root.as_deref());
    findings.extend([database(repo), pool(repo, root)]);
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
        Ok(message) => DoctorFinding::ok("commits", message),
        Err(error) => DoctorFinding::of("commits", Problem, &error),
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
            let mut finding = DoctorFinding::new(cli, Absent, "not installed");
            finding.help = installed.is_empty().then(|| install.into());
            findings.push(finding);
            continue;
        };
        let path = path.display();
        findings.push(match version {
            Ok(version) => DoctorFinding::ok(cli, format!("{version} at {path}")),
            Err(error) => DoctorFinding::new(cli, Warning, format!("{path}: {error}"))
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
            findings.push(DoctorFinding::new(cli, Warning, message).help(help));
        }
    }
    findings
}

fn agents_in_use(project: &Project) -> BTreeMap<&str, &Agent> {
    let graph = &project.graph;
    let agents = graph.groups().flat_map(|group| graph[group].spec.agents());
    agents.map(|it| (it.name.as_str(), &**it)).collect()
}

fn agent_of(project: &Project, agent: &Agent, preferred: Option<Cli>) -> DoctorFinding {
    let check = format!("agent {}", agent.name);
    match Driver::resolve(agent, preferred, project.repo.root()) {
        Ok(driver) => {
            let mut message = format!("runs `{}`", driver.label());
            let keys = driver.api_keys_set();
            if !keys.is_empty() {
                message += &format!(", with {}", listing(keys));
            }
            DoctorFinding::ok(check, message)
        }
        Err(missing) => DoctorFinding::new(check, Problem, missing),
    }
}

fn database(repo: &Repo) -> DoctorFinding {
    let read = Store::peek(&repo.state_dir()).and_then(|store| {
        store.check()?;
        store.workflows()
    });
    match read {
        Ok(rows) if rows.is_empty() => {
            DoctorFinding::new("database", Absent, "nothing has been run here")
        }
        Ok(rows) => {
            let workflows = counted(rows.len(), "workflow");
            DoctorFinding::ok("database", format!("sound, with the state of {workflows}"))
        }
        Err(error) if error.is_damage() => DoctorFinding::new("database", Warning, error)
            .help("the next `fleet apply` sets it aside; git still says what has landed"),
        Err(error) => DoctorFinding::of("database", Problem, &error),
    }
}

fn pool(repo: &Repo, root: Option<&Path>) -> DoctorFinding {
    let home = match Pool::home(repo, root) {
        Ok(home) => home,
        Err(error) => return DoctorFinding::of("pool", Problem, &error),
    };
    let is_writable =
        |dir: &Path| dir.is_dir() && rustix::fs::access(dir, rustix::fs::Access::WRITE_OK).is_ok();
    let nearest = home.ancestors().find(|dir| dir.exists());
    if !nearest.is_some_and(is_writable) {
        let message = format!("worktrees cannot be made in {}", home.display());
        return DoctorFinding::new("pool", Problem, message)
            .help("set `workspace.root` in the workflow to a folder that you can write to");
    }
    let worktrees = worktree::worktrees(repo);
    let count = counted(worktrees.len(), "worktree");
    DoctorFinding {
        bytes: Some(worktrees.iter().map(WorktreeInfo::bytes).sum()),
        help: (!worktrees.is_empty()).then(|| "`fleet clean` gives the space back".into()),
        ..DoctorFinding::ok("pool", format!("{count} in {}", home.display()))
    }
}
