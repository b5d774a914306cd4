//! What every command is given.

use std::env;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::exit::CliError;
use super::verbose;
use crate::engine::{Project, RememberedArgs, WorkflowArgs};
use crate::model::{Masker, shell_word};
use crate::view::Console;
use crate::workflow::Cli;

#[derive(Args, Clone)]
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
    cli: Option<Preference>,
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

/// `FLEET_CLI=` is how a shell unsets it for one command.
#[derive(Clone)]
struct Preference(Option<Cli>);

fn cli_or_blank() -> impl TypedValueParser<Value = Preference> {
    let names = Cli::ALL.map(|cli| PossibleValue::new(cli.as_str()));
    let blank = PossibleValue::new("").hide(true);
    PossibleValuesParser::new(names.into_iter().chain([blank]))
        .map(|name| Preference(name.parse().ok()))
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
        self.globals
            .cli
            .as_ref()
            .and_then(|preference| preference.0)
    }

    pub fn args(&self) -> Result<WorkflowArgs, CliError> {
        let GlobalArgs {
            file,
            vars,
            base,
            branch,
            ..
        } = self.globals.clone();
        let cwd = env::current_dir().map_err(|error| {
            CliError::new(
                format!("cannot tell which folder this is: {error}"),
                "change to a folder that exists",
            )
        })?;
        Ok(WorkflowArgs {
            cwd,
            file,
            vars,
            base,
            branch,
        })
    }

    pub fn project(&mut self, remembered: RememberedArgs) -> Result<Project, CliError> {
        let project = Project::open(&self.args()?, remembered)?;
        self.console = Console::masking(project.masker.clone()).suggesting(self.fleet());
        *verbose::CONSOLE.lock() = self.console.clone();
        Ok(project)
    }

    /// How to call fleet on the same workflow, for the commands that messages suggest.
    pub fn fleet(&self) -> String {
        let file = self
            .globals
            .file
            .as_ref()
            .map(|file| format!(" -f {}", shell_word(file.display())));
        format!("fleet{}", file.unwrap_or_default())
    }
}
