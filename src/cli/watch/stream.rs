//! Watching without a screen. It ends with the run, so a script is never left waiting.

use std::time::{Duration, Instant};

use super::poller::back_off;
use crate::cli::{CliResult, Context, Exit};
use crate::engine::Project;
use crate::engine::json::StatusJson;
use crate::view::{changes_page, status_page};

pub(super) fn follow(context: &Context, project: &Project) -> CliResult {
    let console = &context.console;
    let mut status = project.status()?;
    let page = || status_page(&status, console.width());
    let mut is_read = context.output(&StatusJson::of(&status), page);
    let mut took = Duration::ZERO;
    while status.is_live && is_read {
        back_off(took);
        let began = Instant::now();
        let before = std::mem::replace(&mut status, project.status()?);
        is_read = if context.globals.json {
            let now = StatusJson::of(&status);
            now == StatusJson::of(&before) || console.data(&now)
        } else {
            console.show(&changes_page(&before, &status, console.width()))
        };
        took = began.elapsed();
    }
    Ok(Exit::Done)
}
