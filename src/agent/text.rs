//! Any program: the brief on stdin, the answer on stdout.

use serde_json::Value;

use super::TurnOutcome;
use super::access::AccessLevel;
use super::dialect::{Dialect, DialectActions, ProcessExit, Stdout, TurnCommand, TurnRequest};
use super::limit;

/// `EX_TEMPFAIL` of sysexits.h: try again later.
const TEMPORARY_FAILURE: i32 = 75;

pub fn start(request: &TurnRequest<'_>) -> TurnCommand {
    let mut start = TurnCommand::new(request, Text);
    start.args(request.args);
    let readonly = (request.access.level == AccessLevel::Read).then_some("1");
    for (name, value) in [
        ("FLEET_MODEL", request.model),
        ("FLEET_PROFILE", request.profile),
        ("FLEET_READONLY", readonly),
    ] {
        match value {
            Some(value) => start.env.set(name, value),
            None => start.env.unset(name),
        };
    }
    start.pipe_in(request.prompt);
    start
}

struct Text;

impl Dialect for Text {
    fn stdout(&self) -> Stdout {
        Stdout::Answer
    }

    fn event(&mut self, _event: &Value, _effects: &mut DialectActions) {}

    fn exited(&mut self, exit: &ProcessExit<'_>, _effects: &mut DialectActions) -> TurnOutcome {
        if exit.status.code() == Some(TEMPORARY_FAILURE) {
            let retry_after = limit::wait_in(exit.stderr);
            return TurnOutcome::RateLimited { retry_after };
        }
        exit.ending()
    }
}
