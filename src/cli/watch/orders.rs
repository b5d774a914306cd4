//! The orders that the dashboard's keys give.

use std::slice;

use super::lookout::Sight;
use crate::cli::orders::receipt;
use crate::model::Order;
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
pub(super) fn give(sight: &Sight, fleet: &str, order: &Order) -> News {
    // The task may have moved on while the person typed.
    let given = check(sight, order).and_then(|()| {
        (sight.project.give(slice::from_ref(order))).map_err(|error| error.to_string())
    });
    let task = order.task().and_then(|id| sight.task(id));
    match given {
        Ok(delivery) => News::Notice(Tone::Good, receipt(fleet, order, task.as_slice(), delivery)),
        Err(error) => News::Notice(Tone::Bad, error),
    }
}
