//! Watching without a screen. It ends with the run, so a script is never left waiting.

use std::time::{Duration, Instant};

use super::poller::rest;
use crate::cli::Context;
use crate::cli::exit::{CliResult, Exit};
use crate::engine::Project;
use crate::engine::json::StatusJson;
use crate::view::{changes_page, status_page};

pub(super) fn follow(context: &Context, project: &Project) -> CliResult {
    let (console, is_json) = (&context.console, context.globals.json);
    let mut status = project.status()?;
    let mut is_read = if is_json {
        console.data(&StatusJson::of(&status))
    } else {
        console.show(&status_page(&status, console.width()))
    };
    let mut took = Duration::ZERO;
    while status.is_live && is_read {
        rest(took);
        let began = Instant::now();
        let before = std::mem::replace(&mut status, project.status()?);
        is_read = if is_json {
            let now = StatusJson::of(&status);
            now == StatusJson::of(&before) || console.data(&now)
        } else {
            console.show(&changes_page(&before, &status, console.width()))
        };
        took = began.elapsed();
    }
    Ok(Exit::Done)
}
