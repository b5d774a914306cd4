//! The jobs in flight, each on a thread of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::{Message, Observer, Sender};
use crate::attempt::{
    Attempt, Errand, Halt, Landing, LandingReport, Link, Passed, Review, Site, Spares, check_start,
};
use crate::graph::TaskIx;
use crate::model::{Activity, CommitId, Failure, FailureKind, Step, TaskId, Verdict};
use crate::process::{Control, Controls};

/// One Ctrl-C can arrive twice, from the terminal and from a wrapper that passes it on.
const SAME_SIGNAL: Duration = Duration::from_millis(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobId(u64);

pub(super) enum Job {
    Attempt(Box<Attempt>),
    Review(Box<Review>),
    Landing(Box<Landing>),
    Spares(Box<Spares>),
    CheckStart {
        errand: Errand,
        gate: Vec<String>,
        start: CommitId,
    },
}

pub(super) enum Report {
    Worked(Result<Success, Halt>),
    Landed(Result<LandingReport, Halt>),
    StartChecked(Result<Option<Failure>, Halt>),
    SparesEnded,
}

/// How an attempt or a review reached its goal.
pub(super) enum Success {
    Passed(Passed),
    Verdict(Verdict),
}

/// What the engine keeps about a job.
pub(super) struct Flight {
    pub tasks: Vec<TaskIx>,
    /// Where its tasks were when it began.
    pub step: Step,
    pub activity: Option<Activity>,
    /// The CLI that it calls, if any.
    pub cli: Option<String>,
    pub began: Instant,
    controls: UnboundedSender<Control>,
}

#[derive(Default)]
pub(super) struct Jobs {
    flights: BTreeMap<JobId, Flight>,
    /// These wait for the next checkpoint.
    unstarted: Vec<(JobId, Job, Controls)>,
    unacknowledged: Vec<oneshot::Sender<()>>,
    count: u64,
    /// The job that makes worktrees ready, which is of use only while there are others.
    spares: Option<JobId>,
    stopping_since: Option<Instant>,
}

thread_local! {
    /// A job waits for its children by itself, and does not wake the loop for each of them.
    static RUNTIME: Runtime = Builder::new_current_thread().enable_all().build().expect("a runtime starts");
}

impl Job {
    /// The task that its children work for, if there is just one, and how they are run.
    fn errand(&mut self) -> Option<(Option<&TaskId>, &mut Errand)> {
        Some(match self {
            Self::Attempt(attempt) => (Some(&attempt.members[0].line.task), &mut attempt.errand),
            Self::Review(review) => (Some(&review.line.task), &mut review.errand),
            Self::Landing(landing) => (None, &mut landing.errand),
            Self::CheckStart { errand, .. } => (None, errand),
            Self::Spares(_) => return None,
        })
    }

    async fn run(self, site: &Site, link: Link) -> Report {
        match self {
            Self::Attempt(it) => Report::Worked(it.run(site, link).await.map(Success::Passed)),
            Self::Review(it) => Report::Worked(it.run(site, link).await.map(Success::Verdict)),
            Self::Landing(it) => Report::Landed(Ok(it.run(site, link).await)),
            Self::Spares(it) => {
                let _ = it.run(site, link).await;
                Report::SparesEnded
            }
            Self::CheckStart {
                errand,
                gate,
                start,
            } => Report::StartChecked(check_start(site, link, &errand, &gate, &start).await),
        }
    }

    /// Makes the report for a job of this kind that cannot give its own.
    fn halted(&self) -> fn(Halt) -> Report {
        match self {
            Self::Attempt(_) | Self::Review(_) => |halt| Report::Worked(Err(halt)),
            Self::Landing(_) => |halt| Report::Landed(Err(halt)),
            Self::CheckStart { .. } => |halt| Report::StartChecked(Err(halt)),
            Self::Spares(_) => |_| Report::SparesEnded,
        }
    }

    /// Its report is sent even if it panics.
    fn spawn(self, id: JobId, controls: Controls, site: Arc<Site>, engine: &Sender) {
        let (halted, news, engine) = (self.halted(), engine.clone(), engine.clone());
        let send = Box::new(move |it| drop(news.send(Message::News(id, it))));
        let link = Link { controls, send };
        let running = spawn_blocking(move || RUNTIME.with(|it| it.block_on(self.run(&site, link))));
        tokio::spawn(async move {
            let report = running.await.unwrap_or_else(|panic| {
                let message = format!("fleet itself failed: {panic}");
                halted(Halt::Failed(Failure::new(FailureKind::System, message)))
            });
            let _ = engine.send(Message::Report(id, report));
        });
    }
}

impl Jobs {
    pub fn add(&mut self, job: Job, tasks: Vec<TaskIx>, step: Step, cli: Option<String>) {
        self.count += 1;
        let (id, (controls, inbox)) = (JobId(self.count), unbounded_channel());
        let flight = Flight {
            tasks,
            step,
            activity: None,
            cli,
            began: Instant::now(),
            controls,
        };
        self.flights.insert(id, flight);
        if matches!(job, Job::Spares(_)) {
            self.spares = Some(id);
        }
        self.unstarted.push((id, job, inbox));
    }

    /// For a job that is no task's.
    pub fn add_chore(&mut self, job: Job) {
        self.add(job, Vec::new(), Step::Check, None);
    }

    pub fn acknowledge_later(&mut self, waiting: oneshot::Sender<()>) {
        self.unacknowledged.push(waiting);
    }

    /// Lets go of all that waited for a checkpoint.
    pub fn start(&mut self, site: &Arc<Site>, engine: &Sender, observer: &mut dyn Observer) {
        for waiting in mem::take(&mut self.unacknowledged) {
            let _ = waiting.send(());
        }
        if self.flights.len() == 1
            && let Some(spares) = self.spares.and_then(|id| self.flights.get(&id))
        {
            spares.send(Control::Stop);
        }
        for (id, mut job, controls) in mem::take(&mut self.unstarted) {
            if let Some((task, errand)) = job.errand()
                && let Some(parent) = observer.traceparent(task)
            {
                errand.env.set("TRACEPARENT", parent);
            }
            job.spawn(id, controls, Arc::clone(site), engine);
        }
    }

    pub fn abandon_unstarted(&mut self, engine: &Sender) {
        self.unacknowledged.clear();
        for (id, job, _) in mem::take(&mut self.unstarted) {
            let _ = engine.send(Message::Report(id, job.halted()(Halt::Stopped)));
        }
    }

    pub fn get(&mut self, job: JobId) -> &mut Flight {
        self.flights
            .get_mut(&job)
            .expect("a job's report is its last message")
    }

    pub fn remove(&mut self, job: JobId) -> Flight {
        self.flights.remove(&job).expect("a job reports once")
    }

    pub fn is_empty(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn is_landing(&self) -> bool {
        self.flights
            .values()
            .any(|flight| flight.step == Step::Land)
    }

    /// The job that `task` is in.
    pub fn with(&self, task: TaskIx) -> Option<&Flight> {
        self.flights
            .values()
            .find(|flight| flight.tasks.contains(&task))
    }

    /// The tasks that are in any job but a landing.
    pub fn at_work(&self) -> BTreeSet<TaskIx> {
        let jobs = self.flights.values().filter(|job| job.step != Step::Land);
        jobs.flat_map(|job| &job.tasks).copied().collect()
    }

    pub fn stop_all(&mut self) {
        self.stopping_since.get_or_insert_with(Instant::now);
        self.flights
            .values()
            .for_each(|flight| flight.send(Control::Stop));
    }

    /// Lets agents finish their answers, and take no further step.
    pub fn wind_down(&self) {
        (self.flights.values()).for_each(|flight| flight.send(Control::WindDown));
    }

    pub fn has_been_stopping(&self) -> bool {
        self.stopping_since
            .is_some_and(|since| since.elapsed() > SAME_SIGNAL)
    }
}

impl Flight {
    pub fn send(&self, control: Control) {
        // A job that has ended has its report on the way.
        let _ = self.controls.send(control);
    }
}
