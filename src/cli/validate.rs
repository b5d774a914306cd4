use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::json::SingleField;
use crate::engine::{Error, Project};
use crate::model::counted;
use crate::view::{Page, Tone};

/// Report every error and warning in the workflow
///
/// It goes by the files on disk, and needs neither git nor an agent.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet validate\n  fleet validate -f release.yaml --json")]
pub struct ValidateCommand {}

pub fn run(context: &mut Context) -> CliResult {
    let findings = Project::validate(&context.args()?)?;
    if findings.has_errors() {
        return Err(Error::Invalid(findings).into());
    }
    context.output(&SingleField::Diagnostics(&findings), || {
        context.console.findings(&findings);
        let warnings = match findings.len() {
            0 => String::new(),
            count => format!(", with {}", counted(count, "warning")),
        };
        Page::of(Tone::Good, format!("The workflow is valid{warnings}."))
    });
    Ok(Exit::Done)
}
