//! Whether a task that waits for a person still has to.

use crate::graph::Group;
use crate::model::{Hold, Progress, Step, TaskRecord};

/// What a new run would wait for. The workflow may have stopped asking, and a reviewer that gave no
/// verdict may have been mended.
pub fn standing_hold(group: &Group, record: &TaskRecord) -> Option<Hold> {
    let lacks_verdict = (record.progress.as_ref()).is_some_and(|it| it.no_verdict.is_some());
    record.hold.clone().filter(|hold| match hold {
        Hold::Approval => group.spec.approve,
        Hold::Review { .. } if group.is_final_review() => true,
        Hold::Review { .. } => group.spec.review.is_some() && !lacks_verdict,
        Hold::Question { .. } | Hold::Conflict { .. } => true,
    })
}

/// The first step that is left, of those that the workflow now asks for.
pub(super) fn next_step(group: &Group, progress: &Progress) -> Step {
    match progress.next {
        Step::Review if group.spec.review.is_some() => Step::Review,
        Step::Review | Step::Approve if group.spec.approve => Step::Approve,
        Step::Review | Step::Approve => Step::Land,
        step => step,
    }
}
