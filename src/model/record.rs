//! A task's record, its state, and the one function that changes that state.

use std::mem;

use serde::{Deserialize, Serialize};

use super::{
    CommitId, EventKind, Failure, FailureKind, StateKind, TaskHistory, TaskProgress, TaskResult,
    WaitReason, WorkPurpose,
};

/// All that is stored about a task. `S` differs only in the test of the stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRecord<S: Default = TaskState> {
    /// Only [`TaskRecord::transition`] changes it.
    #[serde(flatten)]
    state: S,
    /// The last result. It stays while the task is redone, to compare the next one with.
    pub finished: Option<TaskResult>,
    /// Inputs that tasks before it changed after it had finished.
    pub changed_inputs: Vec<String>,
    /// The branch of its own that it lands on, if it has one.
    pub branch: Option<String>,
    /// `--force` named it, and it has not started since.
    pub forced: bool,
    /// Messages from `steer` that its agent has not had yet.
    pub steers: Vec<String>,
    /// How long it has held a slot, for ordering later runs.
    pub busy_ms: u64,
    #[serde(flatten)]
    pub history: TaskHistory,
}

/// Where a task stands, with its unfinished work. `docs/architecture.md` has the diagram.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredState", into = "StoredState")]
pub enum TaskState {
    Pending(Option<TaskProgress>),
    Running(TaskProgress),
    /// The work's `wait_reason` says what a person must do.
    Waiting(TaskProgress),
    Interrupted(TaskProgress),
    Cancelled(Option<TaskProgress>),
    Blocked(Option<TaskProgress>, String),
    Failed(Option<TaskProgress>, String),
    Done,
    Skipped,
}

#[derive(Debug, Clone)]
pub enum Transition {
    /// The task is due again, and keeps its unfinished work.
    Reset,
    /// The task is due again, and its unfinished work is of no more use.
    Discard,
    /// The task is due, with this work to do.
    Open(Box<TaskProgress>),
    Start {
        attempt: u32,
        agent: Option<String>,
        brief: Option<String>,
    },
    Wait(WaitReason),
    Interrupt,
    Cancel,
    Fail(Failure),
    /// The unfinished work becomes the task's result. It has landed as this commit, if as any.
    Finish(Option<CommitId>),
    /// The task is taken as up to date, or as skipped, with the result that the record has.
    Keep,
}

/// Gives the unfinished work of a state, whether that is owned or borrowed.
macro_rules! progress_of {
    ($state:expr) => {
        match $state {
            TaskState::Running(it) | TaskState::Waiting(it) | TaskState::Interrupted(it) => {
                Some(it)
            }
            TaskState::Pending(it)
            | TaskState::Cancelled(it)
            | TaskState::Blocked(it, _)
            | TaskState::Failed(it, _) => it.into_iter().next(),
            TaskState::Done | TaskState::Skipped => None,
        }
    };
}

impl TaskRecord {
    /// Changes the task's state, and gives the event that tells of the change.
    pub fn transition(&mut self, transition: Transition) -> Option<EventKind> {
        use TaskState::*;
        let progress = mem::take(&mut self.state).into_progress();
        let (state, event) = match (transition, progress) {
            (Transition::Reset, progress) => (Pending(progress), None),
            (Transition::Discard, _) => (Pending(None), None),
            (Transition::Open(progress), _) => (Pending(Some(*progress)), None),
            (
                Transition::Start {
                    attempt,
                    agent,
                    brief,
                },
                Some(progress),
            ) => (
                Running(progress),
                Some(EventKind::Started {
                    attempt,
                    agent,
                    brief,
                }),
            ),
            (Transition::Wait(reason), Some(mut progress)) => {
                progress.wait_reason = Some(reason.clone());
                (Waiting(progress), Some(EventKind::Waiting { reason }))
            }
            (Transition::Interrupt, Some(progress)) => {
                (Interrupted(progress), Some(EventKind::Interrupted))
            }
            (Transition::Cancel, progress) => (Cancelled(progress), Some(EventKind::Cancelled)),
            (
                Transition::Fail(Failure {
                    kind: FailureKind::Blocked,
                    message: reason,
                }),
                progress,
            ) => (
                Blocked(progress, reason.clone()),
                Some(EventKind::Blocked { reason }),
            ),
            (Transition::Fail(failure), progress) => (
                Failed(progress, failure.message.clone()),
                Some(EventKind::Failed { failure }),
            ),
            (Transition::Finish(commit), Some(progress)) => {
                let result = result_of(progress, commit.clone(), self.finished.take());
                let files = commit
                    .iter()
                    .flat_map(|_| result.files())
                    .cloned()
                    .collect();
                self.finished = Some(result);
                self.changed_inputs.clear();
                (Done, Some(EventKind::Done { commit, files }))
            }
            (Transition::Keep, _) => match &self.finished {
                Some(result) if result.is_skipped() => (Skipped, Some(EventKind::Skipped)),
                _ => (Done, Some(EventKind::Kept)),
            },
            (transition, None) => unreachable!("{transition:?} needs unfinished work"),
        };
        self.state = state;
        event
    }

