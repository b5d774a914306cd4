//! Whether a task that waits for a person still has to.

use crate::graph::Group;
use crate::model::{Stage, TaskProgress, TaskRecord, WaitReason};

/// What a new run would wait for. The workflow may have stopped asking, and a reviewer that gave no
/// verdict may have been mended.
pub fn standing_hold(group: &Group, record: &TaskRecord) -> Option<WaitReason> {
    let lacks_verdict = (record.progress.as_ref()).is_some_and(|it| it.no_verdict.is_some());
    record.hold.clone().filter(|hold| match hold {
        WaitReason::Approval => group.spec.approve,
        WaitReason::Review { .. } if group.is_final_review() => true,
        WaitReason::Review { .. } => group.spec.review.is_some() && !lacks_verdict,
        WaitReason::Question { .. } | WaitReason::Conflict { .. } => true,
    })
}

/// The first step that is left, of those that the workflow now asks for.
pub(super) fn next_step(group: &Group, progress: &TaskProgress) -> Stage {
    match progress.next {
        Stage::Review if group.spec.review.is_some() => Stage::Review,
        Stage::Review | Stage::Approve if group.spec.approve => Stage::Approve,
        Stage::Review | Stage::Approve => Stage::Land,
        step => step,
    }
}
