//! An account of the work as it stands, or of one run as it went.

mod replay;

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Project, Result, TaskStatus};
use crate::model::{
    AgentNote, CommitId, PauseReason, RunOutcome, Step, TaskId, TaskState, Usage, Verdict,
    WorkflowName,
};
use crate::store::{RunId, RunRow};
use replay::Replay;

/// All of its text is masked.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub name: WorkflowName,
    pub branch: String,
    /// The run that it is limited to.
    pub run: Option<usize>,
    /// The runs that did this work. The timeline has them end to end.
    pub runs: Vec<RunSummary>,
    pub usage: Usage,
    /// Those that concern no one task.
    pub warnings: Vec<String>,
    /// What each entry of the file needs, with those that it needs before it.
    pub needs: IndexMap<TaskId, Vec<TaskId>>,
    /// The task that ended last, and before each task the need of its that ended last.
    pub critical_path: Vec<TaskId>,
    pub tasks: Vec<TaskReport>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunSummary {
    /// From 1, among the workflow's runs.
    pub number: usize,
    #[serde(skip)]
    id: RunId,
    pub started: Timestamp,
    /// Of a run that was killed, only its events can tell.
    pub millis: Option<u64>,
    pub live: bool,
    /// `None` while it is live, and if it was killed.
    pub outcome: Option<RunOutcome>,
    pub pause: Option<PauseReason>,
    pub usage: Usage,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskReport {
    pub id: TaskId,
    #[serde(flatten)]
    pub result: TaskOutcome,
}

/// What became of a task.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TaskOutcome {
    pub state: TaskState,
    /// It is optional and has failed, which holds nothing up. One run's events do not tell.
    pub passed_over: bool,
    pub agent: Option<String>,
    pub attempts: u32,
    pub usage: Usage,
    /// Why it is not finished.
    pub reason: Option<String>,
    pub commit: Option<CommitId>,
    pub files: Vec<String>,
    pub changes: Option<Changes>,
    pub brief: Option<String>,
    pub summary: Option<String>,
    /// Its last round of them.
    pub checks: Vec<Check>,
    pub reviews: Vec<Verdict>,
    pub decisions: Vec<String>,
    pub follow_ups: Vec<String>,
    /// The failures that it was tried again after.
    #[serde(rename = "setbacks")]
    pub retries: Vec<String>,
    /// What people told it with `steer` and `reject`.
    #[serde(rename = "told")]
    pub messages: Vec<String>,
    pub warnings: Vec<String>,
    /// In order.
    pub spans: Vec<Span>,
}

/// The two revisions that a task's diff lies between.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub passed: bool,
}

/// A stretch of the timeline.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    /// `None` while it waited for a person.
    pub step: Option<Step>,
    pub from_ms: u64,
    pub to_ms: u64,
}

impl Report {
    /// The length of the timeline.
    pub fn millis(&self) -> u64 {
        self.runs.iter().filter_map(|run| run.millis).sum()
    }
}

impl TaskOutcome {
    /// The first line of why it is in trouble, if it is.
    pub fn trouble(&self) -> Option<&str> {
        let reason = self.reason.as_ref().filter(|_| self.state.is_troubled())?;
        reason.lines().next()
    }

    /// Its time at work, which leaves out queues, people and landing.
    pub fn millis(&self) -> Option<u64> {
        let busy = self
            .spans
            .iter()
            .filter(|span| span.step.is_some_and(Step::is_work));
        busy.map(|span| span.to_ms - span.from_ms)
            .reduce(u64::saturating_add)
    }
}

impl Project {
    /// The oldest first.
    pub fn run_summaries(&self) -> Result<Vec<RunSummary>> {
        let is_live = self.is_live();
        Ok(summaries(self.runs()?, is_live))
    }

    /// One run, from its events alone: later runs and edits to the file change nothing in it.
    pub fn report_of(&self, run: RunSummary) -> Result<Report> {
        let mut replay = Replay::new(self.branch.name.to_string());
        let (number, usage) = (run.number, run.usage);
        replay.add(&self.events(run.id)?, run, |_, _| true);
        let tasks = replay.results.into_iter();
        Ok(self.complete(Report {
            name: self.name().clone(),
            branch: replay.branch,
            run: Some(number),
            runs: replay.runs,
            usage,
            warnings: replay.warnings,
            needs: replay.needs,
            critical_path: Vec::new(),
            tasks: tasks
                .map(|(id, result)| TaskReport { id, result })
                .collect(),
        }))
    }

