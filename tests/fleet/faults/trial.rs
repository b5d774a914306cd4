//! One run that meets one fault, and what must hold once a plain `apply` has followed it.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use rustix::process::Signal;
use serde_json::Value;

use super::fault::{Cost, Fault, Point, inject};
use crate::harness::{Project, Ran, Running, wait_until};

/// `a` needs a retry, `b` a second round of review, and one of them loses the race for `index`.
const WORKFLOW: &str = r#"
    agents:
      general-purpose: { command: [agent] }
      judge: { command: [agent, judge], readonly: true }
    gate: '[ ! -e index ] || [ "$(echo *.txt)" = "$(cat index)" ]'
    tasks:
      a: { goal: Write a, owns: a.txt, shares: index, verify: grep -qx final a.txt }
      b: { goal: Write b, owns: b.txt, shares: index, review: { agent: judge } }
      c: { run: 'echo launch c >> $PROBE/record; cat a.txt b.txt > c', owns: c, needs: [a, b] }
"#;

const TASKS: [&str; 3] = ["a", "b", "c"];

/// How finely the time of a run is divided.
const MOMENTS: u32 = 100;

/// What an undisturbed run does.
pub struct Baseline {
    start: Project,
    files: String,
    time: Duration,
    /// A letter for each call.
    calls: String,
}

impl Baseline {
    pub fn measure() -> Self {
        let start = Project::empty();
        start.git("init -q -b main --template=");
        start.workflow(WORKFLOW).commit("Start");
        let project = copy_of(&start);
        let mut command = apply(&project);
        inject(&mut command, Point::Git, 0, "", &mark(&project));
        let began = Instant::now();
        let ran = Ran::of(&mut command).exits(0);
        let time = began.elapsed();
        for event in ["retrying", "reviewed", "gated"] {
            assert!(!ran.events(event).is_empty(), "no `{event}` in {ran}");
        }
        assert_eq!(project.landed("index"), "a.txt b.txt");
        Self {
            start,
            files: landed_files(&project),
            time,
            calls: fs::read_to_string(mark(&project)).expect("calls were counted"),
        }
    }

    pub fn calls(&self, point: Point) -> u64 {
        match point {
            Point::Time => MOMENTS.into(),
            _ => self.calls.matches(&point.name()[..1]).count() as u64,
        }
    }

    /// Panics if a promise is broken. Says whether the run came as far as the `nth` call.
    pub fn try_fault(&self, fault: &Fault, nth: u64) -> bool {
        let project = copy_of(&self.start);
        let (first, struck) = self.disturbed_run(&project, fault, nth);
        first_run_is_honest(&first);
        if !fault.aftermath.is_empty() {
            project.sh(fault.aftermath);
        }
        let landed = landed_tasks(&project);
        let recorded = project.probe("record").len();

        let second = Running::of(&mut apply(&project)).wait();
        let story = format!("first run: {first}\nsecond run: {second}");
        assert_eq!(second.code, Some(0), "{story}");
        wait_until("every process to end", || !has_processes(&project));

        assert_eq!(landed_files(&project), self.files, "{story}");
        assert_eq!(landed_tasks(&project), TASKS, "{story}");
        let record = project.probe("record");
        for task in landed {
            let ran_again = record[recorded..].contains(&format!("launch {task}"));
            assert!(!ran_again, "`{task}` had landed, and ran again\n{story}");
        }
        if fault.cost < Cost::Progress {
            no_work_is_repeated(&record, &first, fault.cost, &story);
        }
        if fault.cost == Cost::Progress {
            // With no record of whose it was, a worktree is captured only when it is next needed.
            Ran::of(fleet(&project).args(["clean", "--all"])).exits(0);
        }
        if fault.cost < Cost::UncapturedFiles {
            let saved = project.git("log -m -p --format= --glob=refs/fleet");
            for draft in record.lines().filter(|line| line.starts_with("draft")) {
                assert!(saved.contains(draft), "`{draft}` is in no ref\n{story}");
            }
        }
        Ran::of(fleet(&project).args(["plan", "--check"])).exits(0);
        project.git("fsck --strict --no-dangling");
        struck
    }

