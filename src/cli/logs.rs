use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::mem;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Args;
use indexmap::IndexMap;
use serde_json::json;

use super::Context;
use super::exit::{CliResult, Exit};
use crate::engine::{Project, RememberedArgs};
use crate::model::TaskId;
use crate::view::{Page, Tone};

const POLL: Duration = Duration::from_millis(50);
/// Asking where the tasks stand takes several git commands, unlike looking at their logs.
const STATUS_POLL: Duration = Duration::from_secs(1);
/// A longer line is shown in pieces, so that memory does not grow with it.
const LONGEST_LINE: u64 = 1 << 20;
/// Lines are written out when they come to about this much.
const WRITE_BYTES: u64 = 64 << 10;

/// Show what tasks' agents and commands printed
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet logs api\n  fleet logs --follow")]
pub struct Logs {
    /// A task or a group [default: every task, and the gate]
    task: Option<String>,
    /// Go on printing until the tasks, or the run, end
    #[arg(long)]
    follow: bool,
}

impl Logs {
    pub fn run(self, context: &mut Context) -> CliResult {
        let project = context.project(RememberedArgs::LastRun)?;
        let mut logs: IndexMap<Option<TaskId>, Reader> = IndexMap::new();
        let mut is_last = false;
        while !is_last {
            let status = project.status()?;
            let tasks = match &self.task {
                Some(name) => project.select(&status, name)?,
                None => status.tasks.iter().collect(),
            };
            let may_print = tasks.iter().any(|task| task.record.state.is_open());
            is_last = !(self.follow && status.is_live && may_print);
            let gate = self.task.is_none().then_some(None);
            for id in tasks.iter().map(|task| Some(task.id.clone())).chain(gate) {
                let reader = |id: &Option<TaskId>| self.reader(&project, id.as_ref());
                logs.entry(id).or_insert_with_key(reader);
            }
            let asked = Instant::now();
            loop {
                if !logs.values_mut().all(|log| log.print(context, is_last)) {
                    return Ok(Exit::Done);
                }
                if is_last || asked.elapsed() > STATUS_POLL || !project.is_live() {
                    break;
                }
                sleep(POLL);
            }
        }
        if logs.values().all(|reader| reader.read == 0) {
            context
                .console
                .note(Tone::Faint, "Nothing has been logged.");
        }
        Ok(Exit::Done)
    }

    fn reader(&self, project: &Project, id: Option<&TaskId>) -> Reader {
        let name = id.map_or("gate", TaskId::as_str);
        let is_the_one_named = self.task.as_deref() == Some(name);
        Reader {
            id: id.cloned(),
            margin: (!is_the_one_named).then(|| format!("{name} │ ")),
            path: project.log_path(id),
            read: 0,
        }
    }
}

struct Reader {
    /// `None` for the gate.
    id: Option<TaskId>,
    /// What tells its lines from other tasks'.
    margin: Option<String>,
    path: PathBuf,
    read: u64,
}

impl Reader {
    /// Prints the lines added since the last call. Says whether anyone is still reading them.
    fn print(&mut self, context: &Context, is_last: bool) -> bool {
        let Ok(mut file) = File::open(&self.path).map(BufReader::new) else {
            return true;
        };
        let _ = file.seek(SeekFrom::Start(self.read));
        let (mut page, mut shown) = (Page::default(), self.read);
        while let Some(line) = next_line(&mut file, is_last) {
            self.read += line.len() as u64;
            let text = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line));
            if context.globals.json {
                if !context
                    .console
                    .data(&json!({ "task": self.id, "line": text }))
                {
                    return false;
                }
                continue;
            }
            if let Some(margin) = &self.margin {
                page.put(Tone::Faint, margin);
            }
            page.line(Tone::Plain, text);
            if self.read - shown > WRITE_BYTES {
                shown = self.read;
                if !context.console.show(&mem::take(&mut page)) {
                    return false;
                }
            }
        }
        context.console.show(&page)
    }
}

/// A line that is still being written is left for later, if there is a later.
fn next_line(file: &mut impl BufRead, is_last: bool) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    let length = file.take(LONGEST_LINE).read_until(b'\n', &mut line).ok()?;
    let is_whole = is_last || line.ends_with(b"\n") || length as u64 == LONGEST_LINE;
    (length > 0 && is_whole).then_some(line)
}
