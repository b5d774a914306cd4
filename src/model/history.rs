//! The fold of a task's events. Status, the dashboard, progress, reports and traces all read it.
//!
//! [`TaskHistory`] is the part that a task's record keeps. [`LiveStep`] is the part that a live run
//! shares with other terminals. [`TaskTimeline`] adds what is rebuilt from the events each time.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CommitId, Event, EventKind, StateKind, Step, TaskId, Usage};

/// What has happened to a task since it last started from clean.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskHistory {
    pub attempts: u32,
    /// The brief or command that it was last given.
    pub brief: Option<String>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub usage: Usage,
    pub warnings: Vec<String>,
    pub decisions: Vec<AgentNote>,
    pub follow_ups: Vec<AgentNote>,
    /// Its last round of checks.
    pub checks: Vec<CheckResult>,
    pub verdicts: Vec<Verdict>,
    /// What people told it with `steer` and `reject`.
    pub messages: Vec<String>,
    /// A round of `verify` commands is under way. Each of them is a step of its own.
    #[serde(skip)]
    is_verifying: bool,
}

/// A `DECISION:` or `FOLLOW-UP:` line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentNote {
    pub time: Timestamp,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub passed: bool,
    #[serde(default)]
    pub millis: u64,
}

/// A reviewer's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub spec: bool,
    pub quality: bool,
    pub findings: Vec<String>,
}

impl Verdict {
    pub fn passes(&self) -> bool {
        self.spec && self.quality
    }
}

impl TaskHistory {
    pub fn apply(&mut self, time: Timestamp, event: &EventKind) {
        let note = |text: &String| AgentNote {
            time,
            text: text.clone(),
        };
        match event {
            EventKind::Started { attempt, brief, .. } => {
                if *attempt > self.attempts {
                    self.checks.clear();
                }
                (self.attempts, self.is_verifying) = (*attempt, false);
                self.brief.clone_from(brief);
                self.started.get_or_insert(time);
            }
            EventKind::Step { step } => {
                if *step == Step::Capture || (*step == Step::Verify && !self.is_verifying) {
                    self.checks.clear();
                }
                self.is_verifying = *step == Step::Verify;
            }
            EventKind::Retrying { .. } | EventKind::Requeued { .. } => self.is_verifying = false,
            EventKind::Checked(check) => self.checks.push(check.clone()),
            EventKind::Spent { usage } => self.usage += *usage,
            EventKind::Decision { text } => self.decisions.push(note(text)),
            EventKind::FollowUp { text } => self.follow_ups.push(note(text)),
            EventKind::Reviewed { verdict } => self.verdicts.push(verdict.clone()),
            EventKind::Steered { message } | EventKind::Rejected { message } => {
                self.messages.push(message.clone())
            }
            EventKind::Warning { message } if !self.warnings.contains(message) => {
                self.warnings.push(message.clone())
            }
            EventKind::Done { .. } | EventKind::Failed { .. } => self.ended = Some(time),
            EventKind::Blocked { .. } => self.ended = self.started.and(Some(time)),
            _ => {}
        }
    }
}

/// What a task of a live run is doing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveStep {
    /// When it left the queue, or without a `step` when it joined the queue.
    pub since: Timestamp,
    pub step: Option<Step>,
    /// Its agent's last activity, or without a `step` what it is queued behind.
    pub text: Option<String>,
}

impl LiveStep {
    /// `None` when the task is neither in a job nor queued for one.
    pub fn after(before: Option<Self>, time: Timestamp, event: &EventKind) -> Option<Self> {
        match event {
            EventKind::Queued { reason } => Some(Self {
                since: time,
                step: None,
                text: reason.clone(),
            }),
            EventKind::Step { step } => {
                let since = before
                    .filter(|it| it.step.is_some())
                    .map_or(time, |it| it.since);
                Some(Self {
                    since,
                    step: Some(*step),
                    text: None,
                })
            }
            EventKind::Doing { text } => before.map(|it| Self {
                text: Some(text.clone()),
                ..it
            }),
            _ => before.filter(|_| event.state().is_none_or(|it| it == StateKind::Running)),
        }
    }
}

/// All that a task's events tell.
#[derive(Debug, Default)]
pub struct TaskTimeline {
    pub history: TaskHistory,
    pub live: Option<LiveStep>,
    pub state: StateKind,
    /// Why it is not finished.
    pub reason: Option<String>,
    pub agent: Option<String>,
    pub summary: Option<String>,
    pub commit: Option<CommitId>,
    pub files: Vec<String>,
    pub changes: Option<RevisionRange>,
    /// The failures that it was tried again after.
    pub retries: Vec<String>,
    /// The steps that have ended, in order.
    pub spans: Vec<StepSpan>,
    open_span: Option<StepSpan>,
}

