//! What a person's order does to a task. The same rules hold with and without a live run.

use super::TaskMachine;
use crate::model::{EventKind, Failure, FailureKind, Stage, TaskState, UserOrder, WaitReason};

/// Why an order cannot be carried out.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum OrderRefusal {
    #[error("is a command, with no agent to steer")]
    NoAgent,
    #[error("is {0}, and not waiting for approval")]
    NotWaiting(TaskState),
    #[error("{0}, which approval does not settle")]
    OtherHold(WaitReason),
    #[error("is {0} already")]
    Over(TaskState),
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
        if self.record.state == TaskState::Waiting && self.record.hold.is_none() {
            self.record.state = TaskState::Pending;
        }
        Ok(())
    }

    fn steer(&mut self, message: String) -> Result<(), OrderRefusal> {
        self.group.spec.agent().ok_or(OrderRefusal::NoAgent)?;
        self.record.steers.push(message.clone());
        self.events.push(EventKind::Steered { message });
        if self.record.hold.is_some() {
            self.progress().review_rounds = 0;
            self.send_back(None);
        }
        Ok(())
    }

    fn approve(&mut self) -> Result<(), OrderRefusal> {
        self.take_approval_hold()?;
        let progress = self.progress();
        (progress.reviewed, progress.approved) = (progress.subject(), progress.subject());
        progress.next = Stage::Land;
        self.events.push(EventKind::Approved);
        Ok(())
    }

    fn reject(&mut self, message: String) -> Result<(), OrderRefusal> {
        self.take_approval_hold()?;
        self.events.push(EventKind::Rejected {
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
        if self.record.state.is_finished() || self.is_cancelled() {
            return Err(OrderRefusal::Over(self.record.state));
        }
        self.record.state = TaskState::Cancelled;
        self.events.push(EventKind::Cancelled);
        Ok(())
    }

    fn take_approval_hold(&mut self) -> Result<(), OrderRefusal> {
        match self.record.hold.clone() {
            Some(WaitReason::Approval | WaitReason::Review { .. }) => {
                self.record.hold = None;
                Ok(())
            }
            Some(other) => Err(OrderRefusal::OtherHold(other)),
            None => Err(OrderRefusal::NotWaiting(self.record.state)),
        }
    }
}
