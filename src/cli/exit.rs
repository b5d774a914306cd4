//! How a command ends.

use std::process::ExitCode;

use super::Context;
use crate::author;
use crate::engine::Error;
use crate::engine::json::SingleField;
use crate::model::{RunOutcome, counted};
use crate::view::Tone;

pub type CliResult = Result<Exit, CliError>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    /// A task failed or was blocked, or `--check` found work.
    Failed = 1,
    /// Bad usage, an invalid workflow, or a refusal before anything ran.
    Refused = 2,
    Paused = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<RunOutcome> for Exit {
    fn from(end: RunOutcome) -> Self {
        match end {
            RunOutcome::Done => Self::Done,
            RunOutcome::Failed => Self::Failed,
            RunOutcome::Refused => Self::Refused,
            RunOutcome::Paused => Self::Paused,
            RunOutcome::Interrupted => Self::Interrupted,
        }
    }
}

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum CliError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Author(author::Error),
    #[error("{message}")]
    Usage {
        message: String,
        #[help]
        help: String,
    },
}

impl From<author::Error> for CliError {
    fn from(error: author::Error) -> Self {
        match error {
            author::Error::Engine(error) => Self::Engine(error),
            other => Self::Author(other),
        }
    }
}

impl Exit {
    pub fn failed_if(has_failed: bool) -> Self {
        if has_failed { Self::Failed } else { Self::Done }
    }
}

impl CliError {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Usage {
            message: message.into(),
            help: help.into(),
        }
    }

    pub fn report(self, context: &Context) -> Exit {
        let console = &context.console;
        match &self {
            Self::Engine(Error::Invalid(findings)) if context.globals.json => {
                console.data(&SingleField::Diagnostics(findings));
            }
            Self::Engine(Error::Invalid(findings)) => {
                console.findings(findings);
                let errors = counted(findings.errors().count(), "error");
                console.note(Tone::Bad, format!("The workflow has {errors}."));
            }
            other => console.error(other),
        }
        match self {
            Self::Engine(error) if error.is_pause() => Exit::Paused,
            _ => Exit::Refused,
        }
    }
}
