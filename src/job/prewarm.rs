//! Making worktrees ready for tasks that have yet to start.

use super::context::JobContext;
use super::{CommandSettings, JobChannel, JobError, RunResources};
use crate::model::CommitId;

pub struct Prewarm {
    /// The size that the pool should reach.
    pub wanted: usize,
    pub start: CommitId,
    pub settings: CommandSettings,
}

impl Prewarm {
    /// A failure is no one's yet: the task that gets the worktree meets it again, and reports it.
    pub async fn run(self, resources: &RunResources, channel: JobChannel) -> Result<(), JobError> {
        let mut context = JobContext {
            resources,
            settings: &self.settings,
            channel,
        };
        let tree = resources.repo.tree_of(&self.start)?;
        // A step with no `inputs` runs before every task anyway, and later ones may rely on it.
        let lasting = resources
            .workspace
            .setup
            .iter()
            .take_while(|step| step.inputs.is_some())
            .count();
        while let Some(mut worktree) = resources.pool.lease_to_prewarm(
            self.wanted,
            &resources.workspace,
            &resources.saver,
            || !context.channel.controls.is_empty(),
        )? {
            worktree.check_out(None, &self.start, &tree)?;
            context
                .set_up(&mut worktree, &tree, &resources.workspace.setup[..lasting])
                .await?;
        }
        Ok(())
    }
}
