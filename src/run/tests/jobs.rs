//! Jobs that answer, fail and land at random, one step at a time.

use std::collections::BTreeMap;
use std::mem;

use super::oracle::tasks_of;
use super::simulation::{Process, Simulation, commit, head};
use super::workflows::SCOUT;
use crate::agent::AgentEvent;
use crate::branch::Candidate;
use crate::job::{JobError, JobProgress};
use crate::model::{
    Answer, CapturedWork, Digest, Failure, FailureKind, PauseReason, TaskId, Usage, Verdict,
};
use crate::plan::GitResult;
use crate::process::Control;
use crate::run::{Input, JobId, JobResult, JobRole, JobUpdate, JobWithRole, LandResult};

pub struct FakeJob {
    role: JobRole,
    tasks: Vec<TaskId>,
    phase: Phase,
    pub controls: Vec<Control>,
    /// The shared files' versions when it began.
    versions: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    AwaitingAck,
    Capturing,
    /// Only its end is left.
    Ending,
}

fn failed(kind: FailureKind) -> JobError {
    JobError::failed(kind, "it went wrong")
}

impl Simulation {
    pub fn start_job(&mut self, process: &mut Process, id: JobId, assignment: JobWithRole) {
        self.promises
            .check_start(&process.oracle.graph, &assignment, &mut self.happenings);
        let phase = match &assignment.role {
            JobRole::Attempt(rules) if rules.answer.is_none() => Phase::Working,
            JobRole::Attempt(_) => Phase::Capturing,
            _ => Phase::Ending,
        };
        let (tasks, versions) = (tasks_of(&assignment), self.versions.clone());
        process.jobs.insert(
            id,
            FakeJob {
                role: assignment.role,
                tasks,
                phase,
                controls: Vec::new(),
                versions,
            },
        );
    }

    pub fn acknowledge(&mut self, job: &mut FakeJob) {
        job.phase = Phase::Capturing;
        job.tasks
            .iter()
            .for_each(|task| self.promises.of(task).is_paid_for = true);
    }

    pub fn advance_a_job(&mut self, process: &mut Process) {
        let ready = process
            .jobs
            .iter()
            .filter(|(_, job)| job.phase != Phase::AwaitingAck);
        let Some(id) = self.rng.choice(Vec::from_iter(ready.map(|(id, _)| *id))) else {
            return;
        };
        let mut job = process.jobs.remove(&id).unwrap();
        let goes_wrong = self.chance(self.trouble);
        let stepped = match job.phase {
            _ if self.obeys_stop(process, &job) => Err(JobError::Stopped),
            Phase::Working => self.work(process, id, &mut job, goes_wrong),
            Phase::Capturing => Ok(self.capture(&mut job)),
            _ => {
                let ended = self.end(&job, goes_wrong);
                return process.handle(Input::JobEnded(id, ended));
            }
        };
        match stepped {
            Ok(update) => {
                process.jobs.insert(id, job);
                process.handle(Input::Job(id, update));
            }
            Err(error) => process.end_job(id, error),
        }
    }

    /// A stop may come too late. Here it never does for steered work, which would then be done again.
    fn obeys_stop(&mut self, process: &Process, job: &FakeJob) -> bool {
        let is_steered = |task| {
            process
                .coordinator
                .record(task)
                .is_some_and(|it| !it.steers.is_empty())
        };
        let is_landing = matches!(job.role, JobRole::Landing(_));
        (is_landing && job.tasks.iter().any(is_steered))
            || (job.controls.contains(&Control::Stop) && self.chance(70))
    }

    fn provider_error(&mut self) -> Result<(), JobError> {
        let (cli, message) = ("claude".into(), "no more".into());
        match self.rng.u8(..200) {
            0..10 if self.is_disrupted => Err(JobError::RateLimited(None)),
            10 if self.is_disrupted => Err(JobError::Paused(PauseReason::Quota { cli, message })),
            _ => Ok(()),
        }
    }

