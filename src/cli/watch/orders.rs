//! The orders that the dashboard's keys give.

use super::lookout::Sight;
use crate::engine::Delivery;
use crate::model::{Order, TaskState};
use crate::view::Tone;
use crate::view::dashboard::News;

/// Says why the order makes no sense, if it does not.
pub(super) fn check(sight: &Sight, order: &Order) -> Result<(), String> {
    match order.task() {
        Some(id) => {
            let task = (sight.task(id)).ok_or_else(|| format!("`{id}` is no longer a task"))?;
            (sight.project.check_order(task, order)).map_err(|error| error.to_string())
        }
        None if sight.status.is_live => Ok(()),
        None => Err("no run is live".into()),
    }
}

/// Gives the order, and says what came of it.
pub(super) fn give(sight: &Sight, order: Order) -> News {
    let task = order.task().and_then(|id| sight.task(id));
    let subject = task.map_or_else(|| "the run".into(), |task| format!("`{}`", task.id));
    let is_in_play = task.is_none_or(|task| {
        matches!(
            task.record.state,
            TaskState::Pending | TaskState::Running | TaskState::Waiting
        )
    });
    let (verb, has_sequel) = match order {
        Order::Steer { .. } => ("Steered", true),
        Order::Approve { .. } => ("Approved", true),
        Order::Reject { .. } => ("Rejected", true),
        _ => ("Cancelled", false),
    };
    // The task may have moved on while the person typed.
    let given = check(sight, &order).and_then(|()| {
        sight
            .project
            .give(&[order])
            .map_err(|error| error.to_string())
    });
    let later = match given {
        Err(error) => return News::Notice(Tone::Bad, error),
        Ok(Delivery::Queued) => " The live run has yet to take the order.",
        Ok(Delivery::Live) if is_in_play => "",
        Ok(_) if has_sequel => " It takes effect at the next `fleet apply`.",
        Ok(_) => "",
    };
    News::Notice(Tone::Good, format!("{verb} {subject}.{later}"))
}
