//! What will happen to a task, and why.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::model::{Stage, StateKind, TaskId, WaitReason, counted, listing};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Run,
    Resume,
    Redo,
    Maybe,
    Recheck,
    Restore,
    Drop,
    Keep,
}

impl Action {
    /// Whether the task's result may differ afterwards from the one that its dependents saw.
    pub fn may_change_result(self) -> bool {
        !matches!(self, Self::Restore | Self::Keep)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub action: Action,
    pub reasons: Vec<Reason>,
}

impl Decision {
    pub(super) fn new(action: Action, reason: Reason) -> Self {
        Self {
            action,
            reasons: vec![reason],
        }
    }

    /// What the task was asked and what it is asked now, if they differ and both are known.
    pub fn request_change(&self) -> Option<(&str, &str)> {
        self.reasons.iter().find_map(|reason| match reason {
            Reason::KeyChanged { before, after } => Some((before.as_deref()?, after.as_str())),
            _ => None,
        })
    }

    /// The reasons, on one line.
    pub fn reasons_text(&self) -> String {
        let reasons = Vec::from_iter(self.reasons.iter().map(Reason::to_string));
        reasons.join("; ").replace('\n', " ")
    }

    pub fn has(&self, reason: &Reason) -> bool {
        self.reasons.contains(reason)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    NeverDone,
    /// The text of the task's key before, if this machine has it, and now.
    KeyChanged {
        before: Option<String>,
        after: String,
    },
    /// The changed files, or none if they are not known.
    InputsChanged(Vec<String>),
    NeedsChanged(Vec<String>),
    NeedsWillRun(Vec<TaskId>),
    /// The named task comes off the branch, and this one changed a shared file after it.
    BuildsOn(TaskId),
    ChecksChanged,
    Forced,
    Always,
    ReadsCheckout,
    /// Its answer is needed, and is on another machine.
    AnswerMissing,
    Unfinished {
        state: StateKind,
        next: Stage,
        waits: Option<WaitReason>,
    },
    Steered,
    OffBranch,
    NotInFile,
    /// The task's key again matches its merged result, so its later work is not needed.
    BackToMerged,
    Skipped,
    NoLongerSkipped,
    Kept,
    /// A writer is taken as up to date, although it has never finished.
    NoResult,
    /// A reader whose dependents are all up to date.
    NotNeeded,
    UpToDate,
    Merged,
    /// How many commits the base has gained since a reader looked.
    Aged(usize),
    /// The placeholder of a group whose items are not known yet.
    ItemsUnknown,
    /// The placeholder of a group whose items are invalid, with the error.
    BadItems(String),
    /// The placeholder of a group that was finished, and now has an item that is not.
    ItemsOpen,
}

impl Reason {
    /// The inputs that made a task stale, which its templates see as `task.changed`.
    pub fn changed_inputs(reasons: &[Self]) -> &[String] {
        let files = reasons.iter().find_map(|reason| match reason {
            Self::InputsChanged(files) => Some(&files[..]),
            _ => None,
        });
        files.unwrap_or_default()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::NeverDone => "never done",
            Self::KeyChanged { .. } => "what it is asked to do changed",
            Self::InputsChanged(files) if files.is_empty() => "its inputs changed",
            Self::InputsChanged(files) => &format!("inputs changed: {}", listing(files)),
            Self::NeedsChanged(needs) if needs.is_empty() => {
                "what it took from the tasks it needs changed"
            }
            Self::NeedsChanged(needs) => &format!("what it took from {} changed", listing(needs)),
            Self::NeedsWillRun(needs) => {
                &format!("is redone only if {} comes out different", listing(needs))
            }
            Self::BuildsOn(task) => &format!(
                "lands again after `{task}`, and is redone only if a shared file comes out different"
            ),
            Self::ChecksChanged => "`verify` changed",
            Self::Forced => "forced",
            Self::Always => "runs at every apply",
            Self::ReadsCheckout => "runs in your checkout, so it is never up to date",
            Self::AnswerMissing => {
                "a task that will run needs its result, which is not on this machine"
            }
            Self::Unfinished {
                waits: Some(waits), ..
            } => &waits.to_string(),
            Self::Unfinished { state, next, .. } => {
                let since = match state {
                    StateKind::Failed | StateKind::Blocked | StateKind::Cancelled => state.as_str(),
                    StateKind::Running | StateKind::Interrupted => "interrupted",
                    _ => "started",
                };
                let next = match next {
                    Stage::Work => "goes on from its saved work",
                    Stage::Capture | Stage::Check => "its checks are tried first",
                    Stage::Review => "its review is next",
                    Stage::Approve => "its approval is next",
                    Stage::Land => "it has only to land",
                };
                &format!("{since}; {next}")
            }
            Self::Steered => "steered: a follow-up on its saved work",
            Self::OffBranch => "its result is saved, and is not on the branch",
            Self::NotInFile => "no longer in the workflow: its work comes off the branch",
            Self::BackToMerged => {
                "its merged result is what is asked again: its later work comes off the branch"
            }
            Self::Skipped => "skipped: its `when` is false",
            Self::NoLongerSkipped => "was skipped, and its `when` may now be true",
            Self::Kept => "taken as up to date",
            Self::NoResult => "it has no finished work, so nothing lands for it",
            Self::NotNeeded => "no result on this machine, and its dependents are up to date",
            Self::UpToDate => "up to date",
            Self::Merged => "merged",
            Self::Aged(commits) => &format!("its report is {} old", counted(*commits, "commit")),
            Self::ItemsOpen => "not all of its items are finished",
            Self::BadItems(fault) => fault,
            Self::ItemsUnknown => "its items come from the tasks it needs",
        };
        f.write_str(text)
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
