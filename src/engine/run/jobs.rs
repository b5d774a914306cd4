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
use crate::graph::TaskIx;
use crate::job::{
    Attempt, CommandSettings, JobChannel, JobError, Landing, LandingReport, Passed, Prewarm,
    Review, RunResources, check_start,
};
use crate::model::{CommitId, Failure, FailureKind, Stage, Step, TaskId, Verdict};
use crate::process::{Control, Controls};

/// One Ctrl-C can arrive twice, from the terminal and from a wrapper that passes it on.
const SAME_SIGNAL: Duration = Duration::from_millis(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobId(u64);

pub(super) enum Job {
    Attempt(Box<Attempt>),
    Review(Box<Review>),
    Landing(Box<Landing>),
    Spares(Box<Prewarm>),
    CheckStart {
        settings: CommandSettings,
        gate: Vec<String>,
        start: CommitId,
    },
}

pub(super) enum JobResult {
    Worked(Result<Success, JobError>),
    Landed(Result<LandingReport, JobError>),
    StartChecked(Result<Option<Failure>, JobError>),
    SparesEnded,
}

/// How an attempt or a review reached its goal.
pub(super) enum Success {
    Passed(Passed),
    Verdict(Verdict),
}

/// What the engine keeps about a job.
pub(super) struct RunningJob {
    pub tasks: Vec<TaskIx>,
    /// Where its tasks were when it began.
    pub step: Stage,
    pub activity: Option<Step>,
    /// The CLI that it calls, if any.
    pub cli: Option<String>,
    pub began: Instant,
    controls: UnboundedSender<Control>,
}

#[derive(Default)]
pub(super) struct Jobs {
    running_jobs: BTreeMap<JobId, RunningJob>,
    /// These wait for the next checkpoint.
    unstarted: Vec<(JobId, Job, Controls)>,
    unacknowledged: Vec<oneshot::Sender<()>>,
    count: u64,
    /// The job that makes worktrees ready, which is of use only while there are others.
    prewarm: Option<JobId>,
    stopping_since: Option<Instant>,
}

thread_local! {
    /// A job waits for its children by itself, and does not wake the loop for each of them.
    static RUNTIME: Runtime = Builder::new_current_thread().enable_all().build().expect("a runtime starts");
}

impl Job {
    /// The task that its children work for, if there is just one, and how they are run.
    fn settings(&mut self) -> Option<(Option<&TaskId>, &mut CommandSettings)> {
        Some(match self {
            Self::Attempt(attempt) => (Some(&attempt.members[0].line.task), &mut attempt.settings),
            Self::Review(review) => (Some(&review.line.task), &mut review.settings),
            Self::Landing(landing) => (None, &mut landing.settings),
            Self::CheckStart { settings, .. } => (None, settings),
            Self::Spares(_) => return None,
        })
    }

    async fn run(self, resources: &RunResources, channel: JobChannel) -> JobResult {
        match self {
            Self::Attempt(it) => {
                JobResult::Worked(it.run(resources, channel).await.map(Success::Passed))
            }
            Self::Review(it) => {
                JobResult::Worked(it.run(resources, channel).await.map(Success::Verdict))
            }
            Self::Landing(it) => JobResult::Landed(Ok(it.run(resources, channel).await)),
            Self::Spares(it) => {
                let _ = it.run(resources, channel).await;
                JobResult::SparesEnded
            }
            Self::CheckStart {
                settings,
                gate,
                start,
            } => JobResult::StartChecked(
                check_start(resources, channel, &settings, &gate, &start).await,
            ),
        }
    }

    /// Makes the report for a job of this kind that cannot give its own.
    fn halted(&self) -> fn(JobError) -> JobResult {
        match self {
            Self::Attempt(_) | Self::Review(_) => |job_error| JobResult::Worked(Err(job_error)),
            Self::Landing(_) => |job_error| JobResult::Landed(Err(job_error)),
            Self::CheckStart { .. } => |job_error| JobResult::StartChecked(Err(job_error)),
            Self::Spares(_) => |_| JobResult::SparesEnded,
        }
    }

    /// Its report is sent even if it panics.
    fn spawn(self, id: JobId, controls: Controls, resources: Arc<RunResources>, engine: &Sender) {
        let (halted, news, engine) = (self.halted(), engine.clone(), engine.clone());
        let send = Box::new(move |it| drop(news.send(Message::News(id, it))));
        let channel = JobChannel { controls, send };
        let running =
            spawn_blocking(move || RUNTIME.with(|it| it.block_on(self.run(&resources, channel))));
        tokio::spawn(async move {
            let report = running.await.unwrap_or_else(|panic| {
                let message = format!("fleet itself failed: {panic}");
                halted(JobError::Failed(Failure::new(FailureKind::System, message)))
            });
            let _ = engine.send(Message::Report(id, report));
        });
    }
}

impl Jobs {
    pub fn add(&mut self, job: Job, tasks: Vec<TaskIx>, step: Stage, cli: Option<String>) {
        self.count += 1;
        let (id, (controls, inbox)) = (JobId(self.count), unbounded_channel());
        let running = RunningJob {
            tasks,
            step,
            activity: None,
            cli,
            began: Instant::now(),
            controls,
        };
        self.running_jobs.insert(id, running);
        if matches!(job, Job::Spares(_)) {
            self.prewarm = Some(id);
        }
        self.unstarted.push((id, job, inbox));
    }

    /// For a job that is no task's.
    pub fn add_chore(&mut self, job: Job) {
        self.add(job, Vec::new(), Stage::Check, None);
    }

    pub fn acknowledge_later(&mut self, waiting: oneshot::Sender<()>) {
        self.unacknowledged.push(waiting);
    }

    /// Lets go of all that waited for a checkpoint.
    pub fn start(
        &mut self,
        resources: &Arc<RunResources>,
        engine: &Sender,
        observer: &mut dyn Observer,
    ) {
        for waiting in mem::take(&mut self.unacknowledged) {
            let _ = waiting.send(());
        }
        if self.running_jobs.len() == 1
            && let Some(prewarm) = self.prewarm.and_then(|id| self.running_jobs.get(&id))
        {
            prewarm.send(Control::Stop);
        }
        for (id, mut job, controls) in mem::take(&mut self.unstarted) {
            if let Some((task, settings)) = job.settings()
                && let Some(parent) = observer.traceparent(task)
            {
                settings.env.set("TRACEPARENT", parent);
            }
            job.spawn(id, controls, Arc::clone(resources), engine);
        }
    }

    pub fn abandon_unstarted(&mut self, engine: &Sender) {
        self.unacknowledged.clear();
        for (id, job, _) in mem::take(&mut self.unstarted) {
            let _ = engine.send(Message::Report(id, job.halted()(JobError::Stopped)));
        }
    }

    pub fn get(&mut self, job: JobId) -> &mut RunningJob {
        self.running_jobs
            .get_mut(&job)
            .expect("a job's report is its last message")
    }

    pub fn remove(&mut self, job: JobId) -> RunningJob {
        self.running_jobs.remove(&job).expect("a job reports once")
    }

    pub fn is_empty(&self) -> bool {
        self.running_jobs.is_empty()
    }

    pub fn is_landing(&self) -> bool {
        self.running_jobs
            .values()
            .any(|running| running.step == Stage::Land)
    }

    /// The job that `task` is in.
    pub fn with(&self, task: TaskIx) -> Option<&RunningJob> {
        self.running_jobs
            .values()
            .find(|running| running.tasks.contains(&task))
    }

    /// The tasks that are in any job but a landing.
    pub fn at_work(&self) -> BTreeSet<TaskIx> {
        let jobs = self
            .running_jobs
            .values()
            .filter(|job| job.step != Stage::Land);
        jobs.flat_map(|job| &job.tasks).copied().collect()
    }

    pub fn stop_all(&mut self) {
        self.stopping_since.get_or_insert_with(Instant::now);
        self.running_jobs
            .values()
            .for_each(|running| running.send(Control::Stop));
    }

    /// Lets agents finish their answers, and take no further step.
    pub fn wind_down(&self) {
        (self.running_jobs.values()).for_each(|running| running.send(Control::WindDown));
    }

    pub fn has_been_stopping(&self) -> bool {
        self.stopping_since
            .is_some_and(|since| since.elapsed() > SAME_SIGNAL)
    }
}

impl RunningJob {
    pub fn send(&self, control: Control) {
        // A job that has ended has its report on the way.
        let _ = self.controls.send(control);
    }
}
