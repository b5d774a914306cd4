//! The jobs in flight, each on a thread of its own.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::{Message, Observer};
use crate::attempt::{
    self, Attempt, Errand, Halt, Landing, LandingReport, Link, Passed, Review, Site, Spares,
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
    Passed(Passed),
    Verdict(Verdict),
    Landed(LandingReport),
    StartChecked(Option<Failure>),
    SparesEnded,
    Halted(Halt),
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
        let report = match self {
            Self::Attempt(attempt) => attempt.run(site, link).await.map(Report::Passed),
            Self::Review(review) => review.run(site, link).await.map(Report::Verdict),
            Self::Landing(landing) => Ok(Report::Landed(landing.run(site, link).await)),
            Self::Spares(spares) => {
                let _ = spares.run(site, link).await;
                Ok(Report::SparesEnded)
            }
            Self::CheckStart {
                errand,
                gate,
                start,
            } => attempt::check_start(site, link, &errand, &gate, &start)
                .await
                .map(Report::StartChecked),
        };
        report.unwrap_or_else(Report::Halted)
    }
}

impl Jobs {
    pub fn add(&mut self, job: Job, tasks: Vec<TaskIx>, step: Step, cli: Option<String>) {
        self.count += 1;
        let (id, (controls, inbox)) = (JobId(self.count), unbounded_channel());
        self.flights.insert(
            id,
            Flight {
                tasks,
                step,
                activity: None,
                cli,
                began: Instant::now(),
                controls,
            },
        );
        if matches!(job, Job::Spares(_)) {
            self.spares = Some(id);
        }
        self.unstarted.push((id, job, inbox));
    }

    pub fn acknowledge_later(&mut self, waiting: oneshot::Sender<()>) {
        self.unacknowledged.push(waiting);
    }

    /// Lets go of all that waited for a checkpoint.
    pub fn start(
        &mut self,
        site: &Arc<Site>,
        engine: &UnboundedSender<Message>,
        observer: &mut dyn Observer,
    ) {
        for waiting in mem::take(&mut self.unacknowledged) {
            let _ = waiting.send(());
        }
        if let Some(spares) = self
            .spares
            .filter(|_| self.flights.len() == 1)
            .and_then(|id| self.flights.get(&id))
        {
            spares.send(Control::Stop);
        }
        for (id, mut job, controls) in mem::take(&mut self.unstarted) {
            if let Some((task, errand)) = job.errand()
                && let Some(parent) = observer.traceparent(task)
            {
                errand.env.set("TRACEPARENT", parent);
            }
            let (site, news, engine) = (Arc::clone(site), engine.clone(), engine.clone());
            let link = Link {
                controls,
                send: Box::new(move |it| drop(news.send(Message::News(id, it)))),
            };
            let running = tokio::task::spawn_blocking(move || {
                Handle::current().block_on(job.run(&site, link))
            });
            tokio::spawn(async move {
                let crashed = |panic| {
                    Report::Halted(Halt::Failed(Failure::new(
                        FailureKind::Setup,
                        format!("fleet itself failed: {panic}"),
                    )))
                };
                let _ = engine.send(Message::Report(id, running.await.unwrap_or_else(crashed)));
            });
        }
    }

    pub fn abandon_unstarted(&mut self, engine: &UnboundedSender<Message>) {
        self.unacknowledged.clear();
        for (id, ..) in mem::take(&mut self.unstarted) {
            let _ = engine.send(Message::Report(id, Report::Halted(Halt::Stopped)));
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