    /// Every task's present result, whichever runs made it.
    pub fn report(&self) -> Result<Report> {
        let status = self.status()?;
        // What a task did before it last started from clean is no part of its result.
        let began: HashMap<&TaskId, Timestamp> = (status.tasks.iter())
            .filter_map(|task| Some((&task.id, task.record.started?)))
            .collect();
        let earliest = began.values().min();
        let runs = summaries(status.runs.clone(), status.is_live);
        let first = (runs.iter()).rposition(|run| earliest.is_none_or(|&it| run.started <= it));
        let mut replay = Replay::new(status.branch.to_string());
        for run in runs.into_iter().skip(first.unwrap_or(0)) {
            replay.add(&self.events(run.id)?, run, |task, time| {
                began.get(task).is_some_and(|&began| began <= time)
            });
        }
        let tasks = status.tasks.iter().map(|task| TaskReport {
            id: task.id.clone(),
            result: present(
                task,
                replay.results.swap_remove(&task.id).unwrap_or_default(),
            ),
        });
        Ok(self.complete(Report {
            tasks: tasks.collect(),
            name: status.name.clone(),
            branch: status.branch.to_string(),
            run: None,
            runs: replay.runs,
            usage: status.usage(),
            warnings: replay.warnings,
            needs: self.graph.needs_by_id(),
            critical_path: Vec::new(),
        }))
    }

    fn complete(&self, mut report: Report) -> Report {
        report.critical_path = critical_path(&report);
        self.masker.masked(report)
    }
}

fn summaries(runs: Vec<(RunId, RunRow)>, is_live: bool) -> Vec<RunSummary> {
    let last = runs.len();
    let summary = |(number, (id, run)): (usize, (RunId, RunRow))| {
        let live = is_live && number == last && run.outcome.is_none();
        let ended = run.ended.or(live.then(Timestamp::now));
        RunSummary {
            number,
            id,
            started: run.started,
            millis: ended.map(|ended| millis_between(run.started, ended)),
            live,
            outcome: run.outcome,
            pause: run.pause,
            usage: run.usage,
        }
    };
    (1..).zip(runs).map(summary).collect()
}

/// Zero if the clock was set back meanwhile.
fn millis_between(earlier: Timestamp, later: Timestamp) -> u64 {
    u64::try_from(later.duration_since(earlier).as_millis()).unwrap_or(0)
}

/// What the record says, and from `replayed` what only events hold.
fn present(task: &TaskStatus, replayed: TaskOutcome) -> TaskOutcome {
    let record = &task.record;
    let texts = |notes: &[AgentNote]| notes.iter().map(|note| note.text.clone()).collect();
    let checks = record.checks.iter().map(|check| Check {
        command: check.command.clone(),
        passed: check.passed,
    });
    let reason = record.error.clone().or(task.waits.clone());
    TaskOutcome {
        state: record.state,
        passed_over: task.is_passed_over(),
        attempts: record.attempts,
        usage: record.usage,
        reason: reason.filter(|_| !record.state.is_finished()),
        commit: task.commit().cloned(),
        files: task.files().into(),
        changes: task.work().map(|work| Changes {
            from: work.start.to_string(),
            to: work.commit.to_string(),
        }),
        brief: record.brief.clone(),
        summary: task.summary().map(String::from),
        checks: checks.collect(),
        reviews: record.verdicts.clone(),
        decisions: texts(&record.decisions),
        follow_ups: texts(&record.follow_ups),
        warnings: record.warnings.clone(),
        ..replayed
    }
}

fn critical_path(report: &Report) -> Vec<TaskId> {
    // Under a group's id is the last of its tasks.
    let mut last_of: HashMap<&str, (u64, &TaskId)> = HashMap::new();
    for TaskReport { id, result } in &report.tasks {
        let Some(span) = result.spans.last() else {
            continue;
        };
        for name in [id.as_str(), id.group()] {
            let last = last_of.entry(name).or_insert((span.to_ms, id));
            *last = (span.to_ms, id).max(*last);
        }
    }
    let before = |&(end, task): &(u64, &TaskId)| {
        let needs = report.needs.get(task.group())?.iter();
        let ends = needs.filter_map(|need| last_of.get(need.as_str()).copied());
        // A need that was redone afterwards did not hold it up.
        ends.filter(|&(need_end, _)| need_end <= end).max()
    };
    let path = std::iter::successors(last_of.values().max().copied(), before);
    let mut path: Vec<TaskId> = path.map(|(_, task)| task.clone()).collect();
    path.reverse();
    path
}
