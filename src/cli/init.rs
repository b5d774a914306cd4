use std::fs::File;
use std::io::{self, BufRead, IsTerminal};
use std::path::Path;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use clap::Args;
use serde::Serialize;

use super::Context;
use super::exit::{CliError, CliResult, Exit};
use crate::agent::installed;
use crate::author::{NewFile, Task, TaskList, Toolchain, read_ticket, starter, tasks};
use crate::engine;
use crate::graph::{DiskFiles, Files};
use crate::model::{counted, listing};
use crate::view::{Page, Tone};
use crate::workflow::{Cli, ReadError, read_text};

/// Scripts and agents often leave standard input open with nothing to send.
const PIPE_PATIENCE: Duration = Duration::from_secs(3);
const MOST_TASKS: usize = 10_000;

/// Write a first fleet.yaml that fits this repository
///
/// It finds the setup and test commands and the installed agent, and calls no model. Given a task
/// list, it makes a task of each line, which owns the paths that the line names. It never
/// overwrites a file.
#[derive(Args)]
#[command(after_long_help = "Examples:
  fleet init
  fleet init --from TODO.md
  fleet init --from 'Add tests to src/auth/, Update README.md'
  grep -i parser TODO.md | fleet init -f parser.yaml
  fleet init --from-tickets 12,15")]
pub struct InitCommand {
    /// A file with a task on each line, tasks between commas, or `-` for standard input
    #[arg(long, value_name = "FILE|TASKS", allow_hyphen_values = true)]
    from: Option<String>,
    /// GitHub issues, read with `gh`
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = issue_number, conflicts_with = "from")]
    from_tickets: Vec<u64>,
}

fn issue_number(text: &str) -> Result<u64, &'static str> {
    let digits = text.trim().trim_start_matches('#');
    digits
        .parse()
        .map_err(|_| "write issue numbers, as in 12,15")
}

impl InitCommand {
    pub fn run(self, context: &mut Context) -> CliResult {
        let args = context.args()?;
        let file = NewFile::at(&args)?;
        let list = self.list(context, &args.cwd)?.map(workable).transpose()?;
        let list = list.unwrap_or_default();
        let files = DiskFiles::new(&file.root);
        let toolchain = Toolchain::of(&files).map_err(engine::Error::from)?;
        let tasks = tasks(&list.items, files.paths().map_err(engine::Error::from)?);
        let cli = context.cli().or_else(|| Some(installed().first()?.0));
        let text = starter(&toolchain, cli, &tasks);
        file.check(&text, &files).map_err(engine::Error::from)?;
        file.write(&text)?;

        let path = file.path.strip_prefix(&args.cwd).unwrap_or(&file.path);
        if context.globals.json {
            let tasks = tasks.iter().map(|it| TaskJson {
                id: &it.id,
                owns: &it.owns,
                needs: &it.needs,
                names_no_path: it.is_unplaced,
            });
            context.console.data(&InitJson {
                file: &path.to_string_lossy(),
                tasks: tasks.collect(),
            });
            return Ok(Exit::Done);
        }
        let what = match tasks.len() {
            0 => "one example task".into(),
            count => counted(count, "task"),
        };
        let mut page = Page::of(
            Tone::Good,
            format_args!("Wrote {}, with {what}.", path.display()),
        );
        describe_choices(&mut page, &toolchain, cli);
        describe_tasks(&mut page, &list, &tasks);
        if file.repo.is_none() {
            page.line(
                Tone::Caution,
                "This folder is not in a git repository: `git init` and commit its files first.",
            );
        }
        page.line(
            Tone::Plain,
            format_args!(
                "Read it, then see what would run with `{} plan`.",
                context.fleet()
            ),
        );
        context.console.show(&page);
        Ok(Exit::Done)
    }

