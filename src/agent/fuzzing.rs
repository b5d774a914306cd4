//! The entry point for `fuzz/`, which cannot afford a process for each input. Tests build this
//! module too, so that it keeps up with the dialects.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use super::access::Access;
use super::dialect::{ProcessExit, TurnRequest};
use super::lines::{Lines, OutputLine};
use super::turn::parse_event;
use super::{acp, claude, codex, codex_exec, copilot, gemini, opencode, text};
use crate::process::Env;
use crate::workflow::Allow;

/// Has every dialect read `stream` as its agent's stdout and stderr.
pub fn read_stream(stream: &[u8]) {
    let mut lines = Vec::new();
    let mut splitter = Lines::new(1 << 12);
    for chunk in stream.chunks(97) {
        let pushed = splitter.push(chunk, |line| {
            if let OutputLine::Whole(line) = line {
                let text = String::from_utf8_lossy(line).into_owned();
                lines.push((parse_event(line), text));
            }
            Ok(())
        });
        pushed.expect("keeping a line cannot fail");
    }
    let nowhere = Path::new("/nonexistent");
    let request = TurnRequest {
        prompt: "Greet.",
        model: None,
        profile: None,
        args: &[],
        access: &Access::new(false, &Allow::Commands(Vec::new()), &["sh test.sh".into()]),
        resume: None,
        new_id: "session",
        root: nowhere,
        dir: nowhere,
        scratch: nowhere,
        env: &Env::new(),
    };
    let starts = [
        acp::start,
        claude::start,
        codex::start,
        codex_exec::start,
        copilot::start,
        gemini::start,
        text::start,
    ];
    let commands = starts.into_iter().map(|start| start(&request));
    for mut command in commands.chain(opencode::start(&request)) {
        let (dialect, actions) = (&mut command.dialect, &mut command.initial_actions);
        for (event, line) in &lines {
            match (event, line.trim()) {
                (Some(event), _) => dialect.on_event(event, actions),
                (None, "steer") => drop(dialect.steer("Turn.", actions)),
                (None, "stop") => drop(dialect.interrupt(actions)),
                (None, line) => dialect.on_stderr(line, actions),
            }
        }
        let exit = ProcessExit {
            status: ExitStatus::from_raw((stream.len() as i32 % 2) << 8),
            stderr: lines.last().map_or("", |(_, line)| line),
        };
        dialect.on_exit(&exit, actions);
    }
}
