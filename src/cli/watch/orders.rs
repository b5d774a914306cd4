//! The orders that the dashboard's keys give.

use super::poller::Snapshot;
use crate::cli::orders::outcome_text;
use crate::model::UserOrder;
use crate::view::Tone;
use crate::view::dashboard::DashboardUpdate;

/// Says why the order makes no sense, if it does not.
pub(super) fn check(snapshot: &Snapshot, order: &UserOrder) -> Result<(), String> {
    match order.task() {
        Some(id) => {
            let task = (snapshot.task(id)).ok_or_else(|| format!("`{id}` is no longer a task"))?;
            (snapshot.project.check_order(task, order)).map_err(|error| error.to_string())
        }
        None if snapshot.status.is_live => Ok(()),
        None => Err("no run is live".into()),
    }
}

/// Gives the order, and says what came of it.
pub(super) fn give(snapshot: &Snapshot, fleet: &str, order: &UserOrder) -> DashboardUpdate {
    // The task may have moved on while the person typed.
    let given = check(snapshot, order).and_then(|()| {
        let outcome = match order.task().and_then(|id| snapshot.task(id)) {
            Some(task) => snapshot.project.order(&[task], |_| order.clone()),
            None => snapshot.project.cancel_run(),
        };
        outcome.map_err(|error| error.to_string())
    });
    match given {
        Ok(outcome) => DashboardUpdate::Notice(Tone::Good, outcome_text(fleet, order, &outcome)),
        Err(error) => DashboardUpdate::Notice(Tone::Bad, error),
    }
}