/// The two revisions that a task's diff lies between.
#[derive(Debug, Serialize, Deserialize)]
pub struct RevisionRange {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone, Copy)]
pub struct StepSpan {
    /// `None` while the task waited for a person.
    pub step: Option<Step>,
    pub from: Timestamp,
    /// While the span is open, when its last capture or check ended. Time in a queue may follow that.
    pub to: Timestamp,
    pub has_failed_check: bool,
}

impl TaskTimeline {
    pub fn apply(&mut self, time: Timestamp, event: &EventKind) {
        self.history.apply(time, event);
        self.live = LiveStep::after(self.live.take(), time, event);
        self.apply_to_spans(time, event);
        if let Some(state) = event.state() {
            (self.state, self.reason) = (state, None);
        }
        match event.clone() {
            // A task may start again at its review, whose agent did not do the work.
            EventKind::Started { agent, .. } => self.agent = self.agent.take().or(agent),
            EventKind::Steered { .. } if self.state == StateKind::Waiting => {
                (self.state, self.reason) = (StateKind::Pending, None)
            }
            EventKind::Waiting { reason } => self.reason = Some(reason.to_string()),
            EventKind::Failed { failure } => self.reason = Some(failure.message),
            EventKind::Blocked { reason } => self.reason = Some(reason),
            EventKind::Answered { summary } => self.summary = Some(summary),
            EventKind::Retrying { failure } => self.retries.push(failure.message),
            EventKind::Captured {
                start,
                commit,
                files,
            } => {
                let (from, to) = (start.to_string(), commit.to_string());
                (self.files, self.changes) = (files, Some(RevisionRange { from, to }));
            }
            EventKind::Done { commit, files } => {
                let range = |it: &CommitId| RevisionRange {
                    from: format!("{it}^"),
                    to: it.to_string(),
                };
                (self.files, self.changes) = (files, commit.as_ref().map(range));
                self.commit = commit;
            }
            _ => {}
        }
    }

    fn apply_to_spans(&mut self, time: Timestamp, event: &EventKind) {
        let last_work = self.open_span.filter(|it| it.to > it.from).map(|it| it.to);
        match (event, &mut self.open_span) {
            (EventKind::Step { step }, _) => self.open(Some(*step), time, last_work),
            (EventKind::Waiting { .. }, _) => self.open(None, time, last_work),
            (EventKind::Captured { .. }, Some(open)) => open.to = time,
            (EventKind::Checked(check), Some(open)) => {
                (open.to, open.has_failed_check) = (time, !check.passed)
            }
            // The landing takes the time from the gate's last command until the commit.
            (
                EventKind::Done {
                    commit: Some(_), ..
                },
                _,
            ) if let Some(from) = last_work => {
                self.open(Some(Step::Land), from, last_work);
                self.close_span(time);
            }
            (EventKind::Steered { .. }, Some(StepSpan { step: None, .. }))
            | (
                EventKind::Reviewed { .. }
                | EventKind::Retrying { .. }
                | EventKind::Requeued { .. },
                _,
            ) => self.close_span(time),
            _ if event.state().is_some_and(|it| it != StateKind::Running) => self.close_span(time),
            _ => {}
        }
    }

    fn open(&mut self, step: Option<Step>, from: Timestamp, last_work: Option<Timestamp>) {
        self.close_span(last_work.unwrap_or(from));
        self.open_span = Some(StepSpan {
            step,
            from,
            to: from,
            has_failed_check: false,
        });
    }

    pub fn close_span(&mut self, to: Timestamp) {
        self.spans
            .extend(self.open_span.take().map(|open| StepSpan { to, ..open }));
    }
}

/// All that the events of one or more runs tell.
#[derive(Debug, Default)]
pub struct RunTimeline {
    pub branch: Option<String>,
    pub needs: IndexMap<TaskId, Vec<TaskId>>,
    pub estimate_ms: Option<u64>,
    pub tasks: IndexMap<TaskId, TaskTimeline>,
    /// The last run's warnings that concern no one task.
    pub warnings: Vec<String>,
}

impl RunTimeline {
    pub fn apply(&mut self, Event { time, kind, task }: &Event) {
        match (task, kind) {
            (
                None,
                EventKind::RunStarted {
                    branch,
                    tasks,
                    needs,
                    estimate_ms,
                    ..
                },
            ) => {
                (self.branch, self.estimate_ms) = (Some(branch.clone()), *estimate_ms);
                self.needs.clone_from(needs);
                self.warnings.clear();
                self.expect(tasks);
            }
            (None, EventKind::Warning { message }) => self.warnings.push(message.clone()),
            (None, EventKind::Failed { failure }) => self.warnings.push(failure.message.clone()),
            (None, _) => {}
            (Some(group), EventKind::Expanded { tasks }) => {
                self.tasks.shift_remove(group);
                self.expect(tasks);
            }
            (Some(task), _) => self
                .tasks
                .entry(task.clone())
                .or_default()
                .apply(*time, kind),
        }
    }

    fn expect(&mut self, tasks: &[TaskId]) {
        for task in tasks {
            self.tasks.entry(task.clone()).or_default();
        }
    }
}
