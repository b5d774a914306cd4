//! Any program: the brief on stdin, the answer on stdout.

use serde_json::Value;

use super::TurnOutcome;
use super::access::AccessLevel;
use super::dialect::{Dialect, DialectActions, ProcessExit, TurnCommand, TurnRequest};
use super::limit;

/// `EX_TEMPFAIL` of sysexits.h: try again later.
const TEMPORARY_FAILURE: i32 = 75;

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let mut command = TurnCommand::new(request, Text);
    command.args(request.args);
    let readonly = (request.access.level == AccessLevel::Read).then_some("1");
    for (name, value) in [
        ("FLEET_MODEL", request.model),
        ("FLEET_PROFILE", request.profile),
        ("FLEET_READONLY", readonly),
    ] {
        match value {
            Some(value) => command.env.set(name, value),
            None => command.env.unset(name),
        };
    }
    command.set_stdin(request.prompt);
    command
}

struct Text;

impl Dialect for Text {
    fn is_plain_text(&self) -> bool {
        true
    }

    fn on_event(&mut self, _event: &Value, _actions: &mut DialectActions) {}

    fn on_exit(&mut self, exit: &ProcessExit<'_>, _actions: &mut DialectActions) -> TurnOutcome {
        if exit.status.code() == Some(TEMPORARY_FAILURE) {
            let retry_after = limit::retry_after(exit.stderr);
            return TurnOutcome::RateLimited { retry_after };
        }
        exit.outcome()
    }
}