    fn work(
        &mut self,
        process: &mut Process,
        id: JobId,
        job: &mut FakeJob,
        goes_wrong: bool,
    ) -> Result<JobUpdate, JobError> {
        self.provider_error()?;
        if goes_wrong && self.chance(30) {
            let errors = [
                failed(FailureKind::Agent),
                failed(FailureKind::Blocked),
                JobError::Question("Which?".into()),
            ];
            return Err(self.rng.choice(errors).unwrap());
        }
        let mut report = |event| {
            process.handle(Input::Job(
                id,
                JobUpdate::Progress(JobProgress::Agent(event)),
            ))
        };
        if self.is_disrupted {
            report(AgentEvent::Spent(Usage {
                output_tokens: Some(1),
                ..Usage::default()
            }));
        }
        for control in mem::take(&mut job.controls) {
            match control {
                Control::Steer(message) if self.rng.bool() => {
                    job.tasks
                        .iter()
                        .for_each(|task| self.promises.hears(task, &message));
                    report(AgentEvent::Steered(message));
                }
                other => job.controls.push(other),
            }
        }
        let graph = &process.oracle.graph;
        for task in &job.tasks {
            let index = graph.task_named(task).unwrap();
            let may_share = *task == job.tasks[0] && !graph[index].shares.is_empty();
            let mut based_on = job.versions.clone();
            based_on.retain(|_, _| may_share && self.chance(60));
            let work = graph.spec(index).is_writer().then(|| CapturedWork {
                start: commit(),
                commit: commit(),
                files: based_on.keys().cloned().collect(),
                changes: Digest::of(self.rng.u64(..).to_string()),
            });
            let truth = self.promises.of(task);
            (truth.work, truth.based_on, truth.has_answer) = (work, based_on, true);
        }
        job.phase = Phase::AwaitingAck;
        Ok(JobUpdate::Answered(self.answer_of(&job.tasks[0])))
    }

    fn answer_of(&self, task: &TaskId) -> Answer {
        let output = (task.as_str() == SCOUT).then(|| self.scouted_items.clone().into());
        Answer {
            output,
            ..Answer::default()
        }
    }

    fn capture(&mut self, job: &mut FakeJob) -> JobUpdate {
        job.phase = Phase::Ending;
        JobUpdate::WorkSaved(self.works_of(job))
    }

    fn works_of(&mut self, job: &FakeJob) -> Vec<Option<CapturedWork>> {
        job.tasks
            .iter()
            .map(|task| self.promises.of(task).work.clone())
            .collect()
    }

    fn is_stale(&mut self, task: &TaskId) -> bool {
        self.promises
            .of(task)
            .based_on
            .iter()
            .any(|(file, version)| self.versions[file] != *version)
    }

    fn end(&mut self, job: &FakeJob, goes_wrong: bool) -> Result<JobResult, JobError> {
        match &job.role {
            JobRole::Attempt(rules)
                if rules.answer.is_some() && job.tasks.iter().any(|it| self.is_stale(it)) =>
            {
                self.happenings.insert("lost race");
                for task in &job.tasks {
                    let truth = self.promises.of(task);
                    truth.is_paid_for &= truth.based_on.is_empty();
                }
                Err(JobError::LostRace)
            }
            JobRole::Attempt(_) if goes_wrong => {
                job.tasks
                    .iter()
                    .for_each(|task| self.promises.of(task).is_paid_for = false);
                Err(failed(FailureKind::Verify))
            }
            JobRole::Attempt(_) => Ok(JobResult::Passed {
                answer: self.answer_of(&job.tasks[0]),
                members: self.works_of(job).into_iter().map(Ok).collect(),
                seen: Some(commit()),
            }),
            JobRole::Review(_) if goes_wrong && self.rng.bool() => {
                self.happenings.insert("no verdict");
                Err(failed(FailureKind::Review))
            }
            JobRole::Review(_) => {
                self.provider_error()?;
                Ok(JobResult::Reviewed(Verdict {
                    spec: true,
                    quality: !goes_wrong,
                    findings: Vec::new(),
                }))
            }
            JobRole::Landing(landing) => {
                let results = landing
                    .candidates
                    .iter()
                    .map(|it| self.land(it, goes_wrong))
                    .collect();
                Ok(JobResult::Landed {
                    head: head(),
                    results,
                    error: None,
                })
            }
            JobRole::StartGate => Ok(JobResult::StartChecked(None)),
            JobRole::Prewarm => Ok(JobResult::Prewarmed),
        }
    }

    fn land(
        &mut self,
        Candidate { task, receipt, .. }: &Candidate,
        goes_wrong: bool,
    ) -> LandResult {
        if self.is_stale(task) {
            return LandResult::Stale;
        }
        if goes_wrong && self.rng.bool() {
            self.happenings.insert("gate broke");
            self.promises.of(task).is_paid_for = false;
            return LandResult::FailedGate(Failure::new(FailureKind::Gate, "it went wrong"));
        }
        for file in mem::take(&mut self.promises.of(task).based_on).into_keys() {
            *self.versions.entry(file).or_default() += 1;
        }
        let result = GitResult {
            receipt: *receipt,
            commit: Some(commit()),
            in_lock_file: false,
        };
        assert!(
            self.landed.insert(task.clone(), result).is_none(),
            "`{task}` lands twice"
        );
        LandResult::Landed(commit())
    }

    /// The branch may move just before a kill, so that the coordinator never hears of it.
    pub fn land_unreported(&mut self, process: &Process) {
        for job in process.jobs.values() {
            if matches!(job.role, JobRole::Landing(_)) && !self.obeys_stop(process, job) {
                self.happenings.insert("killed after landing");
                self.end(job, false).unwrap();
            }
        }
    }
}
