use std::fs::File;
use std::io::{self, BufRead, IsTerminal};
use std::path::Path;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::{CliError, CliResult, Context, Exit};
use crate::agent::installed;
use crate::author::{NewFile, Task, TaskList, Toolchain, read_ticket, starter, tasks};
use crate::engine;
use crate::graph::{DiskFiles, Files};
use crate::model::{counted, listing};
use crate::view::{Page, Tone};
use crate::workflow::{Cli, ReadError, read_text};

/// Scripts and agents often leave standard input open with nothing to send.
const STDIN_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_TASKS: usize = 10_000;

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

pub fn run(args: InitCommand, context: &mut Context) -> CliResult {
    let workflow = context.args()?;
    let file = NewFile::at(&workflow)?;
    let list = read_list(&args, context, &workflow.cwd)?;
    let list = list.map(check_size).transpose()?.unwrap_or_default();
    let files = DiskFiles::new(&file.root);
    let toolchain = Toolchain::of(&files).map_err(engine::Error::from)?;
    let tasks = tasks(&list.items, files.paths().map_err(engine::Error::from)?);
    let cli = context.cli().or_else(|| Some(installed().first()?.0));
    let text = starter(&toolchain, cli, &tasks);
    file.check(&text, &files).map_err(engine::Error::from)?;
    file.write(&text)?;

    let path = file.path.strip_prefix(&workflow.cwd).unwrap_or(&file.path);
    if context.globals.json {
        let tasks = tasks.iter().map(|task| {
            json!({
                "id": task.id,
                "owns": task.owns,
                "needs": task.needs,
                "names_no_path": task.is_unplaced,
            })
        });
        let data = json!({"file": path.to_string_lossy(), "tasks": Vec::from_iter(tasks)});
        context.console.data(&data);
        return Ok(Exit::Done);
    }
    let what = match tasks.len() {
        0 => "one example task".into(),
        count => counted(count, "task"),
    };
    let wrote = format!("Wrote {}, with {what}.", path.display());
    let mut page = Page::of(Tone::Good, wrote);
    describe_choices(&mut page, &toolchain, cli);
    describe_tasks(&mut page, &list, &tasks);
    if file.repo.is_none() {
        let help = "This folder is not in a git repository: `git init` and commit its files first.";
        page.line(Tone::Caution, help);
    }
    let fleet = context.fleet();
    let next = format!("Read it, then see what would run with `{fleet} plan`.");
    context.console.show(page.line(Tone::Plain, next));
    Ok(Exit::Done)
}

fn read_list(
    args: &InitCommand,
    context: &Context,
    cwd: &Path,
) -> Result<Option<TaskList>, CliError> {
    if !args.from_tickets.is_empty() {
        let numbers = indexmap::IndexSet::<_>::from_iter(&args.from_tickets);
        let items = numbers.into_iter().map(|number| read_ticket(cwd, *number));
        return Ok(Some(TaskList {
            items: items.collect::<Result<_, _>>()?,
            ..TaskList::default()
        }));
    }
    let (name, text) = match args.from.as_deref() {
        None if !stdin_has_text(context) => return Ok(None),
        None | Some("-") => ("standard input".into(), read_text(io::stdin())),
        Some(from) if is_file_name(from) => {
            let file = File::open(from).map_err(ReadError::from);
            (format!("`{from}`"), file.and_then(read_text))
        }
        Some(phrases) => return Ok(Some(TaskList::from_phrases(phrases))),
    };
    let text = text.map_err(|error| {
        let help = match error {
            ReadError::Io(_) => {
                "name a file of tasks, or write the tasks out with a comma after each"
            }
            ReadError::NotText(_) => "save it as UTF-8",
            ReadError::TooLarge => "split it into several lists",
        };
        CliError::new(format!("cannot read {name}: {error}"), help)
    })?;
    Ok(Some(TaskList::from_lines(&text)))
}

/// Whether `--from` names a file. A single word is more likely a mistyped file than a task, and so
/// is `my tasks.md`. `Fix README.md` is a task, because its last word is a file that exists.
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
    receiver.recv_timeout(STDIN_TIMEOUT).unwrap_or_else(|_| {
        let note = "No task list came on standard input; `--from -` would wait for one.";
        context.console.note(Tone::Caution, note);
        false
    })
}

fn check_size(list: TaskList) -> Result<TaskList, CliError> {
    match list.items.len() {
        0 => Err(CliError::new(
            "the list has no task to do, so nothing was written",
            "write one on each line; blank lines, `#` lines and ticked boxes are left out",
        )),
        1..=MAX_TASKS => Ok(list),
        count => Err(CliError::new(
            format!("the list has {count} tasks, and `init` takes at most {MAX_TASKS}"),
            "split it, or write one task with `for_each`",
        )),
    }
}

fn describe_choices(page: &mut Page, toolchain: &Toolchain, cli: Option<Cli>) {
    let mut row = |key: &str, found: String, otherwise: &str| {
        let value = if found.is_empty() { otherwise } else { &found };
        page.put(Tone::Faint, format_args!("  {key:<8}"))
            .line(Tone::Plain, value);
    };
    let agent = cli.map(|cli| cli.to_string()).unwrap_or_default();
    let setup = listing(toolchain.setup.iter().map(|(command, _)| command));
    let verify = listing(&toolchain.tests);
    let no_agent = "none is installed; `fleet doctor` says how to get one";
    row("agent", agent, no_agent);
    row("setup", setup, "none found");
    row("verify", verify, "none found; add your test command");
}

fn describe_tasks(page: &mut Page, list: &TaskList, tasks: &[Task]) {
    let ids =
        |wanted: fn(&&Task) -> bool| listing(tasks.iter().filter(wanted).map(|task| &task.id));
    let mut row = |tone, what: &str, which: String| {
        if !which.is_empty() {
            page.line(tone, format_args!("{what}: {which}."));
        }
    };
    if list.ticked > 0 {
        let ticked = counted(list.ticked, "task");
        row(Tone::Plain, "Left out as ticked or struck through", ticked);
    }
    let captions = listing(&list.captions);
    row(Tone::Plain, "Left out as headings and notes", captions);
    let ordered = "After an earlier task that names the same path";
    row(Tone::Plain, ordered, ids(|task| !task.needs.is_empty()));
    let unplaced = "Naming no path, so owning every file and running alone until you narrow `owns`";
    row(Tone::Caution, unplaced, ids(|task| task.is_unplaced));
}
