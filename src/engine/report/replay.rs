//! Working out from events what became of each task, and when.

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{Changes, Check, RunSummary, Span, TaskOutcome, millis_between};
use crate::model::{Event, EventKind, Step, TaskId, TaskState};

pub(super) struct Replay {
    pub branch: String,
    pub needs: IndexMap<TaskId, Vec<TaskId>>,
    pub runs: Vec<RunSummary>,
    pub results: IndexMap<TaskId, TaskOutcome>,
    /// Those of the last run.
    pub warnings: Vec<String>,
    /// Where on the timeline the next run starts.
    offset: u64,
}

/// A span that has begun.
struct Open {
    step: Option<Step>,
    from_ms: u64,
    /// When its capture or its last check ended. What follows that is time in a queue.
    ended_ms: Option<u64>,
}

impl Replay {
    pub fn new(branch: String) -> Self {
        Self {
            branch,
            needs: IndexMap::new(),
            runs: Vec::new(),
            results: IndexMap::new(),
            warnings: Vec::new(),
            offset: 0,
        }
    }

    /// Plays a run after those before it, less the events of tasks that `counts` turns down.
    pub fn add(
        &mut self,
        events: &[Event],
        mut run: RunSummary,
        counts: impl Fn(&TaskId, Timestamp) -> bool,
    ) {
        self.warnings.clear();
        let mut open: HashMap<&TaskId, Open> = HashMap::new();
        let mut now = self.offset;
        for Event { time, kind, task } in events {
            now = now.max(self.offset + millis_between(run.started, *time));
            match (task, kind) {
                (None, _) => self.follow_run(kind),
                (Some(group), EventKind::Expanded { tasks }) => {
                    self.results.shift_remove(group);
                    self.expect(tasks);
                }
                (Some(task), _) if counts(task, *time) => {
                    let result = self.results.entry(task.clone()).or_default();
                    follow_task(result, kind);
                    let span = follow_span(result, open.remove(task), kind, now);
                    open.extend(span.map(|span| (task, span)));
                }
                _ => {}
            }
        }

        let end = now.max(self.offset + run.millis.unwrap_or(0));
        for (task, span) in open {
            if let Some(result) = self.results.get_mut(task) {
                close(result, &span, end);
            }
        }
        for result in self.results.values_mut() {
            if result.state == TaskState::Running && !run.live {
                result.state = TaskState::Interrupted;
            }
        }
        // Items made at run time belong where their group stands in the file.
        (self.results).sort_by_cached_key(|id, _| self.needs.get_index_of(id.group()));
        run.millis = Some(end - self.offset);
        self.offset = end;
        self.runs.push(run);
    }

    fn expect(&mut self, tasks: &[TaskId]) {
        for task in tasks {
            self.results.entry(task.clone()).or_default();
        }
    }

    fn follow_run(&mut self, kind: &EventKind) {
        match kind {
            EventKind::RunStarted {
                branch,
                tasks,
                needs,
                ..
            } => {
                self.branch.clone_from(branch);
                self.needs.clone_from(needs);
                self.expect(tasks);
            }
            EventKind::Warning { message } => self.warnings.push(message.clone()),
            EventKind::Failed { failure } => self.warnings.push(failure.message.clone()),
            _ => {}
        }
    }
}

fn follow_task(result: &mut TaskOutcome, kind: &EventKind) {
    if let Some(state) = kind.state() {
        (result.state, result.reason) = (state, None);
    }
    match kind.clone() {
        EventKind::Started {
            attempt,
            agent,
            brief,
        } => {
            result.attempts = attempt;
            // It may start again at its review, whose agent did not do the work.
            result.agent = result.agent.take().or(agent);
            result.brief = brief;
            result.checks.clear();
        }
        EventKind::Step { step: Step::Verify } => result.checks.clear(),
        EventKind::Waiting { hold } => result.reason = Some(hold.to_string()),
        EventKind::Failed { failure } => result.reason = Some(failure.message),
        EventKind::Blocked { reason } => result.reason = Some(reason),
        EventKind::Spent { usage } => result.usage += usage,
        EventKind::Answered { summary } => result.summary = Some(summary),
        EventKind::Captured {
            start,
            commit,
            files,
        } => {
            result.files = files;
            result.changes = Some(Changes {
                from: start.to_string(),
                to: commit.to_string(),
            });
        }
        EventKind::Done { commit, files } => {
            result.files = files;
            result.changes = commit.as_ref().map(|commit| Changes {
                from: format!("{commit}^"),
                to: commit.to_string(),
            });
            result.commit = commit;
        }
        EventKind::Checked { command, passed } => result.checks.push(Check { command, passed }),
        EventKind::Reviewed { verdict } => result.reviews.push(verdict),
        EventKind::Decision { text } => result.decisions.push(text),
        EventKind::FollowUp { text } => result.follow_ups.push(text),
        EventKind::Retrying { failure } => result.retries.push(failure.message),
        EventKind::Steered { message } | EventKind::Rejected { message } => {
            result.messages.push(message);
        }
        EventKind::Warning { message } => result.warnings.push(message),
        _ => {}
    }
}

/// The span that is open after the event.
fn follow_span(
    result: &mut TaskOutcome,
    open: Option<Open>,
    kind: &EventKind,
    now: u64,
) -> Option<Open> {
    let begin = |step| Open {
        step,
        from_ms: now,
        ended_ms: None,
    };
    let next = match kind {
        EventKind::Step { step } => Some(begin(Some(*step))),
        EventKind::Waiting { .. } => Some(begin(None)),
        EventKind::Captured { .. } | EventKind::Checked { .. } => {
            let ended_ms = Some(now);
            return open.map(|open| Open { ended_ms, ..open });
        }
        EventKind::Done {
            commit: Some(_), ..
        } => {
            let from_ms = open.as_ref().and_then(|open| open.ended_ms);
            if let Some(open) = open {
                close(result, &open, from_ms.unwrap_or(now));
            }
            let step = Some(Step::Land);
            result.spans.extend(from_ms.map(|from_ms| Span {
                step,
                from_ms,
                to_ms: now,
            }));
            return None;
        }
        EventKind::Steered { .. } if open.as_ref().is_some_and(|it| it.step.is_none()) => None,
        EventKind::Reviewed { .. }
        | EventKind::Retrying { .. }
        | EventKind::Requeued { .. }
        | EventKind::Approved
        | EventKind::Rejected { .. }
        | EventKind::Done { .. }
        | EventKind::Failed { .. }
        | EventKind::Blocked { .. }
        | EventKind::Cancelled
        | EventKind::Interrupted => None,
        _ => return open,
    };
    if let Some(open) = open {
        let went_on = open.ended_ms.filter(|_| next.is_some());
        close(result, &open, went_on.unwrap_or(now));
    }
    next
}

fn close(result: &mut TaskOutcome, open: &Open, to_ms: u64) {
    result.spans.push(Span {
        step: open.step,
        from_ms: open.from_ms,
        to_ms,
    });
}