    fn disturbed_run(&self, project: &Project, fault: &Fault, nth: u64) -> (Ran, bool) {
        let mut command = apply(project);
        if fault.point == Point::Time {
            let running = Running::of(&mut command);
            std::thread::sleep(self.time * nth as u32 / MOMENTS);
            let ran = running.stop(Signal::KILL);
            let struck = ran.code.is_none();
            return (ran, struck);
        }
        inject(&mut command, fault.point, nth, fault.action, &mark(project));
        (Running::of(&mut command).wait(), mark(project).exists())
    }
}

fn copy_of(start: &Project) -> Project {
    let project = Project::empty();
    project.program("agent", include_str!("agent"));
    let mut copy = project.command("cp");
    Ran::of(copy.arg("-R").arg(start.root.join(".")).arg(".")).exits(0);
    project
}

fn first_run_is_honest(first: &Ran) {
    assert!(!first.stderr.contains("panicked"), "{first}");
    let done = events(first).filter(|event| event["event"] == "done");
    let is_false_success = first.code == Some(0) && done.count() != TASKS.len();
    assert!(!is_false_success, "{first}");
    let said_done = events(first).any(|event| event["outcome"] == "done");
    assert!(!(said_done && first.code == Some(3)), "{first}");
}

/// An agent finds its draft again, and is called in vain only if fleet never heard it answer.
fn no_work_is_repeated(record: &str, first: &Ran, cost: Cost, story: &str) {
    for task in TASKS {
        let count = |what: &str| record.matches(&format!("{what} {task}")).count();
        let last_turn = events(first)
            .filter(|event| event["task"] == task)
            .filter(|event| event["event"] == "started" || event["event"] == "answered")
            .last();
        let was_at_work = last_turn.is_some_and(|event| event["event"] == "started");
        let may_repeat = was_at_work || cost == Cost::Answer;
        assert!(
            count("draft") <= 1 && count("idle") <= usize::from(may_repeat),
            "`{task}` was paid for twice\n{record}\n{story}"
        );
    }
}

/// A kill may cut the last line short.
fn events(ran: &Ran) -> impl Iterator<Item = Value> {
    (ran.stdout.lines()).filter_map(|line| serde_json::from_str(line).ok())
}

/// The lock file is there only by name: its digests tell which task won the race for `index`.
fn landed_files(project: &Project) -> String {
    let listing = project.git("ls-tree -r fleet/work");
    let rows = listing.lines().map(|row| {
        if row.ends_with("\tfleet.lock") {
            "fleet.lock"
        } else {
            row
        }
    });
    rows.collect::<Vec<_>>().join("\n")
}

/// Sorted, with repeats, and empty while there is no result branch.
fn landed_tasks(project: &Project) -> Vec<String> {
    let log = project.git("log --branches --format=%(trailers:key=Fleet-Task,valueonly)");
    let mut tasks: Vec<String> = log.split_whitespace().map(String::from).collect();
    tasks.sort();
    tasks
}

/// Whatever fleet starts inherits the sandbox's path in its environment.
fn has_processes(project: &Project) -> bool {
    let sandbox = project.sandbox.as_os_str().as_encoded_bytes();
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|process| fs::read(process.path().join("environ")).ok())
        .any(|environment| environment.contains_str(sandbox))
}

fn mark(project: &Project) -> std::path::PathBuf {
    project.sandbox.join("probe/struck")
}

fn fleet(project: &Project) -> Command {
    let binary = std::env::var_os("FLEET_TEST_BINARY");
    let mut command = project.command(binary.unwrap_or(env!("CARGO_BIN_EXE_fleet").into()));
    command.env("TMPDIR", &project.sandbox);
    command
}

fn apply(project: &Project) -> Command {
    let mut command = fleet(project);
    command.args(["apply", "--yes", "--json"]);
    command
}
