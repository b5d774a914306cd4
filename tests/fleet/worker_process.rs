//! The library's face, and jobs as data: a program of its own runs a workflow through `engine`, and has
//! each job run by another process, which has the request and the git objects and nothing else.
//!
//! The test's executable plays all three parts. `ROLE` says which.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;
use std::{env, fs, thread};

use fleet::engine::{
    self, Ack, ApplyOptions, Control, Controls, EventHandler, JobError, JobEvent, JobKind,
    JobRequest, LocalWorker, Observer, PlanOptions, RememberedArgs, Repo, RunHandle, Worker,
    WorkflowArgs,
};
use fleet::model::{Event, EventKind, Masker, RunOutcome, Step, UserOrder, WorkRef};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGTERM;
use tokio::sync::mpsc::unbounded_channel;

use crate::harness::Project;

const THIS_TEST: [&str; 3] = [
    "--exact",
    "worker_process::attempts_reviews_and_checks_run_in_another_process",
    "--nocapture",
];

const WORKFLOW: &str = r#"
concurrency: 1
gate: pwd >> $PROBE/folders; test ! -e broken
tasks:
  a:
    brief: "do: pwd >> $PROBE/folders; echo $FLEET_ATTEMPT >> a.txt"
    owns: a.txt
    verify: grep 2 a.txt
  b:
    needs: a
    brief: "do: cp a.txt b.txt"
    owns: b.txt
    review: { agent: judge, brief: "judge: pwd >> $PROBE/folders; echo '{\"spec\":true,\"quality\":true,\"findings\":[]}'" }
  strays: { run: echo x > a.txt, owns: c.txt, retries: 0, optional: true }
  hangs: { run: sleep 600, optional: true }
"#;

#[test]
fn attempts_reviews_and_checks_run_in_another_process() {
    match env::var("ROLE").as_deref() {
        Ok("coordinator") => return coordinate(),
        Ok("worker") => return work(),
        _ => {}
    }
    let project = Project::new(WORKFLOW);
    project.sh("git init -q ../worker; rm -r ../worker/.git/objects; ln -s $PWD/.git/objects ../worker/.git");
    let mut coordinator = project.command(env::current_exe().unwrap());
    let ended = coordinator
        .args(THIS_TEST)
        .env("ROLE", "coordinator")
        .output()
        .unwrap();
    assert_eq!(ended.status.signal(), Some(SIGTERM), "{ended:?}");

    assert_eq!(
        project.states(),
        "a=done b=done strays=failed hangs=cancelled"
    );
    assert_eq!(project.landed("b.txt"), "1\n2");
    project.fleet("show strays").says("a.txt");
    assert_eq!(
        project.fleet("show b --json").json()["reviews"][0]["spec"],
        true
    );
    project.fleet("logs a").says("$ grep 2 a.txt");

    assert_eq!(project.sh("sort -u $PROBE/jobs"), "attempt\ncheck\nreview");
    assert_eq!(
        project.sh("grep -cv /worker-home/ $PROBE/folders || true"),
        "0"
    );
    assert_eq!(project.git("worktree list").lines().count(), 1);
    assert_eq!(
        project.git("-C ../worker for-each-ref"),
        "",
        "only the coordinator's side moves refs"
    );
}

#[derive(Serialize, Deserialize)]
enum ToWorker {
    Request(Box<JobRequest>),
    Control(Control),
    Ack(Result<Ack, JobError>),
}

#[derive(Serialize, Deserialize)]
enum FromWorker {
    Event(JobEvent),
    Ended(Result<(), JobError>),
}

/// A send fails only when the other side has ended, and needs no more.
fn send(socket: &Mutex<UnixStream>, message: &impl Serialize) {
    let _ = writeln!(socket.lock(), "{}", serde_json::to_string(message).unwrap());
}

fn messages<T: DeserializeOwned>(socket: &UnixStream) -> impl Iterator<Item = T> + use<T> {
    let lines = BufReader::new(socket.try_clone().unwrap())
        .lines()
        .map_while(Result::ok);
    lines.map(|line| serde_json::from_str(&line).unwrap())
}

