//! Whether a task that waits for a person still has to.

use crate::graph::Group;
use crate::model::{Stage, TaskProgress, WaitReason};

/// What a new run would wait for. The workflow may have stopped asking, and a reviewer that gave no
/// verdict may have been mended.
pub fn current_wait_reason(group: &Group, progress: &TaskProgress) -> Option<WaitReason> {
    let lacks_verdict = progress.no_verdict.is_some();
    progress.wait_reason.clone().filter(|reason| match reason {
        WaitReason::Approval => group.spec.approve,
        WaitReason::Review { .. } if group.is_final_review() => true,
        WaitReason::Review { .. } => group.spec.review.is_some() && !lacks_verdict,
        WaitReason::Question { .. } | WaitReason::Conflict { .. } => true,
    })
}

/// The first step that is left, of those that the workflow now asks for.
pub(super) fn next_stage(group: &Group, progress: &TaskProgress) -> Stage {
    match progress.next {
        Stage::Review if group.spec.review.is_some() => Stage::Review,
        Stage::Review | Stage::Approve if group.spec.approve => Stage::Approve,
        Stage::Review | Stage::Approve => Stage::Land,
        step => step,
    }
}
