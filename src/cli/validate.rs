use clap::Args;

use super::Context;
use super::exit::{CliResult, Exit};
use crate::engine::json::SingleField;
use crate::engine::{Error, Project};
use crate::model::counted;
use crate::view::Tone;

/// Report every error and warning in the workflow
///
/// It goes by the files on disk, and needs neither git nor an agent.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet validate\n  fleet validate -f release.yaml --json")]
pub struct ValidateCommand {}

impl ValidateCommand {
    pub fn run(self, context: &mut Context) -> CliResult {
        let findings = Project::validate(&context.args()?)?;
        if findings.has_errors() {
            return Err(Error::Invalid(findings).into());
        }
        if context.globals.json {
            context.console.data(&SingleField::Diagnostics(&findings));
        } else {
            context.console.findings(&findings);
            let warnings = if findings.is_empty() {
                String::new()
            } else {
                format!(", with {}", counted(findings.len(), "warning"))
            };
            context
                .console
                .say(Tone::Good, format_args!("The workflow is valid{warnings}."));
        }
        Ok(Exit::Done)
    }
}