/// It calls the engine from inside a runtime, and then dies of a signal that the engine has left alone.
fn coordinate() {
    let args = WorkflowArgs {
        cwd: env::current_dir().unwrap(),
        ..WorkflowArgs::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let outcome = runtime.block_on(async {
        let project = engine::Project::open(&args, RememberedArgs::UnfinishedRun)?;
        let (lock, mut planned) = project.plan_to_apply(&PlanOptions::default())?;
        let (preflight, mut options) = (project.preflight(&mut planned)?, ApplyOptions::default());
        options.worker = Some(Arc::new(ProcessWorker));
        let mut observer = CancelsHanging(options.handle());
        project.apply(&lock, planned, preflight, options, &mut observer)
    });
    assert_eq!(outcome.unwrap(), RunOutcome::Done);
    signal_hook::low_level::raise(SIGTERM).unwrap();
}

struct CancelsHanging(RunHandle);

impl Observer for CancelsHanging {
    fn event(&mut self, event: &Event) {
        let task = event.task.clone().filter(|it| it.as_str() == "hangs");
        if let (
            Some(task),
            EventKind::Step {
                step: Step::Command,
            },
        ) = (task, &event.kind)
        {
            self.0.order(UserOrder::Cancel { task });
        }
    }
}

struct ProcessWorker;

impl Worker for ProcessWorker {
    fn run(
        &self,
        request: JobRequest,
        controls: &mut Controls,
        on_event: EventHandler,
    ) -> Result<(), JobError> {
        let (socket, workers_end) = UnixStream::pair()?;
        let mut child = Command::new(env::current_exe()?)
            .args(THIS_TEST)
            .env("ROLE", "worker")
            .env("HOME", env::current_dir()?.with_file_name("worker-home"))
            .current_dir("../worker")
            .stdin(OwnedFd::from(workers_end))
            .spawn()?;
        let (mut incoming, socket) = (messages(&socket), Mutex::new(socket));
        send(&socket, &ToWorker::Request(Box::new(request)));
        let follow = || loop {
            match incoming.next().expect("the worker reports its end") {
                FromWorker::Event(event) if event.awaits_ack() => {
                    send(&socket, &ToWorker::Ack(on_event(event)))
                }
                FromWorker::Event(event) => drop(on_event(event)),
                FromWorker::Ended(ended) => return ended,
            }
        };
        let ended = thread::scope(|scope| {
            let following = scope.spawn(follow);
            while !following.is_finished() {
                match controls.try_recv() {
                    Ok(control) => send(&socket, &ToWorker::Control(control)),
                    Err(_) => thread::sleep(Duration::from_millis(5)),
                }
            }
            following.join().unwrap()
        });
        assert!(child.wait()?.success());
        ended
    }

    fn recover(&self, _: &WorkRef, _: EventHandler) -> Result<bool, JobError> {
        Ok(false)
    }
}

fn work() {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().unwrap());
    let (mut incoming, socket) = (messages(&socket), Arc::new(Mutex::new(socket)));
    let Some(ToWorker::Request(request)) = incoming.next() else {
        panic!("the request comes first");
    };
    let kind = match request.kind {
        JobKind::Attempt(_) => "attempt",
        JobKind::Review(_) => "review",
        JobKind::Check { .. } => "check",
        JobKind::Prewarm { .. } => "prewarm",
    };
    let jobs = fs::File::options()
        .create(true)
        .append(true)
        .open(env::var("PROBE").unwrap() + "/jobs");
    jobs.unwrap()
        .write_all(format!("{kind}\n").as_bytes())
        .unwrap();

    let ((to_control, mut controls), (to_acknowledge, acks)) = (unbounded_channel(), channel());
    thread::spawn(move || {
        for message in incoming {
            match message {
                ToWorker::Control(control) => drop(to_control.send(control)),
                ToWorker::Ack(ack) => to_acknowledge.send(ack).unwrap(),
                ToWorker::Request(_) => panic!("a worker takes one request"),
            }
        }
    });
    let (events, acks) = (Arc::clone(&socket), Mutex::new(acks));
    let on_event = move |event: JobEvent| {
        let awaits_ack = event.awaits_ack();
        send(&events, &FromWorker::Event(event));
        if awaits_ack {
            acks.lock().recv().unwrap()
        } else {
            Ok(Ack::default())
        }
    };
    let (repo, lock_file) = (
        Repo::discover(Path::new(".")).unwrap(),
        format!(".git/{}.children", std::process::id()),
    );
    let worker =
        LocalWorker::start(&repo, None, 1, Masker::default(), Path::new(&lock_file)).unwrap();
    send(
        &socket,
        &FromWorker::Ended(worker.run(*request, &mut controls, Arc::new(on_event))),
    );
}