    pub fn state(&self) -> StateKind {
        self.state.kind()
    }

    pub fn progress(&self) -> Option<&TaskProgress> {
        progress_of!(&self.state)
    }

    pub fn progress_mut(&mut self) -> Option<&mut TaskProgress> {
        progress_of!(&mut self.state)
    }

    pub fn wait_reason(&self) -> Option<&WaitReason> {
        self.progress()?.wait_reason.as_ref()
    }

    pub fn error(&self) -> Option<&str> {
        self.state.error()
    }
}

/// The result that `progress` gives, in place of the `earlier` one.
fn result_of(
    progress: TaskProgress,
    commit: Option<CommitId>,
    earlier: Option<TaskResult>,
) -> TaskResult {
    let receipt = progress.final_receipt();
    match (progress.purpose, earlier) {
        (WorkPurpose::Recheck, Some(same)) => TaskResult {
            receipt,
            in_lock_file: false,
            ..same
        },
        (purpose, earlier) => TaskResult {
            answer: progress.answer.unwrap_or_default(),
            earlier_diff: progress.earlier_diff,
            work: match progress.work {
                // An empty commit is nothing to restore from the next time.
                Some(work) if purpose == WorkPurpose::Restore && work.files.is_empty() => {
                    earlier.and_then(|it| it.work)
                }
                work => work,
            },
            seen: commit.clone().or(progress.seen),
            commit,
            key_text: progress.key_text,
            needs: progress.needs,
            session: progress.session,
            reassigned: progress.reassigned,
            ..TaskResult::new(receipt)
        },
    }
}

impl Default for TaskState {
    fn default() -> Self {
        Self::Pending(None)
    }
}

impl TaskState {
    fn kind(&self) -> StateKind {
        match self {
            Self::Pending(_) => StateKind::Pending,
            Self::Running(_) => StateKind::Running,
            Self::Waiting(_) => StateKind::Waiting,
            Self::Interrupted(_) => StateKind::Interrupted,
            Self::Cancelled(_) => StateKind::Cancelled,
            Self::Blocked(..) => StateKind::Blocked,
            Self::Failed(..) => StateKind::Failed,
            Self::Done => StateKind::Done,
            Self::Skipped => StateKind::Skipped,
        }
    }

    fn error(&self) -> Option<&str> {
        match self {
            Self::Blocked(_, error) | Self::Failed(_, error) => Some(error),
            _ => None,
        }
    }

    fn into_progress(self) -> Option<TaskProgress> {
        progress_of!(self)
    }
}

/// A [`TaskState`] as the database has it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredState {
    state: StateKind,
    progress: Option<TaskProgress>,
    hold: Option<WaitReason>,
    error: Option<String>,
}

impl From<TaskState> for StoredState {
    fn from(state: TaskState) -> Self {
        let (kind, error) = (state.kind(), state.error().map(String::from));
        let progress = state.into_progress();
        let hold = progress.as_ref().and_then(|it| it.wait_reason.clone());
        Self {
            state: kind,
            progress,
            hold,
            error,
        }
    }
}

impl From<StoredState> for TaskState {
    fn from(stored: StoredState) -> Self {
        let (wait_reason, error) = (stored.hold, stored.error.unwrap_or_default());
        let progress = stored.progress.map(|it| TaskProgress { wait_reason, ..it });
        match (stored.state, progress) {
            (StateKind::Running, Some(progress)) => Self::Running(progress),
            (StateKind::Waiting, Some(it)) if it.wait_reason.is_some() => Self::Waiting(it),
            (StateKind::Interrupted, Some(progress)) => Self::Interrupted(progress),
            (StateKind::Cancelled, progress) => Self::Cancelled(progress),
            (StateKind::Blocked, progress) => Self::Blocked(progress, error),
            (StateKind::Failed, progress) => Self::Failed(progress, error),
            (StateKind::Done, None) => Self::Done,
            (StateKind::Skipped, None) => Self::Skipped,
            // Any other state lacks the data that it needs, so the task is due again.
            (
                StateKind::Pending
                | StateKind::Running
                | StateKind::Waiting
                | StateKind::Interrupted
                | StateKind::Done
                | StateKind::Skipped,
                progress,
            ) => Self::Pending(progress),
        }
    }
}