    fn list(&self, context: &Context, cwd: &Path) -> Result<Option<TaskList>, CliError> {
        if !self.from_tickets.is_empty() {
            let numbers = indexmap::IndexSet::<_>::from_iter(&self.from_tickets);
            let items = numbers.into_iter().map(|number| read_ticket(cwd, *number));
            return Ok(Some(TaskList {
                items: items.collect::<Result<_, _>>()?,
                ..TaskList::default()
            }));
        }
        let (name, text) = match self.from.as_deref() {
            None if !stdin_has_text(context) => return Ok(None),
            None | Some("-") => ("standard input".into(), read_text(io::stdin())),
            Some(from) if is_file_name(from) => {
                let file = File::open(from).map_err(ReadError::from);
                (format!("`{from}`"), file.and_then(read_text))
            }
            Some(phrases) => return Ok(Some(TaskList::from_phrases(phrases))),
        };
        text.map(|text| Some(TaskList::from_lines(&text)))
            .map_err(|error| {
                let help = match error {
                    ReadError::Io(_) => {
                        "name a file of tasks, or write the tasks out with a comma after each"
                    }
                    ReadError::NotText(_) => "save it as UTF-8",
                    ReadError::TooLarge => "split it into several lists",
                };
                CliError::new(format!("cannot read {name}: {error}"), help)
            })
    }
}

#[derive(Serialize)]
struct InitJson<'a> {
    file: &'a str,
    tasks: Vec<TaskJson<'a>>,
}

#[derive(Serialize)]
struct TaskJson<'a> {
    id: &'a str,
    owns: &'a [String],
    needs: &'a [String],
    names_no_path: bool,
}

/// One word is more likely a mistyped file than a task. So is `my tasks.md`, unlike `Fix README.md`,
/// whose last word is a file by itself.
fn is_file_name(from: &str) -> bool {
    let exists = |path| Path::new(path).exists();
    let looks_like_one = match from.rsplit_once(char::is_whitespace) {
        Some((_, last)) => (last.ends_with(".md") || last.ends_with(".txt")) && !exists(last),
        None => from.is_ascii() && !from.is_empty(),
    };
    exists(from) || looks_like_one && !from.contains([',', '\n'])
}

fn stdin_has_text(context: &Context) -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    let (sender, receiver) = channel();
    thread::spawn(move || {
        sender.send(io::stdin().lock().fill_buf().is_ok_and(|it| !it.is_empty()))
    });
    receiver.recv_timeout(PIPE_PATIENCE).unwrap_or_else(|_| {
        let note = "No task list came on standard input; `--from -` would wait for one.";
        context.console.note(Tone::Caution, note);
        false
    })
}

fn workable(list: TaskList) -> Result<TaskList, CliError> {
    match list.items.len() {
        0 => Err(CliError::new(
            "the list has no task to do, so nothing was written",
            "write one on each line; blank lines, `#` lines and ticked boxes are left out",
        )),
        1..=MOST_TASKS => Ok(list),
        count => Err(CliError::new(
            format!("the list has {count} tasks, and `init` takes at most {MOST_TASKS}"),
            "split it, or write one task with `for_each`",
        )),
    }
}

fn describe_choices(page: &mut Page, toolchain: &Toolchain, cli: Option<Cli>) {
    let setup = toolchain.setup.iter().map(|(command, _)| command);
    let agent = cli.map(|cli| cli.to_string()).unwrap_or_default();
    for (key, found, otherwise) in [
        (
            "agent",
            agent,
            "none is installed; `fleet doctor` says how to get one",
        ),
        ("setup", listing(setup), "none found"),
        (
            "verify",
            listing(&toolchain.tests),
            "none found; add your test command",
        ),
    ] {
        page.put(Tone::Faint, format_args!("  {key:<8}"));
        page.line(
            Tone::Plain,
            if found.is_empty() { otherwise } else { &found },
        );
    }
}

fn describe_tasks(page: &mut Page, list: &TaskList, tasks: &[Task]) {
    let ids =
        |wanted: fn(&&Task) -> bool| listing(tasks.iter().filter(wanted).map(|task| &task.id));
    let ticked = (list.ticked > 0).then(|| counted(list.ticked, "task"));
    for (tone, what, which) in [
        (
            Tone::Plain,
            "Left out as ticked or struck through",
            ticked.unwrap_or_default(),
        ),
        (
            Tone::Plain,
            "Left out as headings and notes",
            listing(&list.captions),
        ),
        (
            Tone::Plain,
            "After an earlier task that names the same path",
            ids(|task| !task.needs.is_empty()),
        ),
        (
            Tone::Caution,
            "Naming no path, so owning every file and running alone until you narrow `owns`",
            ids(|task| task.is_unplaced),
        ),
    ] {
        if !which.is_empty() {
            page.line(tone, format_args!("{what}: {which}."));
        }
    }
}
