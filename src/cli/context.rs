//! What every command is given.

use std::env;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::{CliError, verbose};
use crate::engine::{Project, RememberedArgs, WorkflowArgs};
use crate::model::{Masker, shell_word};
use crate::view::{Console, Page};
use crate::workflow::Cli;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct GlobalArgs {
    /// The workflow [default: the nearest fleet.yaml, up to the repository's root]
    #[arg(short, long, global = true, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Set one of the workflow's `vars`
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub vars: Vec<(String, String)>,
    /// Start work from this revision [default: HEAD]
    #[arg(long, global = true, value_name = "REVISION")]
    pub base: Option<String>,
    /// Land work on this branch [default: fleet/<name>]
    #[arg(long, global = true, value_name = "BRANCH")]
    pub branch: Option<String>,
    /// The CLI for agents that name none [default: the first one installed]
    #[arg(long, global = true, env = "FLEET_CLI", hide_env_values = true, value_name = "NAME", value_parser = cli_or_blank())]
    cli: Option<CliPreference>,
    /// Whether `cli` is from the command line, and not the environment.
    #[arg(skip)]
    pub is_cli_typed: bool,
    /// Print data alone on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Log each git call, child process and decision on standard error; FLEET_LOG can filter them
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

/// `None` for `FLEET_CLI=`, which is how a shell unsets it for one command.
#[derive(Clone, Copy)]
struct CliPreference(Option<Cli>);

fn cli_or_blank() -> impl TypedValueParser<Value = CliPreference> {
    let names = Cli::ALL.map(|cli| PossibleValue::new(cli.as_str()));
    let blank = PossibleValue::new("").hide(true);
    PossibleValuesParser::new(names.into_iter().chain([blank]))
        .map(|name| CliPreference(name.parse().ok()))
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub struct Context {
    pub globals: GlobalArgs,
    pub console: Console,
}

impl Context {
    pub fn new(globals: GlobalArgs) -> Self {
        Self {
            globals,
            console: Console::masking(Masker::new(crate::process::unicode_vars(), &[])),
        }
    }

    pub fn cli(&self) -> Option<Cli> {
        self.globals.cli?.0
    }

    pub fn args(&self) -> Result<WorkflowArgs, CliError> {
        let cwd = env::current_dir().map_err(|error| {
            let message = format!("cannot tell which folder this is: {error}");
            CliError::new(message, "change to a folder that exists")
        })?;
        Ok(WorkflowArgs {
            cwd,
            file: self.globals.file.clone(),
            vars: self.globals.vars.clone(),
            base: self.globals.base.clone(),
            branch: self.globals.branch.clone(),
        })
    }

    /// Opens the workflow, and has the console mask its secrets from now on.
    pub fn project(&mut self, remembered: RememberedArgs) -> Result<Project, CliError> {
        let project = Project::open(&self.args()?, remembered)?;
        self.console = Console::masking(project.masker.clone()).suggesting(self.fleet());
        *verbose::CONSOLE.lock() = self.console.clone();
        Ok(project)
    }

    /// How to call fleet on the same workflow, for the commands that messages suggest.
    pub fn fleet(&self) -> String {
        match &self.globals.file {
            Some(file) => format!("fleet -f {}", shell_word(file.display())),
            None => "fleet".into(),
        }
    }

    /// Prints `data` with `--json`, and otherwise `page`. Says whether anyone is still reading.
    pub fn output(&self, data: &impl Serialize, page: impl FnOnce() -> Page) -> bool {
        if self.globals.json {
            self.console.data(data)
        } else {
            self.console.show(&page())
        }
    }

    /// Shows `page`, on standard error if `--json` keeps standard output for data.
    pub fn announce(&self, page: &Page) {
        if self.globals.json {
            self.console.remark(page);
        } else {
            self.console.show(page);
        }
    }
}
