use std::mem;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Args;
use indexmap::IndexMap;

use super::{CliResult, Context, Exit};
use crate::engine::json::LogLine;
use crate::engine::{LogReader, RememberedArgs};
use crate::model::TaskId;
use crate::view::{Page, Tone};

const POLL: Duration = Duration::from_millis(50);
/// A status takes several git commands, so it is read less often than the logs.
const STATUS_POLL: Duration = Duration::from_secs(1);
/// Lines are written out when they come to about this much.
const WRITE_BYTES: usize = 64 << 10;

/// Show what tasks' agents and commands printed
#[derive(Args)]
#[command(after_long_help = "Examples:\n  fleet logs api\n  fleet logs --follow")]
pub struct LogsCommand {
    /// A task or a group [default: every task, and the gate]
    task: Option<String>,
    /// Go on printing until the tasks, or the run, end
    #[arg(long)]
    follow: bool,
}

pub fn run(args: LogsCommand, context: &mut Context) -> CliResult {
    let project = context.project(RememberedArgs::LastRun)?;
    let mut logs: IndexMap<Option<TaskId>, LogPrinter> = IndexMap::new();
    let mut is_last = false;
    while !is_last {
        let status = project.status()?;
        let tasks = match &args.task {
            Some(name) => project.select(&status, name)?,
            None => status.tasks.iter().collect(),
        };
        let may_print = tasks.iter().any(|task| task.record.state().is_open());
        is_last = !(args.follow && status.is_live && may_print);
        let gate = args.task.is_none().then_some(None);
        for id in tasks.iter().map(|task| Some(task.id.clone())).chain(gate) {
            logs.entry(id).or_insert_with_key(|id| {
                let name = id.as_ref().map_or("gate", TaskId::as_str);
                let is_named = args.task.as_deref() == Some(name);
                LogPrinter {
                    id: id.clone(),
                    prefix: (!is_named).then(|| format!("{name} │ ")),
                    log: project.log(id.as_ref()),
                }
            });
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
    if logs.values().all(|reader| reader.log.offset == 0) {
        context
            .console
            .note(Tone::Faint, "Nothing has been logged.");
    }
    Ok(Exit::Done)
}

struct LogPrinter {
    /// `None` for the gate.
    id: Option<TaskId>,
    /// The task's name, where several logs are mixed.
    prefix: Option<String>,
    log: LogReader,
}

impl LogPrinter {
    /// Prints the lines added since the last call. Says whether anyone is still reading them.
    fn print(&mut self, context: &Context, is_last: bool) -> bool {
        let (console, mut page, mut bytes) = (&context.console, Page::default(), 0);
        for line in self.log.new_lines(is_last) {
            if context.globals.json {
                let task = self.id.as_ref();
                if !console.data(&LogLine { task, line: &line }) {
                    return false;
                }
                continue;
            }
            if let Some(prefix) = &self.prefix {
                page.put(Tone::Faint, prefix);
            }
            bytes += line.len() + 1;
            page.line(Tone::Plain, line);
            if bytes > WRITE_BYTES {
                bytes = 0;
                if !console.show(&mem::take(&mut page)) {
                    return false;
                }
            }
        }
        console.show(&page)
    }
}
