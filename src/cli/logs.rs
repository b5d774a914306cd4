use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Args;
use indexmap::IndexMap;

use super::Context;
use super::exit::{Exit, Outcome};
use crate::engine::Memory;
use crate::model::{TaskId, TaskState};
use crate::view::{Page, Tone};

const POLL: Duration = Duration::from_millis(50);
/// Asking where the tasks stand takes several git commands, unlike looking at their logs.
const STATUS_POLL: Duration = Duration::from_secs(1);
/// A longer line is shown in pieces, so that memory does not grow with it.
const LONGEST_LINE: u64 = 1 << 20;
/// Lines are written out when they come to about this much.
const WRITE_BYTES: usize = 64 << 10;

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
    pub fn run(self, context: &mut Context) -> Outcome {
        let project = context.project(Memory::LastRun)?;
        let mut logs: IndexMap<Option<TaskId>, Reader> = IndexMap::new();
        loop {
            let status = project.status()?;
            let tasks = match &self.task {
                Some(name) => project.select(&status, name)?,
                None => status.tasks.iter().collect(),
            };
            let may_print = tasks.iter().any(|task| {
                matches!(
                    task.record.state,
                    TaskState::Pending | TaskState::Running | TaskState::Waiting
                )
            });
            let is_last = !(self.follow && status.is_live && may_print);
            let is_one = matches!((&tasks[..], &self.task), ([task], Some(name)) if task.id.as_str() == name);
            for id in tasks
                .iter()
                .map(|task| Some(task.id.clone()))
                .chain(self.task.is_none().then_some(None))
            {
                logs.entry(id).or_insert_with_key(|id| Reader {
                    path: project.log_path(id.as_ref()),
                    id: id.clone(),
                    read: 0,
                });
            }
            let asked = Instant::now();
            loop {
                if !logs
                    .values_mut()
                    .all(|log| log.print_news(context, is_one, is_last))
                {
                    return Ok(Exit::Done);
                }
                if is_last || asked.elapsed() > STATUS_POLL || !project.is_live() {
                    break;
                }
                sleep(POLL);
            }
            if is_last {
                break;
            }
        }
        if logs.values().all(|reader| reader.read == 0) {
            context
                .console
                .remark(&Page::of(Tone::Faint, "Nothing has been logged."));
        }
        Ok(Exit::Done)
    }
}

struct Reader {
    /// `None` for the gate.
    id: Option<TaskId>,
    path: PathBuf,
    read: u64,
}

impl Reader {
    /// Prints the lines added since the last call. Says whether anyone is still reading them.
    fn print_news(&mut self, context: &Context, is_only_one: bool, is_last: bool) -> bool {
        let Ok(mut file) = File::open(&self.path).map(BufReader::new) else {
            return true;
        };
        let _ = file.seek(SeekFrom::Start(self.read));
        let (mut page, mut page_bytes, mut line) = (Page::default(), 0, Vec::new());
        while let Ok(length @ 1..) = file
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
        {
            if !(is_last || line.ends_with(b"\n") || length as u64 == LONGEST_LINE) {
                break;
            }
            let text = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line));
            if context.globals.json {
                context
                    .console
                    .data(&serde_json::json!({ "task": self.id, "line": text }));
            } else if is_only_one {
                page.line(Tone::Plain, text);
            } else {
                page.put(
                    Tone::Faint,
                    format_args!("{} │ ", self.id.as_ref().map_or("gate", TaskId::as_str)),
                )
                .line(Tone::Plain, text);
            }
            self.read += length as u64;
            page_bytes += length;
            line.clear();
            if page_bytes > WRITE_BYTES {
                page_bytes = 0;
                if !context.console.show(&std::mem::take(&mut page)) {
                    return false;
                }
            }
        }
        context.console.show(&page)
    }
}
