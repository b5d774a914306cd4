//! What a person's order does to a task.

use jiff::Timestamp;

use super::{AttemptCounts, TaskMachine};
use crate::graph::Group;
use crate::model::{
    EventKind, Failure, FailureKind, Stage, StateKind, TaskRecord, Transition, UserOrder,
    WaitReason,
};

/// Why an order cannot be carried out.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum OrderRefusal {
    #[error("is a command, with no agent to steer")]
    NoAgent,
    #[error("is {0}, and not waiting for approval")]
    NotWaiting(StateKind),
    #[error("{0}, which approval does not settle")]
    OtherWait(WaitReason),
    #[error("is {0} already")]
    Ended(StateKind),
}

/// Tries an order on a copy of a task's record.
pub fn check_order(
    group: &Group,
    record: &TaskRecord,
    order: &UserOrder,
) -> Result<(), OrderRefusal> {
    let (record, counts) = (&mut record.clone(), &mut AttemptCounts::default());
    TaskMachine {
        record,
        group,
        counts,
        now: Timestamp::UNIX_EPOCH,
        events: Vec::new(),
    }
    .on_order(order)
}

impl TaskMachine<'_> {
    pub fn on_order(&mut self, order: &UserOrder) -> Result<(), OrderRefusal> {
        match order {
            UserOrder::Steer { message, .. } => self.steer(message.clone())?,
            UserOrder::Approve { .. } => self.approve()?,
            UserOrder::Reject { message, .. } => self.reject(message.clone())?,
            UserOrder::Cancel { .. } => self.cancel()?,
            UserOrder::CancelRun | UserOrder::Defer { .. } => {}
        }
        if self.record.state() == StateKind::Waiting && self.record.wait_reason().is_none() {
            self.transition(Transition::Reset);
        }
        Ok(())
    }

    fn steer(&mut self, message: String) -> Result<(), OrderRefusal> {
        self.group.spec.agent().ok_or(OrderRefusal::NoAgent)?;
        self.record.steers.push(message.clone());
        self.emit(EventKind::Steered { message });
        if self.record.wait_reason().is_some() {
            self.progress().review_rounds = 0;
            self.send_back(None);
        }
        Ok(())
    }

    fn approve(&mut self) -> Result<(), OrderRefusal> {
        self.end_wait_for_approval()?;
        let progress = self.progress();
        (progress.reviewed, progress.approved) =
            (progress.judged_digest(), progress.judged_digest());
        progress.next = Stage::Land;
        self.emit(EventKind::Approved);
        Ok(())
    }

    fn reject(&mut self, message: String) -> Result<(), OrderRefusal> {
        self.end_wait_for_approval()?;
        self.emit(EventKind::Rejected {
            message: message.clone(),
        });
        // A command would only do the same again, and the last review has no work to mend.
        if self.group.spec.agent().is_none() || self.group.is_final_review() {
            self.send_back(None);
            let message = format!("rejected: {message}");
            self.give_up(Failure::new(FailureKind::Review, message));
            return Ok(());
        }
        let feedback = format!("This work is rejected: {message}");
        let progress = self.progress();
        progress.review_rounds = 0;
        // It holds for every later attempt, and for the reviewer.
        progress.guidance.push(feedback.clone());
        self.rejected(feedback);
        Ok(())
    }

    fn cancel(&mut self) -> Result<(), OrderRefusal> {
        if self.record.state().is_finished() || self.is_cancelled() {
            return Err(OrderRefusal::Ended(self.record.state()));
        }
        self.transition(Transition::Cancel);
        Ok(())
    }

    fn end_wait_for_approval(&mut self) -> Result<(), OrderRefusal> {
        match self.record.wait_reason().cloned() {
            Some(WaitReason::Approval | WaitReason::Review { .. }) => {
                self.progress().wait_reason = None;
                Ok(())
            }
            Some(other) => Err(OrderRefusal::OtherWait(other)),
            None => Err(OrderRefusal::NotWaiting(self.record.state())),
        }
    }
}
