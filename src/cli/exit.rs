//! How a command ends.

use std::process::ExitCode;

use super::Context;
use crate::author;
use crate::engine::Error;
use crate::model::{RunEnd, counted};
use crate::view::{Page, Tone, json};

pub type Outcome = Result<Exit, Trouble>;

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

impl From<RunEnd> for Exit {
    fn from(end: RunEnd) -> Self {
        match end {
            RunEnd::Done => Self::Done,
            RunEnd::Failed => Self::Failed,
            RunEnd::Refused => Self::Refused,
            RunEnd::Paused => Self::Paused,
            RunEnd::Interrupted => Self::Interrupted,
        }
    }
}

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Trouble {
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

impl From<author::Error> for Trouble {
    fn from(error: author::Error) -> Self {
        match error {
            author::Error::Engine(error) => Self::Engine(error),
            other => Self::Author(other),
        }
    }
}

impl Trouble {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Usage {
            message: message.into(),
            help: help.into(),
        }
    }

    pub fn report(self, context: &Context) -> Exit {
        match &self {
            Self::Engine(Error::Invalid(findings)) if context.globals.json => {
                context.console.data(&json::diagnostics(findings))
            }
            Self::Engine(Error::Invalid(findings)) => {
                context.console.findings(findings);
                let errors = counted(
                    findings.iter().filter(|finding| finding.is_error()).count(),
                    "error",
                );
                context.console.remark(&Page::of(
                    Tone::Bad,
                    format_args!("The workflow has {errors}."),
                ));
            }
            other => context.console.error(other),
        }
        if matches!(self, Self::Engine(error) if error.is_pause()) {
            Exit::Paused
        } else {
            Exit::Refused
        }
    }
}
