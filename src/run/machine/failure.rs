//! Whether a failure gets another try.

use super::{NextAction, TaskMachine};
use crate::model::{EventKind, Failure, FailureKind, Stage, Transition, WaitReason, WorkPurpose};

impl TaskMachine<'_> {
    /// `stage` is where the job began.
    pub(super) fn failed(&mut self, failure: Failure, stage: Stage) -> NextAction {
        match failure.kind {
            FailureKind::Setup | FailureKind::System => return self.give_up(failure),
            FailureKind::Review => return self.no_verdict(failure.message),
            _ => {}
        }
        let purpose = self.progress().purpose;
        if purpose == WorkPurpose::Recheck {
            return self.recheck_failed(failure);
        }
        // Trying the checks or the gate on saved work is no attempt of the agent's.
        let is_free = match stage {
            Stage::Check => !self.counts.is_checked_alone,
            Stage::Land => !self.counts.has_worked,
            _ => false,
        };
        let has_retry = self.counts.retries < self.group.spec.retries;
        if !is_free && !has_retry && self.may_be_another_items_fault(&failure, stage) {
            return self.check_alone();
        }
        self.send_back(feedback(&failure));
        let may_retry = purpose == WorkPurpose::Work && failure.kind != FailureKind::Blocked;
        if may_retry && (is_free || has_retry) {
            self.counts.retries += u32::from(!is_free);
            self.emit(EventKind::Retrying { failure });
            return NextAction::Job;
        }
        // A person may mend the work, or the check, before the next run.
        let is_check = matches!(
            failure.kind,
            FailureKind::Scope | FailureKind::Verify | FailureKind::Gate
        );
        if is_check && self.progress().answer.is_some() {
            self.progress().next = Stage::Check;
        }
        self.give_up(failure)
    }

    /// Checks that name the items can tell a batch's good ones from its bad ones.
    fn may_be_another_items_fault(&self, failure: &Failure, stage: Stage) -> bool {
        let mut checks = self.group.spec.verify.iter();
        (failure.kind, stage) == (FailureKind::Verify, Stage::Work)
            && self.counts.is_in_batch
            && checks.any(|check| {
                let names = &check.uses().names;
                names.contains("item") || names.contains("items")
            })
    }

    /// The reviewer is asked again while rounds are left.
    fn no_verdict(&mut self, message: String) -> NextAction {
        self.emit(EventKind::Warning {
            message: message.clone(),
        });
        self.progress().no_verdict = Some(message.clone());
        if self.use_review_round() {
            return NextAction::Job;
        }
        self.wait(WaitReason::Review {
            findings: vec![message],
        })
    }

    /// An agent follows up on its result. A command runs again from clean.
    fn recheck_failed(&mut self, failure: Failure) -> NextAction {
        self.transition(Transition::Discard);
        match self.group.spec.agent() {
            Some(_) => self.record.steers.extend(feedback(&failure)),
            None => self.record.forced = true,
        }
        self.emit(EventKind::Retrying { failure });
        NextAction::Decide
    }

    pub fn give_up(&mut self, failure: Failure) -> NextAction {
        self.transition(Transition::Fail(failure));
        NextAction::Failed
    }
}

/// What the agent is told of a failure.
fn feedback(Failure { kind, message }: &Failure) -> Option<String> {
    let opening = match kind {
        // The command runs again first, and its new output is what the fixer gets.
        FailureKind::Command => return None,
        FailureKind::Blocked => "You stopped, blocked by this, which may now be mended",
        FailureKind::Gate => {
            "Your work breaks together with what other tasks have landed, which is now in the working folder"
        }
        _ => "Your work was not accepted",
    };
    Some(format!("{opening}: {message}"))
}
