use clap::Args;

use super::{CliResult, Context, Exit};
use crate::engine::json::DoctorJson;
use crate::engine::{self, Health};
use crate::view::doctor_page;

/// Check git, the agents and fleet's own state, and say how to mend what is wrong
///
/// It changes nothing and calls no model, so it cannot tell whether a login is still good. It exits 1
/// if it finds a problem.
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet doctor\n  fleet doctor --json")]
pub struct DoctorCommand {}

pub fn run(context: &mut Context) -> CliResult {
    let findings = &engine::examine(&context.args()?, context.cli());
    let ok = findings.iter().all(|it| it.health != Health::Problem);
    context.output(&DoctorJson { ok, findings }, || doctor_page(findings));
    Ok(Exit::failed_if(!ok))
}
