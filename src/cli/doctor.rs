use clap::Args;

use super::Context;
use super::exit::{CliResult, Exit};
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

impl DoctorCommand {
    pub fn run(self, context: &mut Context) -> CliResult {
        let findings = engine::examine(&context.args()?, context.cli());
        let is_well = findings.iter().all(|it| it.health != Health::Problem);
        if context.globals.json {
            context.console.data(&DoctorJson {
                ok: is_well,
                findings: &findings,
            });
        } else {
            context.console.show(&doctor_page(&findings));
        }
        Ok(if is_well { Exit::Done } else { Exit::Failed })
    }
}
