//! A report of the work as it stands, or of one run as it went.

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Project, Result, TaskStatus};
use crate::model::{
    AgentNote, CheckResult, CommitId, Event, PauseReason, RevisionRange, RunOutcome, RunTimeline,
    StateKind, Step, StepSpan, TaskId, TaskTimeline, Usage, Verdict, WorkflowName,
};
use crate::store::{RunId, RunRow};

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
    /// The needs of each task in the file, in dependency order.
    pub needs: IndexMap<TaskId, Vec<TaskId>>,
    /// The chain that ends with the last task to finish. Each is preceded by its last need to finish.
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
    /// `None` for a killed run, until its events have been read.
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
    pub state: StateKind,
    /// It is optional and has failed, which holds nothing up. One run's events do not tell.
    pub passed_over: bool,
    pub agent: Option<String>,
    pub attempts: u32,
    pub usage: Usage,
    /// Why it is not finished.
    pub reason: Option<String>,
    pub commit: Option<CommitId>,
    pub files: Vec<String>,
    pub changes: Option<RevisionRange>,
    pub brief: Option<String>,
    pub summary: Option<String>,
    /// The last round of checks.
    pub checks: Vec<CheckResult>,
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

/// One step on the timeline, which has the runs end to end.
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
        Ok(summaries(self.masker.masked(self.runs()?)?, is_live))
    }

    /// One run, from its events alone: later runs and edits to the file change nothing in it.
    pub fn report_of(&self, run: RunSummary) -> Result<Report> {
        let (number, usage) = (run.number, run.usage);
        let mut report = self.replay([run], |_| true)?;
        (report.run, report.usage) = (Some(number), usage);
        self.complete(report)
    }

    /// Every task's present result, whichever runs made it.
    pub fn report(&self) -> Result<Report> {
        let status = self.status()?;
        // What a task did before it last started from clean is no part of its result.
        let began: HashMap<&TaskId, Timestamp> = status
            .tasks
            .iter()
            .filter_map(|task| Some((&task.id, task.record.history.started?)))
            .collect();
        let earliest = began.values().min();
        let runs = summaries(status.runs.clone(), status.is_live);
        let first = runs
            .iter()
            .rposition(|run| earliest.is_none_or(|&it| run.started <= it));
        let is_current = |event: &Event| match &event.task {
            Some(task) => began.get(task).is_some_and(|&it| it <= event.time),
            None => true,
        };
        let mut report = self.replay(runs.into_iter().skip(first.unwrap_or(0)), is_current)?;
        let replayed = report.tasks.drain(..).map(|it| (it.id, it.result));
        let mut replayed: HashMap<_, _> = replayed.collect();
        let tasks = status.tasks.iter().map(|task| TaskReport {
            id: task.id.clone(),
            result: current_outcome(task, replayed.remove(&task.id).unwrap_or_default()),
        });
        self.complete(Report {
            tasks: tasks.collect(),
            branch: status.branch.to_string(),
            usage: status.usage(),
            needs: self.graph.needs_by_id(),
            ..report
        })
    }

    /// Folds those events of `runs` that `counts` accepts, and lays the runs end to end.
    fn replay(
        &self,
        runs: impl IntoIterator<Item = RunSummary>,
        counts: impl Fn(&Event) -> bool,
    ) -> Result<Report> {
        let (mut timeline, mut runs) = (RunTimeline::default(), Vec::from_iter(runs));
        let (mut spans, mut offset) = (HashMap::<TaskId, Vec<Span>>::new(), 0);
        for run in &mut runs {
            let events = self.events(run.id)?;
            for event in events.iter().filter(|it| counts(it)) {
                timeline.apply(event);
            }
            let times = events.iter().map(|it| millis_between(run.started, it.time));
            let millis = times.chain(run.millis).max().unwrap_or(0);
            run.millis = Some(millis);
            let at = |time| offset + millis_between(run.started, time).min(millis);
            for (id, task) in &mut timeline.tasks {
                task.close_span(Timestamp::MAX);
                let span = |it: StepSpan| Span {
                    step: it.step,
                    from_ms: at(it.from),
                    to_ms: at(it.to.max(it.from)),
                };
                let of_task = spans.entry(id.clone()).or_default();
                of_task.extend(task.spans.drain(..).map(span));
                if task.state == StateKind::Running && !run.live {
                    task.state = StateKind::Interrupted;
                }
            }
            offset += millis;
        }
        // Items made at run time belong where their group stands in the file.
        timeline
            .tasks
            .sort_by_cached_key(|id, _| timeline.needs.get_index_of(id.group()));
        let task_report = |(id, task)| TaskReport {
            result: outcome(task, spans.remove(&id).unwrap_or_default()),
            id,
        };
        Ok(Report {
            name: self.name().clone(),
            branch: timeline.branch.unwrap_or(self.branch.name.to_string()),
            run: None,
            runs,
            usage: Usage::default(),
            warnings: timeline.warnings,
            needs: timeline.needs,
            critical_path: Vec::new(),
            tasks: timeline.tasks.into_iter().map(task_report).collect(),
        })
    }

    fn complete(&self, mut report: Report) -> Result<Report> {
        report.critical_path = critical_path(&report);
        Ok(self.masker.masked(report)?)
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

fn outcome(task: TaskTimeline, spans: Vec<Span>) -> TaskOutcome {
    let history = task.history;
    let texts = |notes: Vec<AgentNote>| notes.into_iter().map(|it| it.text).collect();
    TaskOutcome {
        state: task.state,
        passed_over: false,
        agent: task.agent,
        attempts: history.attempts,
        usage: history.usage,
        reason: task.reason,
        commit: task.commit,
        files: task.files,
        changes: task.changes,
        brief: history.brief,
        summary: task.summary,
        checks: history.checks,
        reviews: history.verdicts,
        decisions: texts(history.decisions),
        follow_ups: texts(history.follow_ups),
        retries: task.retries,
        messages: history.messages,
        warnings: history.warnings,
        spans,
    }
}

/// The task as its record has it, with what only the events of its runs hold.
fn current_outcome(task: &TaskStatus, replayed: TaskOutcome) -> TaskOutcome {
    let (record, mut timeline) = (&task.record, TaskTimeline::default());
    timeline.history = record.history.clone();
    // A record that 0.1.0 began lacks the messages of that time.
    if replayed.messages.len() > timeline.history.messages.len() {
        timeline.history.messages = replayed.messages;
    }
    let reason = record.error().map(String::from).or(task.waits.clone());
    TaskOutcome {
        state: record.state(),
        passed_over: task.is_passed_over(),
        agent: replayed.agent,
        reason: reason.filter(|_| !record.state().is_finished()),
        commit: task.commit().cloned(),
        files: task.files().into(),
        changes: task.work().map(|it| RevisionRange {
            from: it.start.to_string(),
            to: it.commit.to_string(),
        }),
        summary: task.summary().map(String::from),
        retries: replayed.retries,
        ..outcome(timeline, replayed.spans)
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
